"""From a handler's values to a page, or to a stream of its versions."""

import asyncio
import contextlib
import json
import time
import zlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import parse_qsl

from aiohttp import web
from aiohttp.typedefs import Handler
from jinja2 import Environment, PackageLoader, StrictUndefined

from testrun.api.exchange import ApiError
from testrun.core import links
from testrun.server import gate
from testrun.server.dashboard import attachments, charts, figures, formats, paths
from testrun.server.refusals import as_api_errors, headers_of
from testrun.server.service import Service

REFRESH_SECONDS = 2.0
_STREAM_SECONDS = 60  # then the browser connects again, which shows whether it has signed out

STATIC = Path(__file__).with_name("static")
# In their links, so that no browser keeps those of an older version.
_STATIC_DIGEST = zlib.crc32(b"".join(file.read_bytes() for file in sorted(STATIC.iterdir())))

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cache-Control": "no-store",
}

_TEMPLATES = Environment(
    loader=PackageLoader("testrun.server.dashboard"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals.update(
    static_digest=_STATIC_DIGEST,
    at=paths.at,
    links=links,
    attachments=attachments,
    charts=charts,
    figures=figures,
    look=formats.look,
)
_TEMPLATES.filters.update(
    number=formats.number,
    counted=formats.counted,
    percent=formats.percent,
    duration=formats.duration,
    ago=formats.ago,
    error_lines=formats.error_lines,
)


@dataclass(frozen=True)
class View:
    template: str
    values: dict[str, object]
    live: bool = False


_Handle = Callable[[web.Request, Service], Awaitable[View | str]]


def _html(request: web.Request, view: View, service: Service | None) -> str:
    around = {"url": request.rel_url, "now": datetime.now(UTC), "caller": service and service.caller, "live": view.live}
    return _TEMPLATES.get_template(view.template).render(view.values | around)


def respond(request: web.Request, view: View, service: Service | None = None, status: int = 200) -> web.Response:
    body = _html(request, view, service).encode(errors="replace")
    return web.Response(body=body, status=status, content_type="text/html", charset="utf-8", headers=_HEADERS)


async def field(request: web.Request, name: str) -> str:
    """Of a posted form."""
    return dict(parse_qsl((await request.read()).decode(errors="replace"))).get(name, "").strip()


def redirect(path: str) -> web.Response:
    return web.Response(status=303, headers={"Location": path})


def refuse(request: web.Request, error: ApiError, service: Service | None = None) -> web.Response:
    response = respond(request, View("refusal.html", {"error": error}), service, error.status)
    response.headers.update(headers_of(error))
    return response


def page(handle: _Handle) -> Handler:
    """For those who are signed in. `handle` gives a view, or the path to go on to."""

    async def handler(request: web.Request) -> web.StreamResponse:
        service, streaming = None, request.method == "GET" and request.headers.get("Accept") == "text/event-stream"
        try:
            with as_api_errors():
                service = await gate.service(request, light=streaming)
                view = await handle(request, service)
            if streaming and isinstance(view, View):
                with request.app[gate.GATE].streaming(service.caller):
                    return await _stream(request, service, view, handle)
        except ApiError as error:
            if error.status == 401 and not streaming:
                had_cookie = request.app[gate.GATE].cookie in request.cookies
                back = str(request.rel_url) if request.method == "GET" else None
                return redirect(paths.at("sign-in", next=back, expired="1" if had_cookie else None))
            return refuse(request, error, service)
        return redirect(view) if isinstance(view, str) else respond(request, view, service)

    return handler


async def _stream(request: web.Request, service: Service, view: View | str, handle: _Handle) -> web.StreamResponse:
    response = web.StreamResponse(headers=_HEADERS | {"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"})
    sent, cost, deadline = "", 0.0, time.monotonic() + _STREAM_SECONDS
    with contextlib.suppress(ConnectionError, ApiError), as_api_errors():
        await response.prepare(request)
        while isinstance(view, View) and time.monotonic() < deadline:
            html = _html(request, view, service)
            # The comment is how a closed tab is noticed.
            await response.write(f"data: {json.dumps(html)}\n\n".encode() if html != sent else b":\n\n")
            if not view.live:
                break
            await asyncio.sleep(max(REFRESH_SECONDS, 10 * cost))  # a huge run must not keep the database busy
            sent, began = html, time.monotonic()
            view = await handle(request, service)
            cost = time.monotonic() - began
    return response
