"""Answers one question about an archive, in a process of its own. jobs.py starts it."""

import os
import resource
import sys
import tarfile
from pathlib import Path

from pydantic import BaseModel

from testrun.adapters import volume
from testrun.runner import uploads
from testrun.suggest import ProviderError, SuggestError, providers
from testrun.suggest.advisor import Advisor
from testrun.suggest.analysis import analyze
from testrun.suggest.jobs import ARCHIVE, PROVIDER_FAILED, REFUSED, Job
from testrun.suggest.source import Source

_MEMORY_BYTES = 512 * 1024**2  # it shares the operator's container
_FILE_BYTES = 32 * 1024**2


def _unpack(archive: Path, root: Path, strip: int) -> None:
    """Only plain files, so there is no link to follow."""
    try:
        uploads.check(archive)  # tarfile alone takes some damage for the archive's end
    except uploads.InvalidUploadError as error:
        raise SuggestError(f"The source's archive cannot be analysed: {error}.") from None
    root.mkdir()
    with tarfile.open(archive, "r|gz") as tar:
        for entry in tar:
            parts = [part for part in entry.name.split("/") if part not in ("", ".")][strip:]
            if entry.isfile() and parts and not {"..", ".git"} & set(parts) and entry.size <= _FILE_BYTES:
                if entry.size > volume.room(root):
                    raise SuggestError("The operator's node has too little free disk to unpack the source.")
                content, path = tar.extractfile(entry), root.joinpath(*parts)
                assert content
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content.read())


def _answer(job: Job, scratch: Path) -> BaseModel:
    _unpack(scratch / ARCHIVE, scratch / "source", job.strip)
    source = Source(scratch / "source")
    analysis = analyze(source, job.changed_files, job.commit_sha)
    if job.task == "analyze":
        return analysis
    if job.changed_only:
        analysis = analysis.model_copy(update={"routes": [route for route in analysis.routes if route.changed]})
    advisor = Advisor(source, analysis, providers.choose())
    return advisor.suggest(job.limit) if job.task == "suggest" else advisor.generate(job.limit)


def main() -> int:
    os.nice(10)
    resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, _MEMORY_BYTES))
    try:
        print(_answer(Job.model_validate_json(sys.stdin.buffer.read()), Path.cwd()).model_dump_json())
    except SuggestError as error:
        print(error)
        return PROVIDER_FAILED if isinstance(error, ProviderError) else REFUSED
    return 0


if __name__ == "__main__":
    sys.exit(main())
