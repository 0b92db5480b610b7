"""Bodies whose signature has not been checked yet. Anyone can send them, so together they have only so much room."""

import asyncio
import hmac
import tempfile
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import IO

from aiohttp import web

MAX_BODY_BYTES = 25 * 1024**2
ROOM_BYTES = 128 * 1024**2
_PROVEN_WITHIN = 30
_CHUNK_BYTES = 64 * 1024


@dataclass(eq=False)
class Body:
    file: IO[bytes]
    deadline: asyncio.Timeout
    size: int = 0

    async def signed_with(self, signature: bytes, secrets: Iterable[str]) -> str | None:
        for secret in secrets:
            digest = hmac.new(secret.encode(), digestmod="sha256")
            self.file.seek(0)
            while chunk := self.file.read(_CHUNK_BYTES):
                digest.update(chunk)
                await asyncio.sleep(0)  # a large body and many secrets must not hold up other deliveries
            if hmac.compare_digest(signature, f"sha256={digest.hexdigest()}".encode()):
                return secret
        return None

    def read(self) -> bytes:
        self.file.seek(0)
        return self.file.read()


class Unproven:
    """When room is short the largest body goes, so that those who fill it cannot keep out a delivery of usual size."""

    def __init__(self, room: int = ROOM_BYTES) -> None:
        self._free = room
        self._held: dict[Body, None] = {}  # the oldest first

    @asynccontextmanager
    async def holding(self, request: web.Request) -> AsyncIterator[Body]:
        with tempfile.SpooledTemporaryFile(max_size=_CHUNK_BYTES) as file:
            body = Body(file, asyncio.timeout(_PROVEN_WITHIN))
            self._held[body] = None
            try:
                async with body.deadline:
                    async for chunk in request.content.iter_any():
                        if (size := max(request.content_length or 0, body.size + len(chunk))) > MAX_BODY_BYTES:
                            raise web.HTTPRequestEntityTooLarge(MAX_BODY_BYTES, size)
                        self._add(body, chunk)
                    yield body
            except TimeoutError:
                raise (web.HTTPRequestTimeout() if body in self._held else _no_room()) from None
            except (ConnectionError, web.RequestPayloadError):
                raise web.HTTPBadRequest(text="The body broke off.") from None
            finally:
                self._release(body)

    def _add(self, body: Body, chunk: bytes) -> None:
        while body in self._held and self._free < len(chunk):
            self._release(largest := max(self._held, key=lambda each: each.size))
            if not largest.deadline.expired():
                largest.deadline.reschedule(0)
        if body not in self._held:
            raise _no_room()
        body.size, self._free = body.size + len(chunk), self._free - len(chunk)
        body.file.write(chunk)

    def _release(self, body: Body) -> None:
        if body in self._held:
            del self._held[body]
            self._free += body.size


def _no_room() -> web.HTTPException:
    return web.HTTPServiceUnavailable(text="Too many large bodies are arriving at once.", headers={"Retry-After": "30"})
