"""Records heartbeats together. A transaction for each would fill the database's queue, ahead of all that is news."""

import asyncio
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from sqlalchemy import Connection

from testrun.adapters.database import results, runs
from testrun.adapters.database.engine import Database
from testrun.api.resources import TestRun
from testrun.core.progress import ConflictError, RefusedError, Shard
from testrun.runner.protocol import Batch

_AT_ONCE = 50
_GATHER_SECONDS = 0.05

Heard = tuple[TestRun, Shard] | None  # None if the run is closed


class _Beat(NamedTuple):
    uid: str
    shard: int
    batch: Batch


def _record(db: Connection, beat: _Beat) -> Heard | Exception:
    try:
        run = runs.find_open(db, beat.uid)
        return (run, results.record(db, run, beat.shard, beat.batch, datetime.now(UTC))) if run else None
    except (ConflictError, RefusedError, ValueError) as error:  # with no events, nothing has been written yet
        return error


def _record_all(db: Connection, beats: Sequence[_Beat]) -> list[Heard | Exception]:
    return [_record(db, beat) for beat in beats]


class Heartbeats:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: list[tuple[_Beat, asyncio.Future[Heard | Exception]]] = []
        self._writer: asyncio.Task[None] | None = None

    async def record(self, uid: str, shard: int, batch: Batch) -> Heard:
        """For a batch with no events."""
        answer: asyncio.Future[Heard | Exception] = asyncio.get_running_loop().create_future()
        self._waiting.append((_Beat(uid, shard, batch), answer))
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write())
        if isinstance(heard := await answer, Exception):
            raise heard
        return heard

    async def _write(self) -> None:
        while self._waiting:
            taken, self._waiting = self._waiting[:_AT_ONCE], self._waiting[_AT_ONCE:]
            try:
                outcomes = await self._database.write(_record_all, [beat for beat, _ in taken])
            except Exception as error:  # each runner tries again, and so would those that still wait
                taken, self._waiting = taken + self._waiting, []
                outcomes = [error] * len(taken)
            for (_, answer), outcome in zip(taken, outcomes, strict=True):
                if not answer.done():
                    answer.set_result(outcome)
            if 0 < len(self._waiting) < _AT_ONCE:
                await asyncio.sleep(_GATHER_SECONDS)
