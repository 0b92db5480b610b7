"""Reports each attempt at a test, in Playwright's terms."""

from __future__ import annotations

import os
import traceback
from collections.abc import Generator, Iterator, Sequence
from typing import Any

import pytest

from .artifacts import Artifacts
from .channel import Channel, Record
from .listing import Listing
from .teardowns import Teardowns, grouped

_VARIABLE = "TESTRUN_TEST"
_MOST_ERRORS = 10


def _failures(reports: Sequence[pytest.TestReport]) -> list[pytest.TestReport]:
    return [report for report in reports if report.failed or _is_rerun(report)]


def _is_rerun(report: pytest.TestReport) -> bool:
    return str(report.outcome) == "rerun"  # pytest-rerunfailures' word for a failure that gets another attempt


def statuses(reports: Sequence[pytest.TestReport]) -> tuple[str, str]:
    """The attempt's status, and the expected one."""
    if _failures(reports):
        return "failed", "passed"
    whole = [report for report in reports if not hasattr(report, "context")]  # a subtest's has one
    if any(report.skipped and report.when == "call" and hasattr(report, "wasxfail") for report in whole):
        return "failed", "failed"
    if any(report.skipped for report in whole):
        return "skipped", "skipped"
    return "passed" if any(report.when == "call" for report in reports) else "skipped", "passed"


def _leaves(error: BaseException) -> Iterator[BaseException]:
    if members := grouped(error):
        for inner in members:
            yield from _leaves(inner)
    else:
        yield error


class Attempts:
    def __init__(self, channel: Channel, listing: Listing, artifacts: Artifacts, teardowns: Teardowns) -> None:
        self._channel, self._listing, self._artifacts, self._teardowns = channel, listing, artifacts, teardowns
        self._item: pytest.Item | None = None
        self._reports: list[pytest.TestReport] | None = None  # None between attempts

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        self._item = item
        self._begin()
        if not (yield).excinfo:
            self._end()
            self._item = None

    def pytest_runtest_logstart(self) -> None:
        if self._reports and any(map(_is_rerun, self._reports)):
            self._end()
            self._begin()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        outcome = yield
        if call.excinfo and not outcome.excinfo and (report := outcome.get_result()).failed:
            report.testrun_errors = self._errors(call.excinfo.value, report)
            if call.when == "teardown" and self._channel.settings.get("quarantine"):
                report.testrun_teardowns = [
                    {"error": {**each, "message": self._message(report, each["message"])}, "served": served}
                    for error, served in self._teardowns.failed(call.excinfo.value)
                    for each in self._errors(error, report)
                ]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self._reports is not None:
            self._reports.append(report)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self) -> Generator[None, Any, None]:
        yield  # which tears down the test that was cut short, and so saves its trace
        if self._reports is not None:
            self._end(interrupted=True)

    def _begin(self) -> None:
        assert self._item
        self._reports = []
        os.environ[_VARIABLE] = test = self._listing.tests[self._item]["id"]
        self._channel.record("testBegin", id=test)

    def _end(self, *, interrupted: bool = False) -> None:
        assert self._item
        test, reports, self._reports = self._listing.tests[self._item], self._reports or [], None
        os.environ.pop(_VARIABLE, None)
        status, expected = statuses(reports)
        errors = [
            {"file": test["file"], "line": test["line"], **error, "message": self._message(report, error["message"])}
            for report in _failures(reports)
            for error in getattr(report, "testrun_errors", None) or [{"message": report.longreprtext}]
        ]
        self._channel.record(
            "testEnd",
            id=test["id"],
            status="interrupted" if interrupted and not errors else status,
            expected=expected,
            mayRetry=any(map(_is_rerun, reports)),
            duration=1000 * sum(report.duration for report in reports if not hasattr(report, "context")),
            errors=errors[:_MOST_ERRORS],
            teardowns=[each for report in reports for each in getattr(report, "testrun_teardowns", ())],
            attachments=self._artifacts.take(self._item),
        )

    def _message(self, report: pytest.TestReport, message: str) -> str:
        phase = "" if report.when == "call" else f"In {report.when}: "
        return phase + self._channel.masking.text(message[: 2 * self._channel.settings["maxText"]])

    def _errors(self, raised: BaseException, report: pytest.TestReport) -> list[Record]:
        if isinstance(raised, pytest.FixtureLookupError):  # it says nothing itself
            return [{"message": getattr(report.longrepr, "errorstring", report.longreprtext)}]
        errors = []
        for error in _leaves(raised):
            frames = ((frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__))
            places = [{"file": file, "line": line} for file, line in frames if self._channel.is_own(file)]
            message = "".join(traceback.format_exception_only(type(error), error))
            errors.append({"message": message, **(places[-1] if places else {})})
        return errors
