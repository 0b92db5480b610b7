"""Writing a finished run's reports."""

import json
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from sqlalchemy import Connection

from testrun.adapters.artifacts import Artifacts
from testrun.adapters.database import results
from testrun.adapters.database.engine import Database
from testrun.api.resources import TestRun
from testrun.core import evidence, names, reports
from testrun.core.progress import TestRecord
from testrun.runner import protocol

_Render = Callable[[TestRun, Iterable[TestRecord]], Iterator[str]]


def _write(db: Connection, run: TestRun, render: _Render, file: Path) -> None:
    with file.open("w", encoding="utf-8") as report:
        report.writelines(render(run, results.each_test(db, run.metadata.uid)))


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
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "report")
        for path, render in wanted.items():
            await database.read(_write, run, render, file)
            await store.put(f"{folder}/{path}", file, file.stat().st_size)
    if report := await evidence_report(database, run):
        content = json.dumps(evidence.to_json(report), indent=1).encode()
        await store.put(f"{folder}/{reports.EVIDENCE}", content, len(content))


async def evidence_report(database: Database, run: TestRun) -> evidence.Report | None:
    if not (run.spec.evidence and run.status.summary and run.status.finished):
        return None
    return evidence.judge(run.spec.evidence, await database.read(results.evidence_of, run))
