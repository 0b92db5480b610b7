"""The log of deliveries. It is the audit trail, the retry queue, and the memory behind dedup and ordering."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any, TypeVar

from sqlalchemy import Connection, Row, bindparam, delete, func, insert, select, update

from testrun.adapters.database.tables import approvals, claims, deliveries
from testrun.api.events import GitHubEvent
from testrun.core.decisions import Decision, Ruling
from testrun.core.ordering import Claim

S = TypeVar("S")

_HISTORY = 500  # of one branch or commit; older events no longer matter
_REPLAYED = "replayed"  # a key beside the event's own

_SETTLE = update(deliveries).where(deliveries.c.id == bindparam("delivery"))
_CLAIMS = (
    select(claims.c.run, claims.c.commit, claims.c.ref, claims.c.pull, claims.c.dedup_key)
    .where(claims.c.commit.in_(bindparam("commits", expanding=True)), claims.c.project == bindparam("of"))
    .order_by(claims.c.delivery, claims.c.position)
)


@dataclass(frozen=True)
class Delivery:
    id: int
    guid: str
    project: str  # its key; empty when the App has no project for the repository
    received_at: datetime
    event: GitHubEvent
    decision: Decision = Decision.PENDING
    reason: str = ""
    attempts: int = 0
    retry_at: datetime | None = None
    replayed: bool = False

    @property
    def occasion(self) -> str:
        """All copies of an event have one GUID, on every hook. A replay has it too, but asks for a new decision."""
        return f"{self.guid} {self.id}" if self.replayed else self.guid


def _delivery(row: Row[Any]) -> Delivery:
    return Delivery(
        id=row.id,
        guid=row.guid,
        project=row.project,
        received_at=datetime.fromtimestamp(row.received_at, UTC),
        event=GitHubEvent.model_validate(row.event),
        decision=Decision(row.decision),
        reason=row.reason,
        attempts=row.attempts,
        retry_at=row.retry_at and datetime.fromtimestamp(row.retry_at, UTC),
        replayed=row.event.get(_REPLAYED, False),
    )


def add(
    db: Connection,
    guid: str,
    project: str,
    event: GitHubEvent,
    now: datetime,
    retry_at: datetime,
    *,
    replayed: bool = False,
) -> Delivery:
    row = {
        "guid": guid,
        "project": project,
        "received_at": now.timestamp(),
        "commit": getattr(event.subject, "commit", None),
        "ref": getattr(event.subject, "ref", None),
        "event": event.model_dump(mode="json") | ({_REPLAYED: True} if replayed else {}),
        "default_branch": event.default_branch,
        "decision": Decision.PENDING,
        "reason": "",
        "attempts": 0,
        "retry_at": retry_at.timestamp(),
    }
    number = db.execute(insert(deliveries).returning(deliveries.c.id), row).scalar_one()
    return Delivery(number, guid, project, now, event, retry_at=retry_at, replayed=replayed)


def settle(db: Connection, delivery: Delivery, outcome: Ruling, retry_at: datetime | None = None) -> None:
    values = {"decision": outcome.decision, "reason": outcome.reason, "retry_at": retry_at and retry_at.timestamp()}
    db.execute(_SETTLE, values | {"delivery": delivery.id, "attempts": delivery.attempts + 1})


def due(db: Connection, now: datetime, but: Collection[int]) -> list[Delivery]:
    query = select(deliveries).where(deliveries.c.retry_at <= now.timestamp(), deliveries.c.id.not_in(but))
    found = db.execute(query.order_by(deliveries.c.retry_at).limit(100))
    return sorted(map(_delivery, found), key=lambda delivery: delivery.id)


def newest(db: Connection, limit: int, project: str | None = None, guid: str | None = None) -> list[Delivery]:
    filters = {"project": project, "guid": guid}
    query = select(deliveries).filter_by(**{column: value for column, value in filters.items() if value})
    return [_delivery(row) for row in db.execute(query.order_by(deliveries.c.id.desc()).limit(limit))]


def among(
    db: Connection, namespaces: Collection[str] | None, project: str | None, limit: int, before: int | None
) -> list[Delivery]:
    """Newest first. Only with all namespaces, which is None, come those that are for no project."""
    query, key = select(deliveries), deliveries.c.project
    if namespaces is not None or project:
        keys = [
            each
            for each in db.scalars(select(key).distinct())
            if (namespaces is None or each.partition(".")[0] in namespaces)
            and project in (None, each.partition(".")[2])
        ]
        query = query.where(key.in_(keys))
    if before is not None:
        query = query.where(deliveries.c.id < before)
    return [_delivery(row) for row in db.execute(query.order_by(deliveries.c.id.desc()).limit(limit))]


def replay(db: Connection, guid: str, now: datetime, project: str | None = None) -> list[Delivery]:
    """Queues the delivery again for each of its projects, as new entries, so that the old decisions stay on record."""
    events = {delivery.project: delivery.event for delivery in newest(db, _HISTORY, project, guid)}
    return [add(db, guid, key, event, now, now, replayed=True) for key, event in events.items()]


def unknown(db: Connection, projects: Collection[str], guids: Sequence[str]) -> list[str]:
    """One event has the same GUID on every hook that it goes to, so another project's copy does not count."""
    known = select(deliveries.c.project).where(deliveries.c.guid == bindparam("guid"))
    return [guid for guid in guids if set(db.scalars(known, {"guid": guid})).isdisjoint(projects)]


def _history(db: Connection, **equal: str) -> list[Delivery]:
    query = select(deliveries).filter_by(**equal).order_by(deliveries.c.id.desc()).limit(_HISTORY)
    return [_delivery(row) for row in db.execute(query)]


def subjects(
    db: Connection, /, kind: type[S], project: str, since: datetime | None = None, **ref_or_commit: str
) -> list[S]:
    """Newest first."""
    found = _history(db, project=project, **ref_or_commit)
    recent = (each.event.subject for each in found if since is None or each.received_at >= since)
    return [subject for subject in recent if isinstance(subject, kind)]


def claim(db: Connection, delivery: Delivery, made: Collection[Claim]) -> None:
    _append(db, [asdict(each) | {"delivery": delivery.id, "project": delivery.project} for each in made])


def _append(db: Connection, rows: Sequence[dict[str, Any]]) -> None:
    last = select(func.max(claims.c.position)).where(claims.c.delivery.in_({row["delivery"] for row in rows}))
    position = (db.scalar(last) or 0) + 1
    db.execute(insert(claims), [row | {"position": position} for row in rows])


def pass_claims(db: Connection, project: str, commit: str, run: str, successor: str) -> None:
    """Whoever relied on a run relies on the one that repeats it, so a newer push cancels that too."""
    held = db.execute(select(claims).filter_by(project=project, commit=commit, run=run)).mappings().all()
    if held:
        _append(db, [{**each, "run": successor} for each in held])


def claims_on(db: Connection, project: str, commits: Collection[str]) -> list[Claim]:
    """Oldest first."""
    return [Claim(*row) for row in db.execute(_CLAIMS, {"of": project, "commits": list(commits)})]


def has_claimed(db: Connection, delivery: Delivery) -> bool:
    """Whether an earlier attempt at it, or another copy of its event, came to a run."""
    same = deliveries.c.id == delivery.id if delivery.replayed else deliveries.c.guid == delivery.guid
    query = select(claims.c.run).join(deliveries).where(same, deliveries.c.project == delivery.project)
    return db.scalar(query.limit(1)) is not None


def runs_of(db: Connection, ids: Collection[int]) -> dict[int, list[str]]:
    found = defaultdict(list)
    key = (claims.c.delivery, claims.c.run)
    query = select(*key).where(claims.c.delivery.in_(ids)).group_by(*key).order_by(func.min(claims.c.position))
    for delivery, run in db.execute(query):
        found[delivery].append(run)
    return found


def commits_on(db: Connection, project: str, ref: str, limit: int) -> list[str]:
    """The last few that had a run."""
    query = select(claims.c.commit).filter_by(project=project, ref=ref)
    return list(db.scalars(query.order_by(claims.c.delivery.desc()).limit(limit)))


def default_branch(db: Connection, project: str) -> str | None:
    """As GitHub last named it."""
    named = deliveries.c.default_branch
    query = select(named).where(
        deliveries.c.project == project, named != "", deliveries.c.decision != Decision.REJECTED
    )
    branch: str | None = db.scalar(query.order_by(deliveries.c.id.desc()).limit(1))
    return branch


def approve(db: Connection, delivery: Delivery, commit: str, now: datetime) -> None:
    """Deployments of the commit that were waiting for this are decided again."""
    db.execute(delete(approvals).where(approvals.c.delivery == delivery.id))
    db.execute(insert(approvals).values(delivery=delivery.id, project=delivery.project, commit=commit))
    for waiting in _history(db, project=delivery.project, commit=commit, decision=Decision.AWAITING_APPROVAL):
        if waiting.event.name == "deployment_status":
            db.execute(_SETTLE, {"delivery": waiting.id, "retry_at": now.timestamp()})


def is_approved(db: Connection, project: str, commit: str) -> bool:
    return db.scalar(select(approvals.c.delivery).filter_by(project=project, commit=commit)) is not None


def remove_before(db: Connection, moment: datetime) -> None:
    db.execute(delete(deliveries).where(deliveries.c.received_at < moment.timestamp(), deliveries.c.retry_at.is_(None)))
