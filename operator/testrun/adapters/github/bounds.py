"""Bounds what is read of an answer. A project names the host, so it need not be GitHub that answers."""

from collections.abc import AsyncIterator

import httpx

MAX_BYTES = 10 * 1024**2  # a page of changed files carries their patches
STREAMED = "streamed"  # a request's extension: its caller bounds a successful answer itself
HEADERS = {"Accept-Encoding": "identity"}  # a few compressed bytes could unpack to any size


class UnboundedError(httpx.RequestError):
    pass


class _Bounded(httpx.AsyncByteStream):
    def __init__(self, stream: httpx.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            if (size := size + len(chunk)) > MAX_BYTES:
                raise UnboundedError(f"is larger than {MAX_BYTES} bytes")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


async def bound(response: httpx.Response) -> None:
    """A hook, so that it also covers redirects, whose bodies httpx reads."""
    if response.headers.get("content-encoding", "identity") != "identity":
        raise UnboundedError("is compressed, which was not asked for")
    if not (response.is_success and response.request.extensions.get(STREAMED)):
        assert isinstance(response.stream, httpx.AsyncByteStream)
        response.stream = _Bounded(response.stream)
