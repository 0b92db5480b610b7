"""Which tests belong together, and which of them are still to be run."""

from __future__ import annotations

import hashlib
import threading
from collections import deque
from collections.abc import Callable, Collection, Sequence
from itertools import groupby

from .channel import Record

Scope = Callable[[Record], str]

# By pytest-xdist's --dist: what is equal for tests that it would give to one worker.
SCOPES: dict[str, Scope] = {
    "load": lambda test: test["id"],
    "worksteal": lambda test: test["id"],
    "loadscope": lambda test: test["parent"] or test["module"],
    "loadfile": lambda test: test["module"],
    "loadgroup": lambda test: "_".join(test["marks"]) or test["id"],
}


def grouped(tests: Sequence[Record], scope: Scope, *, by_browser: bool) -> list[Record]:
    """A test that uses no browser stays with those of its scope's first browser."""
    first = {scope(test): test["project"] for test in reversed(tests) if test["project"]}

    def placed(test: Record) -> Record:
        browser = test["project"] or first.get(scope(test), "")
        name = f"{scope(test)}\0{browser if by_browser else ''}"
        return {**test, "browser": browser, "group": hashlib.sha256(name.encode(errors="replace")).hexdigest()[:24]}

    return [placed(test) for test in tests]


def one_browser_at_a_time(share: Sequence[Record]) -> list[Record]:
    """Each change of browser sets up the session's fixtures again. With one browser, this changes nothing."""
    browser = next((test["browser"] for test in share if test["browser"]), "")
    turns: dict[str, list[Record]] = {}
    for test in share:
        browser = test["browser"] or browser
        turns.setdefault(browser, []).append(test)
    return [test for turn in turns.values() for test in turn]


class Backlog:
    """The tests that have not been handed out. Releases come from another thread."""

    def __init__(self, share: Sequence[Record], *, whole_groups: bool) -> None:
        if whole_groups:
            places = {group: place for place, group in enumerate(dict.fromkeys(test["group"] for test in share))}
            share = sorted(share, key=lambda test: places[test["group"]])
        runs = groupby(share, lambda test: test["group"])
        self._batches = deque((group, [test["id"] for test in tests]) for group, tests in runs)
        self._groups = {test["id"]: test["group"] for test in share}
        self._begun: set[str] = set()
        self._lock = threading.Lock()

    def __bool__(self) -> bool:
        return bool(self._batches)

    def take(self) -> list[str]:
        """The next tests of one group, or none at the end."""
        with self._lock:
            if not self._batches:
                return []
            group, tests = self._batches.popleft()
            self._begun.add(group)
            return tests

    def put_back(self, tests: list[str]) -> None:
        with self._lock:
            if tests:
                self._batches.appendleft((self._groups[tests[0]], tests))

    def release(self, tests: Collection[str]) -> list[str]:
        with self._lock:
            groups = {self._groups.get(test) for test in tests} - self._begun
            released = [test for group, batch in self._batches if group in groups for test in batch]
            self._batches = deque(batch for batch in self._batches if batch[0] not in groups)
            return released
