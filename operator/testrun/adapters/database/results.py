"""What runners reported."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from datetime import datetime

from pydantic import TypeAdapter
from sqlalchemy import Connection, Integer, String, bindparam, case, delete, func, insert, select, update

from testrun.adapters.database.tables import runs, shards, tests
from testrun.core import progress
from testrun.core.progress import ACCEPTED, BEST_TO_WORST, CARRIED, Progress, Shard, TestRecord
from testrun.runner.protocol import Batch, Event, Failure, Outcome, Planned, Result

_SHARD = TypeAdapter(Shard)
_SAMPLES = 10

_uid, _index = bindparam("uid", type_=String), bindparam("index", type_=Integer)
_severity = case({outcome: rank for rank, outcome in enumerate(BEST_TO_WORST)}, value=tests.c.outcome)
_worst = select(func.max(_severity).label("severity")).where(tests.c.run == _uid).group_by(tests.c.id).subquery()
_place = func.row_number().over(partition_by=tests.c.id, order_by=(_severity.desc(), tests.c.shard))
_ranked = select(tests, _place.label("place")).where(tests.c.run == _uid)

_FLAGS = select(runs.c.merged, runs.c.stored, runs.c.loss).where(runs.c.uid == _uid)
_STATES = select(shards.c.shard, shards.c.state).where(shards.c.run == _uid)
_STATE = select(shards.c.state).where(shards.c.run == _uid, shards.c.shard == _index)
_SET_STATE = update(shards).where(shards.c.run == _uid, shards.c.shard == _index)
_SET_RESULT = update(tests).where(tests.c.run == _uid, tests.c.shard == _index, tests.c.id == bindparam("test"))
_IS_CARRIED = (tests.c.run == _uid) & (tests.c.shard == CARRIED)
_DROP_CARRIED = delete(tests).where(_IS_CARRIED, tests.c.id == bindparam("test"))
_COUNTS = select(_worst.c.severity, func.count()).group_by(_worst.c.severity)


def _shards(db: Connection, uid: str) -> dict[int, Shard]:
    return {row.shard: _SHARD.validate_python(row.state) for row in db.execute(_STATES, {"uid": uid})}


def record(db: Connection, uid: str, index: int, of: int, batch: Batch, now: datetime) -> Shard:
    """Takes a batch from shard `index` of `of`, whole or not at all."""
    key = {"uid": uid, "index": index}
    stored = db.scalar(_STATE, key)
    before = None if stored is None else _SHARD.validate_python(stored)
    shard, events = progress.accept(before, batch, now)
    _record_tests(db, uid, index, events)

    if shard.uploaded and not (before and before.uploaded):
        everyone = (_shards(db, uid) | {index: shard}).values()
        uploads = [each.uploaded for each in everyone if each.uploaded]
        shard = replace(shard, merges=len(uploads) == of and any(upload.blob for upload in uploads))
    state = _SHARD.dump_python(shard, mode="json")
    if before is None:
        db.execute(insert(shards), {"run": uid, "shard": index, "state": state})
    else:
        db.execute(_SET_STATE, key | {"state": state})
    return shard


def _record_tests(db: Connection, uid: str, index: int, events: Sequence[Event]) -> None:
    planned = [
        asdict(test) | {"run": uid, "shard": index, "outcome": "notRun"}
        for event in events
        if isinstance(event, Planned)
        for test in event.tests
    ]
    # Only the latest result counts, and one for a test that was not planned matches no row.
    latest = {event.test_id: event for event in events if isinstance(event, Result)}
    outcomes = [
        {
            "uid": uid,
            "index": index,
            "test": result.test_id,
            "outcome": result.outcome,
            "attempts": result.attempts,
            "duration_ms": result.duration_ms,
            "failure": result.failure and asdict(result.failure),
            "attachments": result.attachments or None,
        }
        for result in latest.values()
    ]
    if planned:
        db.execute(insert(tests), planned)
        db.execute(_DROP_CARRIED, [{"uid": uid, "test": test["id"]} for test in planned])
    if outcomes:
        db.execute(_SET_RESULT, outcomes)


def carry_over(db: Connection, source: str, uid: str) -> dict[str, str]:
    """Starts a run from another's results, and returns the accepted outcomes by id. The rest count as not run."""
    if _shards(db, uid):
        return {}  # it is under way already
    db.execute(delete(tests).where(_IS_CARRIED), {"uid": uid})
    rows = []
    for test in each_test(db, source):
        kept = test if test.outcome in ACCEPTED else replace(test, outcome="notRun", attempts=0, failure=None)
        rows.append(asdict(kept) | {"run": uid, "shard": CARRIED, "attachments": None})
    if rows:
        db.execute(insert(tests), rows)
    return {str(row["id"]): str(row["outcome"]) for row in rows if row["outcome"] in ACCEPTED}


def progress_of(db: Connection, uid: str) -> Progress:
    flags = db.execute(_FLAGS, {"uid": uid}).first()
    if flags is None:
        return Progress()
    heard = _shards(db, uid)
    rows = db.execute(_COUNTS, {"uid": uid}) if heard else ()
    counts = {BEST_TO_WORST[severity]: number for severity, number in rows}
    named = [outcome for outcome in counts if outcome not in ("passed", "skipped")]
    return Progress(heard, counts, with_outcomes(db, uid, named, _SAMPLES), flags.merged, flags.stored, flags.loss)


def with_outcomes(db: Connection, uid: str, outcomes: Sequence[Outcome], limit: int) -> list[TestRecord]:
    """The first `limit` tests of each outcome."""
    return [test for outcome in outcomes for test in each_test(db, uid, outcome, limit)]


def each_test(
    db: Connection, uid: str, outcome: Outcome | None = None, limit: int | None = None
) -> Iterator[TestRecord]:
    """Each test once, in the order of the source."""
    # Better outcomes cannot displace the one asked for, and leaving them out saves sorting most of the suite.
    ranked = _ranked.where(_severity >= BEST_TO_WORST.index(outcome)).subquery() if outcome else _ranked.subquery()
    query = select(ranked).where(ranked.c.place == 1, *([ranked.c.outcome == outcome] if outcome else []))
    query = query.order_by(ranked.c.file, ranked.c.line, ranked.c.title, ranked.c.project, ranked.c.id).limit(limit)
    for row in db.execute(query, {"uid": uid}):
        yield TestRecord(
            id=row.id,
            project=row.project,
            file=row.file,
            line=row.line,
            title=row.title,
            outcome=row.outcome,
            shard=row.shard,
            attempts=row.attempts,
            duration_ms=row.duration_ms,
            failure=row.failure and Failure(**row.failure),
            attachments=row.attachments or (),
        )
