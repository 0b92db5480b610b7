"""What a run's runners have reported so far."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from testrun.api.status import Summary
from testrun.runner.protocol import Batch, Ended, Event, Failure, Leftover, Outcome, Planned, Prepared, Result, Uploaded

MAX_TESTS = 200_000  # in one shard
CARRIED = -1  # the shard of a result that was kept from an earlier run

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
CUT_SHORT: tuple[Outcome, ...] = ("running", "retrying", "interrupted")
UNFINISHED: tuple[Outcome, ...] = ("notRun", *CUT_SHORT)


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

    @property
    def name(self) -> str:
        project = f"[{self.project}] " if self.project else ""
        return f"{project}{self.file}:{self.line} › {self.title}"


@dataclass(frozen=True)
class Shard:
    pod: str
    last_seen: datetime
    next_event: int = 0
    planned: int = 0
    prepared: Prepared | None = None
    ended: Ended | None = None
    uploaded: Uploaded | None = None
    merges: bool = False

    @property
    def finished(self) -> bool:
        """It came to an end of its own, rather than with its pod."""
        return self.ended is not None and self.ended.stopped_by != "signal"


@dataclass(frozen=True)
class Progress:
    shards: Mapping[int, Shard] = field(default_factory=dict)
    counts: Mapping[Outcome, int] = field(default_factory=dict)
    samples: Sequence[TestRecord] = ()  # the first few tests of each outcome that needs naming
    merged: bool = False
    stored: bool = False
    loss: str | None = None  # why something could not be stored

    def count(self, *outcomes: Outcome) -> int:
        return sum(self.counts.get(outcome, 0) for outcome in outcomes)

    def sample(self, *outcomes: Outcome) -> list[TestRecord]:
        return [test for test in self.samples if test.outcome in outcomes]

    @property
    def prepared(self) -> list[Prepared]:
        return [shard.prepared for shard in self.shards.values() if shard.prepared]

    @property
    def leftovers(self) -> list[Leftover]:
        return [each for shard in self.shards.values() if shard.ended for each in shard.ended.leftovers]

    @property
    def summary(self) -> Summary:
        return Summary(
            total=sum(self.counts.values()),
            passed=self.count("passed"),
            failed=self.count("failed"),
            flaky=self.count("flaky"),
            skipped=self.count("skipped"),
            not_run=self.count(*UNFINISHED),
        )


class ConflictError(Exception):
    """The batch does not continue what the shard has said."""


class TooManyTestsError(Exception):
    pass


def accept(shard: Shard | None, batch: Batch, now: datetime) -> tuple[Shard, list[Event]]:
    """The shard after a batch, and those of its events that count."""
    shard = shard or Shard(pod=batch.pod, last_seen=now)
    if batch.pod != shard.pod:
        raise ConflictError(f"pod {shard.pod} owns this shard")
    if not 0 <= batch.first <= shard.next_event:
        raise ConflictError(f"expected event {shard.next_event}, got {batch.first}")

    accepted: list[Event] = []
    for event in batch.events[shard.next_event - batch.first :]:
        match event:
            case Uploaded():
                shard = replace(shard, uploaded=event)
            case _ if shard.ended:
                continue  # the verdict may already rest on what came before
            case Prepared():
                shard = replace(shard, prepared=event)
            case Planned():
                shard = replace(shard, planned=shard.planned + len(event.tests))
            case Ended():
                shard = replace(shard, ended=event)
            case Result():
                pass
        accepted.append(event)
    if shard.planned > MAX_TESTS:
        raise TooManyTestsError(f"a shard may plan at most {MAX_TESTS} tests; use more shards")
    return replace(shard, last_seen=now, next_event=max(shard.next_event, batch.first + len(batch.events))), accepted
