"""The reports that the operator writes from the streamed results.

Playwright's own JUnit and JSON show interrupted and unstarted tests as skipped, and so read as green.
These agree with the verdict. They are generators, so a large suite is never held in memory.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape
from markupsafe import Markup

from testrun.api.base import Json
from testrun.api.resources import TestRun
from testrun.api.status import Phase, Summary
from testrun.core.progress import CUT_SHORT, UNFINISHED, TestRecord

JSON, JUNIT, TEXT, EVIDENCE = "results.json", "junit.xml", "report.txt", "evidence.json"

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def _printable(value: object) -> object:
    return _NOT_IN_XML.sub("\ufffd", value) if isinstance(value, str) and not isinstance(value, Markup) else value


_TEMPLATES = Environment(
    loader=PackageLoader("testrun.core"),
    autoescape=select_autoescape(["html", "xml"]),
    finalize=_printable,
    undefined=StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def _outcome(test: TestRecord) -> str:
    return "interrupted" if test.outcome in CUT_SHORT else test.shown


def _render(template: str, run: TestRun, **values: object) -> Iterator[str]:
    status = run.status
    return _TEMPLATES.get_template(template).generate(
        name=f"{run.metadata.namespace}/{run.metadata.name}",
        status=status,
        summary=status.summary or Summary(),
        outcome=_outcome,
        **values,
    )


def text(run: TestRun, tests: Iterable[TestRecord]) -> Iterator[str]:
    return _render("report.txt", run, tests=tests)


def html(run: TestRun, tests: Iterable[TestRecord]) -> Iterator[str]:
    """For pytest and commands, and in place of Playwright's report when no shard left a blob."""
    return _render("report.html", run, tests=tests)


def _by_file(tests: Iterable[TestRecord]) -> Iterator[tuple[str, Iterator[TestRecord]]]:
    return groupby(tests, key=lambda test: test.file)


def _tally(tests: Iterable[TestRecord]) -> Json:
    shown: Counter[str] = Counter()
    duration_ms = 0
    for test in tests:
        shown[test.shown] += 1
        duration_ms += test.duration_ms
    return {
        "tests": shown.total(),
        "failures": shown["failed"],
        "errors": sum(shown[outcome] for outcome in UNFINISHED),
        "skipped": shown["skipped"] + shown["quarantined"],
        "time": duration_ms / 1000,
    }


def junit(run: TestRun, tests: Iterable[TestRecord]) -> Iterator[str]:
    """`tests` come ordered by file. They are read twice, as each file begins with its counts."""
    files = zip((_tally(members) for _, members in _by_file(tests)), _by_file(tests), strict=True)
    # A reader of JUnit counts failures, so an ending that no failed test explains gets a case of its own.
    unexplained = run.status.phase != Phase.PASSED and run.status.reason != "TestsFailed"
    return _render("junit.xml", run, files=files, unexplained=unexplained, unfinished=UNFINISHED)


def _test_json(test: TestRecord) -> Json:
    failure = test.failure
    return {
        "id": test.id,
        "project": test.project,
        "viewport": test.viewport or None,
        "file": test.file,
        "line": test.line,
        "title": test.title,
        "outcome": _outcome(test),
        "quarantined": test.quarantined,
        "shard": test.shard,
        "attempts": test.attempts,
        "durationMs": test.duration_ms,
        "error": failure and {"message": failure.message, "file": failure.file, "line": failure.line},
        "attachments": test.attachments,
    }


def results(run: TestRun, tests: Iterable[TestRecord]) -> Iterator[str]:
    status = run.status.to_json()
    shown = ("phase", "reason", "message", "commit", "playwrightVersion", "viewports", "startTime", "completionTime")
    head = {"namespace": run.metadata.namespace, "name": run.metadata.name} | {key: status.get(key) for key in shown}
    head["summary"] = (run.status.summary or Summary()).to_json()
    yield json.dumps(head).removesuffix("}") + ', "tests": ['
    for number, test in enumerate(tests):
        yield f"{',' if number else ''}\n{json.dumps(_test_json(test))}"
    yield "\n]}\n"
