"""Authentication, rate limits and errors."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from typing import Any, Self
from urllib.parse import quote

import httpx
import jwt
from aiolimiter import AsyncLimiter
from cachetools import LRUCache
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from testrun.adapters import egress, metrics
from testrun.adapters.github import bounds
from testrun.api.base import Json
from testrun.api.project import GitHubSettings
from testrun.core import ratelimits
from testrun.core.credentials import App, Credential, Token
from testrun.core.text import one_line

_ANSWER_WITHIN = 30  # httpx's own timeouts count only silence
_CLONE_TOKEN_WITHIN = 3  # its caller holds up other runs while it waits
_LATE_TOKEN_KEPT, _LATE_ERROR_KEPT = 300, 30  # a token is valid for an hour
_HEADERS = bounds.HEADERS | {
    "Accept": "application/vnd.github+json",
    "User-Agent": "testrun-operator",
    "X-GitHub-Api-Version": "2022-11-28",
}


class GitHubError(Exception):
    def __init__(self, reason: str, message: str, status: int = 0, retry_after: float = 0) -> None:
        super().__init__(message)
        self.reason, self.status, self.retry_after = reason, status, retry_after

    @property
    def passes(self) -> bool:
        """Nobody has to act for it to end."""
        return self.reason in ("GitHubUnavailable", "RateLimited")


class NotYetError(GitHubError):
    """The request goes on, and asking again gets its answer."""


@dataclass
class Allowance:
    """What GitHub allows one installation or token, whichever project spends it."""

    # Under 80 writes in any minute, one at a time.
    writes: AsyncLimiter = field(default_factory=lambda: AsyncLimiter(18, 18))
    writing: asyncio.Lock = field(default_factory=asyncio.Lock)
    # Mere progress takes well under half of the 500 writes an hour.
    progress: AsyncLimiter = field(default_factory=lambda: AsyncLimiter(30, 600))
    requests: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(20))
    blocked_until: float = 0
    strikes: int = 0


@lru_cache(256)
def _signing_key(pem: str) -> RSAPrivateKey:
    try:
        key = load_pem_private_key(pem.encode(), password=None)
    except (ValueError, TypeError):
        key = None
    if not isinstance(key, RSAPrivateKey):
        raise GitHubError("CredentialsInvalid", "privateKey is not an RSA key in PEM form; use the App's .pem file.")
    return key


def _jwt(app: App) -> str:
    now = int(time.time())
    return jwt.encode({"iss": app.id, "iat": now - 60, "exp": now + 480}, _signing_key(app.private_key), "RS256")


def _error(response: httpx.Response, message: str) -> GitHubError:
    status = response.status_code
    said = f"GitHub answered {status} to {response.request.method} {response.url.path}: {message}."
    if status >= 500:
        return GitHubError("GitHubUnavailable", said, status)
    if status == 401:
        return GitHubError("CredentialsRejected", f"{said} Check the credentials in the project's Secret.", status)
    if status in (403, 404):
        advice = "Check that the App is installed on the repository, or the token covers it, with enough permissions."
        return GitHubError("AccessDenied", f"{said} {advice}", status)
    return GitHubError("GitHubRefused", said, status)


class Repository:
    """One repository, reached with one identity at the host that its project names."""

    def __init__(self, http: httpx.AsyncClient, settings: GitHubSettings, identity: Credential, allowance: Allowance):
        self.identity, self.allowance = identity, allowance
        self._http, self._api, self.name = http, settings.api_url.rstrip("/"), settings.repository
        self._token, self._token_expiry = "", 0.0
        self._minting = asyncio.Lock()
        self._for_cloning: asyncio.Task[str] | None = None
        self._asked_at = 0.0

    async def _send(self, method: str, path: str, bearer: str, body: Json | None, query: Json | None) -> httpx.Response:
        allowance = self.allowance
        async with allowance.requests:
            self._check_allowance()
            try:
                headers = {"Authorization": f"Bearer {bearer}"}
                async with asyncio.timeout(_ANSWER_WITHIN):
                    url = self._api + path
                    response = await self._http.request(method, url, json=body, params=query, headers=headers)
            except egress.ForbiddenError as error:
                raise GitHubError("GitHubRefused", f"spec.github.apiURL is refused. {error}") from None
            except bounds.UnboundedError as error:
                raise GitHubError("GitHubRefused", f"The answer of {self._api} {error}.") from None
            except (httpx.HTTPError, httpx.InvalidURL, TimeoutError) as error:
                raise GitHubError("GitHubUnavailable", f"{self._api} did not answer: {error!r}.") from None

        remaining = response.headers.get("x-ratelimit-remaining", "")
        # What the App does as itself has a quota of its own.
        if remaining.isdecimal() and (bearer == self._token or isinstance(self.identity, Token)):
            metrics.GITHUB_QUOTA.labels(self.name).set(float(remaining))
        message = "" if response.is_success else one_line(response.text, 300)
        wait = ratelimits.wait_seconds(response.status_code, response.headers, message, time.time(), allowance.strikes)
        if wait is not None:
            allowance.blocked_until = time.time() + wait
        allowance.strikes = allowance.strikes + 1 if wait and not response.is_success else 0
        if not response.is_success:
            self._check_allowance()
            raise _error(response, message)
        if response.content and "json" not in response.headers.get("content-type", ""):
            raise GitHubError("GitHubRefused", f"{self._api} did not answer in JSON. Check spec.github.apiURL.")
        return response

    def _check_allowance(self) -> None:
        until = self.allowance.blocked_until
        if until > time.time():
            message = f"GitHub's rate limit holds until {time.strftime('%H:%M:%S', time.gmtime(until))} UTC."
            raise GitHubError("RateLimited", message, retry_after=until - time.time())

    async def as_owner(self, method: str, path: str, body: Json | None = None, **query: object) -> httpx.Response:
        """As the App itself, or as the token's user. `path` is relative to the API."""
        bearer = _jwt(self.identity) if isinstance(self.identity, App) else self.identity.value
        return await self._send(method, path, bearer, body, query)

    async def installation(self) -> Json:
        found: Json = (await self.as_owner("GET", f"/repos/{self.name}/installation")).json()
        return found

    async def _mint(self, **narrowing: object) -> tuple[str, float]:
        path = f"/app/installations/{(await self.installation())['id']}/access_tokens"
        minted = (await self.as_owner("POST", path, {"repositories": [self.name.partition("/")[2]]} | narrowing)).json()
        return minted["token"], datetime.fromisoformat(minted["expires_at"]).timestamp()

    async def clone_token(self) -> str:
        """From an App, a fresh one that can only read this repository. A slow one is kept for whoever asks next."""
        if isinstance(self.identity, Token):
            return self.identity.value
        if self._for_cloning is None:
            self._for_cloning, self._asked_at = asyncio.create_task(self._mint_for_cloning()), time.monotonic()
        minting = self._for_cloning
        await asyncio.wait([minting], timeout=max(0, self._asked_at + _CLONE_TOKEN_WITHIN - time.monotonic()))
        if not minting.done():
            raise NotYetError("GitHubUnavailable", f"{self._api} has not answered yet.")
        return minting.result()

    async def _mint_for_cloning(self) -> str:
        kept = _LATE_ERROR_KEPT
        try:
            token, _ = await self._mint(permissions={"contents": "read"})
            kept = _LATE_TOKEN_KEPT
            return token
        finally:
            if time.monotonic() - self._asked_at < _CLONE_TOKEN_WITHIN:
                self._for_cloning = None
            else:  # its callers have left, and come back at their next tick
                asyncio.get_running_loop().call_later(kept, setattr, self, "_for_cloning", None)

    async def _bearer(self, rejected: str | None = None) -> str:
        if isinstance(self.identity, Token):
            return self.identity.value
        async with self._minting:
            if self._token == rejected or self._token_expiry - time.time() < 60:
                self._token, self._token_expiry = await self._mint()
            return self._token

    async def call(self, method: str, path: str, body: Json | None = None, **query: object) -> Any:
        """`path` is relative to the repository."""
        path, bearer = f"/repos/{self.name}{path}", await self._bearer()
        try:
            response = await self._send(method, path, bearer, body, query)
        except GitHubError as error:
            if error.status != 401 or isinstance(self.identity, Token):
                raise
            response = await self._send(method, path, await self._bearer(rejected=bearer), body, query)
        return response.json() if response.content else None

    async def tarball(self, commit: str) -> AsyncIterator[bytes]:
        """A tar.gz whose paths are all within one folder."""
        url, headers = (
            f"{self._api}/repos/{self.name}/tarball/{commit}",
            {"Authorization": f"Bearer {await self._bearer()}"},
        )
        try:
            async with self._http.stream("GET", url, headers=headers, extensions={bounds.STREAMED: True}) as response:
                if not response.is_success:
                    raise _error(response, "no archive")
                async for chunk in response.aiter_bytes(256 * 1024):
                    yield chunk
        except httpx.HTTPError as error:  # its text can hold the download's own token
            raise GitHubError("GitHubUnavailable", f"The archive broke off: {type(error).__name__}.") from None

    async def pages(self, path: str, within: str | None = None, **query: object) -> AsyncIterator[Json]:
        """The items of a list, up to the 3000 that GitHub's longest one has."""
        for page in range(1, 31):
            answer = await self.call("GET", path, None, per_page=100, page=page, **query)
            items = answer[within] if within else answer
            for item in items:
                yield item
            if len(items) < 100:
                return

    @asynccontextmanager
    async def turn_to_write(self) -> AsyncIterator[None]:
        async with self.allowance.writing:
            self._check_allowance()
            await self.allowance.writes.acquire()
            yield


class GitHub:
    """Keeps tokens and allowances. They are keyed by the whole identity, so only its holders share them."""

    def __init__(self, http: httpx.AsyncClient) -> None:
        self._http = http
        self._allowances: LRUCache[tuple[str, Credential, str], Allowance] = LRUCache(4096)
        self._repositories: LRUCache[tuple[str, Credential, str], Repository] = LRUCache(4096)

    @classmethod
    @asynccontextmanager
    async def connect(cls, guard: egress.Guard | None) -> AsyncIterator[Self]:
        """No guard is only for URLs that the process's own user chose."""
        # A renamed repository redirects. httpx drops the credentials if a redirect leaves the host.
        async with httpx.AsyncClient(
            headers=_HEADERS,
            follow_redirects=True,
            timeout=httpx.Timeout(15, connect=5),
            transport=guard,
            event_hooks={"response": [bounds.bound]},
        ) as http:
            yield cls(http)

    async def convert_manifest(self, settings: GitHubSettings, code: str) -> Json:
        """The App that was just created. The code is the only credential."""
        url = f"{settings.api_url.rstrip('/')}/app-manifests/{quote(code, safe='')}/conversions"
        try:
            created: Json = (await self._http.post(url)).raise_for_status().json()
        except httpx.HTTPError as error:
            raise GitHubError("GitHubRefused", f"GitHub did not hand over the App's key: {error}") from None
        return created

    def repository(self, settings: GitHubSettings, identity: Credential) -> Repository:
        name = settings.repository.lower()
        key = (settings.api_url, identity, name)
        if key not in self._repositories:
            installation = (settings.api_url, identity, name.partition("/")[0] if isinstance(identity, App) else "")
            allowance = self._allowances.setdefault(installation, Allowance())
            self._repositories[key] = Repository(self._http, settings, identity, allowance)
        return self._repositories[key]
