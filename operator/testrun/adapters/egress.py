"""Holds each request, and each redirect of it, to the rules of `core.egress`."""

import asyncio
import socket
from collections.abc import Collection
from http.cookiejar import CookieJar, DefaultCookiePolicy
from pathlib import Path

import httpx

from testrun.core import egress

NAMESPACE = "namespace"  # a request's extension: whose Services it may reach


class ForbiddenError(httpx.RequestError):
    pass


def no_cookies() -> CookieJar:
    return CookieJar(DefaultCookiePolicy(allowed_domains=[]))


class Guard(httpx.AsyncBaseTransport):
    def __init__(self, plain_hosts: Collection[str]) -> None:
        self._plain_hosts = plain_hosts
        # A client rather than a transport, because only a client follows HTTPS_PROXY and NO_PROXY.
        self._outside = httpx.AsyncClient(cookies=no_cookies())
        self._inside = httpx.AsyncHTTPTransport(verify=False)  # it speaks plain http alone

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        url = request.url
        if egress.is_open(url.scheme, url.host, self._plain_hosts):
            return await self._outside.send(request, stream=True)
        # To the address that was checked, since a second lookup could give another.
        url = url.copy_with(host=await _own_address(url.host, request.extensions.get(NAMESPACE, "")))
        return await self._inside.handle_async_request(
            httpx.Request(
                request.method, url, headers=request.headers, stream=request.stream, extensions=request.extensions
            )
        )

    async def aclose(self) -> None:
        await self._outside.aclose()
        await self._inside.aclose()


async def _own_address(host: str, namespace: str) -> str:
    name = namespace and egress.own_service(
        host, namespace, egress.cluster_domain(Path("/etc/resolv.conf").read_text())
    )
    if name:
        try:
            found = await asyncio.get_running_loop().getaddrinfo(f"{name}.", None, flags=socket.AI_CANONNAME)
        except (OSError, UnicodeError) as error:
            raise httpx.ConnectError(str(error)) from None
        *_, canonical, address = found[0]
        if canonical.removesuffix(".") == name:  # an ExternalName is an alias, of anything
            return str(address[0])
    raise ForbiddenError(egress.refusal(host, namespace))
