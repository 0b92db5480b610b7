"""Whether, and why, work has to stop early."""

import math
import signal
import time
from typing import Literal

from testrun.runner.protocol import Problem

Cause = Literal["deadline", "operator", "signal"]


class StoppedError(Exception):
    """A step was cut short because of a Stop."""


class Stop:
    """Remembers the first cause. It takes no lock, so signal handlers and threads can both use it."""

    def __init__(self, deadline: float = math.inf) -> None:
        self._deadline = deadline
        self._cause: Cause | None = None
        self.problem: Problem | None = None
        self.signalled_at: float | None = None  # on the monotonic clock

    def watch_signals(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._on_signal)

    def request(self, cause: Cause) -> None:
        self._cause = self.cause or cause

    def fail(self, problem: Problem) -> None:
        """Nothing that the tests do from now on would mean anything."""
        if not self.is_due():
            self.problem = problem
            self.request("operator")

    @property
    def cause(self) -> Cause | None:
        return self._cause or ("deadline" if time.time() >= self._deadline else None)

    def is_due(self) -> bool:
        return self.cause is not None

    def _on_signal(self, *_: object) -> None:
        self.signalled_at = self.signalled_at or time.monotonic()
        self.request("signal")
