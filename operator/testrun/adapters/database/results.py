"""What runners reported."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, fields, replace
from datetime import datetime
from functools import lru_cache
from itertools import chain
from operator import itemgetter
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import (
    Connection,
    Executable,
    Integer,
    Row,
    String,
    bindparam,
    case,
    cast,
    delete,
    func,
    insert,
    literal,
    select,
    tuple_,
    union_all,
    update,
)

from testrun.adapters.database import bulk, plans, shards
from testrun.adapters.database.tables import runs, tests
from testrun.api import quarantine
from testrun.api.resources import TestRun
from testrun.core import progress
from testrun.core.progress import (
    ACCEPTED,
    BEST_TO_WORST,
    CARRIED,
    CUT_SHORT,
    UNHANDED,
    Progress,
    Quarantine,
    Shard,
    TestRecord,
)
from testrun.runner import sightings
from testrun.runner.protocol import Batch, Blob, Entry, Event, Failure, Outcome, Planned, Released, Result
from testrun.runner.sightings import Sightings

_SIGHTINGS = TypeAdapter(Sightings)
_SAMPLES = 10
_FIELDS = tuple(field.name for field in fields(TestRecord))
_fields_of = itemgetter(*_FIELDS)

_uid, _index = bindparam("uid", type_=String), bindparam("index", type_=Integer)
_severity = case({outcome: rank for rank, outcome in enumerate(BEST_TO_WORST)}, value=tests.c.outcome)
_worst_first = (_severity.desc(), tests.c.shard, tests.c.turn)
_OF_RUN = tests.c.run == _uid
_KEY = ("id", "shard", "turn")

# A test that ran in several places counts by its worst result. Those are few, so only they are ranked.
_repeated = select(tests.c.id).where(_OF_RUN).group_by(tests.c.id).having(func.count() > 1).correlate(None)
_place = func.row_number().over(partition_by=tests.c.id, order_by=_worst_first)
_ranked = select(tests, _place.label("place")).where(_OF_RUN, tests.c.id.in_(_repeated)).subquery()
_displaced = select(_ranked).where(_ranked.c.place > 1).subquery()
_ANY_REPEATED = _repeated.limit(1)
COUNTED = select(tests).where(_OF_RUN, tuple_(*tests.c[_KEY]).not_in(select(*_displaced.c[_KEY])))

SOURCE_ORDER = tests.c["file", "line", "title", "project", "id"]

_entry = tests.c[tuple("failure" if field.name == "error" else field.name for field in fields(Entry))]
_ENTRIES = COUNTED.with_only_columns(*_entry).where(tests.c.shard != CARRIED).order_by(*SOURCE_ORDER)

_KIND = ("outcome", "viewport", "quarantined")
_ROWS = select(*tests.c[_KIND], func.count().label("number")).where(_OF_RUN).group_by(*tests.c[_KIND])
_signed = union_all(_ROWS, select(*_displaced.c[_KIND], literal(-1))).subquery()
_number = cast(func.sum(_signed.c.number), Integer)
_COUNTS = select(*_signed.c[_KIND], _number.label("number")).group_by(*_signed.c[_KIND]).having(_number > 0)

_WORST_OF_TEST = (
    select(tests).where(tests.c.run == _uid, tests.c.id == bindparam("test")).order_by(*_worst_first).limit(1)
)
_FLAGS = select(runs.c.merged, runs.c.stored, runs.c.loss).where(runs.c.uid == _uid)
_SET_RESULT = update(tests).where(
    tests.c.run == _uid, tests.c.id == bindparam("test"), tests.c.shard == _index, tests.c.turn == bindparam("during")
)
_IS_CARRIED = (tests.c.run == _uid) & (tests.c.shard == CARRIED)
_DROP_CARRIED = delete(tests).where(_IS_CARRIED, tests.c.id == bindparam("test"))


def record(db: Connection, run: TestRun, index: int, batch: Batch, now: datetime) -> Shard:
    """Takes a shard's batch, whole or not at all."""
    uid, pods = run.metadata.uid, run.pods
    before = shards.load(db, uid, index)
    if before is None and index >= pods + len(Progress.of(shards.of_run(db, uid)).lost):
        raise progress.RefusedError("the run has no such shard")
    shard, events = progress.accept(before, batch, now)
    _record_tests(db, run, index, shard, events)
    for released in (event for event in events if isinstance(event, Released)):
        # With nobody asking for them any more, the shard runs them in its next turn.
        plans.hand_over(
            db, uid, index, shard.turn, released.tests, before.asked.taker if before and before.asked else index
        )

    if shard.uploaded and not (before and before.uploaded) and shard.prepared and not shard.loss:
        heard = Progress.of(shards.of_run(db, uid) | {index: shard})
        # One that went with its pod may yet get a successor.
        done = [each for each in heard.shards.values() if each.uploaded and each.finished]
        shard = replace(shard, merges=len(done) == pods and bool(heard.blobs))
    shards.save(db, uid, index, shard)
    return shard


def _record_tests(db: Connection, run: TestRun, index: int, shard: Shard, events: Sequence[Event]) -> None:
    uid, is_quarantined = run.metadata.uid, quarantine.matcher(run.spec.quarantine, shard.viewport)
    place = {"run": uid, "shard": index, "turn": shard.turn, "viewport": shard.viewport, "outcome": "notRun"}
    planned = [
        asdict(test) | place | {"quarantined": is_quarantined(test)}
        for event in events
        if isinstance(event, Planned)
        for test in event.tests
    ]
    # Only the latest result counts, and one for a test that is not this turn's matches no row.
    latest = {event.test_id: event for event in events if isinstance(event, Result)}
    outcomes = [
        {
            "uid": uid,
            "index": index,
            "during": shard.turn,
            "test": result.test_id,
            "outcome": result.outcome,
            "attempts": result.attempts,
            "duration_ms": result.duration_ms,
            "failure": result.failure and asdict(result.failure),
            "attachments": result.attachments or None,
            "evidence": result.evidence and asdict(result.evidence),
        }
        for result in latest.values()
    ]
    if planned:
        db.execute(insert(tests), planned)
        db.execute(_DROP_CARRIED, [{"uid": uid, "test": test["id"]} for test in planned])
    if outcomes:
        db.execute(_SET_RESULT, outcomes)


def carry_over(db: Connection, source: str, uid: str) -> None:
    """Starts a run from another's accepted results. The rest count as not run."""
    if shards.of_run(db, uid):
        return  # it is under way already
    db.execute(delete(tests).where(_IS_CARRIED), {"uid": uid})
    content = Progress.of(shards.of_run(db, source)).content
    place = {"run": uid, "shard": CARRIED, "turn": UNHANDED, "group": None, "position": None, "attachments": None}
    rows = (
        {**row._asdict(), **place, "digest": content, **({} if row.outcome in ACCEPTED else plans.NO_RESULT)}
        for row in bulk.each(db, COUNTED, {"uid": source})
    )
    bulk.insert_all(db, tests, rows)


def carried(db: Connection, uid: str) -> int:
    """How many results were kept from an earlier run."""
    query = select(func.count()).where(_IS_CARRIED, tests.c.outcome.in_(ACCEPTED))
    return db.execute(query, {"uid": uid}).scalar_one()


def progress_of(db: Connection, run: TestRun) -> Progress:
    uid = run.metadata.uid
    flags = db.execute(_FLAGS, {"uid": uid}).first()
    if flags is None:
        return Progress()
    heard = Progress.of(shards.of_run(db, uid))
    by_viewport: defaultdict[str, Counter[Outcome]] = defaultdict(Counter)
    counts: Counter[Outcome] = Counter()
    aside: defaultdict[str, dict[Outcome, int]] = defaultdict(dict)
    # Looking for tests that ran in several places takes longer than the rest, so it is done once if there are none.
    repeats = bool(heard.everyone) and db.scalar(_ANY_REPEATED, {"uid": uid}) is not None
    for row in db.execute(_COUNTS if repeats else _ROWS, {"uid": uid}) if heard.everyone else ():
        outcome, viewport, quarantined, number = row.outcome, row.viewport, row.quarantined, row.number
        if quarantined and outcome not in CUT_SHORT:
            aside[viewport][outcome] = number
        else:
            by_viewport[viewport][outcome] += number
            counts[outcome] += number
    named = [outcome for outcome in BEST_TO_WORST if outcome in counts and outcome not in ("passed", "skipped")]
    is_quiet = all(shard.ended for shard in heard.shards.values())
    return replace(
        heard,
        counts=dict(counts),
        samples=with_outcomes(db, uid, named, _SAMPLES, repeats=repeats),
        by_viewport=dict(by_viewport),
        evidence=evidence_of(db, run) if run.spec.evidence and is_quiet else {},
        quarantine=_quarantine(db, uid, heard, dict(aside)) if aside else Quarantine(),
        **flags._asdict(),
    )


def _quarantine(db: Connection, uid: str, heard: Progress, counts: dict[str, dict[Outcome, int]]) -> Quarantine:
    failing = tests.c.outcome.in_(["failed", "flaky"] if heard.suite.fail_on_flaky else ["failed"])
    turns = select(tests.c.shard, tests.c.turn).where(tests.c.run == uid, tests.c.quarantined, failing)
    passed = select(tests.c.viewport).where(
        tests.c.run == uid, ~tests.c.quarantined, tests.c.outcome.in_(["passed", "flaky"])
    )
    listed = tests.c.position.is_not(None)
    return Quarantine(
        counts, {(shard, turn) for shard, turn in db.execute(turns)}, set(db.scalars(passed.where(listed).distinct()))
    )


def evidence_of(db: Connection, run: TestRun) -> dict[str, Sightings]:
    """By viewport. A test that ran in several shards counts once here too."""
    uid = run.metadata.uid
    everyone = shards.of_run(db, uid).values()
    found = {}
    for viewport in run.spec.viewport_names:
        of_tests = COUNTED.with_only_columns(tests.c.evidence).where(tests.c.viewport == viewport, ~tests.c.quarantined)
        stored = (seen for (seen,) in bulk.each(db, of_tests.where(tests.c.evidence.is_not(None)), {"uid": uid}))
        outside = [shard.evidence[viewport] for shard in everyone if viewport in shard.evidence]
        found[viewport] = sightings.merge(chain(map(_SIGHTINGS.validate_python, stored), outside))
    return found


def ledger(db: Connection, uid: str) -> tuple[list[Blob], Iterator[Entry]]:
    """The parts of a Ledger. Its tests are to be read within the transaction."""
    return Progress.of(shards.of_run(db, uid)).blobs, map(_as_entry, bulk.each(db, _ENTRIES, {"uid": uid}))


def _as_entry(row: Sequence[Any]) -> Entry:
    *values, failure, attachments = row
    values += [failure["message"] if failure else "", attachments or []]
    return Entry(*values)


def with_outcomes(
    db: Connection, uid: str, outcomes: Sequence[Outcome], limit: int, *, repeats: bool = True
) -> list[TestRecord]:
    """The first `limit` tests of each outcome, of those that `Progress.counts` has."""
    queries = (_in_source_order(each, limit, None if each in CUT_SHORT else False, repeats) for each in outcomes)
    return [as_record(row) for query in queries for row in db.execute(query, {"uid": uid})]


@lru_cache(maxsize=256)  # building it costs more than running it
def _in_source_order(outcome: Outcome | None, limit: int | None, quarantined: bool | None, repeats: bool) -> Executable:
    query = (COUNTED if repeats else select(tests).where(_OF_RUN)).with_only_columns(*tests.c[_FIELDS])
    if outcome:
        query = query.where(tests.c.outcome == outcome)
    if quarantined is not None:
        query = query.where(tests.c.quarantined == quarantined)
    return query.order_by(*SOURCE_ORDER).limit(limit)


def each_test(
    db: Connection, uid: str, outcome: Outcome | None = None, limit: int | None = None, quarantined: bool | None = None
) -> Iterator[TestRecord]:
    """Each test once, in the order of the source."""
    query, values = _in_source_order(outcome, limit, quarantined, repeats=True), {"uid": uid}
    return map(as_record, db.execute(query, values).all() if limit else bulk.each(db, query, values))


def of_test(db: Connection, uid: str, test: str) -> TestRecord:
    return as_record(db.execute(_WORST_OF_TEST, {"uid": uid, "test": test}).one())


def as_record(row: Row[Any]) -> TestRecord:
    values = dict(zip(_FIELDS, _fields_of(row._mapping), strict=True))
    values["failure"] = values["failure"] and Failure(**values["failure"])
    values["attachments"] = values["attachments"] or ()
    return TestRecord(**values)
