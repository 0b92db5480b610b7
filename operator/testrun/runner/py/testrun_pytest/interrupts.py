"""What cuts a run short: pytest.exit, and SIGINT, also while a test is waiting for the browser."""

from __future__ import annotations

import asyncio
import contextlib
import os
import signal
import sys
import threading

import pytest

from .channel import Channel


class Interrupts:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self.received = False
        self.workers: dict[str, int] = {}  # their process ids
        self._session: pytest.Session | None = None

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, self._interrupt)

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        if isinstance(excinfo.value, pytest.exit.Exception):
            self._channel.error(f"The suite called pytest.exit: {excinfo.value.msg}")

    def _interrupt(self, *_: object) -> None:
        self.received = True
        if self._session:
            self._session.shouldstop = "interrupted"  # in case the test swallows the exception
        for pid in self.workers.values():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGINT)
        # Playwright's sync API waits in a greenlet. An exception there would end its event loop, and each later call,
        # such as the one that saves the trace, would spin for ever. So raise it in the test, and let the loop live.
        greenlet = sys.modules.get("greenlet")
        main = greenlet.getcurrent() if greenlet else None
        if main is None or main.parent is None:
            raise KeyboardInterrupt
        while main.parent is not None:
            main = main.parent
        with contextlib.suppress(RuntimeError):  # or it would go back to a wait that the next call does not end
            asyncio.get_running_loop().call_soon_threadsafe(lambda: None)
        main.throw(KeyboardInterrupt)
