"""The store of reports, traces and logs."""

from collections.abc import AsyncIterable, AsyncIterator
from pathlib import Path

from obstore.store import LocalStore

from testrun.adapters import volume


class Artifacts:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._store = LocalStore(folder, mkdir=True, automatic_cleanup=True)

    async def put(self, path: str, content: bytes | Path | AsyncIterable[bytes], size: int) -> None:
        """A file appears whole or not at all."""
        volume.require_room(self._folder, size)
        await self._store.put_async(path, content, max_concurrency=2)

    async def get(self, path: str) -> tuple[int, AsyncIterator[bytes]]:
        """The size and the content. Raises FileNotFoundError."""
        found = await self._store.get_async(path)
        return found.meta["size"], (bytes(chunk) async for chunk in found.stream(min_chunk_size=1024 * 1024))

    async def remove(self, folder: str) -> None:
        async for files in self._store.list(folder):
            await self._store.delete_async([file["path"] for file in files])
