"""What earlier runs of a suite showed: each test's duration and last outcome, and the suite's profile."""

from dataclasses import replace
from datetime import datetime

from pydantic import TypeAdapter
from sqlalchemy import Connection, bindparam, case, delete, func, insert, select

from testrun.adapters.database import bulk, flakes, shards
from testrun.adapters.database.tables import history, profiles, tests
from testrun.api.resources import TestRun
from testrun.core import names
from testrun.core.planning import Past
from testrun.core.progress import CARRIED, FINISHED, Progress
from testrun.core.sizing import Profile

_PROFILE = TypeAdapter(Profile)


def of_tests(db: Connection, run: TestRun) -> dict[str, Past]:
    columns = select(history.c.test, history.c.duration_ms, history.c.failed, history.c.digest)
    return {test: Past(*past) for test, *past in db.execute(columns.where(history.c.scope == names.scope(run)))}


def profile(db: Connection, run: TestRun) -> Profile:
    """For a selection of tests that has not run before, only the image is known."""
    exact = profiles.c.selection == names.selection(run)
    query = select(profiles.c.profile, exact).where(profiles.c.scope == names.scope(run))
    row = db.execute(query.order_by(exact.desc(), profiles.c.seen_at.desc()).limit(1)).first()
    known = _PROFILE.validate_python(row[0]) if row else Profile()
    return known if row and row[1] else Profile(wanted=known.wanted)


def remember(db: Connection, run: TestRun, now: datetime) -> None:
    if run.representative:
        flakes.note(db, run, now)
        _remember_tests(db, run, now)
        _remember_profile(db, run, now)


def _remember_tests(db: Connection, run: TestRun, now: datetime) -> None:
    scope, before = names.scope(run), of_tests(db, run)
    ran = select(tests.c.id, tests.c.duration_ms, tests.c.outcome, tests.c.digest).where(
        tests.c.run == run.metadata.uid, tests.c.shard != CARRIED, tests.c.outcome.in_(FINISHED)
    )
    latest = {row.id: row for row in db.execute(ran)}
    rows = (
        {
            "scope": scope,
            "test": test,
            # Half and half, so that one slow run on a busy node does not upset the next plan.
            "duration_ms": (duration + before[test].duration_ms) // 2 if test in before else duration,
            "failed": outcome == "failed",
            "digest": digest or "",
            "seen_at": now.timestamp(),
        }
        for test, duration, outcome, digest in latest.values()
    )
    if known := [{"known": test} for test in latest.keys() & before.keys()]:
        db.execute(delete(history).where(history.c.scope == scope, history.c.test == bindparam("known")), known)
    bulk.insert_all(db, history, rows)


def _remember_profile(db: Connection, run: TestRun, now: datetime) -> None:
    progress, before = Progress.of(shards.of_run(db, run.metadata.uid)), profile(db, run)
    if not progress.prepared:
        return
    cost = case((tests.c.outcome.in_(FINISHED), tests.c.duration_ms), else_=tests.c.estimate_ms)
    planned = select(func.sum(cost)).where(tests.c.run == run.metadata.uid, tests.c.group.is_not(None))
    groups = list(db.scalars(planned.group_by(tests.c.group)))
    after = replace(before, wanted=progress.wanted or before.wanted)
    if groups and not (run.spec.repeats and run.spec.repeats.failed_only):
        startup_ms = max(shard.startup_ms for shard in progress.everyone.values())
        suite = progress.suite
        after = Profile(sum(groups), max(groups), len(groups), suite.workers, startup_ms, suite.teardown, after.wanted)
    key = {"scope": names.scope(run), "selection": names.selection(run)}
    db.execute(delete(profiles).filter_by(**key))
    db.execute(insert(profiles), key | {"profile": _PROFILE.dump_python(after), "seen_at": now.timestamp()})


def forget_before(db: Connection, moment: datetime) -> None:
    for table in (history, profiles):
        db.execute(delete(table).where(table.c.seen_at < moment.timestamp()))
