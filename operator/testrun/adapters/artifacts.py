"""The store of reports, traces and logs."""

import contextlib
from collections.abc import AsyncIterable, AsyncIterator, Sequence
from datetime import datetime
from pathlib import Path

from obstore.exceptions import GenericError
from obstore.store import LocalStore

from testrun.adapters import volume

EXPENDABLE = "_cache"  # a folder that gives way to all else; no namespace can have its name
_SPARED_BYTES = 1024**3  # of the volume, which that folder never takes
_RANGE_BYTES = 2 * 1024**2


class Artifacts:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._store = LocalStore(folder, mkdir=True, automatic_cleanup=True)

    async def put(self, path: str, content: bytes | Path | AsyncIterable[bytes], size: int) -> None:
        """A file appears whole or not at all."""
        if path.startswith(f"{EXPENDABLE}/"):
            volume.require_room(self._folder, size + _SPARED_BYTES)
        else:
            await self._make_room(size)
        await self._store.put_async(path, content, max_concurrency=2)

    async def file_size(self, path: str) -> int | None:
        try:
            return (await self._store.head_async(path))["size"]
        except (FileNotFoundError, GenericError):  # the second for a path that leads through a file
            return None

    async def part(self, path: str, span: range) -> AsyncIterator[bytes]:
        if span:
            found = await self._store.get_async(path, options={"range": (span.start, span.stop)})
            async for chunk in found.stream(min_chunk_size=256 * 1024):
                yield bytes(chunk)

    async def get(self, path: str) -> tuple[int, AsyncIterator[bytes]]:
        """The size and the content. Raises FileNotFoundError."""
        found = await self._store.head_async(path)
        size = found["size"]

        # The local store streams 8 KB at a time, for ten times the CPU.
        async def ranges() -> AsyncIterator[bytes]:
            for start in range(0, size, _RANGE_BYTES):
                span = start, min(size, start + _RANGE_BYTES)
                part = await self._store.get_async(path, options={"range": span, "if_match": found["e_tag"]})
                yield bytes(await part.bytes_async())

        return size, ranges()

    async def list(self, folder: str) -> dict[str, tuple[int, datetime]]:
        """By path, each file's size and when it was written."""
        files = await self._store.list(folder).collect_async()
        return {file["path"]: (file["size"], file["last_modified"]) for file in files}

    async def delete(self, paths: Sequence[str]) -> None:
        for path in paths:
            with contextlib.suppress(FileNotFoundError):
                await self._store.delete_async(path)

    async def size(self, folder: str) -> int:
        return sum(size for size, _ in (await self.list(folder)).values())

    async def remove(self, folder: str) -> None:
        async for files in self._store.list(folder):
            await self._store.delete_async([file["path"] for file in files])

    async def _make_room(self, size: int) -> None:
        try:
            volume.require_room(self._folder, size)
        except volume.VolumeFullError:
            await self.delete([*await self.list(EXPENDABLE)])
            volume.require_room(self._folder, size)
