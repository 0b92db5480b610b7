"""Uploaded working copies. Each is named by its content, within its namespace."""

import asyncio
import hashlib
import tempfile
from collections import defaultdict
from collections.abc import AsyncIterable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from testrun.adapters import volume
from testrun.adapters.artifacts import Artifacts
from testrun.adapters.database import runs
from testrun.adapters.database.engine import Database
from testrun.api.exchange import ApiError, Uploaded
from testrun.core import names
from testrun.runner import protocol, uploads

UNUSED_FOR = timedelta(hours=1)  # the time to create a run
_CHECKING = asyncio.Semaphore(2)  # each takes a thread and memory; a slow sender holds neither


class Kept(NamedTuple):
    size: int
    runs: list[str]  # the uids of those that need it


def require_size(size: int) -> None:
    if size > protocol.MAX_UPLOAD_BYTES:
        raise uploads.TooLargeError(f"it is larger than {protocol.MAX_UPLOAD_BYTES} bytes")


async def save(
    store: Artifacts, database: Database, namespace: str, chunks: AsyncIterable[bytes], budget: int
) -> Uploaded:
    """`budget` is for the namespace's uploads that no run names. Raises InvalidUploadError and VolumeFullError."""
    digest, size = hashlib.sha256(), 0
    with tempfile.NamedTemporaryFile() as scratch:
        file = Path(scratch.name)
        async for chunk in chunks:
            require_size(size := size + len(chunk))
            volume.require_room(file.parent, len(chunk))
            digest.update(chunk)
            scratch.write(chunk)
        scratch.flush()
        async with _CHECKING:
            kept = await remove_unused(store, database, datetime.now(UTC), f"{names.UPLOADS}/{namespace}")
            if sum(each.size for each in kept if not each.runs) > budget:
                cause = f"Namespace {namespace} has over {budget} bytes of uploads that no run names"
                raise ApiError(507, f"{cause}. Each is removed after an hour; try again then, or raise storage.size.")
            await asyncio.to_thread(uploads.check, file)
            await store.put(names.upload(namespace, digest.hexdigest()), file, size)
    return Uploaded(id=digest.hexdigest(), size=size)


async def remove_unused(store: Artifacts, database: Database, now: datetime, folder: str = names.UPLOADS) -> list[Kept]:
    """Gives those that stay."""
    if not await store.list(folder):
        return []
    uses = await database.read(runs.uploads)
    stored = await store.list(folder)
    users, spent = defaultdict[str, list[str]](list), set[str]()
    for path, uid, created_at, expired in uses:
        if not expired:
            users[path].append(uid)
        elif path in stored and stored[path][1].timestamp() < created_at:  # else it was sent again, for a new run
            spent.add(path)
    gone = {path for path, (_, at) in stored.items() if not users[path] and (path in spent or now - at > UNUSED_FOR)}
    await store.delete([*gone])
    return [Kept(size, users[path]) for path, (size, _) in stored.items() if path not in gone]
