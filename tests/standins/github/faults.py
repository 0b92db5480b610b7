"""Failures that a test can order. A `match` is a regular expression, searched for in "METHOD /path"."""

import asyncio
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from .calls import Call, Refusal
from .limits import Block, Limiter


@dataclass
class Rule:
    match: str
    remaining: int
    status: int = 0


class Faults:
    def __init__(self, limiter: Limiter) -> None:
        self._limiter = limiter
        self._outage: int | None = None
        self._failures: list[Rule] = []
        self._losses: list[Rule] = []
        self._trap: tuple[str, Callable[[], object]] | None = None

    def start_outage(self, status: int = 503) -> None:
        """Fail every request, git included, until `end_outage`."""
        self._outage = status

    def end_outage(self) -> None:
        self._outage = None

    def fail(self, match: str = "", status: int = 500, times: int = 1) -> Rule:
        """Answer the next matching requests with `status`, and apply none of them."""
        self._failures.append(rule := Rule(match, times, status))
        return rule

    def lose_response(self, match: str = "", times: int = 1) -> Rule:
        """Apply the next matching writes to the API, then drop the connection instead of answering."""
        self._losses.append(rule := Rule(match, times))
        return rule

    @contextmanager
    def after(self, match: str, action: Callable[[], object]) -> Iterator[None]:
        """Lose the response to one matching write, and call `action` first. This `match` also sees the body."""
        self._trap = match, action
        try:
            yield
        finally:
            self._trap = None

    def rate_limit(self, kind: Literal["primary", "secondary"], seconds: float, status: int = 403) -> None:
        self._limiter.forced = Block(kind, time.time() + seconds, status)

    def strike(self, call: Call) -> None:
        if self._outage:
            raise Refusal(self._outage, "Service unavailable")
        if rule := _take(self._failures, call):
            raise Refusal(rule.status, "Injected failure")

    async def loses(self, call: Call) -> bool:
        if call.method == "GET":
            return False
        if (trap := self._trap) and re.search(trap[0], f"{call.method} {call.path} {call.body}"):
            self._trap = None
            await asyncio.to_thread(trap[1])
            return True
        return _take(self._losses, call) is not None


def _take(rules: list[Rule], call: Call) -> Rule | None:
    for rule in rules:
        if rule.remaining and re.search(rule.match, f"{call.method} {call.path}"):
            rule.remaining -= 1
            return rule
    return None
