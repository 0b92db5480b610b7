"""Shares a suite out among shards, so that they end together."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from testrun.core.text import some
from testrun.runner.protocol import Listed, Listing, TestCase

UNSEEN_MS = 3000  # with no history at all; a usual browser test
_OVERHEAD_MS = 5  # what a test costs beyond its reported duration


class Past(NamedTuple):
    duration_ms: int
    failed: bool  # last time
    digest: str  # of its file, last time


class Placement(NamedTuple):
    test: Listed
    shard: int
    estimate_ms: int


def estimates(tests: Sequence[TestCase], history: Mapping[str, Past]) -> dict[str, int]:
    """A new test is taken to be like the others of its file, or else of the suite."""
    by_file = defaultdict(list)
    for test in tests:
        if past := history.get(test.id):
            by_file[test.file].append(past.duration_ms)
    known = [duration for durations in by_file.values() for duration in durations]
    usual = round(fmean(known)) if known else UNSEEN_MS
    in_file = {file: round(fmean(durations)) for file, durations in by_file.items()}
    return {
        test.id: _OVERHEAD_MS + (past.duration_ms if (past := history.get(test.id)) else in_file.get(test.file, usual))
        for test in tests
    }


def to_rerun(listing: Listing, kept: Collection[str]) -> list[Listed]:
    """What is left to run when the results of `kept` still count."""
    blocks = {test.block for test in listing.tests if test.id not in kept}
    # A setup or a teardown runs only along with a test that needs it.
    for project in {test.project for test in listing.repeated if test.id not in kept}:
        needing = [test.block for test in listing.tests if project in listing.needs.get(test.project, ())]
        if blocks.isdisjoint(needing):
            blocks.update(needing[:1])
    return [test for test in listing.tests if test.block in blocks]


class _Pod:
    def __init__(self, index: int, workers: int) -> None:
        self.index = index
        self.workers = [0] * workers  # a heap of when each is free, less the setup
        self.setups: dict[str, int] = {}
        self.load = 0
        self.groups: list[list[Listed]] = []

    def standing(self, setups: Mapping[str, int]) -> tuple[int, int, int]:
        """When it could start a group that needs these; then what breaks a tie."""
        return self.workers[0] + sum({**self.setups, **setups}.values()), self.load, self.index

    def take(self, group: list[Listed], cost: int, setups: Mapping[str, int]) -> None:
        heapq.heapreplace(self.workers, self.workers[0] + cost)
        self.setups.update(setups)
        self.load += cost
        self.groups.append(group)


def _room_for(work: float, setup: int, all_work: float, pods: int) -> int:
    """How many pods should repeat a setup: too few end late, and too many add to everyone's load."""
    return (
        min(range(pods, 0, -1), key=lambda k: max(setup + work / k, (all_work + setup * k) / pods)) if setup else pods
    )


def _pack(
    listing: Listing, groups: Sequence[list[Listed]], cost: Mapping[str, int], shards: Sequence[int]
) -> list[_Pod]:
    """Longest first, each to the pod that could start it soonest."""
    workers = max(1, min(listing.workers, len(groups)))
    setup_costs: Counter[str] = Counter()
    for repeated in listing.repeated:
        setup_costs[repeated.project] += cost[repeated.id]
    # A kind of group is the setups that it needs.
    kinds = {project: tuple(sorted(needs)) for project, needs in listing.needs.items()}
    weighed = [(kinds.get(group[0].project, ()), sum(cost[test.id] for test in group), group) for group in groups]
    work: Counter[tuple[str, ...]] = Counter()
    for kind, weight, _ in weighed:
        work[kind] += weight
    setups = {kind: {name: setup_costs[name] for name in kind} for kind in work}
    room = {
        kind: _room_for(work[kind] / workers, sum(setups[kind].values()), work.total() / workers, len(shards))
        for kind in work
    }
    # Kinds that are kept to a few pods go first, and the rest level them out.
    weighed.sort(key=lambda each: (each[0] if room[each[0]] < len(shards) else (), each[1]), reverse=True)

    pods = {index: _Pod(index, workers) for index in shards}
    queues: dict[tuple[str, ...], list[tuple[int, int, int]]] = {}
    for kind, weight, group in weighed:
        if kind not in queues:
            queues[kind] = sorted(pod.standing(setups[kind]) for pod in pods.values())[: room[kind]]
        queue = queues[kind]
        # A pod's standing only ever worsens, so the first that is still current is the best.
        while (current := pods[queue[0][2]].standing(setups[kind])) != queue[0]:
            heapq.heapreplace(queue, current)
        pods[current[2]].take(group, weight, setups[kind])
    return list(pods.values())


def plan(
    listing: Listing, tests: Sequence[Listed], history: Mapping[str, Past], shards: Sequence[int]
) -> list[Placement]:
    """Each of `tests` once. A shard's come in the order to run them."""
    cost = estimates([*listing.tests, *listing.repeated], history)
    groups: dict[str, list[Listed]] = defaultdict(list)
    for test in tests:
        groups[test.group].append(test)
    pods = _pack(listing, list(groups.values()), cost, shards)

    def urgency(group: list[Listed]) -> tuple[int, bool]:
        pasts = [(history.get(test.id), listing.files.get(test.file, "")) for test in group]
        failed = any(past and past.failed for past, _ in pasts)
        changed = any(past is None or past.digest != digest for past, digest in pasts)
        return (0 if failed else 1), not changed

    def in_order(pod: _Pod) -> Iterable[list[Listed]]:
        if len(shards) == 1 and listing.ordered:
            return groups.values()
        # One worker on its own gains nothing from the longest first.
        return sorted(groups.values() if len(shards) == listing.workers == 1 else pod.groups, key=urgency)

    return [Placement(test, pod.index, cost[test.id]) for pod in pods for group in in_order(pod) for test in group]


def difference(planned: Mapping[str, str], listed: Iterable[TestCase]) -> str | None:
    """How a listing differs from the one that was planned, whose tests `planned` names by id."""
    named = {test.id: f"{test.file} › {test.title}" for test in listed}
    if named.keys() == planned.keys():
        return None
    sides = {
        "Only in this one": [name for test, name in named.items() if test not in planned],
        "Only in the first": [name for test, name in planned.items() if test not in named],
    }
    detail = "".join(f"{label}: {some(names, len(names))}. " for label, names in sides.items() if names)
    return f"Two pods listed different tests. {detail}Keep random values, times and live data out of titles."
