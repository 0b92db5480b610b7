"""Where runners restore and save dependencies. A runner names only the key: its run decides the rest of the path."""

from collections.abc import Awaitable, Callable

from aiohttp import web
from cachetools import FIFOCache

from testrun.adapters.caches import Caches, TooLargeError
from testrun.adapters.volume import VolumeFullError
from testrun.api.resources import TestRun
from testrun.core import caching
from testrun.server.runners import RUN_ROUTE


class CacheEndpoint:
    def __init__(self, caches: Caches, open_run: Callable[[web.Request], Awaitable[TestRun]]) -> None:
        self._caches, self._open_run = caches, open_run
        # One that is forgotten, or that another replica granted, only lets a second pod save the same.
        self._claims: FIFOCache[tuple[str, str], None] = FIFOCache(10_000)

    def add_to(self, app: web.Application) -> web.Application:
        route = RUN_ROUTE + "/cache/{key:[0-9a-f]{64}}"
        app.router.add_get(route, self._restore, allow_head=False)
        app.router.add_post(route, self._claim)
        app.router.add_put(route, self._save)
        return app

    async def _entry(self, request: web.Request) -> tuple[TestRun, str]:
        run = await self._open_run(request)
        if not run.spec.cache:
            raise web.HTTPForbidden(text="spec.cache is false")
        return run, f"{caching.area(run)}/{request.match_info['key']}"

    async def _restore(self, request: web.Request) -> web.Response:
        _, name = await self._entry(request)
        try:
            size, content = await self._caches.get(name)
        except FileNotFoundError:
            raise web.HTTPNotFound from None
        return web.Response(body=content, headers={"Content-Length": str(size)})

    async def _claim(self, request: web.Request) -> web.Response:
        run, name = await self._entry(request)
        claim = run.metadata.uid, name
        if granted := caching.may_save(run) and claim not in self._claims:
            self._claims[claim] = None
        return web.json_response({"granted": granted})

    async def _save(self, request: web.Request) -> web.Response:
        (run, name), size = await self._entry(request), request.content_length
        if not caching.may_save(run):
            raise web.HTTPForbidden(text="a fork's run saves nothing")
        if not size or "Content-Encoding" in request.headers:
            raise web.HTTPBadRequest(text="send the entry as it is, with Content-Length")
        try:
            await self._caches.put(name, request.content.iter_any(), size)
        except (TooLargeError, VolumeFullError) as error:
            raise web.HTTPRequestEntityTooLarge(0, size, text=str(error)) from None
        return web.Response(status=204)
