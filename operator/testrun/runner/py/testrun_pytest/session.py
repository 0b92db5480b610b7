"""Lists the tests, runs this shard's share of them, and says how that ended."""

from __future__ import annotations

from collections.abc import Sequence

import pytest

from . import sharing
from .channel import Channel, Record
from .interrupts import Interrupts
from .listing import Listing

_PLANNED = ("id", "project", "file", "line", "titles")


class Session:
    def __init__(self, channel: Channel, listing: Listing, interrupts: Interrupts, max_failures: int) -> None:
        self._channel, self._listing, self._interrupts = channel, listing, interrupts
        self._session: pytest.Session | None = None
        self._collection_failed = False
        self._max_failures, self._failures = max_failures, 0
        channel.record("configured", hasSetup=False)

    def share(self, tests: Sequence[Record], workers: int) -> sharing.Backlog:
        assert self._session
        if self._collection_failed and not self._session.config.option.continue_on_collection_errors:
            raise self._session.Interrupted("errors during collection")
        planned = {test["id"]: {name: test[name] for name in _PLANNED} for test in tests}
        listed = [{**planned[test["id"]], "group": test["group"], "block": test["id"]} for test in tests]
        self._channel.record("listing", workers=workers, tests=listed, **self._limits())
        by_id = {test["id"]: test for test in tests}
        share = sharing.one_browser_at_a_time([by_id[test] for test in self._channel.wait_for_share()])
        self._channel.record("plan", tests=[planned[test["id"]] for test in share])
        self._session.testscollected = len(share)
        backlog = sharing.Backlog(share, whole_groups=workers > 1)
        self._channel.answer_releases(backlog.release)
        return backlog

    def _limits(self) -> Record:
        assert self._session
        option = self._session.config.option
        return {"maxFailures": self._max_failures, "failOnFlaky": bool(getattr(option, "fail_on_flaky", False))}

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._collection_failed = True
            self._channel.error(report.longreprtext)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        if session.config.option.collectonly or session.config.pluginmanager.has_plugin("dsession"):
            return None
        tests = [self._listing.tests[item] for item in session.items]
        items = {test["id"]: item for item, test in self._listing.tests.items()}
        backlog = self.share(sharing.grouped(tests, sharing.SCOPES["loadfile"], by_browser=True), workers=1)
        taken = (items[test] for batch in iter(backlog.take, []) for test in batch)
        item = next(taken, None)
        while item:
            following = next(taken, None)  # it decides which fixtures are torn down, so it cannot be released any more
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
            if session.shouldfail:
                raise session.Failed(session.shouldfail)
            if session.shouldstop:
                raise session.Interrupted(session.shouldstop)
            item = following
        return True

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._failures += report.failed

    def pytest_internalerror(self, excrepr: object) -> None:
        self._channel.error(str(excrepr))

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        # Only the operator sees every shard, so it decides whether the run had no tests.
        if session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            session.exitstatus = pytest.ExitCode.OK

    def _hides_a_fault(self) -> bool:
        """Such as pytest-cov's, which fails a session by counting one more failure."""
        if not (self._session and self._failures):
            return False
        return self._session.testsfailed > self._failures or self._session.exitstatus != pytest.ExitCode.TESTS_FAILED

    def pytest_unconfigure(self) -> None:
        if self._interrupts.received:
            self._channel.record("end", status="interrupted")
        elif self._session and self._session.exitstatus != pytest.ExitCode.INTERNAL_ERROR:
            if self._channel.settings.get("quarantine") and self._hides_a_fault():
                self._channel.error("pytest failed for a reason other than its failed tests. See the runner's log.")
            self._channel.record("end", status="failed" if self._session.exitstatus else "passed")
