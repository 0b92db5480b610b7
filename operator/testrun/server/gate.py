"""Signing in, by a header or a cookie, and the rate limit."""

import asyncio
import hashlib
import math
import secrets
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from aiohttp import web
from cachetools import TTLCache
from limits import RateLimitItemPerMinute
from limits.aio.storage import MemoryStorage
from limits.aio.strategies import MovingWindowRateLimiter

from testrun.adapters.access import INVALID_TOKEN, REVIEWS_AT_ONCE, Caller
from testrun.adapters.locks import Locks
from testrun.api.exchange import TOKEN_HEADER, ApiError
from testrun.core import browsers, clients
from testrun.server import proxied
from testrun.server.backend import Backend
from testrun.server.refusals import as_api_errors
from testrun.server.service import Service

_LIGHT_FACTOR = 20  # one page can show many screenshots
_SESSION_SECONDS = 12 * 3600
_PAUSE_SECONDS = 0.02  # of an address's line, after an invalid token


class Gate:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self._limiter = MovingWindowRateLimiter(MemoryStorage())
        # These two by the token's hash.
        self._valid: TTLCache[bytes, bool] = TTLCache(maxsize=10_000, ttl=_SESSION_SECONDS)
        self._invalid: TTLCache[bytes, bool] = TTLCache(maxsize=10_000, ttl=10)
        self._newcomers = asyncio.Semaphore(REVIEWS_AT_ONCE // 2)  # the rest is for tokens that were valid
        self._lines = Locks()  # by address
        self._streams: Counter[str] = Counter()
        # A token can be too long for a cookie, and may be good for the whole cluster. It stays here.
        self.tokens: TTLCache[str, str] = TTLCache(maxsize=10_000, ttl=_SESSION_SECONDS)
        self.secure = backend.settings.api_url.startswith("https://")
        self.cookie = "__Host-testrun" if self.secure else "testrun"  # no sibling host can set the first

    async def count(self, *key: str, light: bool = False) -> None:
        allowed = self.backend.settings.api_requests_per_minute * (_LIGHT_FACTOR if light else 1)
        limit = RateLimitItemPerMinute(allowed)
        if allowed and not await self._limiter.hit(limit, *key):
            wait = max(1, math.ceil((await self._limiter.get_window_stats(limit, *key)).reset_time - time.time()))
            raise ApiError(429, f"More than {allowed} requests in a minute. Try again in {wait} s.", wait)

    def _address(self, request: web.Request) -> str:
        proxies = 1 if proxied.is_proxied(request) else self.backend.settings.api_trusted_proxies
        return clients.address(request.remote or "", request.headers.getall("X-Forwarded-For", []), proxies)

    async def count_stranger(self, request: web.Request) -> None:
        """Only those who are not signed in count by address, so they can lock out nobody who is."""
        await self.count("address", self._address(request))

    @contextmanager
    def streaming(self, caller: Caller) -> Iterator[None]:
        allowed, own = self.backend.settings.api_requests_per_minute, Counter([caller.allowance])
        if allowed and self._streams[caller.allowance] >= allowed:
            raise ApiError(429, f"{allowed} streams are open already. Close one, or raise api.requestsPerMinute.", 15)
        self._streams += own
        try:
            yield
        finally:
            self._streams -= own

    async def _username(self, request: web.Request, token: str) -> str:
        """Anyone can send tokens, and each new one costs Kubernetes two reviews.

        So an address's new tokens wait in line. Many can share an address, and refusing it would lock them all out.
        """
        digest = hashlib.sha256(token.encode(errors="surrogatepass")).digest()
        if digest in self._valid or digest in self._invalid:
            return await self._review(token, digest)
        async with self._lines.hold(self._address(request)):
            if request.transport is None:
                raise ApiError(400, "The caller has left.")
            try:
                async with self._newcomers:
                    return await self._review(token, digest)
            except ApiError:
                await asyncio.sleep(_PAUSE_SECONDS)
                raise

    async def _review(self, token: str, digest: bytes) -> str:
        if digest in self._invalid:
            raise ApiError(401, INVALID_TOKEN)
        try:
            user = await self.backend.access.user(token)
        except ApiError:
            self._valid.pop(digest, None)
            self._invalid[digest] = True
            raise
        self._valid[digest] = True
        return str(user["username"])

    async def admit(self, request: web.Request, token: str, *, by_cookie: bool, light: bool = False) -> Caller:
        try:
            if not token:
                raise ApiError(401, "Sign in: send a Kubernetes token as `Authorization: Bearer`.")
            with as_api_errors():
                name = await self._username(request, token)
        except ApiError as error:
            if error.status == 401:
                await self.count_stranger(request)
            raise
        caller = Caller(name, token, by_cookie)
        await self.count("user", caller.allowance, light=light)
        return caller


GATE = web.AppKey("gate", Gate)


def _refuse_forgery(request: web.Request) -> None:
    if browsers.is_forged(request.method, request.headers):
        raise ApiError(403, "The request comes from a page of another site.")


async def service(request: web.Request, *, light: bool = False) -> Service:
    """`light` is for files and streams, which have a larger allowance."""
    gate = request.app[GATE]
    _refuse_forgery(request)
    scheme, _, bearer = request.headers.get("Authorization", "").partition(" ")
    given = request.headers.get(TOKEN_HEADER) or (bearer.strip() if scheme.lower() == "bearer" else "")
    token = given or gate.tokens.get(request.cookies.get(gate.cookie, ""), "")
    return Service(gate.backend, await gate.admit(request, token, by_cookie=not given, light=light))


async def sign_in(request: web.Request, response: web.StreamResponse, token: str) -> None:
    gate = request.app[GATE]
    _refuse_forgery(request)
    caller = await gate.admit(request, token.strip("\ufeff \t\r\n"), by_cookie=True)
    gate.tokens[session := secrets.token_urlsafe(32)] = caller.token
    # Lax, so that the link in a check opens signed in.
    response.set_cookie(gate.cookie, session, httponly=True, samesite="Lax", secure=gate.secure)


def sign_out(request: web.Request, response: web.StreamResponse) -> None:
    gate = request.app[GATE]
    _refuse_forgery(request)
    gate.tokens.pop(request.cookies.get(gate.cookie, ""), None)
    response.del_cookie(gate.cookie, secure=gate.secure)
