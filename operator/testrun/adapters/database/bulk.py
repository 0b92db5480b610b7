"""Writing and reading as many rows as a suite has tests."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from typing import Any, TypeVar

from sqlalchemy import Connection, Executable, Row, Table, insert

from testrun.api.base import Json

T = TypeVar("T")

_ROWS = 500  # SQLAlchemy holds several copies of all that it is given
_insert = cache(insert)


def pieces(items: Iterable[T]) -> Iterator[list[T]]:
    remaining = iter(items)
    while some := list(islice(remaining, _ROWS)):
        yield some


def insert_all(db: Connection, table: Table, rows: Iterable[Json]) -> None:
    for some in pieces(rows):
        db.execute(_insert(table), some)


def each(db: Connection, query: Executable, values: Json) -> Iterator[Row[*tuple[Any, ...]]]:
    with db.execute(query, values, execution_options={"yield_per": _ROWS}) as rows:
        yield from rows
