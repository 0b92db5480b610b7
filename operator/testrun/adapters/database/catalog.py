"""Runs, their tests and deliveries, as the API and the dashboard show them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import asdict
from typing import Annotated, Any, get_args

from pydantic import Field, TypeAdapter
from sqlalchemy import ColumnElement, Connection, Row, case, func, select, tuple_

from testrun.adapters.database import deliveries, flakes, paging, results, shards
from testrun.adapters.database.tables import runs, tests
from testrun.api.resources import TestRun
from testrun.api.status import Phase, Summary
from testrun.api.views import DeliveryView, Novelty, Page, RunBrief, RunDetail, ShardView, Shown, TestResult
from testrun.core import names, timeline
from testrun.core.progress import EXCUSED, TestRecord, summary_of
from testrun.runner.protocol import Outcome

_RUN_POSITION = TypeAdapter(tuple[float, str])
_NUMBER: TypeAdapter[int] = TypeAdapter(Annotated[int, Field(ge=0, lt=2**31)])
_DELIVERY: TypeAdapter[int] = TypeAdapter(Annotated[int, Field(gt=-(2**31), lt=2**31)])  # restored ones are below 1
_RUNNING_SHOWN = 5
_BRANCHES_OF_LAST = 1000  # runs

NEWEST_FIRST = (runs.c.created_at.desc(), runs.c.uid.desc())


def _among(namespaces: Collection[str] | None, **equal: str | None) -> list[ColumnElement[bool]]:
    allowed = [] if namespaces is None else [runs.c.namespace.in_(namespaces)]
    return [*allowed, *(runs.c[column] == value for column, value in equal.items() if value)]


def _brief(row: Row[Any], run: TestRun) -> RunBrief:
    status = run.status
    return RunBrief(
        uid=row.uid,
        namespace=row.namespace,
        name=row.name,
        project=row.project,
        branch=row.branch,
        commit=row.tested_commit,
        trigger=run.spec.trigger,
        phase=status.phase or Phase.PENDING,
        reason=status.reason,
        summary=status.summary or Summary(),
        creation_time=run.metadata.creation_timestamp,
        start_time=status.start_time,
        completion_time=status.completion_time,
        duration_ms=row.duration_ms,
        archived=row.archived_at is not None,
        stored=row.stored,
        expired=row.expired,
    )


def matching(
    db: Connection, conditions: Sequence[ColumnElement[bool]], limit: int, after: str | None
) -> Page[RunBrief]:
    query = select(runs).where(*conditions).order_by(*NEWEST_FIRST).limit(limit + 1)
    if after:
        query = query.where(tuple_(runs.c.created_at, runs.c.uid) < paging.position(after, _RUN_POSITION))
    rows, token = paging.cut(db.execute(query).all(), limit, lambda row: (row.created_at, row.uid))
    return Page(items=[_brief(row, TestRun.model_validate(row.resource)) for row in rows], next=token)


def page(
    db: Connection,
    namespaces: Collection[str] | None,
    *,
    project: str | None = None,
    branch: str | None = None,
    phase: Phase | None = None,
    limit: int = 50,
    after: str | None = None,
) -> Page[RunBrief]:
    """Newest first. `namespaces` is None for all of them."""
    return matching(db, _among(namespaces, project=project, branch=names.branch(branch), phase=phase), limit, after)


def namespaces(db: Connection) -> list[str]:
    return sorted(db.scalars(select(runs.c.namespace).distinct()))


def projects(db: Connection, namespaces: Collection[str] | None) -> list[str]:
    return sorted(filter(None, db.scalars(select(runs.c.project).where(*_among(namespaces)).distinct())))


def branches(db: Connection, namespaces: Collection[str] | None, project: str | None = None) -> list[str]:
    """The one with the newest run first."""
    query = select(runs.c.branch).where(*_among(namespaces, project=project)).order_by(*NEWEST_FIRST)
    return list(dict.fromkeys(filter(None, db.scalars(query.limit(_BRANCHES_OF_LAST)))))


def find(db: Connection, namespace: str, name_or_uid: str) -> RunDetail | None:
    """Of several runs that had the name, the newest."""
    by_uid = runs.c.uid == name_or_uid  # first, so that a run cannot take over another's links by its name
    query = select(runs).where(runs.c.namespace == namespace, by_uid | (runs.c.name == name_or_uid))
    row = db.execute(query.order_by(by_uid.desc(), *NEWEST_FIRST).limit(1)).first()
    if row is None:
        return None
    run = TestRun.model_validate(row.resource)
    return RunDetail(**dict(_brief(row, run)), resource=run, shards=_shards(db, run, stored=row.stored))


def _shards(db: Connection, run: TestRun, *, stored: bool) -> list[ShardView]:
    of_run = tests.c.run == run.metadata.uid
    counts: defaultdict[tuple[int, bool], Counter[Outcome]] = defaultdict(Counter)
    key = (tests.c.shard, tests.c.quarantined, tests.c.outcome)
    for index, quarantined, outcome, number in db.execute(select(*key, func.count()).where(of_run).group_by(*key)):
        counts[index, quarantined][outcome] = number
    running = defaultdict(list)
    for row in db.execute(select(tests).where(of_run, tests.c.outcome == "running")) if not stored else ():
        running[row.shard].append(results.as_record(row).name)

    heard = shards.of_run(db, run.metadata.uid)
    views = []
    for index, spans in timeline.of(run, heard, stored=stored).items():
        shard = heard.get(index)
        loss = shard.loss if shard else None
        views.append(
            ShardView(
                index=index,
                pod=shard.pod if shard else None,
                state="lost" if loss else spans[-1].stage if spans and spans[-1].end is None else "done",
                loss=loss.reason if loss else None,
                summary=summary_of(counts[index, False], counts[index, True]),
                running=running[index][:_RUNNING_SHOWN],
                spans=spans,
            )
        )
    return views


def as_result(test: TestRecord, novelty: Novelty | None = None) -> TestResult:
    shown = {
        "name": test.name,
        "outcome": test.shown,
        "novelty": novelty,
        "error": test.failure and asdict(test.failure),
    }
    return TestResult.model_validate(vars(test) | shown)


def results_of(
    db: Connection,
    run: TestRun,
    *,
    outcomes: Collection[Shown] = (),
    search: str = "",
    limit: int = 100,
    after: str | None = None,
) -> Page[TestResult]:
    """Failures first, then in the order of the source. Each word of `search` must be in a test's name."""
    offset = paging.position(after, _NUMBER) if after else 0
    shown = case((tests.c.quarantined & tests.c.outcome.in_(EXCUSED), "quarantined"), else_=tests.c.outcome)
    urgency = case({outcome: rank for rank, outcome in enumerate(get_args(Shown))}, value=shown)
    query = results.COUNTED.where(shown.in_(outcomes)) if outcomes else results.COUNTED
    for word in search.split():
        query = query.where(
            (tests.c.project + " " + tests.c.file + " " + tests.c.title).icontains(word, autoescape=True)
        )
    query = query.order_by(urgency, *results.SOURCE_ORDER).offset(offset).limit(limit + 1)
    rows, token = paging.cut(db.execute(query, {"uid": run.metadata.uid}).all(), limit, lambda _: offset + limit)
    found = list(map(results.as_record, rows))
    novelties = flakes.novelties(db, run, [test.id for test in found if test.outcome == "failed"])
    return Page(items=[as_result(test, novelties.get(test.id)) for test in found], next=token)


def deliveries_of(
    db: Connection,
    namespaces: Collection[str] | None,
    project: str | None,
    *,
    limit: int = 50,
    after: str | None = None,
) -> Page[DeliveryView]:
    """Newest first."""
    before = paging.position(after, _DELIVERY) if after else None
    found = deliveries.among(db, namespaces, project or None, limit + 1, before)
    shown, token = paging.cut(found, limit, lambda delivery: delivery.id)
    return Page(items=_delivery_views(db, shown), next=token)


def delivery(db: Connection, number: int) -> DeliveryView:
    return _delivery_views(db, deliveries.among(db, None, None, 1, before=number + 1))[0]


def _delivery_views(db: Connection, shown: Sequence[deliveries.Delivery]) -> list[DeliveryView]:
    claimed = deliveries.runs_of(db, [delivery.id for delivery in shown])
    return [
        DeliveryView(
            namespace=each.project.partition(".")[0] or None,
            project=each.project.partition(".")[2] or None,
            guid=each.guid,
            received_time=each.received_at,
            event=each.event.name,
            branch=names.branch(getattr(each.event.subject, "ref", None)),
            commit=getattr(each.event.subject, "commit", None),
            decision=each.decision,
            reason=each.reason,
            attempts=each.attempts,
            retry_time=each.retry_at,
            runs=claimed.get(each.id, []),
        )
        for each in shown
    ]
