"""Copies the history from one database to another, of either kind."""

from sqlalchemy import Connection, Table, delete, func, insert, select

from testrun.adapters.database.tables import deliveries, keys, metadata, runs, shards

# The key that signs tokens stays where it is, so a backup is no way in, and runs under way keep their tokens.
_TABLES = [table for table in metadata.sorted_tables if table is not keys]
_ROWS_AT_ONCE = 2000


def _copy_table(source: Connection, target: Connection, table: Table) -> None:
    query = select(table)
    if table is runs:
        query = query.where(runs.c.stored)
    elif any(key.references(runs) for key in table.foreign_keys):
        query = query.where(table.c.run.in_(select(runs.c.uid).where(runs.c.stored)))
    for rows in source.execute(query, execution_options={"yield_per": _ROWS_AT_ONCE}).mappings().partitions():
        target.execute(insert(table), list(map(dict, rows)))


def replace(target: Connection, source: Connection) -> None:
    """Runs under way are left out: their ends would be missing."""
    for table in reversed(_TABLES):
        target.execute(delete(table))
    for table in _TABLES:
        _copy_table(source, target, table)
    if target.dialect.name == "postgresql":
        numbering = func.pg_get_serial_sequence(deliveries.name, deliveries.c.id.name)
        target.execute(select(func.setval(numbering, func.max(deliveries.c.id))))


def would_lose(target: Connection, source: Connection) -> str | None:
    """What `replace` would take from the target."""
    lacking = set(target.scalars(select(shards.c.run).distinct())) - set(source.scalars(select(runs.c.uid)))
    if lacking:
        return f"the results of {len(lacking)} runs"
    pending = select(deliveries.c.guid).where(deliveries.c.retry_at.is_not(None))
    if undecided := set(target.scalars(pending)) - set(source.scalars(select(deliveries.c.guid))):
        return f"{len(undecided)} deliveries that wait for a decision"
    return None


def folders(db: Connection) -> list[str]:
    return list(db.scalars(select(runs.c.artifacts).where(~runs.c.expired)))
