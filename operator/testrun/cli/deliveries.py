"""`testrun deliveries`: the log of deliveries, read where the database is."""

import asyncio
import json
from collections.abc import Sequence
from contextlib import closing
from datetime import UTC, datetime

from rich.console import Console
from rich.table import Table

from testrun.adapters.database import deliveries
from testrun.adapters.database.deliveries import Delivery
from testrun.adapters.database.engine import Database
from testrun.api.base import Json
from testrun.api.settings import Settings
from testrun.core.decisions import Decision

_REPLAY_POLLS = 100


def _json(delivery: Delivery) -> Json:
    return {
        "received": delivery.received_at.isoformat(timespec="seconds"),
        "guid": delivery.guid,
        "project": delivery.project,
        "event": delivery.event.name,
        "decision": delivery.decision,
        "attempts": delivery.attempts,
        "retryAt": delivery.retry_at and delivery.retry_at.isoformat(timespec="seconds"),
        "reason": delivery.reason,
    }


def _print(found: Sequence[Delivery], *, as_json: bool) -> None:
    rows = list(map(_json, found))
    if as_json or not rows:
        print(json.dumps(rows, indent=2) if as_json else "No deliveries.")
        return
    table = Table(*(column.upper() for column in rows[0]), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*("-" if value in (None, "") else str(value) for value in row.values()))
    Console(width=2000, markup=False, emoji=False).print(table)


async def show(settings: Settings, project: str | None, limit: int, *, as_json: bool) -> None:
    with closing(Database(settings.database_file)) as database:
        _print(await database.read(deliveries.newest, limit, project), as_json=as_json)


async def replay(settings: Settings, guid: str, *, as_json: bool) -> None:
    with closing(Database(settings.database_file)) as database:
        queued = await database.write(deliveries.replay, guid, datetime.now(UTC))
        if not queued:
            raise SystemExit(f"No delivery has the GUID {guid}.")
        for _ in range(_REPLAY_POLLS):  # the sidecar decides it
            await asyncio.sleep(0.1)
            queued = await database.read(deliveries.newest, len(queued), None, guid)
            if all(delivery.decision != Decision.PENDING for delivery in queued):
                break
        _print(queued, as_json=as_json)
