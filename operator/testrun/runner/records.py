"""Turns the records that js/reporter.cjs writes into events for the operator."""

import json
import os
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from testrun.runner import ending, protocol, results, scrubbing
from testrun.runner.redaction import Redactor
from testrun.runner.text import strip_ansi

# These bounds keep any one event within a batch, even when all of its text is as long as it may be.
_TESTS_PER_EVENT = 50
_MAX_ERRORS = 10
_MAX_ATTACHMENTS = 1000  # of one test; the HTML report has them all

Record = dict[str, Any]
Attach = Callable[[str, Path, Redactor], str | None]


class Translator:
    def __init__(
        self,
        root: Path,
        send: Callable[[protocol.Event], None],
        attach: Attach,
        redactor: Redactor,
    ) -> None:
        self._redactor = redactor
        self._root, self._send, self._attach = root, send, attach
        self._partial = b""
        self._attempts: defaultdict[str, list[results.Attempt]] = defaultdict(list)
        self._unsettled: dict[str, protocol.Outcome] = {}
        self.progress = ending.Progress()

    def feed(self, data: bytes) -> None:
        """Take the next bytes of the file, which may end within a record."""
        if data:
            *lines, self._partial = (self._partial + data).split(b"\n")
            for line in lines:
                self._handle(json.loads(line))

    def finish(self) -> None:
        """Playwright has exited: settle the tests that it left running or waiting for a retry."""
        for test_id, outcome in list(self._unsettled.items()):
            self._report(test_id, running=outcome == "running", final=True)

    def _handle(self, record: Record) -> None:
        progress = self.progress
        match record["type"]:
            case "configured":
                progress.stage = "setup" if record["hasSetup"] else "loading"
            case "loading" if progress.stage == "setup":
                progress.stage = "loading"
            case "plan" if record["tests"] or not progress.errors:  # a failed start also ends in an empty plan
                progress.stage = "testing"
                tests = [self._test_case(test) for test in record["tests"]]
                for start in range(0, len(tests) or 1, _TESTS_PER_EVENT):
                    self._send(protocol.Planned(tests[start : start + _TESTS_PER_EVENT]))
            case "testBegin":
                self._report(record["id"], running=True)
            case "testEnd":
                self._attempts[record["id"]].append(self._attempt(record))
                self._report(record["id"])
            case "error" if len(progress.errors) < _MAX_ERRORS:
                progress.errors.append(self._failure(record, self._redactor))
            case "end":
                progress.status = record["status"]

    def _report(self, test_id: str, *, running: bool = False, final: bool = False) -> None:
        result = results.result(test_id, self._attempts[test_id], running=running, final=final)
        self._unsettled.pop(test_id, None)
        if result.outcome in ("running", "retrying"):
            self._unsettled[test_id] = result.outcome
        self._send(result)

    def _test_case(self, test: Record) -> protocol.TestCase:
        title = self._redactor.text(strip_ansi(" › ".join(title for title in test["titles"] if title)))
        file = os.path.relpath(test["file"] or self._root, self._root)
        return protocol.TestCase(test["id"], test["project"], file, test["line"], title)

    def _attempt(self, record: Record) -> results.Attempt:
        room = _MAX_ATTACHMENTS - sum(len(attempt.attachments) for attempt in self._attempts[record["id"]])
        files = [(item["name"], Path(item["file"])) for item in record["attachments"][:room]]
        redactor = self._redactor
        if record["errors"] or len(files) > 1:  # these may quote a cookie, which only the trace shows to be one
            for trace in (file for name, file in files if name == "trace"):
                redactor = scrubbing.learn(trace, redactor)
        paths = [self._attach(redactor.text(name), file, redactor) for name, file in files]
        return results.Attempt(
            status=record["status"],
            expected=record["expected"],
            may_retry=record["mayRetry"],
            duration_ms=max(0, round(record["duration"])),
            errors=[self._failure(error, redactor) for error in record["errors"]],
            attachments=[path for path in paths if path],
        )

    def _failure(self, error: Record, redactor: Redactor) -> protocol.Failure:
        return ending.failure(self._root, redactor.text(error["message"]), error.get("file"), error.get("line"))
