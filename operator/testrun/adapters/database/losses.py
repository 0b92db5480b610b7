"""Hands what a lost pod had not finished to its successor."""

from dataclasses import replace
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, update

from testrun.adapters.database import shards
from testrun.adapters.database.plans import NO_RESULT
from testrun.adapters.database.tables import tests
from testrun.api.resources import TestRun
from testrun.core.progress import ACCEPTED, CUT_SHORT, FINISHED, UNHANDED, Loss, Progress, Shard
from testrun.runner.protocol import Ended, Outcome


def replace_shard(db: Connection, run: TestRun, loss: Loss, now: datetime) -> None:
    """Repeating it does nothing."""
    uid, known = run.metadata.uid, shards.of_run(db, run.metadata.uid)
    shard, progress = known.get(loss.shard) or Shard(loss.pod, now), Progress.of(known)
    if shard.loss or (shard.finished and not loss.wanted):
        return
    # A turn that came to its end has said all that it had to.
    open_turns = (UNHANDED, shard.turn if shard.turn_started else UNHANDED)
    still_open = (tests.c.run == uid) & (tests.c.shard == loss.shard) & tests.c.turn.in_(open_turns)
    # The lack of memory may well be what failed a test. Any other failure stands, whatever a second run gives.
    settled = ACCEPTED if loss.reason == "OOMKilled" else FINISHED
    groups = _to_run_again(db, shard, still_open, settled)
    givers = {
        index: other for index, other in progress.shards.items() if other.asked and other.asked.taker == loss.shard
    }

    was_idle = shard.viewports and not (shard.turn_started or groups or givers)
    if was_idle and progress.planned_viewports == set(run.spec.viewport_names):
        shards.save(db, uid, loss.shard, replace(shard, ended=Ended("passed"), ended_at=now))
        return
    successor = run.pods + len(progress.losses)
    shards.save(db, uid, loss.shard, replace(shard, loss=replace(loss, successor=successor), last_seen=now, asked=None))
    for index, giver in givers.items():
        shards.save(db, uid, index, replace(giver, asked=giver.asked and replace(giver.asked, taker=successor)))

    rows = [row for row in db.execute(select(tests).where(still_open)).mappings() if row["group"] in groups]
    if not rows:
        return
    db.execute(insert(tests), [{**row, **NO_RESULT, "shard": successor, "turn": UNHANDED} for row in rows])
    if "failed" in settled:  # a test that was waiting for its retry has failed once already
        retried = still_open & tests.c.outcome.in_(CUT_SHORT) & tests.c.failure.is_not(None)
        db.execute(update(tests).where(retried).values(outcome="flaky"))
    moved = tests.c.id.in_(select(tests.c.id).where(tests.c.run == uid, tests.c.shard == successor))
    unfinished_setup = tests.c.group.is_(None) & tests.c.outcome.not_in(settled)
    stands = tests.c.outcome.in_({"flaky", "failed"} & set(settled))
    db.execute(delete(tests).where(still_open, moved | unfinished_setup, ~stands))


def _to_run_again(
    db: Connection, shard: Shard, still_open: ColumnElement[bool], settled: tuple[Outcome, ...]
) -> set[str]:
    is_unfinished = func.count().filter(tests.c.outcome.not_in(settled))
    query = select(tests.c.group, tests.c.turn, tests.c.project, is_unfinished).where(
        still_open, tests.c.group.is_not(None)
    )
    query = query.group_by(tests.c.group, tests.c.turn, tests.c.project).order_by(func.sum(tests.c.estimate_ms))
    found = db.execute(query).all()
    groups = {group for group, _, _, unfinished in found if unfinished}
    # Its teardown and its leak check come with the end of an invocation, so the quickest group runs again to get one.
    cut_off = [
        (group, project if shard.suite.teardown else "") for group, turn, project, _ in found if turn != UNHANDED
    ]
    covered = {project for group, project in cut_off if group in groups}
    return groups | set({project: group for group, project in reversed(cut_off) if project not in covered}.values())
