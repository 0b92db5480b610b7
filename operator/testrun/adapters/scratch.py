"""Temporary files for what grows with a suite. A small one stays in memory."""

import asyncio
from collections.abc import AsyncIterator
from tempfile import SpooledTemporaryFile
from typing import IO

SMALL_BYTES = 64 * 1024


def file() -> IO[bytes]:
    return SpooledTemporaryFile(SMALL_BYTES)


async def content(written: IO[bytes]) -> AsyncIterator[bytes]:
    written.seek(0)
    while chunk := written.read(SMALL_BYTES):
        yield chunk
        await asyncio.sleep(0)  # a reader that keeps up would never let go of the loop
