"""Runs a step for each key that needs it: never twice at once, again if asked meanwhile, and again if it fails."""

import asyncio
import logging
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from contextvars import Context

log = logging.getLogger(__name__)


def backoff(failures: int) -> float:
    return min(30.0, 0.25 * (1 << min(failures, 8)))


class WorkQueue:
    """The step returns the seconds after which it wants to run again, if it does.

    Waits of a second or more end at least `spacing` apart, so that many keys that poll cannot crowd out `add`.
    """

    def __init__(self, step: Callable[[str], Awaitable[float | None]], at_once: int, spacing: float = 0) -> None:
        self._step = step
        self._spacing = spacing
        self._due: OrderedDict[str, None] = OrderedDict()  # their wait is over, and they queue for a turn
        self._next_turn: asyncio.TimerHandle | None = None
        self._slots = asyncio.Semaphore(at_once)
        self._asked: set[str] = set()
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._failures: dict[str, int] = {}
        self._closed = False
        # Tasks and timers would keep the caller's context alive, and a kopf handler's holds the whole object.
        self._blank = Context()

    def add(self, key: str) -> None:
        if self._closed:
            return
        self._asked.add(key)
        self._due.pop(key, None)
        if timer := self._timers.pop(key, None):
            timer.cancel()
        if key not in self._tasks:
            self._tasks[key] = asyncio.create_task(self._work(key), context=Context())

    def add_after(self, key: str, delay: float) -> None:
        """Does nothing if the key is in hand or has a time already."""
        if key not in self._tasks and key not in self._timers:
            then = self._line_up if delay >= 1 else self.add
            self._timers[key] = asyncio.get_running_loop().call_later(delay, then, key, context=self._blank)

    def _line_up(self, key: str) -> None:
        self._due[key] = None
        if self._next_turn is None:
            self._give_turn()

    def _give_turn(self) -> None:
        self._next_turn = None
        if self._due and not self._closed:
            self.add(next(iter(self._due)))
            self._next_turn = asyncio.get_running_loop().call_later(self._spacing, self._give_turn)

    async def _work(self, key: str) -> None:
        delay = None
        while key in self._asked:
            async with self._slots:
                self._asked.discard(key)
                delay = await self._attempt(key)
        del self._tasks[key]
        if delay is not None:
            self.add_after(key, delay)

    async def _attempt(self, key: str) -> float | None:
        try:
            delay = await self._step(key)
        except Exception as error:
            failures = self._failures[key] = self._failures.get(key, 0) + 1
            log.warning("Will retry %s: %r", key, error, exc_info=failures == 1)
            return backoff(failures)
        self._failures.pop(key, None)
        return delay

    async def aclose(self) -> None:
        self._closed = True
        for timer in self._timers.values():
            timer.cancel()
        for pending in self._tasks.values():
            pending.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)
