"""What earlier runs of a suite showed: each test's duration and last outcome, and the suite's profile."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime

from pydantic import TypeAdapter
from sqlalchemy import (
    BigInteger,
    Connection,
    Executable,
    Float,
    bindparam,
    case,
    cast,
    delete,
    func,
    insert,
    select,
    update,
)
from sqlalchemy.dialects import postgresql, sqlite

from testrun.adapters.database import bulk, flakes, shards
from testrun.adapters.database.tables import Text, history, profiles, tests
from testrun.api.resources import TestRun
from testrun.core import names
from testrun.core.planning import Past
from testrun.core.progress import CARRIED, FINISHED, Progress
from testrun.core.sizing import Profile
from testrun.runner.protocol import TestCase

_PROFILE = TypeAdapter(Profile)

_scope, _of_run = bindparam("within", type_=Text), tests.c.run == bindparam("uid")
_finished = tests.c.outcome.in_(FINISHED)
_PASTS = select(*history.c["test", "duration_ms", "failed", "digest"]).where(
    history.c.scope == _scope, history.c.test.in_(bindparam("ids"))
)

_exact = profiles.c.selection == bindparam("selected")
_NEAREST_PROFILE = (
    select(profiles.c.profile, _exact)
    .where(profiles.c.scope == _scope)
    .order_by(_exact.desc(), profiles.c.seen_at.desc())
    .limit(1)
)
_SET_PROFILE = update(profiles).where(profiles.c.scope == _scope, _exact)

_cost = func.sum(case((_finished, tests.c.duration_ms), else_=tests.c.estimate_ms)).label("cost")
_groups = select(_cost).where(_of_run, tests.c.group.is_not(None)).group_by(tests.c.group).subquery()
_WORK = select(cast(func.sum(_groups.c.cost), BigInteger), func.max(_groups.c.cost), func.count())

# A test that ran in several places, as a setup does, is remembered at its worst.
_ran = select(
    _scope,
    tests.c.id,
    func.max(tests.c.duration_ms),
    func.count().filter(tests.c.outcome == "failed") > 0,
    func.coalesce(func.max(tests.c.digest), ""),
    bindparam("now", type_=Float),
).where(_of_run, tests.c.shard != CARRIED, _finished)


def _remembering(statement: sqlite.Insert | postgresql.Insert) -> Executable:
    new = statement.excluded
    # Half and half, so that one slow run on a busy node does not upset the next plan.
    duration = (cast(history.c.duration_ms, BigInteger) + new.duration_ms) // 2
    return statement.from_select(list(history.c), _ran.group_by(tests.c.id)).on_conflict_do_update(
        index_elements=history.primary_key,
        set_={"duration_ms": duration, "failed": new.failed, "digest": new.digest, "seen_at": new.seen_at},
    )


_REMEMBER = {"sqlite": _remembering(sqlite.insert(history)), "postgresql": _remembering(postgresql.insert(history))}


def of_tests(db: Connection, run: TestRun, listed: Iterable[TestCase]) -> Iterator[Past | None]:
    scope = names.scope(run)
    for ids in bulk.pieces(test.id for test in listed):
        found = {test: Past(*past) for test, *past in db.execute(_PASTS, {"within": scope, "ids": ids}).all()}
        yield from map(found.get, ids)


def profile(db: Connection, run: TestRun) -> Profile:
    """For a selection of tests that has not run before, only the image is known."""
    row = db.execute(_NEAREST_PROFILE, {"within": names.scope(run), "selected": names.selection(run)}).first()
    known = _PROFILE.validate_python(row[0]) if row else Profile()
    return known if row and row[1] else Profile(wanted=known.wanted)


def remember(db: Connection, run: TestRun, now: datetime) -> None:
    if run.representative:
        flakes.note(db, run, now)
        values = {"within": names.scope(run), "uid": run.metadata.uid, "now": now.timestamp()}
        db.execute(_REMEMBER[db.dialect.name], values)
        _remember_profile(db, run, now)


def _remember_profile(db: Connection, run: TestRun, now: datetime) -> None:
    progress, before = Progress.of(shards.of_run(db, run.metadata.uid)), profile(db, run)
    if not progress.prepared:
        return
    total_ms, longest_ms, groups = db.execute(_WORK, {"uid": run.metadata.uid}).one()
    after = replace(before, wanted=progress.wanted or before.wanted)
    if groups and not (run.spec.repeats and run.spec.repeats.failed_only):
        startup_ms = max(shard.startup_ms for shard in progress.everyone.values())
        suite = progress.suite
        after = Profile(total_ms, longest_ms, groups, suite.workers, startup_ms, suite.teardown, after.wanted)
    scope, selection = names.scope(run), names.selection(run)
    values = {"profile": _PROFILE.dump_python(after), "seen_at": now.timestamp()}
    if not db.execute(_SET_PROFILE, {"within": scope, "selected": selection} | values).rowcount:
        db.execute(insert(profiles), {"scope": scope, "selection": selection} | values)


def forget_before(db: Connection, moment: datetime) -> None:
    for table in (history, profiles):
        db.execute(delete(table).where(table.c.seen_at < moment.timestamp()))
