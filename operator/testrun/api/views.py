"""What the HTTP API returns and the dashboard shows of runs, tests and deliveries."""

from datetime import datetime
from typing import Generic, Literal, TypeVar

from pydantic import Field

from testrun.api.base import Model
from testrun.api.resources import TestRun
from testrun.api.spec import Trigger
from testrun.api.status import Phase, Summary

T = TypeVar("T")

Shown = Literal["failed", "interrupted", "quarantined", "flaky", "retrying", "running", "notRun", "passed", "skipped"]
Novelty = Literal["new", "knownFlaky", "failingOnDefault"]
Stage = Literal["waiting", "installing", "testing", "uploading"]


class Page(Model, Generic[T]):
    items: list[T]
    """This page."""
    next: str | None = Field(default=None, alias="continue")
    """Pass it as `continue` for the next page. The last page has none."""


class RunBrief(Model):
    uid: str
    """Tells runs of one name apart."""
    namespace: str
    """Its namespace."""
    name: str
    """The TestRun's name."""
    project: str | None = None
    """Its TestProject."""
    branch: str | None = None
    """The branch or tag that started it, or `pull/N` for a fork's."""
    commit: str | None = None
    """The commit that it tests."""
    trigger: Trigger | None = None
    """What started it."""
    phase: Phase
    """How it stands."""
    reason: str | None = None
    """Why, in one word."""
    summary: Summary
    """The tests, counted by outcome."""
    creation_time: datetime
    """When the TestRun was created."""
    start_time: datetime | None = None
    """When it left the queue."""
    completion_time: datetime | None = None
    """When it got its verdict."""
    duration_ms: int | None = None
    """From its start to its verdict."""
    archived: bool = False
    """The TestRun is gone, and only this record remains."""
    stored: bool = False
    """Its logs and reports were written."""
    expired: bool = False
    """Retention has removed its logs, reports and attachments."""


class Span(Model):
    stage: Stage
    """Waiting includes scheduling, pulling the image and cloning."""
    start: datetime
    """When it began."""
    end: datetime | None = None
    """When it ended. One that is under way has none."""


class ShardView(Model):
    index: int
    """Counted from 0. A pod that replaces a lost one has an index of its own."""
    pod: str | None = None
    """Its pod, once that has reported."""
    state: Stage | Literal["done", "lost"]
    """What it is doing."""
    loss: str | None = None
    """What became of a lost pod, such as Evicted."""
    summary: Summary
    """Its own tests. The total changes when shards take over each other's."""
    running: list[str]
    """The names of the first few tests that it is running."""
    spans: list[Span]
    """Its part of the timeline."""


class RunDetail(RunBrief):
    resource: TestRun
    """The TestRun as last seen, with its whole spec and status."""
    shards: list[ShardView]
    """Each shard's progress and timeline."""


class TestName(Model):
    id: str
    """The same in every run."""
    name: str
    """The project, viewport, file, line and title, on one line."""
    project: str
    """Playwright's project, not the TestProject."""
    viewport: str
    """Empty in a run without viewports."""
    file: str
    """Relative to the root of the source."""
    line: int
    """Where the test begins."""
    title: str
    """With its describe blocks."""


class TestError(Model):
    message: str
    """Plain text."""
    file: str
    """Where it was thrown; empty when that is unknown."""
    line: int
    """The line in that file."""


class TestResult(TestName):
    outcome: Shown
    """`quarantined` is for a quarantined test that failed or has not run."""
    quarantined: bool = False
    """The test does not decide the verdict, whatever its outcome."""
    novelty: Novelty | None = None
    """For a failure in a run's list of tests: what other runs say of it."""
    shard: int
    """Where it ran; -1 for a result that was kept from the run that this one repeats."""
    attempts: int
    """How often it was tried."""
    duration_ms: int
    """Of all attempts."""
    error: TestError | None = None
    """Of the last attempt that failed."""
    attachments: list[str]
    """The paths of its screenshots, traces and videos among the run's artifacts."""


class TestOccurrence(Model):
    run: RunBrief
    """The run."""
    result: TestResult
    """The test's result in it."""


class TestStats(TestName):
    duration_ms: int
    """The mean in the project's recent runs."""
    runs: int
    """In how many of those it ran."""
    failures: int
    """In how many of those it failed."""
    flakes: int
    """On how many commits, of all runs that are kept, it passed on a retry, or both passed and failed."""
    last_flake_time: datetime | None = None
    """When it last did."""


class Day(Model):
    start: datetime
    """Midnight, in UTC."""
    runs: int
    """Runs with a verdict, other than cancelled ones and those of forks and working copies."""
    passed: int
    """How many of them passed."""
    pass_rate: float
    """From 0 to 1."""
    duration_ms: int | None = None
    """The median of those that passed or failed."""


class DeliveryView(Model):
    namespace: str | None = None
    """Of its project."""
    project: str | None = None
    """Its TestProject. It has none when the App delivered it for a repository that no project names."""
    guid: str
    """GitHub's name for it. A replay has the same."""
    received_time: datetime
    """When it arrived, or was replayed."""
    event: str
    """Such as push."""
    branch: str | None = None
    """The branch or tag that it is about."""
    commit: str | None = None
    """The commit that it is about."""
    decision: str
    """Such as Started, Shared, Ignored or Retrying."""
    reason: str
    """Why."""
    attempts: int
    """How often it was decided."""
    retry_time: datetime | None = None
    """When it will be decided again."""
    runs: list[str]
    """The names of the runs that it started or shares."""
