"""Turns the attempts at a test into its Result."""

from dataclasses import dataclass, field

from testrun.runner.protocol import Failure, Outcome, Result
from testrun.runner.sightings import Sightings
from testrun.runner.teardowns import Teardown


@dataclass(frozen=True)
class Attempt:
    status: str  # Playwright's: passed, failed, timedOut, skipped or interrupted
    expected: str = "passed"
    may_retry: bool = False
    duration_ms: int = 0
    errors: list[Failure] = field(default_factory=list)
    attachments: list[str] = field(default_factory=list)
    evidence: Sightings | None = None
    teardowns: list[Teardown] = field(default_factory=list)  # shared ones that failed; only under a quarantine

    @property
    def passed(self) -> bool:
        return self.status == self.expected != "skipped"

    @property
    def failed(self) -> bool:
        return self.status not in (self.expected, "skipped", "interrupted")

    @property
    def skipped(self) -> bool:
        return self.status == self.expected == "skipped"

    @property
    def not_run(self) -> bool:
        """Playwright calls this skipped too, though the test did not ask for it."""
        return self.status == "skipped" != self.expected


def outcome(attempts: list[Attempt], *, final: bool) -> Outcome:
    """`final` means that Playwright has exited, so a retry that is still owed will never come.

    This does not use Playwright's own `outcome()`: in early versions, that calls a test flaky when it failed and
    was then left out of its serial block's retry.
    """
    last = attempts[-1]
    if last.status == "interrupted":
        return "interrupted"
    passed, skipped = any(a.passed for a in attempts), any(a.skipped for a in attempts)
    if not any(a.failed for a in attempts):
        return "passed" if passed else "skipped" if skipped else "notRun"
    if last.may_retry and not final and (last.failed or last.not_run):
        return "retrying"
    return "flaky" if passed or skipped else "failed"


def result(test_id: str, attempts: list[Attempt], *, running: bool = False, final: bool = False) -> Result:
    """`running` means that one more attempt has begun."""
    failed = [attempt for attempt in attempts if attempt.failed]
    return Result(
        test_id=test_id,
        outcome=("interrupted" if final else "running") if running else outcome(attempts, final=final),
        attempts=max(1, running + sum(not attempt.not_run for attempt in attempts)),
        duration_ms=sum(attempt.duration_ms for attempt in attempts),
        failure=_failure(failed[-1]) if failed else None,
        attachments=[path for attempt in attempts for path in attempt.attachments],
        evidence=next((attempt.evidence for attempt in reversed(attempts) if not attempt.not_run), None),
    )


def _failure(attempt: Attempt) -> Failure:
    if not attempt.errors:
        return Failure(f"The test {attempt.status}, but its expected status is {attempt.expected}.")
    # A timeout has no place of its own, but the action that it cut short has.
    located = next((error for error in attempt.errors if error.file), attempt.errors[0])
    return Failure("\n\n".join(error.message for error in attempt.errors), located.file, located.line)
