"""The store of reports, traces and logs: a folder, or a bucket."""

import asyncio
import contextlib
import os
import shutil
from collections.abc import AsyncIterable, AsyncIterator, Sequence
from datetime import datetime, timedelta
from pathlib import Path

from obstore.exceptions import GenericError
from obstore.store import LocalStore, S3Store

from testrun.adapters import volume

EXPENDABLE = "_cache"  # a folder that gives way to all else; no namespace can have its name
_SPARED_BYTES = 1024**3  # of the volume, which that folder never takes
_RANGE_BYTES = 2 * 1024**2


def _bucket(url: str) -> S3Store:
    # Values come from a Secret, where they often end in a newline.
    os.environ.update({name: value.strip() for name, value in os.environ.items() if name.startswith("AWS_")})
    # Every caller tries again, and one that waits here keeps other runs waiting.
    return S3Store.from_url(url, retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=5)})


class Artifacts:
    def __init__(self, folder_or_url: Path | str) -> None:
        self._folder = folder_or_url if isinstance(folder_or_url, Path) else None
        self._store = (
            LocalStore(self._folder, mkdir=True, automatic_cleanup=True)
            if self._folder
            else _bucket(str(folder_or_url))
        )

    async def put(self, path: str, content: bytes | Path | AsyncIterable[bytes], size: int) -> None:
        """A file appears whole or not at all."""
        if self._folder:
            await self._make_room(self._folder, path, size)
        if isinstance(content, AsyncIterable) and size <= _RANGE_BYTES:  # a stream costs a bucket three requests
            content = b"".join([chunk async for chunk in content])
        await self._store.put_async(path, content, max_concurrency=2)

    async def file_size(self, path: str) -> int | None:
        try:
            return (await self._store.head_async(path))["size"]
        except FileNotFoundError:
            return None
        except GenericError:
            if self._folder:  # the path leads through a file
                return None
            raise

    async def part(self, path: str, span: range, version: str | None = None) -> AsyncIterator[bytes]:
        """Not as one stream: a folder's costs ten times the CPU, and a bucket's times out on a slow reader."""
        for start in span[::_RANGE_BYTES]:
            piece = start, min(span.stop, start + _RANGE_BYTES)
            found = await self._store.get_async(path, options={"range": piece, "if_match": version or "*"})
            version = found.meta["e_tag"]
            yield bytes(await found.bytes_async())

    async def get(self, path: str) -> tuple[int, AsyncIterator[bytes]]:
        """The size and the content. Raises FileNotFoundError."""
        found = await self._store.head_async(path)
        return found["size"], self.part(path, range(found["size"]), found["e_tag"])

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
        if self._folder:  # a write that was killed leaves a file that no list shows
            await asyncio.to_thread(shutil.rmtree, self._folder / folder, ignore_errors=True)

    async def _make_room(self, root: Path, path: str, size: int) -> None:
        if path.startswith(f"{EXPENDABLE}/"):
            volume.require_room(root, size + _SPARED_BYTES)
        elif size > volume.room(root):
            await self.remove(EXPENDABLE)
            volume.require_room(root, size)
