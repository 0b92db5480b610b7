"""Tells a failed teardown of a shared fixture from a failure of the test that ran last."""

from __future__ import annotations

import traceback
from collections.abc import Iterator
from typing import Any

import pytest

from .listing import Listing


class Teardowns:
    def __init__(self, listing: Listing) -> None:
        self._listing = listing
        self._ran: list[pytest.Item] = []
        self._since: dict[Any, int] = {}  # for each shared fixture, the test that last set it up

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self._ran.append(item)

    @pytest.hookimpl(tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> None:
        if fixturedef.scope != "function":
            self._since[fixturedef] = max(0, len(self._ran) - 1)

    def failed(self, error: BaseException, fixture: Any = None) -> Iterator[tuple[BaseException, list[str]]]:
        """Each error that came from a shared fixture, with the tests that ran while that was set up."""
        # No hook says whose finalizer raised. The innermost `FixtureDef.finish` in the traceback does.
        for frame, _ in traceback.walk_tb(error.__traceback__):
            if frame.f_code.co_name == "finish" and hasattr(frame.f_locals.get("self"), "argname"):
                fixture = frame.f_locals["self"]
        if members := grouped(error):
            for member in members:
                yield from self.failed(member, fixture)
        elif fixture in self._since:
            yield error, [self._listing.tests[item]["id"] for item in self._ran[self._since[fixture] :]]


def grouped(error: BaseException) -> tuple[BaseException, ...]:
    """Soft assertions, and several failed teardowns, come as an exception group."""
    is_group = any(kind.__name__ == "BaseExceptionGroup" for kind in type(error).__mro__)
    return tuple(getattr(error, "exceptions", ())) if is_group else ()
