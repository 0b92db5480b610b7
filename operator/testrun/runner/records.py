"""Turns the records that a framework writes in one turn into events for the operator."""

import contextlib
import hashlib
import os
import time
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from testrun.runner import ending, protocol, quarantine, results, scrubbing, teardowns
from testrun.runner.channel import Record
from testrun.runner.pod import Pod
from testrun.runner.problems import ProblemError
from testrun.runner.redaction import Redactor
from testrun.runner.sightings import Collector
from testrun.runner.text import strip_ansi

# These bounds keep any one event within a batch, even when all of its text is as long as it may be.
_TESTS_PER_EVENT = 50
_MAX_ERRORS = 10
_MAX_ATTACHMENTS = 1000  # of one test; the HTML report has them all


@dataclass(frozen=True)
class Outlets:
    send: Callable[[protocol.Event], None]
    attach: Callable[[str, Path, Redactor], str | None]
    share: Callable[[protocol.Listing], list[str]]


class Translator:
    def __init__(self, pod: Pod, root: Path, turn: int, viewport: str, outlets: Outlets) -> None:
        self._pod, self._root, self._turn, self._viewport, self._outlets = pod, root, turn, viewport, outlets
        self._redactor, self._send = pod.redactor, outlets.send
        self._sightings = Collector(pod.assignment.evidence or {}, pod.redactor.text)
        self._attempts: defaultdict[str, list[results.Attempt]] = defaultdict(list)
        self._unsettled: dict[str, protocol.Outcome] = {}
        self._share: set[str] | None = None
        self._tests: dict[str, protocol.TestCase] = {}
        self._is_quarantined = quarantine.matcher(pod.assignment.quarantined, viewport)
        self._fail_on_flaky = False
        self.progress = ending.Reached()
        self.problem: protocol.Problem | None = None  # that the framework could not report itself
        self.first_test_at: float | None = None  # of its own share, on the monotonic clock

    @property
    def has_failures(self) -> bool:
        return any(attempt.failed for attempts in self._attempts.values() for attempt in attempts)

    @property
    def tests(self) -> Collection[str]:
        """The ids of all that were listed or planned."""
        return self._tests.keys()

    def handle(self, record: Record) -> None:
        progress = self.progress
        match record["type"]:
            case "configured":
                progress.stage = "setup" if record["hasSetup"] else "loading"
            case "loading" if progress.stage == "setup":
                progress.stage = "loading"
            case "listing":
                listing = self._listing(record)
                self._tests |= {test.id: test for test in listing.tests}
                self._fail_on_flaky = listing.fail_on_flaky
                self._share = set(self._outlets.share(listing))
            case "plan" if record["tests"] or not progress.errors:  # a failed start also ends in an empty plan
                progress.stage = "testing"
                self._plan(record["tests"])
            case "testBegin":
                if self.first_test_at is None and self._id(record["id"]) in (self._share or ()):
                    self.first_test_at = time.monotonic()
                self._report(record["id"], running=True)
            case "testEnd":
                self._attempts[record["id"]].append(self._attempt(record))
                self._report(record["id"])
            case "seen":
                self._sightings.add(record)
            case "problem":
                self.problem = self.problem or protocol.Problem("LoadFailed", self._redactor.text(record["message"]))
            case "released":
                self._send(protocol.Released([self._id(each) for each in record["ids"]]))
            case "error":
                self._note(self._failure(record, self._redactor))
            case "end":
                progress.status = record["status"]

    def finish(self) -> None:
        """The framework has exited: settle the tests that it left running or waiting for a retry."""
        for test_id, outcome in list(self._unsettled.items()):
            self._report(test_id, running=outcome == "running", final=True)
            self._sightings.take(test_id)  # its attempt does not count
        if outside_tests := self._sightings.take_rest():
            self._send(protocol.Noted(evidence=outside_tests))

    def _id(self, test_id: str) -> str:
        return protocol.in_viewport(test_id, self._viewport)

    def _listing(self, record: Record) -> protocol.Listing:
        groups: dict[str, str] = {}
        blocks: dict[str, str] = {}
        tests = []
        for test in record["tests"]:
            case = self._test_case(test)
            group, block = groups.setdefault(test["group"], case.id), blocks.setdefault(test["block"], case.id)
            tests.append(protocol.Listed(**vars(case), group=group, block=block))
        return protocol.Listing(
            pod=self._pod.name,
            turn=self._turn,
            viewport=self._viewport,
            tests=tests,
            workers=record["workers"],
            repeated=[self._test_case(test) for test in record.get("repeated", [])],
            needs=record.get("needs", {}),
            files={file: _digest(self._root / file) for file in {test.file for test in tests}},
            ordered=record.get("ordered", record["workers"] == 1),
            teardown=record.get("teardown", False),
            fail_on_flaky=record.get("failOnFlaky", False),
            max_failures=record.get("maxFailures", 0),
        )

    def _plan(self, tests: list[Record]) -> None:
        if self._share is None and tests:
            raise ProblemError("RunnerFailed", "This version of the framework did not let the runner list its tests.")
        more = [self._test_case(test) for test in tests if self._id(test["id"]) not in (self._share or ())]
        self._tests |= {test.id: test for test in more}
        for start in range(0, len(more), _TESTS_PER_EVENT):
            self._send(protocol.Planned(more[start : start + _TESTS_PER_EVENT]))

    def _report(self, test_id: str, *, running: bool = False, final: bool = False) -> None:
        result = results.result(self._id(test_id), self._attempts[test_id], running=running, final=final)
        self._unsettled.pop(test_id, None)
        if result.outcome in ("running", "retrying"):
            self._unsettled[test_id] = result.outcome
        elif any(failed := [attempt.teardowns for attempt in self._attempts[test_id] if attempt.failed]):
            self._judge_teardowns(result, failed)
        self._send(result)

    def _judge_teardowns(self, result: protocol.Result, failed: list[list[teardowns.Teardown]]) -> None:
        """Before the result is sent, so that a lost pod cannot leave the excuse without the error."""
        is_quarantined = self._is_quarantined
        if is_quarantined(self._tests[result.test_id]) and (
            error := teardowns.unexcused(failed, result.outcome, is_quarantined, fail_on_flaky=self._fail_on_flaky)
        ):
            self._note(error)

    def _note(self, error: protocol.Failure) -> None:
        if len(self.progress.errors) < _MAX_ERRORS:
            self.progress.errors.append(error)
            self._send(protocol.Noted(errors=[error]))

    def _test_case(self, test: Record) -> protocol.TestCase:
        title = self._redactor.text(strip_ansi(" › ".join(title for title in test["titles"] if title)))
        file = _relative(test["file"], self._root) if test["file"] else ""
        return protocol.TestCase(self._id(test["id"]), test["project"], file, test["line"], title)

    def _attempt(self, record: Record) -> results.Attempt:
        room = _MAX_ATTACHMENTS - sum(len(attempt.attachments) for attempt in self._attempts[record["id"]])
        files = [(item["name"], Path(item["file"])) for item in record["attachments"][:room]]
        redactor = self._redactor
        if record["errors"] or len(files) > 1:  # these may quote a cookie, which only the trace shows to be one
            for trace in (file for name, file in files if name == "trace"):
                redactor = scrubbing.learn(trace, redactor)
        paths = [self._outlets.attach(redactor.text(name), file, redactor) for name, file in files]
        return results.Attempt(
            status=record["status"],
            expected=record["expected"],
            may_retry=record["mayRetry"],
            duration_ms=max(0, round(record["duration"])),
            errors=[self._failure(error, redactor) for error in record["errors"]],
            attachments=[path for path in paths if path],
            evidence=self._sightings.take(record["id"]),
            teardowns=[self._teardown(each, redactor) for each in record.get("teardowns", ())],
        )

    def _teardown(self, record: Record, redactor: Redactor) -> teardowns.Teardown:
        served = [self._tests[self._id(test)] for test in record["served"]]
        return teardowns.Teardown(self._failure(record["error"], redactor), served)

    def _failure(self, error: Record, redactor: Redactor) -> protocol.Failure:
        return ending.failure(self._root, redactor.text(error["message"]), error.get("file"), error.get("line"))


@cache
def _relative(file: str, root: Path) -> str:
    return os.path.relpath(file, root)


def _digest(file: Path) -> str:
    with contextlib.suppress(OSError):
        return hashlib.sha256(file.read_bytes()).hexdigest()[:16]
    return ""
