"""Supabase Auth and plain OAuth2 token endpoints. No message quotes an answer, which could hold a token."""

import asyncio
import contextlib
import hashlib
import json
import re
import time
from dataclasses import dataclass
from urllib.parse import quote_plus

import httpx
from cachetools import TTLCache

from testrun.adapters import egress
from testrun.api.base import Json
from testrun.api.session import Session
from testrun.core import account as accounts
from testrun.core.account import Account
from testrun.core.session import SessionError, Tokens

_ANSWER_WITHIN = 15  # httpx's own timeouts count only silence
_LARGEST_ANSWER = 256 * 1024
_LONGEST_PAUSE = 30
_LONGEST_RETRY_AFTER = 600
_REFUSAL_SECONDS = 30
_CODE = re.compile("[a-z]{1,20}(_[a-z]{1,20}){1,5}")
# These blame the client's set-up, and say nothing of the token.
_SETUP_CODES = ("invalid_client", "unauthorized_client", "unsupported_grant_type", "invalid_scope")


class RefusedError(Exception):
    """The provider does not accept a token or a password. The message is its error code."""


@dataclass(frozen=True)
class _Outage:
    message: str
    strikes: int
    until: float


def _code(headers: httpx.Headers, body: Json) -> str:
    codes = (headers.get("x-sb-error-code"), body.get("error_code"), body.get("error"))
    return next((code for code in codes if isinstance(code, str) and _CODE.fullmatch(code)), "")


def _supabase(spec: Session, path: str) -> str:
    return f"{spec.url.partition('?')[0].rstrip('/').removesuffix('/auth/v1')}/auth/v1/{path}"


def credentials(spec: Session, account: Account) -> dict[str, str] | None:
    """The grant to sign in with, if the account allows one."""
    scope = {"scope": spec.scope} if spec.scope and spec.provider == "oauth2" else {}
    if account.username and account.password:
        who = "email" if spec.provider == "supabase" else "username"
        return {"grant_type": "password", who: account.username, "password": account.password, **scope}
    # With a user's session, the client's own token would be someone else's.
    is_client = account.client_secret and not (account.username or account.tokens.refresh_token)
    return {"grant_type": "client_credentials", **scope} if spec.provider == "oauth2" and is_client else None


class Providers:
    """Callers may ask as often as they like: a refusal is remembered, and an endpoint in trouble is left alone."""

    def __init__(self, http: httpx.AsyncClient) -> None:
        self._http = http
        self._refusals: TTLCache[bytes, str] = TTLCache(1024, _REFUSAL_SECONDS)
        self._outages: TTLCache[tuple[str, str], _Outage] = TTLCache(1024, 2 * _LONGEST_RETRY_AFTER)

    async def check(self, spec: Session, account: Account, namespace: str = "") -> None:
        """Raises RefusedError if Supabase has ended the session of an access token that has not expired."""
        headers = {"apikey": account.publishable_key, "Authorization": f"Bearer {account.tokens.access_token}"}
        await self._ask(self._http.build_request("GET", _supabase(spec, "user"), headers=headers), namespace)

    async def tokens(self, spec: Session, account: Account, grant: dict[str, str], namespace: str = "") -> Tokens:
        asked_at = time.time()
        answer = await self._ask(self._token_request(spec, account, grant), namespace)
        try:
            tokens = accounts.tokens_of(answer, asked_at)
            if not tokens.access_token:
                raise accounts.MalformedError("has no access_token; check session.url")
        except accounts.MalformedError as error:
            raise SessionError("SessionInvalid", f"The answer of {spec.url} {error}.") from None
        return tokens

    def _token_request(self, spec: Session, account: Account, grant: dict[str, str]) -> httpx.Request:
        if spec.provider == "supabase":
            body = dict(grant)
            query, headers = {"grant_type": body.pop("grant_type")}, {"apikey": account.publishable_key}
            return self._http.build_request("POST", _supabase(spec, "token"), params=query, headers=headers, json=body)
        if account.client_secret:
            basic = httpx.BasicAuth(quote_plus(account.client_id), quote_plus(account.client_secret))  # RFC 6749, 2.3.1
            return next(basic.auth_flow(self._http.build_request("POST", spec.url, data=grant)))
        client = {"client_id": account.client_id} if account.client_id else {}
        return self._http.build_request("POST", spec.url, data=grant | client)

    async def _ask(self, request: httpx.Request, namespace: str) -> Json:
        request.extensions[egress.NAMESPACE] = namespace
        endpoint = str(request.url.copy_with(query=None))
        question = hashlib.sha256(repr((str(request.url), request.headers.raw, request.read())).encode()).digest()
        if code := self._refusals.get(question):
            raise RefusedError(code)
        if (outage := self._outages.get((namespace, endpoint))) and time.monotonic() < outage.until:
            raise SessionError("IdentityUnavailable", outage.message)
        try:
            response, body = await self._send(request)
        except egress.ForbiddenError as error:
            raise SessionError("SessionInvalid", f"session.url is refused. {error}") from None
        except (httpx.HTTPError, TimeoutError) as error:
            raise self._unavailable(namespace, endpoint, f"did not answer ({type(error).__name__})") from None

        status, code = response.status_code, _code(response.headers, body)
        said = f"answered {status} {code}".strip()
        if status in (408, 409, 429) or status >= 500 or code == "temporarily_unavailable":
            retry_after = response.headers.get("retry-after", "")
            pause = int(retry_after) if re.fullmatch("[0-9]{1,9}", retry_after) else 5 if status == 429 else 0
            raise self._unavailable(namespace, endpoint, said, min(pause, _LONGEST_RETRY_AFTER))
        self._outages.pop((namespace, endpoint), None)
        if response.is_success and body and not code:
            return body
        if code and code not in _SETUP_CODES:
            self._refusals[question] = code
            raise RefusedError(code)
        advice = "Check session.url, and the publishable key or the client's id and secret."
        raise SessionError("SessionInvalid", f"{endpoint} {said}, and no session. {advice}")

    async def _send(self, request: httpx.Request) -> tuple[httpx.Response, Json]:
        """The body is empty unless it is a JSON object of a sensible size."""
        content, body = b"", None
        async with asyncio.timeout(_ANSWER_WITHIN):
            async with contextlib.aclosing(await self._http.send(request, stream=True)) as response:
                async for chunk in response.aiter_raw():
                    content += chunk
                    if len(content) > _LARGEST_ANSWER:
                        return response, {}
        with contextlib.suppress(ValueError, RecursionError):
            body = json.loads(content)
        return response, body if isinstance(body, dict) else {}

    def _unavailable(self, namespace: str, endpoint: str, what: str, pause: float = 0) -> SessionError:
        strikes = outage.strikes + 1 if (outage := self._outages.get((namespace, endpoint))) else 0
        message = f"{endpoint} {what}. If this lasts, check session.url, and that it can be reached."
        until = time.monotonic() + max(pause, min(2 ** min(strikes, 10), _LONGEST_PAUSE))
        self._outages[namespace, endpoint] = _Outage(message, strikes, until)
        return SessionError("IdentityUnavailable", message)


def client(guard: egress.Guard | None) -> httpx.AsyncClient:
    """It follows no redirect, which would carry a token elsewhere, and keeps no cookie of one user for the next."""
    headers = {"Accept": "application/json", "Accept-Encoding": "identity", "User-Agent": "testrun-operator"}
    return httpx.AsyncClient(headers=headers, cookies=egress.no_cookies(), timeout=_ANSWER_WITHIN, transport=guard)
