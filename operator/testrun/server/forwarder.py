"""Brings the dashboard and the reports to a browser on this machine, signed in.

The dashboard is on 127.0.0.1. Reports are on localhost, because cookies ignore ports, and each run has a port of its
own, because pages of one origin can see each other's service workers.
"""

import asyncio
import hmac
import secrets
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from aiohttp import web
from yarl import URL

from testrun.adapters.api import Api, refusal
from testrun.adapters.kube import KubeError
from testrun.adapters.transport import header
from testrun.api.exchange import FORWARDER_HEADER, ApiError
from testrun.core import browsers, links

_KEY = "testrun-key"
_OWN_HEADERS = {FORWARDER_HEADER: "1"}
_ASKED = ("Accept", "Content-Type", "If-Modified-Since", "If-None-Match", "If-Range", "Last-Event-ID", "Range")
# The HTTP client has undone the first three, and the browser gets no cookie but ours.
_NOT_PASSED = ("content-encoding", "content-length", "transfer-encoding", "connection", "keep-alive", "set-cookie")

_Handler = Callable[[str, web.BaseRequest], Awaitable[web.StreamResponse]]


class Forwarder:
    def __init__(self, api: Api, stack: AsyncExitStack) -> None:
        self._api, self._stack = api, stack
        self._key = secrets.token_urlsafe(24)  # stands in for the token, and dies with this process
        self._origins: dict[str, asyncio.Task[str]] = {}  # by run
        self.origin = ""

    async def start(self, port: int) -> None:
        self.origin = await self._listen("127.0.0.1", port, self._dashboard)

    def url(self, path: str = "/") -> str:
        return str(URL(self.origin + path).update_query({_KEY: self._key}))

    async def report(self, namespace: str, run: str) -> str:
        async with self._api.transport.open("GET", links.report(namespace, run), headers=_OWN_HEADERS) as response:
            if location := header(response, "Location"):
                return await self._located(location)
            raise await refusal(response)

    async def _listen(self, host: str, port: int, handler: _Handler) -> str:
        try:
            listener = self._stack.enter_context(socket.create_server(("127.0.0.1", port)))
        except (OSError, OverflowError) as error:
            raise ApiError(0, f"Cannot listen on port {port}: {error}") from None
        address = f"{host}:{listener.getsockname()[1]}"

        async def handle(request: web.BaseRequest) -> web.StreamResponse:
            if request.host != address:  # any site can point a name of its own at this machine
                return web.Response(status=403, text=f"This is http://{address}.")
            try:
                return await handler(address, request)
            except (ApiError, KubeError) as error:
                return web.Response(status=error.status or 502, text=str(error))

        runner = web.ServerRunner(web.Server(handle, access_log=None, handler_cancellation=True), shutdown_timeout=0.1)
        await runner.setup()
        self._stack.push_async_callback(runner.cleanup)
        await web.SockSite(runner, listener).start()
        return f"http://{address}"

    async def _located(self, location: str) -> str:
        if not location.startswith(f"{links.FILES}/"):
            return location
        prefix = location.partition(".")[0] + "."  # up to the end of the run's uid
        if prefix not in self._origins:
            self._origins[prefix] = asyncio.create_task(self._listen("localhost", 0, partial(self._files, prefix)))
        return links.on_origin(await asyncio.shield(self._origins[prefix]), location)

    def _is_key(self, text: str) -> bool:
        return hmac.compare_digest(text.encode(errors="replace"), self._key.encode())

    async def _dashboard(self, address: str, request: web.BaseRequest) -> web.StreamResponse:
        cookie = f"testrun-{address.partition(':')[2]}"
        if self._is_key(request.query.get(_KEY, "")):
            target = self.origin + str(request.rel_url.without_query_params(_KEY))
            response = web.Response(status=303, headers={"Location": target})
            response.set_cookie(cookie, self._key, httponly=True, samesite="Lax")
            return response
        if not self._is_key(request.cookies.get(cookie, "")):
            raise ApiError(401, "Open the link that `testrun dashboard` printed.")
        if browsers.is_forged(request.method, request.headers):
            raise ApiError(403, "The request comes from a page of another site.")
        return await self._forward(request, files=False)

    async def _files(self, prefix: str, _: str, request: web.BaseRequest) -> web.StreamResponse:
        if request.method not in ("GET", "HEAD") or not request.path.startswith(prefix):
            raise ApiError(404, "This port serves one run's report.")
        return await self._forward(request, files=True)

    async def _forward(self, request: web.BaseRequest, *, files: bool) -> web.StreamResponse:
        headers = {name: request.headers[name] for name in _ASKED if name in request.headers} | _OWN_HEADERS
        query, body = request.rel_url.raw_query_string, await request.read() or None
        response = web.StreamResponse()
        try:
            async with self._api.transport.open(
                request.method, request.path, query, headers=headers, body=body, files=files
            ) as answer:
                response.set_status(answer.status)
                for name in answer.headers:
                    if name.lower() not in _NOT_PASSED:
                        response.headers[name] = header(answer, name) or ""
                if location := header(answer, "Location"):
                    response.headers["Location"] = await self._located(location)
                if "Content-Encoding" not in answer.headers:
                    response.content_length = answer.content_length
                await response.prepare(request)
                async for chunk in answer.content.iter_any():
                    await response.write(chunk)
        except (ApiError, ConnectionError):
            if not response.prepared:
                raise
            if request.transport:
                request.transport.close()  # so that it does not look complete
        return response


@asynccontextmanager
async def forwarding(api: Api, port: int = 0) -> AsyncIterator[Forwarder]:
    async with AsyncExitStack() as stack:
        forwarder = Forwarder(api, stack)
        await forwarder.start(port)
        yield forwarder
