"""Serving an application, with the health route that the chart probes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from aiohttp import web
from aiohttp.typedefs import Handler


async def _healthy(_: web.Request) -> web.Response:
    return web.Response(text="ok")


class _Drain:
    """aiohttp's own shutdown stops reading at once, which would lose a request whose body is still arriving."""

    def __init__(self) -> None:
        self._under_way, self._draining = 0, False

    @web.middleware
    async def count(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        self._under_way += 1
        try:
            response = await handler(request)
        finally:
            self._under_way -= 1
        if self._draining:
            response.force_close()  # the client's next request goes to another replica
        return response

    async def wait(self, seconds: float) -> None:
        self._draining = True
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._under_way:
                    await asyncio.sleep(0.05)


@asynccontextmanager
async def serving(app: web.Application, port: int, host: str | None = None, *, drain: float = 0) -> AsyncIterator[int]:
    """Gives the port, which for 0 is a free one. On leaving, requests under way get `drain` seconds to end."""
    requests = _Drain()
    app.middlewares.insert(0, requests.count)
    app.router.add_get("/healthz", _healthy)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1 if drain else 5)
    await runner.setup()
    try:
        site = web.TCPSite(runner, host, port, backlog=1024)
        await site.start()
        yield runner.addresses[0][1]
        await site.stop()
        await requests.wait(drain)
    finally:
        await runner.cleanup()
