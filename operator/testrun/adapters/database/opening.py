"""Opening the database when a process starts."""

import asyncio
import logging
from pathlib import Path

from sqlalchemy.exc import OperationalError

from testrun.adapters import signals
from testrun.adapters.database.engine import Database

log = logging.getLogger(__name__)


async def open_database(file_or_url: Path | str) -> Database:
    """Waits while it is away, because the kubelet's pause between restarts grows to minutes."""
    while True:
        try:
            return Database(file_or_url)
        except OperationalError as error:
            log.error("Waiting for the database: %s", error.orig)
        try:
            await asyncio.wait_for(signals.stopped(), 2)
        except TimeoutError:
            continue
        raise SystemExit
