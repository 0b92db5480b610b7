"""Passes on to the leading replica the few requests that only it can answer."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Self

import aiohttp
from aiohttp import web
from aiohttp.typedefs import Handler
from yarl import URL

from testrun.adapters.election import Election

_PATIENCE = 10.0  # enough for an election
_HOP_BY_HOP = ("connection", "keep-alive", "transfer-encoding", "expect")


def _passed(headers: Mapping[str, str]) -> list[tuple[str, str]]:
    return [(name, value) for name, value in headers.items() if name.lower() not in _HOP_BY_HOP]


class _Relayed(web.StreamResponse):
    def __init__(self, answer: aiohttp.ClientResponse) -> None:
        self.leaders_headers = _passed(answer.headers)
        super().__init__(status=answer.status, headers=self.leaders_headers)


async def _keep_headers(_: web.Request, response: web.StreamResponse) -> None:
    """The leader's hooks have been over them, and this replica's must not change them again."""
    if isinstance(response, _Relayed):
        response.headers.update(response.leaders_headers)


class Relay:
    def __init__(self, election: Election, http: aiohttp.ClientSession) -> None:
        self._election, self._http = election, http

    @classmethod
    @asynccontextmanager
    async def connect(cls, election: Election) -> AsyncIterator[Self]:
        async with aiohttp.ClientSession(
            # With a new connection each time, a leader that has gone shows before anything is sent.
            connector=aiohttp.TCPConnector(limit=0, force_close=True),
            timeout=aiohttp.ClientTimeout(sock_connect=2, sock_read=90),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
        ) as http:
            yield cls(election, http)

    async def notify(self, port: int, path: str, token: str) -> None:
        """Does its best. A new leader looks at everything anyway."""
        if leader := self._election.leader:
            url = URL.build(scheme="http", host=leader, port=port, path=path)
            with suppress(aiohttp.ClientError, TimeoutError):
                async with asyncio.timeout(5), self._http.post(url, headers={"Authorization": f"Bearer {token}"}):
                    pass

    def add_to(self, app: web.Application, port: int, needs_leader: Callable[[web.Request], bool]) -> None:
        """The request goes on as it came, so the leader checks its credentials."""

        @web.middleware
        async def relay(request: web.Request, handler: Handler) -> web.StreamResponse:
            if not needs_leader(request):
                return await handler(request)
            deadline = asyncio.get_running_loop().time() + _PATIENCE
            while not self._election.leading:
                if leader := self._election.leader:
                    with suppress(aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError):
                        return await self._forward(request, URL.build(scheme="http", host=leader, port=port))
                if asyncio.get_running_loop().time() > deadline:
                    raise _unavailable()
                await asyncio.sleep(0.1)
            cutting = asyncio.create_task(self._cut_off_with_the_term(request))
            try:
                return await handler(request)
            finally:
                cutting.cancel()

        app.middlewares.insert(0, relay)
        app.on_response_prepare.append(_keep_headers)

    async def _cut_off_with_the_term(self, request: web.Request) -> None:
        """A log would stop growing here, and then end as if it were whole."""
        while self._election.leading:
            await asyncio.sleep(0.5)
        if request.transport:
            request.transport.close()

    async def _forward(self, request: web.Request, origin: URL) -> web.StreamResponse:
        url = URL(f"{origin}{request.rel_url.raw_path_qs}", encoded=True)
        body, response = request.content if request.body_exists else None, web.StreamResponse()
        try:
            async with self._http.request(
                request.method, url, headers=_passed(request.headers), data=body, allow_redirects=False
            ) as answer:
                response = _Relayed(answer)
                await response.prepare(request)
                async for chunk in answer.content.iter_any():
                    await response.write(chunk)
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError):
            raise
        except (aiohttp.ClientError, ConnectionError):
            if not response.prepared:
                raise _unavailable() from None
            if request.transport:
                request.transport.close()  # so that it does not look complete
        return response


def _unavailable() -> web.HTTPServiceUnavailable:
    return web.HTTPServiceUnavailable(text="The leading replica did not answer.", headers={"Retry-After": "2"})
