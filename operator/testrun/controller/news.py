"""Word that a runner has news, from the replica that heard it to the one that reconciles."""

from aiohttp import web

from testrun.adapters.workqueue import WorkQueue
from testrun.controller.leading import Leader
from testrun.core import tokens
from testrun.server.relay import Relay

_ROUTE = "/replicas/v1/news/{uid}"
_REPLICAS = "replicas"  # whose token it is; no run has this uid


class News:
    def __init__(self, leader: Leader, relay: Relay, port: int, token_key: bytes) -> None:
        self._leader, self._relay, self._port, self._key = leader, relay, port, token_key
        self._outgoing = WorkQueue(self._send, at_once=16)

    def tell(self, uid: str) -> None:
        if self._leader.cache:
            self._leader.wake(uid)
        else:
            self._outgoing.add(uid)

    def add_to(self, app: web.Application) -> None:
        app.router.add_post(_ROUTE, self._hear)

    async def aclose(self) -> None:
        await self._outgoing.aclose()

    async def _send(self, uid: str) -> None:
        await self._relay.notify(self._port, _ROUTE.format(uid=uid), tokens.for_run(self._key, _REPLICAS))

    async def _hear(self, request: web.Request) -> web.Response:
        if not tokens.authorizes(self._key, _REPLICAS, request.headers.get("Authorization", "")):
            raise web.HTTPUnauthorized(text="the token is not a replica's")
        self._leader.wake(request.match_info["uid"])
        return web.Response(status=204)
