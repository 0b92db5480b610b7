"""Shares a suite out among shards, so that they end together.

A large suite is read several times over, and only a few numbers are kept for each test.
"""

import heapq
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import NamedTuple, Protocol

from testrun.core.text import some
from testrun.runner.protocol import Listed, Listing, TestCase

UNSEEN_MS = 3000  # with no history at all; a usual browser test
_OVERHEAD_MS = 5  # what a test costs beyond its reported duration
_FAILED, _CHANGED = 2, 1  # what makes a test urgent; a group has the flags of all its tests


class Tests(Protocol):
    """Those of a listing, in its order, as often as they are asked for."""

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Listed]: ...


class Past(NamedTuple):
    duration_ms: int
    failed: bool  # last time
    digest: str  # of its file, last time


class Placement(NamedTuple):
    test: Listed
    shard: int
    position: int  # a shard runs its tests in this order
    estimate_ms: int


def _weigh(
    tests: Iterable[TestCase], pasts: Iterable[Past | None], digests: Mapping[str, str]
) -> tuple[Sequence[int], Sequence[int]]:
    """Each test's cost and urgency. A new test is taken to be like the others of its file, or else of the suite."""
    costs, urgencies, unseen = array("q"), bytearray(), array("i")
    total: Counter[str] = Counter()
    seen: Counter[str] = Counter()
    files: dict[str, int] = {}
    for test, past in zip(tests, pasts, strict=True):
        if past:
            total[test.file] += past.duration_ms
            seen[test.file] += 1
            urgencies.append(_FAILED * past.failed | _CHANGED * (past.digest != digests.get(test.file, "")))
        else:
            unseen.extend((len(costs), files.setdefault(test.file, len(files))))
            urgencies.append(_CHANGED)
        costs.append(_OVERHEAD_MS + (past.duration_ms if past else 0))
    usual = round(total.total() / seen.total()) if seen else UNSEEN_MS
    in_file = [round(total[file] / seen[file]) if file in seen else usual for file in files]
    for number, file in zip(unseen[::2], unseen[1::2], strict=True):
        costs[number] += in_file[file]
    return costs, urgencies


def to_rerun(listing: Listing, tests: Tests, unkept: Iterable[TestCase]) -> Callable[[Listed], bool]:
    """What is left to run when the earlier results still count, but for those of `unkept`."""
    blocks, setups = set(), set()
    for each in unkept:
        if isinstance(each, Listed):
            blocks.add(each.block)
        else:
            setups.add(each.project)
    # A setup or a teardown runs only along with a test that needs it.
    for project in setups:
        needing = (test.block for test in tests if project in listing.needs.get(test.project, ()))
        if (first := next(needing, None)) is not None and blocks.isdisjoint(chain([first], needing)):
            blocks.add(first)
    return lambda test: test.block in blocks


_Kind = tuple[str, ...]  # of a group: the setups that it needs


class _Groups:
    """Numbered in the order of the listing."""

    def __init__(self, listing: Listing, shared: Iterable[str]) -> None:
        self._kinds = {project: tuple(sorted(needs)) for project, needs in listing.needs.items()}
        # Any other group has one test, so its name will not come up again.
        self._shared: dict[str, int | None] = dict.fromkeys(shared)
        self.kinds: list[_Kind] = []
        self.costs, self.sizes, self.urgencies = array("q"), array("i"), bytearray()

    def add(self, test: Listed, cost: int, urgency: int) -> int:
        if (group := self._shared.get(test.group)) is not None:
            self.costs[group] += cost
            self.sizes[group] += 1
            self.urgencies[group] |= urgency
            return group
        group = len(self.kinds)
        if test.group in self._shared:
            self._shared[test.group] = group
        self.kinds.append(self._kinds.get(test.project, ()))
        self.costs.append(cost)
        self.sizes.append(1)
        self.urgencies.append(urgency)
        return group


class _Pod:
    def __init__(self, index: int, workers: int) -> None:
        self.index = index
        self.workers = [0] * workers  # a heap of when each is free, less the setup
        self.setups: dict[str, int] = {}
        self.load = 0
        self.groups = array("i")

    def standing(self, setups: Mapping[str, int]) -> tuple[int, int, int]:
        """When it could start a group that needs these; then what breaks a tie."""
        return self.workers[0] + sum({**self.setups, **setups}.values()), self.load, self.index

    def take(self, group: int, cost: int, setups: Mapping[str, int]) -> None:
        heapq.heapreplace(self.workers, self.workers[0] + cost)
        self.setups.update(setups)
        self.load += cost
        self.groups.append(group)


def _room_for(work: float, setup: int, all_work: float, pods: int) -> int:
    """How many pods should repeat a setup: too few end late, and too many add to everyone's load."""
    return (
        min(range(pods, 0, -1), key=lambda k: max(setup + work / k, (all_work + setup * k) / pods)) if setup else pods
    )


def _pack(groups: _Groups, setup_costs: Mapping[str, int], workers: int, shards: Sequence[int]) -> list[_Pod]:
    """Longest first, each to the pod that could start it soonest."""
    workers = max(1, min(workers, len(groups.kinds)))
    work: Counter[_Kind] = Counter()
    for kind, cost in zip(groups.kinds, groups.costs, strict=True):
        work[kind] += cost
    setups = {kind: {name: setup_costs[name] for name in kind} for kind in work}
    room = {
        kind: _room_for(work[kind] / workers, sum(setups[kind].values()), work.total() / workers, len(shards))
        for kind in work
    }
    order = sorted(range(len(groups.kinds)), key=groups.costs.__getitem__, reverse=True)
    # Kinds that are kept to a few pods go first, and the rest level them out.
    if confined := {kind: kind for kind in work if room[kind] < len(shards)}:
        order.sort(key=lambda group: confined.get(groups.kinds[group], ()), reverse=True)

    pods = {index: _Pod(index, workers) for index in shards}
    queues: dict[_Kind, list[tuple[int, int, int]]] = {}
    for group in order:
        kind = groups.kinds[group]
        if kind not in queues:
            queues[kind] = sorted(pod.standing(setups[kind]) for pod in pods.values())[: room[kind]]
        queue = queues[kind]
        # A pod's standing only ever worsens, so the first that is still current is the best.
        while (current := pods[queue[0][2]].standing(setups[kind])) != queue[0]:
            heapq.heapreplace(queue, current)
        pods[current[2]].take(group, groups.costs[group], setups[kind])
    return list(pods.values())


def _lay_out(listing: Listing, groups: _Groups, pods: Sequence[_Pod]) -> tuple["array[int]", "array[int]"]:
    """Each group's shard, and the position of its first test."""
    count, alone, position = len(groups.kinds), len(pods) == 1, 0
    shards, positions = array("i", [0]) * count, array("i", [0]) * count
    for pod in pods:
        # One worker on its own gains nothing from the longest first.
        order: Iterable[int] = range(count) if alone and (listing.ordered or listing.workers == 1) else pod.groups
        if not (alone and listing.ordered):
            order = sorted(order, key=groups.urgencies.__getitem__, reverse=True)
        for group in order:
            shards[group], positions[group] = pod.index, position
            position += groups.sizes[group]
    return shards, positions


def plan(
    listing: Listing,
    tests: Tests,
    pasts: Iterable[Past | None],
    shards: Sequence[int],
    is_wanted: Callable[[Listed], bool] = lambda _: True,
) -> Iterator[Placement]:
    """Each wanted test once, in the order of `tests`. `pasts` are theirs, and then those of `listing.repeated`."""
    costs, urgencies = _weigh(chain(tests, listing.repeated), pasts, listing.files)
    setup_costs: Counter[str] = Counter()
    for repeated, cost in zip(listing.repeated, islice(costs, len(tests), None), strict=True):
        setup_costs[repeated.project] += cost
    groups = _Groups(listing, (test.group for test in tests if test.group != test.id))
    weighed = zip(tests, costs, urgencies, strict=False)
    group_of = array("i", (groups.add(*each) if is_wanted(each[0]) else -1 for each in weighed))
    shard_of, positions = _lay_out(listing, groups, _pack(groups, setup_costs, listing.workers, shards))
    for test, group, cost in zip(tests, group_of, costs, strict=False):
        if group >= 0:
            yield Placement(test, shard_of[group], positions[group], cost)
            positions[group] += 1


def fingerprint(ids: Iterable[str]) -> int:
    """The same for the same tests in any order, within one process."""
    return sum(hash((test,)) for test in ids)  # an empty string alone would count for nothing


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
