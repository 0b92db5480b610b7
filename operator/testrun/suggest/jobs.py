"""How the operator has an archive analysed without slowing its own work. It imports nothing of the extra."""

import asyncio
import contextlib
import logging
import shutil
import sys
import tempfile
from asyncio.subprocess import PIPE
from collections.abc import AsyncIterable
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from testrun.adapters import volume
from testrun.api.exchange import ApiError
from testrun.runner import protocol

ARCHIVE = "source.tar.gz"
REFUSED, PROVIDER_FAILED = 3, 4
_SECONDS = 600
_MOST_WAITING = 8
_MOST_OF_A_NAMESPACE = 4

log = logging.getLogger(__name__)


class Job(BaseModel):
    task: Literal["analyze", "suggest", "generate"]
    changed_files: list[str] | None = None
    commit_sha: str | None = None
    limit: int = 10
    changed_only: bool = False
    strip: int = 0  # the folders to take off the front of each path


class Jobs:
    """One at a time."""

    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self._taken: list[str] = []  # each job's namespace

    async def answer(self, namespace: str, job: Job, archive: AsyncIterable[bytes]) -> bytes:
        if len(self._taken) > _MOST_WAITING or self._taken.count(namespace) >= _MOST_OF_A_NAMESPACE:
            raise ApiError(503, "Too many analyses are waiting. Try again in a minute.", 60)
        scratch = Path(tempfile.mkdtemp(prefix="suggest-"))
        self._taken.append(namespace)
        try:
            async with asyncio.timeout(_SECONDS), self._turn:
                await _save(archive, scratch / ARCHIVE)
                return await _work(job, scratch)
        except TimeoutError:
            raise ApiError(504, f"The analysis took longer than {_SECONDS} s.") from None
        finally:
            self._taken.remove(namespace)
            await asyncio.to_thread(shutil.rmtree, scratch, ignore_errors=True)


async def _save(chunks: AsyncIterable[bytes], path: Path) -> None:
    with path.open("wb") as file:
        async for chunk in chunks:
            if file.tell() + len(chunk) > protocol.MAX_UPLOAD_BYTES:
                raise ApiError(413, f"The source is larger than {protocol.MAX_UPLOAD_BYTES} bytes.")
            volume.require_room(path.parent, len(chunk))
            await asyncio.to_thread(file.write, chunk)


async def _work(job: Job, scratch: Path) -> bytes:
    command = sys.executable, "-P", "-m", "testrun.suggest.worker"
    process = await asyncio.create_subprocess_exec(*command, cwd=scratch, stdin=PIPE, stdout=PIPE, stderr=PIPE)
    try:
        answer, complaint = await process.communicate(job.model_dump_json().encode())
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await process.wait()
    if process.returncode == REFUSED:
        raise ApiError(422, answer.decode(errors="replace").strip())
    if process.returncode == PROVIDER_FAILED:  # its words may name the operator's account
        log.warning("No suggestions: %s", answer.decode(errors="replace").strip())
        raise ApiError(502, "The model's provider failed. The operator's log has its answer.")
    if process.returncode:
        log.error("An analysis ended with %s: %s", process.returncode, complaint.decode(errors="replace")[-2000:])
        raise ApiError(500, "The analysis failed, perhaps for lack of memory. The operator's log has the cause.")
    return answer
