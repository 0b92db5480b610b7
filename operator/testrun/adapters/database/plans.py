"""Which shard runs which tests. A test's row names its shard and turn, and only they can give it a result."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from itertools import chain

from sqlalchemy import BigInteger, Connection, Integer, bindparam, case, cast, delete, func, null, select, update

from testrun.adapters.database import bulk, history, shards
from testrun.adapters.database.tables import tests
from testrun.api import quarantine
from testrun.api.resources import TestRun
from testrun.core import planning, takeover
from testrun.core.planning import Tests
from testrun.core.progress import (
    ACCEPTED,
    CARRIED,
    FINISHED,
    MAX_TESTS,
    UNHANDED,
    Ask,
    ConflictError,
    Progress,
    RefusedError,
    Shard,
    Suite,
)
from testrun.runner.protocol import Idle, Listed, Listing, Next, TestCase

_LINGER_MS = 10_000  # another shard may yet turn out to be slow
_MOST_POLLED = 20_000  # groups times pods: each idle pod's poll reads every group
NO_RESULT = {
    "outcome": "notRun",
    "attempts": 0,
    "duration_ms": 0,
    "failure": None,
    "attachments": None,
    "evidence": None,
}

_OF_RUN = tests.c.run == bindparam("uid")
_OF_SHARD = _OF_RUN & (tests.c.shard == bindparam("index"))
_OF_TURN = _OF_SHARD & (tests.c.turn == bindparam("during"))
_IN_VIEWPORT = tests.c.viewport == bindparam("shown")
_THIS_TEST = tests.c.id == bindparam("test")

# What was kept from an earlier run was listed too, unless it is setup.
_was_listed = tests.c.group.is_not(None) | ((tests.c.shard == CARRIED) & tests.c.position.is_not(None))
_PLANNED = select(tests.c.id, tests.c.file, tests.c.title).where(_OF_RUN, _IN_VIEWPORT, _was_listed)
_PLANNED_IDS = _PLANNED.with_only_columns(tests.c.id).group_by(tests.c.id)
_PLANNED_TWICE = _PLANNED_IDS.having(func.count() > 1).limit(1)
_HAND = update(tests).where(_OF_TURN, _IN_VIEWPORT)
_HANDED = select(tests.c.id).where(_OF_TURN, _IN_VIEWPORT).order_by(tests.c.position.nulls_first())
_VIEWPORTS = select(tests.c.viewport).where(_OF_TURN).distinct()
_DROP_STALE = delete(tests).where(_OF_SHARD, tests.c.digest != bindparam("content"))  # results of other code
_ANY = select(tests.c.id).where(_OF_SHARD).limit(1)

_finished = tests.c.outcome.in_(FINISHED)
_place = tests.c["shard", "turn", "viewport"]
_each = select(
    tests.c.group,
    *_place,
    func.sum(cast(tests.c.attempts > 0, Integer)).label("begun"),
    func.sum(case((_finished, 0), else_=tests.c.estimate_ms)).label("left_ms"),
    func.sum(case((_finished, tests.c.estimate_ms), else_=0)).label("done_ms"),
    func.sum(tests.c.duration_ms).label("spent_ms"),
    func.min(tests.c.position).label("position"),
).where(_OF_RUN, tests.c.group.is_not(None))
_group = _each.group_by(tests.c.group, *_place).subquery().c
# The groups that a turn has finished say only how quick it is, so they count as one.
_is_over = (_group.turn != UNHANDED) & (_group.begun > 0) & (_group.left_ms == 0)
_name = case((_is_over, null()), else_=_group.group).label("name")
_sums = [cast(func.sum(column), BigInteger) for column in _group["begun", "left_ms", "done_ms", "spent_ms"]]
_GROUPS = (
    select(_name, *_group["shard", "turn", "viewport"], *_sums, func.count())
    .group_by("name", *_group["shard", "turn", "viewport"])
    .order_by(func.min(_group.position))
)


def _owned(known: dict[int, Shard], index: int, pod: str) -> Shard:
    if index not in known or known[index].pod != pod:
        raise ConflictError("another pod owns this shard")
    return known[index]


def share(db: Connection, run: TestRun, index: int, listing: Listing, listed: Tests, now: datetime) -> Iterable[str]:
    """The first listing of a viewport is planned, and each later one must be the same.

    `listed` stands for the listing's tests. The share is to be read within the transaction.
    """
    uid, known = run.metadata.uid, shards.of_run(db, run.metadata.uid)
    shard = _owned(known, index, listing.pod)
    if shard.loss or shard.ended:
        return ()
    if listing.viewport not in run.spec.viewport_names:
        raise RefusedError("the run has no such viewport")
    if len(listed) > MAX_TESTS:
        raise RefusedError(f"A run may have at most {MAX_TESTS} tests. Split it with spec.args.")

    own = {"uid": uid, "index": index, "shown": listing.viewport}
    if listing.viewport in Progress.of(known).planned_viewports:
        _compare(db, uid, listing.viewport, listed)
        db.execute(_HAND, own | {"during": UNHANDED, "turn": listing.turn})
    else:
        _plan(db, run, listing, listed, Progress.of(known), index)

    suite = Suite(max(1, listing.workers), listing.teardown, listing.fail_on_flaky, listing.max_failures)
    viewports = shard.viewports | {listing.turn: listing.viewport}
    turn = replace(shard, turn=listing.turn, turn_started=now, viewports=viewports, suite=suite)
    shards.save(db, uid, index, turn)
    return (test for (test,) in bulk.each(db, _HANDED, own | {"during": listing.turn}))


def _compare(db: Connection, uid: str, viewport: str, listed: Tests) -> None:
    values = {"uid": uid, "shown": viewport}
    planned = planning.fingerprint(test for (test,) in bulk.each(db, _PLANNED_IDS, values))
    if planned != planning.fingerprint(test.id for test in listed):
        names = {test: f"{file} › {title}" for test, file, title in bulk.each(db, _PLANNED, values)}
        if differs := planning.difference(names, listed):
            raise RefusedError(differs)


def _unkept(db: Connection, uid: str, listing: Listing, listed: Tests) -> Iterator[TestCase]:
    accepted = [outcome for outcome in ACCEPTED if not (outcome == "flaky" and listing.fail_on_flaky)]
    query = select(tests.c.id, tests.c.outcome).where(_OF_SHARD, tests.c.id.in_(bindparam("ids")))
    for some in bulk.pieces(chain(listed, listing.repeated)):
        carried = dict(db.execute(query, {"uid": uid, "index": CARRIED, "ids": [test.id for test in some]}).all())
        yield from (test for test in some if carried.get(test.id) not in accepted)


def _keep(db: Connection, uid: str, listing: Listing, listed: Tests, content: str) -> Callable[[Listed], bool]:
    """Settles which results of an earlier run stand, and says which tests are left to run."""
    carried = {"uid": uid, "index": CARRIED}
    db.execute(_DROP_STALE, carried | {"content": content})
    if db.scalar(_ANY, carried) is None:
        return lambda _: True
    is_wanted = planning.to_rerun(listing, listed, _unkept(db, uid, listing, listed))
    for some in bulk.pieces(listed):
        if again := [carried | {"test": test.id} for test in some if is_wanted(test)]:
            db.execute(delete(tests).where(_OF_SHARD, _THIS_TEST), again)
        marking = update(tests).where(_OF_SHARD, _THIS_TEST).values(position=0)
        db.execute(marking, [carried | {"test": test.id} for test in some])
    return is_wanted


def _plan(db: Connection, run: TestRun, listing: Listing, listed: Tests, progress: Progress, asker: int) -> None:
    uid = run.metadata.uid
    is_wanted = _keep(db, uid, listing, listed, progress.content)
    pasts = history.of_tests(db, run, chain(listed, listing.repeated))
    active = [asker] if listing.teardown and run.spec.shards == "auto" else progress.active(run.pods)
    is_quarantined = quarantine.matcher(run.spec.quarantine, listing.viewport)
    rows = (
        {
            "run": uid,
            "id": test.id,
            "shard": shard,
            "turn": listing.turn if shard == asker else UNHANDED,
            "viewport": listing.viewport,
            "project": test.project,
            "file": test.file,
            "line": test.line,
            "title": test.title,
            "outcome": "notRun",
            "group": test.group,
            "position": position,
            "estimate_ms": estimate_ms,
            "quarantined": is_quarantined(test),
            "digest": listing.files.get(test.file),
        }
        for test, shard, position, estimate_ms in planning.plan(listing, listed, pasts, active, is_wanted)
    )
    bulk.insert_all(db, tests, rows)
    # Within one shard, the table's key refuses it.
    if len(active) > 1 and db.scalar(_PLANNED_TWICE, {"uid": uid, "shown": listing.viewport}) is not None:
        raise RefusedError("a test is planned twice")


def next_for(db: Connection, run: TestRun, index: int, idle: Idle, now: datetime) -> Next:
    uid, known = run.metadata.uid, shards.of_run(db, run.metadata.uid)
    shard = _owned(known, index, idle.pod)
    if shard.loss or run.status.finished:
        return Next("end")
    known[index] = replace(shard, turn_started=None, asked=None, held=[], startup_ms=idle.startup_ms)
    shards.save(db, uid, index, known[index])
    progress = Progress.of(known)

    own = set(db.scalars(_VIEWPORTS, {"uid": uid, "index": index, "during": UNHANDED}))
    for viewport in run.spec.viewport_names:
        if viewport in own or viewport not in progress.planned_viewports:
            return Next("run", viewport)
    if any(other.asked and other.asked.taker == index and not other.ended for other in progress.shards.values()):
        return Next("wait", seconds=0.05)
    if progress.suite.teardown or len(progress.active(run.pods)) == 1:
        return Next("end")

    groups, count = _groups(db, uid)
    if offer := takeover.offer(groups, progress.shards, idle.startup_ms, now):
        return _take_over(db, uid, index, offer, known)
    lingers = (
        idle.idle_ms < _LINGER_MS and count * run.pods < _MOST_POLLED and takeover.waiting(groups, progress.shards)
    )
    return Next("wait", seconds=0.5) if lingers else Next("end")


def _groups(db: Connection, uid: str) -> tuple[list[takeover.Group], int]:
    """And how many they stand for."""
    groups, count = [], 0
    for name, *rest, number in bulk.each(db, _GROUPS, {"uid": uid}):
        groups.append(takeover.Group(name or "", *rest))
        count += number
    return groups, count


def _take_over(db: Connection, uid: str, taker: int, offer: takeover.Offer, known: dict[int, Shard]) -> Next:
    first, wanted = offer.groups[0], {group.name for group in offer.groups}
    theirs = {"uid": uid, "index": offer.shard, "during": first.turn}
    rows = bulk.each(db, select(tests.c.id, tests.c.group).where(_OF_TURN), theirs)
    ids = [test for test, group in rows if group in wanted]
    if first.turn == UNHANDED:
        hand_over(db, uid, offer.shard, UNHANDED, ids, taker)
        return Next("run", first.viewport)
    # The shard may have begun them by now, so it has to agree.
    shards.save(db, uid, offer.shard, replace(known[offer.shard], asked=Ask(taker, ids, sorted(wanted))))
    return Next("wait", seconds=0.05)


def hand_over(db: Connection, uid: str, shard: int, turn: int, ids: Collection[str], taker: int) -> None:
    moving = update(tests).where(_OF_TURN, _THIS_TEST).values(shard=taker, turn=UNHANDED, **NO_RESULT)
    for some in bulk.pieces({"uid": uid, "index": shard, "during": turn, "test": test} for test in ids):
        db.execute(moving, some)
