"""A project over time. Runs of forks and of working copies are left out."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from statistics import median

from sqlalchemy import ColumnElement, Connection, exists, func, select

from testrun.adapters.database import catalog, results
from testrun.adapters.database.flakes import RAN
from testrun.adapters.database.tables import flakes, history, runs, tests
from testrun.api.status import Phase
from testrun.api.views import Day, Page, TestOccurrence, TestStats
from testrun.core import names
from testrun.core.progress import CARRIED

RECENT_RUNS = 100
_DAY = 24 * 3600
_TESTED = (Phase.PASSED, Phase.FAILED)


def _of(scope: str) -> ColumnElement[bool]:
    return (runs.c.scope == scope) & runs.c.representative


def days(db: Connection, namespace: str, project: str, since: datetime, branch: str | None = None) -> list[Day]:
    """Oldest first, without the days that had no run."""
    query = select(runs.c.created_at, runs.c.phase, runs.c.duration_ms).where(
        _of(names.project_scope(namespace, project)),
        runs.c.created_at >= since.timestamp(),
        runs.c.phase.in_([*_TESTED, Phase.ERROR, Phase.TIMED_OUT]),
        *([runs.c.branch == names.branch(branch)] if branch else []),
    )
    by_day = defaultdict(list)
    for created_at, phase, duration_ms in db.execute(query):
        by_day[created_at // _DAY].append((phase, duration_ms))
    found = []
    for day, ended in sorted(by_day.items()):
        passed = sum(phase == Phase.PASSED for phase, _ in ended)
        durations = [duration for phase, duration in ended if phase in _TESTED and duration is not None]
        found.append(
            Day(
                start=datetime.fromtimestamp(day * _DAY, UTC),
                runs=len(ended),
                passed=passed,
                pass_rate=passed / len(ended),
                duration_ms=round(median(durations)) if durations else None,
            )
        )
    return found


def _recent(db: Connection, scope: str) -> dict[str, float]:
    """When each was created, newest first."""
    query = select(runs.c.uid, runs.c.created_at).where(_of(scope), runs.c.phase.in_(_TESTED))
    return dict(db.execute(query.order_by(*catalog.NEWEST_FIRST).limit(RECENT_RUNS)).all())


def _stats(db: Connection, scope: str, ids: Sequence[str], recent: Sequence[str]) -> list[TestStats]:
    flaked = select(flakes.c.test, flakes.c.seen_at, flakes.c.run).where(
        flakes.c.scope == scope, flakes.c.test.in_(ids)
    )
    flakiness = defaultdict(list)
    for test, seen_at, run in db.execute(flaked):
        flakiness[test].append((seen_at, run))
    ran = select(tests.c.id, tests.c.run, tests.c.outcome, tests.c.duration_ms)
    by_test = defaultdict(list)
    for row in db.execute(ran.where(tests.c.run.in_(recent), tests.c.id.in_(ids), RAN)):
        by_test[row.id].append(row)

    found = []
    for test in (test for test in ids if test in by_test or test in flakiness):
        rows, (last_time, last_run) = by_test[test], max(flakiness[test], default=(None, ""))
        named = results.of_test(db, min((row.run for row in rows), key=recent.index, default=str(last_run)), test)
        stats = {
            "name": named.name,
            "duration_ms": sum(row.duration_ms for row in rows) // len(rows) if rows else named.duration_ms,
            "runs": len({row.run for row in rows}),
            "failures": len({row.run for row in rows if row.outcome == "failed"}),
            "flakes": len(flakiness[test]),
            "last_flake_time": last_time,
        }
        found.append(TestStats.model_validate(vars(named) | stats))
    return found


def slowest(db: Connection, namespace: str, project: str, limit: int = 20) -> list[TestStats]:
    scope = names.project_scope(namespace, project)
    recent = _recent(db, scope)
    query = select(history.c.test).where(history.c.scope == scope, history.c.seen_at >= min(recent.values(), default=0))
    ids = db.scalars(query.order_by(history.c.duration_ms.desc()).limit(limit)).all()
    return sorted(_stats(db, scope, ids, list(recent)), key=lambda test: test.duration_ms, reverse=True)


def flakiest(db: Connection, namespace: str, project: str, limit: int = 20) -> list[TestStats]:
    scope = names.project_scope(namespace, project)
    query = select(flakes.c.test).where(flakes.c.scope == scope).group_by(flakes.c.test)
    ids = db.scalars(query.order_by(func.count().desc(), func.max(flakes.c.seen_at).desc()).limit(limit)).all()
    return _stats(db, scope, ids, list(_recent(db, scope)))


def of_test(
    db: Connection, namespace: str, project: str, test_id: str, *, limit: int = 50, after: str | None = None
) -> Page[TestOccurrence]:
    """Newest first."""
    has_it = exists().where(tests.c.run == runs.c.uid, tests.c.id == test_id, tests.c.shard != CARRIED)
    found = catalog.matching(db, [_of(names.project_scope(namespace, project)), has_it], limit, after)
    items = [
        TestOccurrence(run=run, result=catalog.as_result(results.of_test(db, run.uid, test_id))) for run in found.items
    ]
    return Page(items=items, next=found.next)
