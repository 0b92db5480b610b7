"""Adds one database's history to another's, of either kind. What the target has of its own stays."""

from collections.abc import Iterator

from sqlalchemy import Connection, Table, bindparam, delete, func, select

from testrun.adapters.database import bulk, tables
from testrun.adapters.database.tables import deliveries, runs, shards
from testrun.api.base import Json

_A_DELIVERY = ("guid", "project", "received_at")


def _rows(db: Connection, table: Table) -> Iterator[Json]:
    with db.execute(select(table), execution_options={"yield_per": 1000}) as rows:
        yield from map(dict, rows.mappings())


def _add_runs(target: Connection, source: Connection) -> None:
    finished = set(source.scalars(select(runs.c.uid).where(runs.c.stored)))  # the others' ends would be missing
    taken = finished - set(target.scalars(select(shards.c.run).distinct()))
    if taken:  # a TestRun that outlived its database has a row with no results
        target.execute(delete(runs).where(runs.c.uid == bindparam("run")), [{"run": uid} for uid in taken])
    for table, column in ((runs, "uid"), (shards, "run"), (tables.tests, "run")):
        bulk.insert_all(target, table, (row for row in _rows(source, table) if row[column] in taken))

    for table in (tables.flakes, tables.history, tables.profiles):
        key = table.primary_key.columns.keys()
        known = set(map(tuple, target.execute(select(*table.primary_key))))
        rows = (row for row in _rows(source, table) if "run" not in row or row["run"] in finished)
        bulk.insert_all(target, table, (row for row in rows if tuple(row[name] for name in key) not in known))


def _add_deliveries(target: Connection, source: Connection) -> None:
    """They are the older ones, so they are numbered to end below the target's, whose numbers are in use."""
    first = target.scalar(select(func.min(deliveries.c.id)))
    shift = min(1, 1 if first is None else first) - 1 - (source.scalar(select(func.max(deliveries.c.id))) or 0)
    known = set(map(tuple, target.execute(select(*deliveries.c[_A_DELIVERY]))))
    listed = source.execute(select(deliveries.c.id, *deliveries.c[_A_DELIVERY]))
    taken = {row.id for row in listed if tuple(row[1:]) not in known}
    for table, column in ((deliveries, "id"), (tables.claims, "delivery"), (tables.approvals, "delivery")):
        rows = (row for row in _rows(source, table) if row[column] in taken)
        bulk.insert_all(target, table, (row | {column: row[column] + shift} for row in rows))


def add(target: Connection, source: Connection) -> None:
    """Repeating it adds nothing. The key that signs tokens is left out, so that a backup is no way in."""
    _add_runs(target, source)
    _add_deliveries(target, source)


def folders(db: Connection) -> list[str]:
    return list(db.scalars(select(runs.c.artifacts).where(~runs.c.expired)))
