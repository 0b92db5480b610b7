"""Uploaded working copies. Each is named by its content, within its namespace."""

import asyncio
import hashlib
import tempfile
from collections.abc import AsyncIterable
from datetime import datetime, timedelta
from pathlib import Path

from testrun.adapters import volume
from testrun.adapters.artifacts import Artifacts
from testrun.adapters.database import runs
from testrun.adapters.database.engine import Database
from testrun.api.exchange import Uploaded
from testrun.core import names
from testrun.runner import protocol, uploads

UNUSED_FOR = timedelta(hours=1)  # the time to create a run


def require_size(size: int) -> None:
    if size > protocol.MAX_UPLOAD_BYTES:
        raise uploads.TooLargeError(f"it is larger than {protocol.MAX_UPLOAD_BYTES} bytes")


async def save(store: Artifacts, namespace: str, chunks: AsyncIterable[bytes]) -> Uploaded:
    """Raises InvalidUploadError and VolumeFullError."""
    digest, size = hashlib.sha256(), 0
    with tempfile.NamedTemporaryFile() as scratch:
        file = Path(scratch.name)
        async for chunk in chunks:
            require_size(size := size + len(chunk))
            volume.require_room(file.parent, len(chunk))
            digest.update(chunk)
            scratch.write(chunk)
        scratch.flush()
        await asyncio.to_thread(uploads.check, file)
        await store.put(names.upload(namespace, digest.hexdigest()), file, size)
    return Uploaded(id=digest.hexdigest(), size=size)


async def remove_unused(store: Artifacts, database: Database, now: datetime) -> None:
    if await store.list(names.UPLOADS):
        used = await database.read(runs.uploads)
        stored = await store.list(names.UPLOADS)
        await store.delete([path for path, (_, at) in stored.items() if path not in used and now - at > UNUSED_FOR])
