"""What a TestRun says of itself."""

from datetime import datetime, timedelta
from enum import StrEnum

from pydantic import Field

from testrun.api.base import Condition, Conditions, Model


class Phase(StrEnum):
    QUEUED = "Queued"
    PENDING = "Pending"
    RUNNING = "Running"
    PASSED = "Passed"
    FAILED = "Failed"
    ERROR = "Error"
    TIMED_OUT = "TimedOut"
    CANCELLED = "Cancelled"

    @property
    def finished(self) -> bool:
        return self not in (Phase.QUEUED, Phase.PENDING, Phase.RUNNING)


class Summary(Model):
    total: int = 0
    """Tests planned. One that runs in several shards, as a setup test does, counts once."""
    passed: int = 0
    """Tests that ended as expected at the first attempt."""
    failed: int = 0
    """Tests that failed at every attempt."""
    flaky: int = 0
    """Tests that passed on a retry."""
    skipped: int = 0
    """Tests that skip themselves."""
    not_run: int = 0
    """Tests with no result: not reached yet, or interrupted."""
    quarantined: int | None = None
    """Quarantined tests that failed or have not run. They are not among `failed` and `notRun`."""


class FailedTest(Model):
    test: str
    """The test's project, file and title."""
    message: str
    """The start of its error."""


class ViewportSummary(Summary):
    name: str
    """The viewport."""


class ReplacedPod(Model):
    pod: str
    """Its name."""
    reason: str
    """What became of it, such as Evicted or OOMKilled."""


class TestRunStatus(Model):
    phase: Phase | None = None
    """Queued, Pending or Running; then Passed, Failed, Error, TimedOut or Cancelled, which never change.
    Failed means that tests failed. Error means that they could not be run."""
    reason: str | None = None
    """Why the run is in this phase, in one word."""
    message: str | None = None
    """Why the run is in this phase, and what to do about it."""
    summary: Summary | None = None
    """The tests, counted by outcome."""
    viewports: list[ViewportSummary] | None = None
    """The same, for each viewport."""
    failures: list[FailedTest] | None = None
    """The first few failed tests. The reports hold all of them."""
    leftovers: list[str] | None = None
    """The first few processes that outlived Playwright, and were killed."""
    start_time: datetime | None = None
    """When the run left the queue."""
    completion_time: datetime | None = None
    """When the run got its verdict."""
    queue_order: int | None = None
    """Orders the runs of a concurrency group that were created in the same second."""
    job: str | None = None
    """The Job that runs the tests."""
    shards: int | None = None
    """How many pods share the tests."""
    image: str | None = None
    """The image that runs them."""
    replaced_pods: list[ReplacedPod] | None = None
    """The last few pods whose unfinished tests went to a new one."""
    commit: str | None = None
    """The commit that was tested."""
    playwright_version: str | None = None
    """The version of Playwright that ran the tests."""
    artifacts: str | None = None
    """The folder that holds the reports, traces and logs: a path in the operator's container, or an s3:// URL."""
    check_url: str | None = Field(default=None, alias="checkURL")
    """The run's check on GitHub."""
    conditions: Conditions = Field(default_factory=list)
    """Complete: there is a verdict. Succeeded: it is Passed. ArtifactsStored: the pods have stopped, and the logs and
    reports are stored. CleanedUp, on a run with a cleanup: it succeeded. Reported, on a run with a trigger: GitHub
    shows the verdict."""

    @property
    def finished(self) -> bool:
        return self.phase is not None and self.phase.finished

    @property
    def duration(self) -> timedelta | None:
        return self.completion_time - self.start_time if self.start_time and self.completion_time else None

    def condition(self, kind: str) -> Condition | None:
        return next((condition for condition in self.conditions if condition.type == kind), None)

    def decided(self, kind: str) -> bool:
        condition = self.condition(kind)
        return condition is not None and condition.status != "Unknown"
