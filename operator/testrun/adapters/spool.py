"""Container logs while they grow. They are on the volume, so a restart continues them."""

import mmap
from collections.abc import AsyncIterable, AsyncIterator
from pathlib import Path

from testrun.adapters import volume

MAX_LOG_BYTES = 2 * 1024**3  # of one container


def resume(file: Path) -> bytes | None:
    """Drops a last line that was cut off, and returns the time of the line before it."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("a+b") as log:
        if log.tell() == 0:
            return None
        with mmap.mmap(log.fileno(), 0) as content:
            end = content.rfind(b"\n") + 1
            start = content.rfind(b"\n", 0, max(0, end - 1)) + 1
            stamp = content[start : min(end, start + 64)].partition(b" ")[0]
        log.truncate(end)
    return stamp or None


async def after(stamp: bytes | None, chunks: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    """Kubernetes resumes a log from a whole second, so some lines come twice. Its times sort as text."""
    pending = b""
    async for chunk in chunks:
        pending += chunk
        start = 0
        while stamp is not None and (end := pending.find(b"\n", start) + 1):
            time = pending[start:end].partition(b" ")[0]
            if time <= stamp:
                start = end
            if time >= stamp:
                stamp = None
        pending = pending[start:]
        if stamp is None:
            yield pending
            pending = b""
    yield pending


async def append(file: Path, chunks: AsyncIterable[bytes]) -> None:
    with file.open("ab", buffering=0) as log:
        async for chunk in chunks:
            if log.tell() >= MAX_LOG_BYTES:
                return
            volume.require_room(file.parent, len(chunk))
            log.write(chunk)
