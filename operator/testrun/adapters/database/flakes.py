"""Which tests are flaky, and what other runs say of a failure."""

from collections.abc import Collection
from datetime import datetime
from functools import cache

from sqlalchemy import ColumnElement, Connection, Select, bindparam, delete, func, insert, select

from testrun.adapters.database import deliveries
from testrun.adapters.database.tables import flakes, runs, tests
from testrun.api.base import Json
from testrun.api.resources import TestRun
from testrun.api.views import Novelty
from testrun.core import names
from testrun.core.progress import CARRIED

_BASELINE = 20  # how many commits and runs of the default branch are searched for a test's last result

# A result that was carried over repeats one that is counted already.
RAN = (tests.c.shard != CARRIED) & tests.c.outcome.in_(("passed", "flaky", "failed"))


# A test that passes on staging and fails in production is not flaky.
_COMPARABLE = (
    (runs.c.scope == bindparam("within"))
    & runs.c.representative
    & runs.c.environment.is_not_distinct_from(bindparam("deployed"))
)


def _of(run: TestRun) -> Json:
    """What the queries here need to know of it."""
    environment = run.spec.trigger and run.spec.trigger.environment
    return {"within": names.scope(run), "deployed": environment, "tested": run.commit, "this": run.metadata.uid}


def _of_same_commit(has_commit: bool) -> Select[str]:
    same = runs.c.tested_commit == bindparam("tested") if has_commit else runs.c.uid == bindparam("this")
    # Materialised, or SQLite would go through all runs of the scope rather than the few of the commit.
    few = select(runs.c.uid, _COMPARABLE.label("counts")).where(same).cte().prefix_with("MATERIALIZED")
    return select(few.c.uid).where(few.c.counts)


def _any(condition: ColumnElement[bool]) -> ColumnElement[bool]:
    return func.count().filter(condition) > 0


@cache  # building it costs more than running it
def _flaky(has_commit: bool) -> Select[str]:
    mixed = (func.count(tests.c.outcome.distinct()) > 1) | _any(tests.c.outcome == "flaky")
    query = select(tests.c.id).where(tests.c.run.in_(_of_same_commit(has_commit)), RAN).group_by(tests.c.id)
    return query.having(mixed, _any(tests.c.run == bindparam("this")))


def note(db: Connection, run: TestRun, now: datetime) -> None:
    """A test that is flaky counts once for each commit."""
    uid, found = run.metadata.uid, db.scalars(_flaky(bool(run.commit)), _of(run))
    occasion = {"scope": names.scope(run), "occasion": run.commit or uid}
    if rows := [{"test": test} for test in found]:
        # The latest run stands for it, because retention takes the earlier one first.
        db.execute(delete(flakes).filter_by(**occasion, test=bindparam("test")), rows)
        db.execute(insert(flakes), [occasion | row | {"run": uid, "seen_at": now.timestamp()} for row in rows])


def _failing_on_default(db: Connection, run: TestRun, failed: Collection[str]) -> set[str]:
    """By each test's last result on another commit of the default branch, as that stood when the run ended."""
    project = f"{run.metadata.namespace}.{run.spec.project}"
    branch = deliveries.default_branch(db, project)
    if branch is None:
        return set()
    ended = run.status.completion_time
    query = select(runs.c.uid, runs.c.tested_commit).where(
        _COMPARABLE,
        runs.c.tested_commit != run.commit,
        *([runs.c.created_at <= ended.timestamp()] if ended else []),
    )
    # A push shares the run that its commit had in a pull request or the merge queue.
    pushed = runs.c.tested_commit.in_(deliveries.commits_on(db, project, f"refs/heads/{branch}", _BASELINE))
    query = query.where((runs.c.branch == branch) | pushed).order_by(runs.c.created_at.desc()).limit(_BASELINE)
    candidates = db.execute(query, _of(run)).all()
    # Running an old commit again does not make it the newest.
    first_run = select(runs.c.tested_commit, func.min(runs.c.created_at)).group_by(runs.c.tested_commit)
    since = dict(db.execute(first_run.where(runs.c.tested_commit.in_(row.tested_commit for row in candidates))).all())

    unknown, failing = set(failed), set()
    for uid, _ in sorted(candidates, key=lambda row: since[row.tested_commit], reverse=True):
        outcomes = select(tests.c.id, tests.c.outcome).where(tests.c.run == uid, RAN, tests.c.id.in_(unknown))
        for test, outcome in db.execute(outcomes) if unknown else ():
            unknown.discard(test)
            if outcome == "failed":
                failing.add(test)
    return failing


def novelties(db: Connection, run: TestRun, failed: Collection[str]) -> dict[str, Novelty]:
    if not failed:
        return {}
    flaked = select(flakes.c.test).where(flakes.c.scope == names.scope(run), flakes.c.test.in_(failed)).distinct()
    found: dict[str, Novelty] = dict.fromkeys(failed, "new")
    found |= dict.fromkeys(db.scalars(flaked), "knownFlaky")
    found |= dict.fromkeys(_failing_on_default(db, run, failed), "failingOnDefault")
    if run.representative:
        passed = select(tests.c.id).where(RAN, tests.c.outcome != "failed", tests.c.id.in_(failed))
        passed = passed.where(tests.c.run.in_(_of_same_commit(bool(run.commit))))
        found |= dict.fromkeys(db.scalars(passed, _of(run)), "knownFlaky")
    return found
