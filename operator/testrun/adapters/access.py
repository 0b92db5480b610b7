"""Who a token belongs to, and what they may do. Kubernetes decides both."""

import asyncio
import hashlib
import re
from dataclasses import dataclass, field

from async_lru import alru_cache

from testrun.adapters.kube import Kube
from testrun.api.base import GROUP, Json
from testrun.api.exchange import AUDIENCE, ApiError
from testrun.core import operators

REVIEWS_AT_ONCE = 16
INVALID_TOKEN = "The token is not valid, or has expired. `testrun token` issues a new one."
_CACHE_SECONDS = 10
_TOKEN = re.compile(r"[!-~]{1,8000}")


@dataclass(frozen=True)
class Caller:
    name: str
    token: str = field(repr=False)
    by_cookie: bool = False

    @property
    def allowance(self) -> str:
        """Many people may sign in as the shared account, and must not use up each other's requests."""
        shared = operators.is_shared_account(self.name)
        return hashlib.sha256(self.token.encode()).hexdigest() if shared else self.name


class Access:
    def __init__(self, kube: Kube, cache_seconds: float = _CACHE_SECONDS) -> None:
        self._kube = kube
        self._reviewing = asyncio.Semaphore(REVIEWS_AT_ONCE)
        self._user = alru_cache(maxsize=2048, ttl=cache_seconds)(self._review_token)
        self._allows = alru_cache(maxsize=50_000, ttl=cache_seconds)(self._review_access)

    async def user(self, token: str) -> Json:
        """Kubernetes' UserInfo."""
        if not _TOKEN.fullmatch(token):
            raise ApiError(401, INVALID_TOKEN)
        return await self._user(token)

    async def allows(self, caller: Caller, verb: str, plural: str, namespace: str | None) -> bool:
        """None is every namespace. The token is checked again, so that it cannot be outlived by a stream."""
        await self.user(caller.token)
        return await self._allows(caller.token, verb, plural, namespace)

    async def _review_token(self, token: str) -> Json:
        async with self._reviewing:
            for audiences in ([AUDIENCE], []):  # none means the API server's own
                status = await self._kube.review("TokenReview", {"token": token, "audiences": audiences})
                if status.get("authenticated") and set(audiences) <= set(status.get("audiences") or []):
                    user: Json = status["user"]
                    return user
        raise ApiError(401, INVALID_TOKEN)  # not cached, so it displaces no user

    async def _review_access(self, token: str, verb: str, plural: str, namespace: str | None) -> bool:
        user = await self.user(token)
        spec = {"user": user.get("username")} | {key: user.get(key) for key in ("uid", "groups", "extra")}
        attributes = {"group": GROUP, "resource": plural, "verb": verb, "namespace": namespace or ""}
        status = await self._kube.review("SubjectAccessReview", spec | {"resourceAttributes": attributes})
        return bool(status.get("allowed"))
