"""Finds the failed teardowns that a quarantine must not excuse.

Frameworks blame a failed afterAll hook or shared fixture on whichever test ran last. It is that test's own fault only
if everything that it cleaned up after is quarantined too.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from testrun.runner.protocol import Failure, Outcome, TestCase


@dataclass(frozen=True)
class Teardown:
    error: Failure
    served: Sequence[TestCase]  # the tests that it cleaned up after


def unexcused(
    attempts: Sequence[Sequence[Teardown]],
    outcome: Outcome,
    is_quarantined: Callable[[TestCase], bool],
    *,
    fail_on_flaky: bool,
) -> Failure | None:
    """Given the teardowns that failed in each failed attempt at a quarantined test. A retry may make up for them."""
    if not ((outcome == "failed" and attempts[-1]) or (outcome in ("failed", "flaky") and fail_on_flaky)):
        return None
    for teardown in (each for attempt in attempts for each in attempt):
        if other := next((test for test in teardown.served if not is_quarantined(test)), None):
            lead = f'A teardown failed that also serves "{other.title}", which is not quarantined.'
            return replace(teardown.error, message=f"{lead}\n{teardown.error.message}")
    return None
