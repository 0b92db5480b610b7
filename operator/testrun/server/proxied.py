"""Answers that go through the API server's proxy."""

import re

from aiohttp import web

from testrun.api.exchange import DISGUISED
from testrun.core.browsers import OPAQUE

_PROXY_PATH = re.compile(r"/api/v1/namespaces/[^/]+/(services|pods)/[^/]+/proxy")


def is_proxied(request: web.Request) -> bool:
    return _PROXY_PATH.match(request.headers.get("X-Forwarded-Uri", "")) is not None


async def disguise(request: web.Request, response: web.StreamResponse) -> None:
    """The proxy would rewrite pages and redirects. And a report must never run with the API server as its origin."""
    if is_proxied(request) and response.content_type != "application/json":
        for name, other in DISGUISED.items():
            if name in response.headers:
                response.headers[other] = response.headers.pop(name)
        response.headers["Content-Type"] = OPAQUE
