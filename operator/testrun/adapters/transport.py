"""The CLI's requests to the API, through the API server's proxy, with a kubeconfig."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import ExitStack, asynccontextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import quote

import aiohttp
from yarl import URL

from testrun.adapters import signin
from testrun.adapters.kube import Kube
from testrun.api.exchange import DISGUISED, TOKEN_HEADER, ApiError
from testrun.core.operators import Operator

# Streams send a blank line when they have nothing else.
_TIMEOUT = aiohttp.ClientTimeout(sock_connect=20, sock_read=120)


def header(response: aiohttp.ClientResponse, name: str) -> str | None:
    """As the operator meant it."""
    return response.headers.get(DISGUISED.get(name, name)) or response.headers.get(name)


class Transport:
    def __init__(self, session: aiohttp.ClientSession, kube: Kube, operator: Operator, namespace: str | None) -> None:
        self._session, self._kube, self.operator, self._namespace = session, kube, operator, namespace
        self._url = kube.server.rstrip("/") + operator.proxy("api")
        self._token, self._has_own_token = "", True
        self._signing_in = asyncio.Lock()

    @asynccontextmanager
    async def open(
        self,
        method: str,
        path: str,
        query: str = "",
        *,
        headers: Mapping[str, str] | None = None,
        body: bytes | Path | None = None,
        files: bool = False,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """`path` is not yet quoted. `files` asks the reports' origin, which never gets the token."""
        # The API server would resolve these, and then answer for itself with the user's rights.
        if not path.startswith("/") or not {".", ".."}.isdisjoint(path.split("/")):
            raise ApiError(400, "The path has a relative part.")
        try:
            for attempt in range(3):
                base, options = await self._prepare(files=files)
                token, options["headers"] = self._token, {**(headers or {}), **options["headers"]}
                url = URL(f"{URL(base)}".rstrip("/") + quote(path) + (query and f"?{query}"), encoded=True)
                with ExitStack() as stack:
                    data = stack.enter_context(body.open("rb")) if isinstance(body, Path) else body
                    async with self._session.request(
                        method, url, data=data, allow_redirects=False, timeout=_TIMEOUT, **options
                    ) as response:
                        if response.status != 401 or not await self._renew(token, attempt):
                            yield response
                            return
        except (aiohttp.ClientError, TimeoutError) as error:
            raise ApiError(0, f"The API at {self._url} did not answer: {str(error) or 'it timed out'}") from error

    async def _prepare(self, *, files: bool) -> tuple[str, dict[str, Any]]:
        """The base URL, and options for the request."""
        options = await self._kube.request_options()
        if files:
            return self._kube.server + self.operator.proxy("reports"), options
        async with self._signing_in:
            scheme, _, own = options["headers"].get("Authorization", "").partition(" ")
            if self._has_own_token and scheme == "Bearer":
                self._token = own
            elif not self._token:
                self._token = (await signin.issue(self._kube, self._namespace, timedelta(hours=1))).value
        options["headers"][TOKEN_HEADER] = self._token
        return self._url, options

    async def _renew(self, refused: str, attempt: int) -> bool:
        """First the token may have expired. Then it may be one that only a gateway in front of Kubernetes knows."""
        async with self._signing_in:
            if attempt < 2 and self._token == refused:
                await self._kube.renew()
                self._token, self._has_own_token = "", self._has_own_token and attempt == 0
        return attempt < 2
