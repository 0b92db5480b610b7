"""Which shard runs which tests. A test's row names its shard and turn, and only they can give it a result."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, Integer, bindparam, case, cast, delete, func, select, update

from testrun.adapters.database import bulk, history, shards
from testrun.adapters.database.tables import tests
from testrun.api import quarantine
from testrun.api.resources import TestRun
from testrun.core import planning, takeover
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
from testrun.runner.protocol import Idle, Listing, Next, Share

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


def _of(uid: str, shard: int) -> ColumnElement[bool]:
    return (tests.c.run == uid) & (tests.c.shard == shard)


def _owned(known: dict[int, Shard], index: int, pod: str) -> Shard:
    if index not in known or known[index].pod != pod:
        raise ConflictError("another pod owns this shard")
    return known[index]


def share(db: Connection, run: TestRun, index: int, listing: Listing, now: datetime) -> Share:
    """The first listing of a viewport is planned, and each later one must be the same."""
    uid, known = run.metadata.uid, shards.of_run(db, run.metadata.uid)
    shard = _owned(known, index, listing.pod)
    if shard.loss or shard.ended:
        return Share([])
    if listing.viewport not in run.spec.viewport_names:
        raise RefusedError("the run has no such viewport")
    if len(listing.tests) > MAX_TESTS:
        raise RefusedError(f"A run may have at most {MAX_TESTS} tests. Split it with spec.args.")

    in_viewport = (tests.c.run == uid) & (tests.c.viewport == listing.viewport)
    if listing.viewport in Progress.of(known).planned_viewports:
        # What was kept from an earlier run was listed too, unless it is setup.
        was_listed = tests.c.group.is_not(None) | ((tests.c.shard == CARRIED) & tests.c.position.is_not(None))
        rows = db.execute(select(tests.c.id, tests.c.file, tests.c.title).where(in_viewport, was_listed))
        if differs := planning.difference({test: f"{file} › {title}" for test, file, title in rows}, listing.tests):
            raise RefusedError(differs)
    else:
        _plan(db, run, listing, Progress.of(known), index)

    own = in_viewport & (tests.c.shard == index)
    db.execute(update(tests).where(own, tests.c.turn == UNHANDED).values(turn=listing.turn))
    suite = Suite(max(1, listing.workers), listing.teardown, listing.fail_on_flaky, listing.max_failures)
    viewports = shard.viewports | {listing.turn: listing.viewport}
    turn = replace(shard, turn=listing.turn, turn_started=now, viewports=viewports, suite=suite)
    shards.save(db, uid, index, turn)
    handed = select(tests.c.id).where(own, tests.c.turn == listing.turn)
    return Share(list(db.scalars(handed.order_by(tests.c.position.nulls_first()))))


def _plan(db: Connection, run: TestRun, listing: Listing, progress: Progress, asker: int) -> None:
    uid = run.metadata.uid
    db.execute(delete(tests).where(_of(uid, CARRIED), tests.c.digest != progress.content))  # results of other code
    accepted = [outcome for outcome in ACCEPTED if not (outcome == "flaky" and listing.fail_on_flaky)]
    carried = {row.id: row.outcome for row in db.execute(select(tests.c.id, tests.c.outcome).where(_of(uid, CARRIED)))}
    wanted = planning.to_rerun(listing, {test for test, outcome in carried.items() if outcome in accepted})
    active = [asker] if listing.teardown and run.spec.shards == "auto" else progress.active(run.pods)
    is_quarantined = quarantine.matcher(run.spec.quarantine, listing.viewport)
    rows = (
        {
            "run": uid,
            "id": test.id,
            "shard": shard,
            "turn": UNHANDED,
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
        for position, (test, shard, estimate_ms) in enumerate(
            planning.plan(listing, wanted, history.of_tests(db, run), active)
        )
    )
    bulk.insert_all(db, tests, rows)
    if carried:
        this_one = _of(uid, CARRIED) & (tests.c.id == bindparam("test"))
        if wanted:
            db.execute(delete(tests).where(this_one), [{"test": test.id} for test in wanted])
        if listing.tests:
            db.execute(update(tests).where(this_one).values(position=0), [{"test": test.id} for test in listing.tests])


def next_for(db: Connection, run: TestRun, index: int, idle: Idle, now: datetime) -> Next:
    uid, known = run.metadata.uid, shards.of_run(db, run.metadata.uid)
    shard = _owned(known, index, idle.pod)
    if shard.loss or run.status.finished:
        return Next("end")
    known[index] = replace(shard, turn_started=None, asked=None, held=[], startup_ms=idle.startup_ms)
    shards.save(db, uid, index, known[index])
    progress = Progress.of(known)

    unhanded = select(tests.c.viewport).where(_of(uid, index), tests.c.turn == UNHANDED).distinct()
    own = set(db.scalars(unhanded))
    for viewport in run.spec.viewport_names:
        if viewport in own or viewport not in progress.planned_viewports:
            return Next("run", viewport)
    if any(other.asked and other.asked.taker == index and not other.ended for other in progress.shards.values()):
        return Next("wait", seconds=0.05)
    if progress.suite.teardown or len(progress.active(run.pods)) == 1:
        return Next("end")

    groups = _groups(db, uid)
    if offer := takeover.offer(groups, progress.shards, idle.startup_ms, now):
        return _take_over(db, uid, index, offer, known)
    lingers = (
        idle.idle_ms < _LINGER_MS
        and len(groups) * run.pods < _MOST_POLLED
        and takeover.waiting(groups, progress.shards)
    )
    return Next("wait", seconds=0.5) if lingers else Next("end")


def _groups(db: Connection, uid: str) -> list[takeover.Group]:
    finished = tests.c.outcome.in_(FINISHED)
    key = (tests.c.group, tests.c.shard, tests.c.turn, tests.c.viewport)
    query = select(
        *key,
        func.sum(cast(tests.c.attempts > 0, Integer)),
        func.sum(case((finished, 0), else_=tests.c.estimate_ms)),
        func.sum(case((finished, tests.c.estimate_ms), else_=0)),
        func.sum(tests.c.duration_ms),
    ).where(tests.c.run == uid, tests.c.group.is_not(None))
    return [takeover.Group(*row) for row in db.execute(query.group_by(*key).order_by(func.min(tests.c.position)))]


def _take_over(db: Connection, uid: str, taker: int, offer: takeover.Offer, known: dict[int, Shard]) -> Next:
    first, wanted = offer.groups[0], {group.name for group in offer.groups}
    rows = db.execute(select(tests.c.id, tests.c.group).where(_of(uid, offer.shard), tests.c.turn == first.turn))
    ids = [test for test, group in rows if group in wanted]
    if first.turn == UNHANDED:
        hand_over(db, uid, offer.shard, UNHANDED, ids, taker)
        return Next("run", first.viewport)
    # The shard may have begun them by now, so it has to agree.
    shards.save(db, uid, offer.shard, replace(known[offer.shard], asked=Ask(taker, ids, sorted(wanted))))
    return Next("wait", seconds=0.05)


def hand_over(db: Connection, uid: str, shard: int, turn: int, ids: Collection[str], taker: int) -> None:
    if ids:
        this_one = update(tests).where(_of(uid, shard), tests.c.turn == turn, tests.c.id == bindparam("test"))
        db.execute(this_one.values(shard=taker, turn=UNHANDED, **NO_RESULT), [{"test": test} for test in ids])
