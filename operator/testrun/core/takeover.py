"""Whether an idle shard should take over the tail of another's tests."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from testrun.core.progress import UNHANDED, Shard

_LEAST_GAIN_MS = 1500
_USUAL_STARTUP_MS = 2000  # for a shard that has had no turn yet
_PRIOR_MS = 1000  # keeps a few quick tests from setting a shard's pace


@dataclass(frozen=True)
class Group:
    name: str
    shard: int
    turn: int
    viewport: str
    begun: int  # how many of its tests
    left_ms: int  # the estimate of its unfinished tests
    done_ms: int  # and of the finished ones
    spent_ms: int  # what those really took


@dataclass(frozen=True)
class Offer:
    shard: int
    groups: Sequence[Group]  # of one turn and viewport


def _pace(groups: Iterable[Group], prior: float, in_flight: tuple[float, float] = (0, 0)) -> float:
    """How many times longer than estimated tests take."""
    spent, estimated = in_flight
    for group in groups:
        spent, estimated = spent + group.spent_ms, estimated + group.done_ms
    return (spent + prior * _PRIOR_MS) / (estimated + _PRIOR_MS)


def _is_current(group: Group, shard: Shard | None) -> bool:
    return shard is not None and shard.turn_started is not None and group.turn == shard.turn


def waiting(groups: Iterable[Group], shards: Mapping[int, Shard]) -> list[Group]:
    """Those that a shard has been handed, and might still give up."""
    held = {index: set(shard.held) for index, shard in shards.items() if not shard.ended}
    unbegun = (group for group in groups if not group.begun and group.shard in held)
    return [each for each in unbegun if _is_current(each, shards[each.shard]) and each.name not in held[each.shard]]


def offer(groups: Sequence[Group], shards: Mapping[int, Shard], startup_ms: int, now: datetime) -> Offer | None:
    """The takeover that shortens a shard the most. `groups` are all of the run's, each shard's in their order."""
    startup, overall = startup_ms or _USUAL_STARTUP_MS, _pace(groups, 1)
    workers = max([1, *(shard.suite.workers for shard in shards.values())])
    by_shard = defaultdict(list)
    for group in groups:
        by_shard[group.shard].append(group)

    best_gain, best = float(_LEAST_GAIN_MS), None
    for index, own in by_shard.items():
        shard = shards.get(index)
        later = [group for group in own if group.turn == UNHANDED]
        candidates = [group for group in later if group.viewport == later[-1].viewport] or waiting(own, shards)
        if not candidates or (shard and shard.asked):
            continue
        current = [group for group in own if _is_current(group, shard)]
        running = sum(group.left_ms for group in current if group.begun)
        elapsed = (now - shard.turn_started).total_seconds() * 1000 if shard and shard.turn_started else 0
        in_flight = max(0, (elapsed - startup) * workers - sum(group.spent_ms for group in current))
        # A test that is overdue says as much about the pace as those that ended.
        pace = max(_pace(own, overall), _pace(own, overall, (in_flight, running)))
        ahead = sum(group.left_ms for group in [*current, *later] if not group.begun) * pace
        end = (max(0, running * pace - in_flight) + ahead) / workers + (startup if later else 0)

        taken, relief, longest = [], 0.0, 0.0
        for group in reversed(candidates):
            cost = group.left_ms * pace
            if startup + max(relief + cost / workers, longest, cost) < end - relief:
                taken.append(group)
                relief, longest = relief + cost / workers, max(longest, cost)
        if (gain := end - max(end - relief, startup + max(relief, longest))) > best_gain:
            best_gain, best = gain, Offer(index, taken)
    return best
