"""Removing old runs, by their age and to make room."""

import logging
from datetime import UTC, datetime

from testrun.adapters import metrics, uploads, volume
from testrun.adapters.database import history, runs, upkeep
from testrun.controller.context import Context
from testrun.core import retention

log = logging.getLogger(__name__)


async def remove_expired(context: Context) -> None:
    oldest = datetime.now(UTC) - context.settings.retention
    await context.database.write(history.forget_before, oldest)
    for run in await context.database.read(upkeep.archived_before, oldest):
        await _expire(context, run)
        await context.database.write(runs.remove, run.uid)


async def make_room(context: Context) -> None:
    """Only the volume has a size to keep to. What is in PostgreSQL or S3 goes by its age alone."""
    database, settings = context.database, context.settings
    for run in await database.read(upkeep.unmeasured):
        await database.write(upkeep.note_size, run.uid, await context.store.size(run.folder))
    capacity = volume.capacity(settings.data_dir, settings.storage_size)
    if not settings.database_url:
        await _shrink_database(context, retention.database_limit(capacity))
    used = await database.read(upkeep.size)
    metrics.STORAGE.labels("database").set(used)
    await _shrink_files(context, capacity, 0 if settings.database_url else used)


async def _shrink_database(context: Context, limit: int) -> None:
    database = context.database
    while await database.read(upkeep.size) > limit and (oldest := await database.read(upkeep.oldest_with_records)):
        log.info("Removing the results of %s, as the database is at its limit", oldest.folder)
        await _expire(context, oldest)
        await database.write(upkeep.make_room, oldest.uid, datetime.now(UTC))


async def _shrink_files(context: Context, capacity: int, used: int) -> None:
    database, settings = context.database, context.settings
    uploaded = await uploads.remove_unused(context.store, database, datetime.now(UTC))
    finished = await database.read(upkeep.with_files)
    sizes, waiting = {run.uid: run.size for run in finished}, 0
    places = {uid: place for place, uid in enumerate(sizes)}
    for upload in uploaded:
        if upload.runs and all(uid in places for uid in upload.runs):
            sizes[max(upload.runs, key=places.__getitem__)] += upload.size  # it goes with the last of them
        else:
            waiting += upload.size
    kept = [run for run in finished if sizes[run.uid]]
    space = retention.Volume(capacity, volume.room(settings.data_dir), used, settings.cache_size, waiting)
    for kind, size in {"artifacts": sum(sizes.values()), "free": max(0, space.free)}.items():
        metrics.STORAGE.labels(kind).set(size)
    if settings.artifacts_url:
        return
    if going := kept[: retention.runs_to_expire(space, [sizes[run.uid] for run in kept])]:
        for run in going:
            log.info("Removing the files of %s, to make room", run.folder)
            await _expire(context, run)
        await uploads.remove_unused(context.store, database, datetime.now(UTC))


async def _expire(context: Context, run: upkeep.Kept) -> None:
    """In this order, no page offers half a report, and an interrupted removal is taken up again."""
    await context.database.write(upkeep.mark_expired, run.uid)
    await context.store.remove(run.folder)
    await context.database.write(upkeep.note_size, run.uid, 0)
