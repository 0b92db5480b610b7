"""Makes Playwright's blob reports agree with the operator's ledger, so that merging them shows each test once."""

import json
import mimetypes
import re
import shutil
import time
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import Any

from testrun.runner.protocol import Entry
from testrun.runner.text import in_batches

Json = dict[str, Any]

DAMAGE = (OSError, EOFError, ValueError, LookupError, RuntimeError, StopIteration, zipfile.BadZipFile, zlib.error)

_PROJECT = re.compile(rb'{"method": ?"onProject"')
_TEST_ID = re.compile(rb'"testId": ?"([^"]+)"')  # one within a string would have its quotes escaped
_STATUSES = {"passed": "passed", "flaky": "passed", "failed": "failed", "skipped": "skipped"}


def is_whole(blob: Path) -> bool:
    try:
        with zipfile.ZipFile(blob) as archive:
            return any(name.endswith(".jsonl") for name in archive.namelist()) and archive.testzip() is None
    except DAMAGE:
        return False


def _label(project: str, viewport: str) -> str:
    return ", ".join(filter(None, [project, viewport]))


def _pruned(suite: Json, kept: Collection[str]) -> Json | None:
    if "testId" in suite:
        return suite if suite["testId"] in kept else None
    children = {
        key: [pruned for child in suite[key] if (pruned := _pruned(child, kept))]
        for key in ("suites", "tests", "entries")  # the first two in early versions
        if key in suite
    }
    return suite | children if any(children.values()) else None


def _edited(line: bytes, kept: Collection[str], viewport: str) -> bytes:
    if _PROJECT.match(line):
        message = json.loads(line)
        project = _pruned(message["params"]["project"], kept)
        if project is None:
            return b""
        project["name"] = _label(project["name"], viewport)
        return json.dumps(message | {"params": {"project": project}}).encode() + b"\n"
    about = _TEST_ID.search(line)
    return b"" if about and about[1].decode() not in kept else line


def rewrite(blob: Path, target: Path, kept: Collection[str], viewport: str) -> None:
    """A copy with only the `kept` tests, whose projects are named after the viewport too."""
    with zipfile.ZipFile(blob) as archive, zipfile.ZipFile(target, "w") as copy:
        for entry in archive.infolist():
            with archive.open(entry) as content, copy.open(entry.filename, "w", force_zip64=True) as to:
                if "/" not in entry.filename and entry.filename.endswith(".jsonl"):
                    for lines in in_batches(content):
                        to.write(b"".join(_edited(line, kept, viewport) for line in lines))
                else:
                    shutil.copyfileobj(content, to)


def unpacked_bytes(blob: Path) -> int:
    with zipfile.ZipFile(blob) as archive:
        return sum(entry.file_size for entry in archive.infolist())


def origin(blob: Path) -> Json:
    """Its config. Blobs merge only if they agree on the root folder."""
    with zipfile.ZipFile(blob) as archive:
        name = next(name for name in archive.namelist() if "/" not in name and name.endswith(".jsonl"))
        with archive.open(name) as lines:
            config: Json = next(json.loads(line) for line in lines if b'"onConfigure"' in line)["params"]["config"]
    return config


def compose(
    target: Path, tests: Sequence[Entry], config: Json, files: Mapping[str, Path], path_of: Callable[[str], str]
) -> None:
    """A blob for results whose own was lost with its pod. `files` has their attachments, by artifact path.

    It is in the first format, which every version reads.
    """
    metadata = {"version": 1, "userAgent": "", "pathSeparator": "/"}
    messages = [("onBlobReportMetadata", metadata), ("onConfigure", {"config": config})]
    by_project = sorted(tests, key=lambda test: (_label(test.project, test.viewport), test.file))
    for name, members in groupby(by_project, lambda test: _label(test.project, test.viewport)):
        files_of = groupby(members, lambda test: path_of(test.file))
        messages.append(("onProject", {"project": _project(name, [_file(*each) for each in files_of])}))
    messages.append(("onBegin", {}))
    messages += [message for test in tests for message in _attempts(test, files)]
    status = "failed" if any(test.outcome == "failed" for test in tests) else "passed"
    messages.append(("onEnd", {"result": {"status": status, "startTime": _now(), "duration": 0}}))
    with zipfile.ZipFile(target, "w") as blob:
        lines = (json.dumps({"method": name, "params": params}, separators=(",", ":")) for name, params in messages)
        blob.writestr("report.jsonl", "\n".join(lines) + "\n")
        for path, file in files.items():
            blob.write(file, _resource(path))


def _now() -> int:
    return round(time.time() * 1000)


def _resource(path: str) -> str:
    return f"resources/{path.replace('/', '-')}"


def _project(name: str, suites: list[Json]) -> Json:
    folders = dict.fromkeys(("outputDir", "testDir", "snapshotDir"), "")
    lists: Json = {key: [] for key in ("testIgnore", "testMatch", "grep", "grepInvert", "dependencies")}
    return {"id": name, "name": name, "repeatEach": 1, "retries": 0, "timeout": 0, "suites": suites} | folders | lists


def _file(file: str, tests: Iterator[Entry]) -> Json:
    cases = [
        {
            "testId": test.id,
            "title": test.title,
            "location": {"file": file, "line": test.line, "column": 0},
            "retries": max(0, test.attempts - 1),
            "tags": [],
        }
        for test in tests
    ]
    return {
        "type": "file",
        "title": file,
        "location": {"file": file, "line": 0, "column": 0},
        "suites": [],
        "tests": cases,
    }


def _attempts(test: Entry, files: Mapping[str, Path]) -> Iterator[tuple[str, Json]]:
    if test.outcome == "notRun":
        return
    statuses = ["failed"] * (test.outcome == "flaky") + [_STATUSES.get(test.outcome, "interrupted")]
    expected = "skipped" if test.outcome == "skipped" else "passed"
    for retry, status in enumerate(statuses):
        result = {"id": f"{test.id}-{retry}", "retry": retry, "workerIndex": 0, "parallelIndex": 0, "startTime": _now()}
        yield "onTestBegin", {"testId": test.id, "result": result}
        result = result | {
            "status": status,
            "duration": test.duration_ms // len(statuses),
            "errors": [{"message": test.error}] if status == "failed" else [],
            "attachments": [_attachment(path) for path in test.attachments if path in files and not retry],
        }
        yield (
            "onTestEnd",
            {
                "test": {"testId": test.id, "expectedStatus": expected, "annotations": [], "timeout": 0},
                "result": result,
            },
        )


def _attachment(path: str) -> Json:
    name = PurePosixPath(path).stem.partition("-")[2]
    return {"name": name, "path": _resource(path), "contentType": mimetypes.guess_type(path)[0] or "text/plain"}
