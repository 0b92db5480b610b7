"""Transactions, run off the event loop."""

import asyncio
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from alembic import command
from alembic.config import Config
from sqlalchemy import URL, Connection, create_engine, event

P = ParamSpec("P")
T = TypeVar("T")

MIGRATIONS = Path(__file__).with_name("migrations")


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # transactions are begun below, not by the driver
    for pragma in ("journal_mode=WAL", "synchronous=NORMAL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")


class Database:
    """Runs a function of a connection in one transaction, at the cost of one hop to a thread."""

    def __init__(self, file: Path) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        self._engine = create_engine(URL.create("sqlite", database=str(file)), connect_args={"timeout": 30})
        event.listen(self._engine, "connect", _configure)
        self._writer = ThreadPoolExecutor(1, "database-writer")  # SQLite has one writer at a time
        self._readers = ThreadPoolExecutor(3, "database-reader")
        self._run("BEGIN IMMEDIATE", _migrate)

    def _run(self, begin: str, work: Callable[[Connection], T]) -> T:
        with self._engine.begin() as db:
            db.exec_driver_sql(begin)
            return work(db)

    async def read(self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._submit(self._readers, "BEGIN", lambda db: work(db, *args, **kwargs))

    async def write(self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        # IMMEDIATE waits for the other container's write; a plain BEGIN would fail on meeting it.
        return await self._submit(self._writer, "BEGIN IMMEDIATE", lambda db: work(db, *args, **kwargs))

    async def _submit(self, threads: ThreadPoolExecutor, begin: str, work: Callable[[Connection], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(threads, self._run, begin, work)

    def close(self) -> None:
        self._writer.shutdown()
        self._readers.shutdown()
        self._engine.dispose()


def _migrate(db: Connection) -> None:
    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", str(MIGRATIONS))
    command.upgrade(config, "head")
