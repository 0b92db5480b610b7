"""Primary and secondary rate limits, and whether the client waits when it is told to."""

import math
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from .calls import Call, Refusal, Violation

# Requests already on their way when a refusal goes out cannot have known about it.
IN_FLIGHT_GRACE = 0.5
MESSAGES = {"primary": "API rate limit exceeded", "secondary": "You have exceeded a secondary rate limit"}
# GitHub does not say whether check writes create content, so assume the worst.
CONTENT = {"checks/create", "checks/update", "repos/create-commit-status"}


@dataclass(frozen=True)
class RateLimits:
    """The defaults are those of github.com. None turns one limit off."""

    per_hour: int | None = 5000
    concurrent: int | None = 100
    points_per_minute: int | None = 900
    content_per_minute: int | None = 80
    content_per_hour: int | None = 500

    @classmethod
    def off(cls) -> "RateLimits":
        return cls(None, None, None, None, None)


@dataclass
class Budget:
    used: int = 0
    reset: int = 0
    active: int = 0
    windows: dict[str, deque[float]] = field(default_factory=lambda: defaultdict(deque))
    block: "Block | None" = None
    told_at: float = 0
    refused: set[tuple] = field(default_factory=set)


@dataclass(frozen=True)
class Block:
    kind: str
    until: float
    status: int = 403


class Limiter:
    def __init__(self, limits: RateLimits) -> None:
        self.limits = limits
        self.forced: Block | None = None
        self._budgets: dict[tuple, Budget] = defaultdict(Budget)

    @contextmanager
    def admit(self, call: Call, connection: object) -> Iterator[None]:
        budget, now = self._budgets[call.caller.budget], time.time()
        request = connection, call.method, call.url
        if now >= budget.reset:
            budget.used, budget.reset = 0, math.ceil(now + 3600)
        self._report(call, budget)

        if budget.block and now < budget.block.until:
            knew = request in budget.refused or now - budget.told_at > IN_FLIGHT_GRACE
            budget.refused.add(request)
            raise self._refusal(budget.block, now, "sent before the wait had passed" if knew else None)
        if self.forced and now < self.forced.until:
            block, fault = self.forced, None
        else:
            block, fault = self._spend(call, budget, now)
        if block:
            budget.block, budget.told_at, budget.refused = block, now, {request}
            raise self._refusal(block, now, fault)

        self._report(call, budget)
        budget.active += 1
        try:
            yield
        finally:
            budget.active -= 1

    def _spend(self, call: Call, budget: Budget, now: float) -> tuple[Block | None, str | None]:
        limits = self.limits
        if limits.per_hour is not None and budget.used >= limits.per_hour:
            return Block("primary", budget.reset), "per_hour"
        if limits.concurrent is not None and budget.active >= limits.concurrent:
            return Block("secondary", now + 60), "concurrent"
        costs = {"points_per_minute": (60, 1 if call.method == "GET" else 5)}
        if call.operation in CONTENT:
            costs |= {"content_per_minute": (60, 1), "content_per_hour": (3600, 1)}
        for name, (seconds, cost) in costs.items():
            window, limit = budget.windows[name], getattr(limits, name)
            while window and window[0] <= now - seconds:
                window.popleft()
            if limit is not None and len(window) + cost > limit:
                return Block("secondary", (window[0] if window else now) + seconds), name
        for name, (_, cost) in costs.items():
            budget.windows[name].extend([now] * cost)
        budget.used += 1
        return None, None

    def _report(self, call: Call, budget: Budget) -> None:
        if self.limits.per_hour is not None:  # with limits off, GHES sends none of these headers
            call.response_headers |= _headers(self.limits.per_hour, budget.used, budget.reset)

    def _refusal(self, block: Block, now: float, fault: str | None) -> Refusal:
        if block.kind == "primary":
            limit = self.limits.per_hour or RateLimits.per_hour
            headers = _headers(limit, limit, math.ceil(block.until))
        else:
            headers = {"retry-after": str(math.ceil(block.until - now))}
        if fault:
            return Violation(block.status, f"{MESSAGES[block.kind]} ({fault})", headers)
        return Refusal(block.status, MESSAGES[block.kind], headers)


def _headers(limit: int, used: int, reset: int) -> dict[str, str]:
    values = {"limit": limit, "used": used, "remaining": limit - used, "reset": reset, "resource": "core"}
    return {f"x-ratelimit-{name}": str(value) for name, value in values.items()}
