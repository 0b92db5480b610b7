"""Writing a finished run's reports."""

import json
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from typing import IO

from sqlalchemy import Connection

from testrun.adapters import scratch
from testrun.adapters.artifacts import Artifacts
from testrun.adapters.database import bulk, results
from testrun.adapters.database.engine import Database
from testrun.api.resources import TestRun
from testrun.core import evidence, names, reports
from testrun.core.progress import TestRecord
from testrun.runner import protocol

_Render = Callable[[TestRun, Iterable[TestRecord]], Iterator[str]]


class _Kept:
    """A run's tests in a file, which is far quicker to read again than the database."""

    def __init__(self, file: IO[bytes], tests: Iterable[TestRecord]) -> None:
        self._file, self._starts = file, []
        for some in bulk.pieces(tests):
            self._starts.append(file.tell())
            pickle.dump(some, file)

    def __iter__(self) -> Iterator[TestRecord]:
        for start in self._starts:
            self._file.seek(start)
            yield from pickle.load(self._file)


def _write(db: Connection, run: TestRun, files: Mapping[_Render, IO[bytes]]) -> None:
    with scratch.file() as kept:
        tests = _Kept(kept, results.each_test(db, run.metadata.uid))
        for render, file in files.items():
            for some in bulk.pieces(render(run, tests)):
                file.write("".join(some).encode())


async def store_reports(database: Database, store: Artifacts, run: TestRun, *, merged: bool) -> None:
    folder = names.artifacts(run)
    wanted: dict[str, _Render] = {
        reports.JSON: reports.results,
        reports.JUNIT: reports.junit,
        reports.TEXT: reports.text,
    }
    if merged:
        await store.remove(f"{folder}/{protocol.BLOBS}")  # the HTML report holds all that they did
    else:
        wanted[protocol.HTML_INDEX] = reports.html
    with ExitStack() as stack:
        files = {render: stack.enter_context(scratch.file()) for render in wanted.values()}
        await database.read(_write, run, files)
        for path, render in wanted.items():
            await store.put(f"{folder}/{path}", scratch.content(files[render]), files[render].tell())
    if report := await evidence_report(database, run):
        content = json.dumps(evidence.to_json(report), indent=1).encode()
        await store.put(f"{folder}/{reports.EVIDENCE}", content, len(content))


async def evidence_report(database: Database, run: TestRun) -> evidence.Report | None:
    if not (run.spec.evidence and run.status.summary and run.status.finished):
        return None
    return evidence.judge(run.spec.evidence, await database.read(results.evidence_of, run))
