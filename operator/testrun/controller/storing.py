"""Removing old runs."""

from datetime import UTC, datetime

from testrun.adapters.database import history, runs
from testrun.controller.context import Context


async def remove_expired(context: Context) -> None:
    oldest = datetime.now(UTC) - context.settings.retention
    await context.database.write(history.forget_before, oldest)
    expired = await context.database.read(runs.archived_before, oldest)
    for uid, folder in expired.items():
        await context.store.remove(folder)
        await context.database.write(runs.remove, uid)
