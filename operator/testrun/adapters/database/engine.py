"""Transactions, run off the event loop."""

import asyncio
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Concatenate, NamedTuple, ParamSpec, TypeVar

from alembic import command
from alembic.config import Config
from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, InterfaceError, OperationalError

P = ParamSpec("P")
T = TypeVar("T")

MIGRATIONS = Path(__file__).with_name("migrations")
_READERS = 3
_WRITERS_LOCK = int.from_bytes(b"testrun")
_OVER_A_LIMIT = "54"  # a class of PostgreSQL's errors, which its driver counts among those of a server that is away
_PATIENCE = {"connect_timeout": "5", "tcp_user_timeout": "15000", "keepalives_idle": "5", "keepalives_interval": "3"}


class _Backend(NamedTuple):
    """In both, a read sees one moment, and one write runs at a time, whichever process it comes from."""

    engine: Engine
    begin_read: str
    begin_write: str


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # transactions are begun by us, not by the driver
    for pragma in ("journal_mode=WAL", "synchronous=NORMAL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")


def _sqlite(file: Path) -> _Backend:
    file.parent.mkdir(parents=True, exist_ok=True)
    engine = create_engine(URL.create("sqlite", database=str(file)), connect_args={"timeout": 30})
    event.listen(engine, "connect", _configure_sqlite)
    # IMMEDIATE waits for the other container's write; a plain BEGIN would fail on meeting it.
    return _Backend(engine, "BEGIN", "BEGIN IMMEDIATE")


def _parsed(text: str) -> URL:
    """Errors name the host and the port, and an @ in a password would put its end there."""
    with suppress(ArgumentError, ValueError):
        url = make_url(text)
        if "@" not in f"{url.host}{url.database}":
            return url
    raise ValueError("The database's URL is malformed. Percent-encode any @, / or : in its password.")


def _postgresql(text: str) -> _Backend:
    url = _parsed(text)
    url = url.set(drivername="postgresql+psycopg", query={**_PATIENCE, **url.query})
    return _Backend(
        create_engine(url, pool_pre_ping=True, connect_args={"client_encoding": "utf8"}),
        "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ",
        # The timeout frees the lock of a replica that was cut off in the middle of a write.
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '15s'; "
        # A plan that was kept while a table was small would scan it for each result of a large suite.
        "SET LOCAL plan_cache_mode = force_custom_plan; "
        f"SELECT pg_advisory_xact_lock({_WRITERS_LOCK})",
    )


class Database:
    """Runs a function of a connection in one transaction, at the cost of one hop to a thread."""

    def __init__(self, file_or_url: Path | str) -> None:
        self._backend = _sqlite(file_or_url) if isinstance(file_or_url, Path) else _postgresql(file_or_url)
        self._writer = ThreadPoolExecutor(1, "database-writer")
        self._readers = ThreadPoolExecutor(_READERS, "database-reader")
        self.away_at = datetime.min.replace(tzinfo=UTC)  # when it last could not be reached, or was full
        self._run(self._backend.begin_write, _migrate)

    def _run(self, begin: str, work: Callable[[Connection], T]) -> T:
        try:
            with self._backend.engine.begin() as db:
                db.exec_driver_sql(begin)
                return work(db)
        except DBAPIError as error:
            if str(getattr(error.orig, "sqlstate", "")).startswith(_OVER_A_LIMIT):
                raise OverflowError("a value is too large for the database") from None
            if isinstance(error, OperationalError | InterfaceError) or error.connection_invalidated:
                self.away_at = datetime.now(UTC)
            raise

    async def read(self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._submit(self._readers, self._backend.begin_read, lambda db: work(db, *args, **kwargs))

    async def write(self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._submit(self._writer, self._backend.begin_write, lambda db: work(db, *args, **kwargs))

    async def _submit(self, threads: ThreadPoolExecutor, begin: str, work: Callable[[Connection], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(threads, self._run, begin, work)

    def close(self) -> None:
        self._writer.shutdown()
        self._readers.shutdown()
        self._backend.engine.dispose()


def _migrate(db: Connection) -> None:
    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", str(MIGRATIONS))
    command.upgrade(config, "head")
