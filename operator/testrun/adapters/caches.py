"""Cached dependencies, in a bounded part of the artifact store."""

import asyncio
import contextlib
from collections.abc import AsyncIterable, AsyncIterator

from testrun.adapters.artifacts import EXPENDABLE, Artifacts
from testrun.core import caching

_USED = ".used"  # an object store has no times of access, so reading an entry writes this empty file beside it


class TooLargeError(Exception):
    pass


class Caches:
    def __init__(self, store: Artifacts, limit: int) -> None:
        self._store, self._limit = store, limit
        self._arriving = 0  # bytes
        self._evicting = asyncio.Lock()

    async def get(self, name: str) -> tuple[int, AsyncIterator[bytes]]:
        """Raises FileNotFoundError."""
        found = await self._store.get(f"{EXPENDABLE}/{name}")
        with contextlib.suppress(OSError):
            await self._store.put(f"{EXPENDABLE}/{name}{_USED}", b"", 0)
        return found

    async def put(self, name: str, content: AsyncIterable[bytes], size: int) -> None:
        path = f"{EXPENDABLE}/{name}"
        if self._arriving + size > self._limit:
            raise TooLargeError(f"{size} bytes do not fit in storage.cacheSize, which is {self._limit}")
        self._arriving += size
        try:
            await self.trim(replacing=path)
            await self._store.put(path, content, size)
        finally:
            self._arriving -= size

    async def trim(self, replacing: str = "") -> None:
        async with self._evicting:
            room = self._limit - self._arriving  # before the listing, which an upload that ends meanwhile may miss
            files = await self._store.list(EXPENDABLE)
            entries = [
                caching.Stored(path, size, max(written, files.get(path + _USED, (0, written))[1]))
                for path, (size, written) in files.items()
                if not path.endswith(_USED) and path != replacing
            ]
            kept = {entry.path for entry in entries} - set(caching.to_evict(entries, room))
            await self._store.delete([path for path in files if path.removesuffix(_USED) not in kept])
