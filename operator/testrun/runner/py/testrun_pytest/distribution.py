"""Hands the share to pytest-xdist's workers. Its own schedulers can neither keep an order nor give tests up."""

from __future__ import annotations

import json
from collections.abc import Generator, Sequence
from typing import Any

import pytest

from . import sharing
from .channel import Channel, Record
from .interrupts import Interrupts
from .listing import worker_file
from .session import Session

Node = Any  # a worker, as xdist's controller sees it


class Distribution:
    """A plugin, and the scheduler that xdist's Scheduling protocol describes."""

    def __init__(self, config: pytest.Config, channel: Channel, session: Session, interrupts: Interrupts) -> None:
        self.config, self._channel, self._session, self._interrupts = config, channel, session, interrupts
        option, workers = config.option, channel.settings["workers"]
        # The suite chose how its tests may be split, or else only files may be.
        self._chosen = bool(option.numprocesses or option.tx or option.distload or option.dist != "no")
        if workers and (workers > 1 or option.numprocesses):
            option.numprocesses, option.maxprocesses = workers, None
            option.dist = option.dist if self._chosen else "loadfile"
        self._scope = sharing.SCOPES["loadfile"]
        self.numnodes = 0
        self._collections: dict[Node, list[Record]] = {}
        self._places: dict[Node, dict[str, int]] = {}
        self._pending: dict[Node, list[str]] = {}
        self._backlog: sharing.Backlog | None = None
        self._crashed: Record = {}

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self, specs: Sequence[object]) -> None:
        if self.config.option.dist not in sharing.SCOPES:
            raise pytest.UsageError(f"--dist={self.config.option.dist} is not supported. Choose another mode.")
        self.numnodes = len(specs)

    @pytest.hookimpl(hookwrapper=True, optionalhook=True)
    def pytest_xdist_make_scheduler(self) -> Generator[None, Any, None]:
        outcome = yield
        theirs = outcome.get_result()
        if type(theirs).__module__.startswith("xdist."):
            self._scope = sharing.SCOPES[self.config.option.dist]
        elif hasattr(theirs, "_split_scope"):  # how a suite's own scheduler usually says what belongs together
            self._scope = lambda test: str(theirs._split_scope(test["nodeid"]))
        outcome.force_result(self)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Node) -> None:
        self._interrupts.workers.pop(node.gateway.id, None)

    @pytest.hookimpl(hookwrapper=True, optionalhook=True)
    def pytest_handlecrashitem(self, report: pytest.TestReport) -> Generator[None, Any, None]:
        yield  # pytest-rerunfailures may ask for another attempt
        test = self._crashed
        self._channel.record(
            "testEnd",
            id=test["id"],
            status="failed",
            expected="passed",
            mayRetry=not report.failed,
            duration=0,
            errors=[{"message": "The worker that ran this test exited.", "file": test["file"], "line": test["line"]}],
            attachments=[],
        )

    @property
    def nodes(self) -> list[Node]:
        return list(self._pending)

    @property
    def collection_is_completed(self) -> bool:
        return self._backlog is not None or sum(node in self._places for node in self._pending) >= self.numnodes

    @property
    def has_pending(self) -> bool:
        return bool(self._backlog) or any(self._pending.values())

    @property
    def tests_finished(self) -> bool:
        """A worker holds back its last test until it knows the next one, or that there is none."""
        return self._backlog is not None and not self._backlog and all(len(each) < 2 for each in self._pending.values())

    def add_node(self, node: Node) -> None:
        self._pending[node] = []

    def add_node_collection(self, node: Node, *_: object) -> None:
        described = json.loads(worker_file(self._channel, node.gateway.id).read_bytes())
        self._interrupts.workers[node.gateway.id] = described["pid"]
        self._collections[node] = tests = described["tests"]
        self._places[node] = {test["id"]: place for place, test in enumerate(tests)}
        first = next(iter(self._collections.values()))
        if differing := {test["nodeid"] for test in tests} ^ {test["nodeid"] for test in first}:
            self._channel.error(f"The workers collected different tests: {', '.join(sorted(differing)[:10])}")
            raise pytest.Session.Interrupted("different tests were collected")

    def schedule(self) -> None:
        if self._backlog is None:
            tests = sharing.grouped(next(iter(self._collections.values())), self._scope, by_browser=not self._chosen)
            self._backlog = self._session.share(tests, self.numnodes)
        ready = [node for node in self._pending if node in self._places and not node.shutting_down]
        for wanted in (1, 2):  # work for each, before more for any
            for node in ready:
                if len(self._pending[node]) < wanted and (batch := self._backlog.take()):
                    self._pending[node] += batch
                    node.send_runtest_some([self._places[node][test] for test in batch])
        for node in ready:
            if len(self._pending[node]) < 2 and not self._backlog:
                node.shutdown()

    def mark_test_complete(self, node: Node, item_index: int, duration: float = 0) -> None:
        self._pending[node].remove(self._collections[node][item_index]["id"])
        self.schedule()

    def mark_test_pending(self, item: str) -> None:
        assert self._backlog is not None
        self._backlog.put_back([self._crashed["id"], *self._backlog.take()])

    def remove_node(self, node: Node) -> str | None:
        """The test that it was running, if any."""
        if not (pending := self._pending.pop(node)):
            return None
        assert self._backlog is not None
        self._backlog.put_back(pending[1:])
        self._crashed = self._collections[node][self._places[node][pending[0]]]
        return str(self._crashed["nodeid"])
