"""What retention asks of the database. Only a run that is stored is ever touched."""

from datetime import UTC, datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, exists, func, select, update

from testrun.adapters.database import deliveries, history
from testrun.adapters.database.tables import flakes, runs, tests
from testrun.core import redelivery

_USED = {
    "sqlite": "SELECT (page_count - freelist_count) * page_size "
    "FROM pragma_page_count, pragma_freelist_count, pragma_page_size",
    "postgresql": "SELECT pg_database_size(current_database())",
}
_ENDED = func.coalesce(runs.c.ended_at, runs.c.created_at)


class Kept(NamedTuple):
    uid: str
    folder: str
    size: int


def size(db: Connection) -> int:
    """SQLite's file never shrinks, so this leaves out what was deleted from it and will be used again."""
    return int(db.exec_driver_sql(_USED[db.dialect.name]).scalar_one())


def _oldest_first(db: Connection, condition: ColumnElement[bool], limit: int | None = None) -> list[Kept]:
    query = select(runs.c.uid, runs.c.artifacts, runs.c.artifact_bytes).where(condition)
    return [Kept(*row) for row in db.execute(query.order_by(_ENDED, runs.c.created_at).limit(limit))]


def archived_before(db: Connection, moment: datetime) -> list[Kept]:
    return _oldest_first(db, runs.c.archived_at < moment.timestamp())


def unmeasured(db: Connection) -> list[Kept]:
    return _oldest_first(db, runs.c.stored & runs.c.artifact_bytes.is_(None))


def with_files(db: Connection) -> list[Kept]:
    """Also those that may have nothing but an upload."""
    return _oldest_first(db, (runs.c.artifact_bytes > 0) | ((runs.c.artifact_bytes == 0) & ~runs.c.expired))


def oldest_with_records(db: Connection) -> Kept | None:
    """But never the newest run."""
    has_records = runs.c.archived_at.is_not(None) | exists().where(tests.c.run == runs.c.uid)
    found = _oldest_first(db, runs.c.stored & has_records, limit=2)
    return found[0] if len(found) == 2 else None


def note_size(db: Connection, uid: str, size: int) -> None:
    db.execute(update(runs).filter_by(uid=uid).values(artifact_bytes=size))


def mark_expired(db: Connection, uid: str) -> None:
    db.execute(update(runs).filter_by(uid=uid).values(expired=True))


def make_room(db: Connection, uid: str, now: datetime) -> None:
    """Removes the run, and all else that is as old. While its TestRun exists, only its results can go."""
    created = datetime.fromtimestamp(db.execute(select(runs.c.created_at).filter_by(uid=uid)).scalar_one(), UTC)
    history.forget_before(db, created)
    deliveries.remove_before(db, min(created, now - redelivery.REACH))
    for table in (tests, flakes):
        db.execute(delete(table).filter_by(run=uid))
    db.execute(delete(runs).where(runs.c.uid == uid, runs.c.archived_at.is_not(None)))
