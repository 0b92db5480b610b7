"""What a run's runners have reported so far."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from testrun.api.status import Summary
from testrun.api.views import Shown
from testrun.runner import sightings
from testrun.runner.protocol import (
    Batch,
    Blob,
    Ended,
    Event,
    Failure,
    Leftover,
    Noted,
    Outcome,
    Planned,
    Prepared,
    Released,
    Result,
    Uploaded,
    Wanted,
)
from testrun.runner.sightings import Sightings

MAX_TESTS = 200_000  # in one viewport
CARRIED = -1  # the shard of a result that was kept from an earlier run
UNHANDED = 0  # the turn of a test that its shard has not been told of
_MOST_NOTED = 10

# A test that runs in several shards, as a setup test does, counts once, with the last of these that it has.
BEST_TO_WORST: tuple[Outcome, ...] = (
    "skipped",
    "passed",
    "flaky",
    "notRun",
    "running",
    "retrying",
    "interrupted",
    "failed",
)
ACCEPTED: tuple[Outcome, ...] = ("skipped", "passed", "flaky")
FINISHED: tuple[Outcome, ...] = (*ACCEPTED, "failed")
CUT_SHORT: tuple[Outcome, ...] = ("running", "retrying", "interrupted")
UNFINISHED: tuple[Outcome, ...] = ("notRun", *CUT_SHORT)
EXCUSED: tuple[Outcome, ...] = ("failed", "notRun")  # by a quarantine


@dataclass(frozen=True)
class TestRecord:
    id: str
    project: str
    file: str
    line: int
    title: str
    outcome: Outcome
    shard: int = 0
    attempts: int = 0
    duration_ms: int = 0
    failure: Failure | None = None
    attachments: Sequence[str] = ()
    viewport: str = ""
    turn: int = UNHANDED
    quarantined: bool = False

    @property
    def shown(self) -> Shown:
        return "quarantined" if self.quarantined and self.outcome in EXCUSED else self.outcome

    @property
    def label(self) -> str:
        """What tells it from the same test in another project or viewport."""
        parts = ", ".join(filter(None, [self.project, self.viewport]))
        return f"[{parts}] " if parts else ""

    @property
    def name(self) -> str:
        return f"{self.label}{self.file}:{self.line} › {self.title}" if self.file else f"{self.label}{self.title}"


@dataclass(frozen=True)
class Suite:
    """What a listing says of the suite's config."""

    workers: int = 1
    teardown: bool = False
    fail_on_flaky: bool = False
    max_failures: int = 0


@dataclass(frozen=True)
class Ask:
    """For a shard to give up some tests."""

    taker: int
    tests: list[str]
    groups: list[str]


@dataclass(frozen=True)
class Loss:
    shard: int
    pod: str
    reason: str
    successor: int = 0
    wanted: Wanted | None = None  # nothing was wrong but the image


@dataclass(frozen=True)
class Shard:
    pod: str
    last_seen: datetime
    next_event: int = 0
    prepared: Prepared | None = None
    ended: Ended | None = None
    uploaded: Uploaded | None = None
    merges: bool = False
    loss: Loss | None = None

    first_seen: datetime | None = None
    prepared_at: datetime | None = None
    ended_at: datetime | None = None
    uploaded_at: datetime | None = None

    turn: int = UNHANDED
    turn_started: datetime | None = None  # None between turns
    viewports: dict[int, str] = field(default_factory=dict)  # by turn
    suite: Suite = Suite()
    startup_ms: int = 0
    asked: Ask | None = None
    held: list[str] = field(default_factory=list)  # groups that it was asked for already

    planned: int = 0  # beyond its shares
    failed: int = 0
    errors: list[Failure] = field(default_factory=list)
    leftovers: list[Leftover] = field(default_factory=list)
    evidence: dict[str, Sightings] = field(default_factory=dict)  # outside tests, by viewport

    @property
    def viewport(self) -> str:
        return self.viewports.get(self.turn, "")

    @property
    def finished(self) -> bool:
        """It came to an end of its own, rather than with its pod."""
        return self.ended is not None and self.ended.stopped_by != "signal"


def summary_of(deciding: Mapping[Outcome, int], quarantined: Mapping[Outcome, int]) -> Summary:
    counts = Counter(deciding) + Counter({each: number for each, number in quarantined.items() if each not in EXCUSED})
    excused = sum(quarantined.get(outcome, 0) for outcome in EXCUSED)
    return Summary(
        total=counts.total() + excused,
        passed=counts["passed"],
        failed=counts["failed"],
        flaky=counts["flaky"],
        skipped=counts["skipped"],
        not_run=sum(counts[outcome] for outcome in UNFINISHED),
        quarantined=excused or None,
    )


@dataclass(frozen=True)
class Quarantine:
    """What became of the quarantined tests. One that is cut short counts as any other."""

    by_viewport: Mapping[str, Mapping[Outcome, int]] = field(default_factory=dict)
    failed_turns: Collection[tuple[int, int]] = ()  # each shard and turn that one of them was enough to fail
    others_passed: Collection[str] = ()  # the viewports in which another test passed, setup and teardown aside


@dataclass(frozen=True)
class Progress:
    """Its counts, samples and evidence leave out quarantined tests."""

    shards: Mapping[int, Shard] = field(default_factory=dict)  # those that were heard, and have no successor
    counts: Mapping[Outcome, int] = field(default_factory=dict)
    samples: Sequence[TestRecord] = ()  # the first few tests of each outcome that needs naming
    merged: bool = False
    stored: bool = False
    loss: str | None = None  # why something could not be stored
    lost: Mapping[int, Shard] = field(default_factory=dict)
    by_viewport: Mapping[str, Mapping[Outcome, int]] = field(default_factory=dict)
    evidence: Mapping[str, Sightings] = field(default_factory=dict)  # by viewport, once no shard is testing
    quarantine: Quarantine = Quarantine()

    @classmethod
    def of(cls, shards: Mapping[int, Shard]) -> "Progress":
        lost = {index: shard for index, shard in shards.items() if shard.loss}
        return cls({index: shard for index, shard in shards.items() if index not in lost}, lost=lost)

    def count(self, *outcomes: Outcome) -> int:
        return sum(self.counts.get(outcome, 0) for outcome in outcomes)

    def sample(self, *outcomes: Outcome) -> list[TestRecord]:
        return [test for test in self.samples if test.outcome in outcomes]

    def active(self, pods: int) -> list[int]:
        """The shards whose endings the verdict waits for, of a run that began with `pods`."""
        return [index for index in range(pods + len(self.lost)) if index not in self.lost]

    @property
    def everyone(self) -> dict[int, Shard]:
        return {**self.lost, **self.shards}

    @property
    def losses(self) -> list[Loss]:
        return sorted((shard.loss for shard in self.lost.values() if shard.loss), key=lambda loss: loss.successor)

    @property
    def wanted(self) -> Wanted | None:
        return next((loss.wanted for loss in reversed(self.losses) if loss.wanted), None)

    @property
    def suite(self) -> Suite:
        return next((shard.suite for shard in self.everyone.values() if shard.viewports), Suite())

    @property
    def planned_viewports(self) -> set[str]:
        return {viewport for shard in self.everyone.values() for viewport in shard.viewports.values()}

    @property
    def blobs(self) -> list[Blob]:
        uploads = [(index, shard, shard.uploaded.blobs) for index, shard in self.everyone.items() if shard.uploaded]
        return [Blob(index, turn, shard.viewports.get(turn, "")) for index, shard, turns in uploads for turn in turns]

    @property
    def prepared(self) -> list[Prepared]:
        return [shard.prepared for shard in self.everyone.values() if shard.prepared]

    @property
    def content(self) -> str:
        return next((prepared.content for prepared in self.prepared), "")

    @property
    def errors(self) -> list[Failure]:
        return [error for shard in self.everyone.values() for error in shard.errors]

    @property
    def leftovers(self) -> list[Leftover]:
        return [each for shard in self.everyone.values() for each in shard.leftovers]

    @property
    def summary(self) -> Summary:
        return summary_of(self.counts, sum(map(Counter, self.quarantine.by_viewport.values()), Counter[Outcome]()))

    def summary_in(self, viewport: str) -> Summary:
        return summary_of(self.by_viewport.get(viewport, {}), self.quarantine.by_viewport.get(viewport, {}))


class ConflictError(Exception):
    """The request does not continue what the shard has said."""


class RefusedError(Exception):
    """With a message for the user."""


def _noted(shard: Shard, noted: Noted) -> Shard:
    seen = list(filter(None, [shard.evidence.get(shard.viewport), noted.evidence]))
    leaks_first = sorted([*shard.leftovers, *noted.leftovers], key=lambda leftover: leftover.kind == "other")
    return replace(
        shard,
        errors=[*shard.errors, *noted.errors][:_MOST_NOTED],
        leftovers=leaks_first[:_MOST_NOTED],
        evidence=shard.evidence | ({shard.viewport: sightings.merge(seen)} if seen else {}),
    )


def accept(shard: Shard | None, batch: Batch, now: datetime) -> tuple[Shard, list[Event]]:
    """The shard after a batch, and those of its events that count."""
    shard = shard or Shard(pod=batch.pod, last_seen=now, first_seen=now)
    if batch.pod != shard.pod:
        raise ConflictError(f"pod {shard.pod} owns this shard")
    if not 0 <= batch.first <= shard.next_event:
        raise ConflictError(f"expected event {shard.next_event}, got {batch.first}")

    accepted: list[Event] = []
    for event in batch.events[shard.next_event - batch.first :]:
        match event:
            case Uploaded():
                shard = replace(shard, uploaded=event, uploaded_at=now)
            case _ if shard.ended or shard.loss:
                continue  # the verdict, or a successor's share, may already rest on what came before
            case Prepared():
                shard = replace(shard, prepared=event, prepared_at=now)
            case Planned():
                shard = replace(shard, planned=shard.planned + len(event.tests))
            case Noted():
                shard = _noted(shard, event)
            case Released():
                shard = replace(shard, asked=None, held=[*shard.held, *(shard.asked.groups if shard.asked else [])])
            case Ended():
                shard = replace(shard, ended=event, ended_at=now)
            case Result(outcome="failed"):
                shard = replace(shard, failed=shard.failed + 1)
        accepted.append(event)
    if shard.planned > MAX_TESTS:
        raise RefusedError(f"a shard may plan at most {MAX_TESTS} tests")
    return replace(shard, last_seen=now, next_event=max(shard.next_event, batch.first + len(batch.events))), accepted
