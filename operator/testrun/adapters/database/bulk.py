"""Writing as many rows as a suite has tests."""

from collections.abc import Iterable
from itertools import islice

from sqlalchemy import Connection, Table, insert

from testrun.api.base import Json

_ROWS = 1000  # SQLAlchemy holds several copies of all that it is given


def insert_all(db: Connection, table: Table, rows: Iterable[Json]) -> None:
    remaining = iter(rows)
    while some := list(islice(remaining, _ROWS)):
        db.execute(insert(table), some)
