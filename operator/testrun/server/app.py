"""The origin of the API and the dashboard."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress
from functools import partial
from typing import cast, get_origin

from aiohttp import web
from aiohttp.typedefs import Handler

from testrun.adapters import uploads
from testrun.api.base import Json, Model
from testrun.api.exchange import FORWARDER_HEADER, ROOT, ApiError, Input, Refusal
from testrun.core import browsers
from testrun.server import gate, openapi, proxied
from testrun.server.dashboard import pages
from testrun.server.downloads import File
from testrun.server.operations import OPERATIONS, Operation
from testrun.server.refusals import as_api_errors, headers_of

_HEARTBEAT_SECONDS = 15  # keeps proxies from closing a stream, and shows when its reader has left
_SILENCE_SECONDS = 60  # of an upload
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; img-src 'self'; media-src 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def _encoded(model: Model) -> bytes:
    return model.model_dump_json(exclude_none=True).encode()


def _json(model: Model, status: int, headers: dict[str, str] | None = None) -> web.Response:
    return web.Response(status=status, body=_encoded(model), content_type=openapi.JSON, headers=headers)


def _query(request: web.Request, model: type[Input]) -> Input:
    lists = {field.alias for field in model.model_fields.values() if get_origin(field.annotation) is list}
    given = {name: request.query.getall(name) if name in lists else value for name, value in request.query.items()}
    return model.model_validate({name: value for name, value in given.items() if value != ""})


async def _content(request: web.Request) -> AsyncIterator[bytes]:
    uploads.require_size(request.content_length or 0)
    try:
        while chunk := await asyncio.wait_for(request.content.readany(), _SILENCE_SECONDS):
            yield chunk
    except (TimeoutError, ConnectionError, web.RequestPayloadError):
        raise ApiError(400, "The upload broke off.") from None


async def _lines(request: web.Request, items: AsyncGenerator[Model]) -> web.StreamResponse:
    response = web.StreamResponse(headers={"Content-Type": openapi.LINES, "X-Accel-Buffering": "no"})
    async with aclosing(items):
        coming = asyncio.ensure_future(anext(items, None))
        try:
            while True:
                await asyncio.wait([coming], timeout=_HEARTBEAT_SECONDS)
                with as_api_errors():
                    item = coming.result() if coming.done() else None
                is_over = coming.done() and item is None
                await response.prepare(request)  # only now, so that a refusal still gets its status
                if is_over:
                    return response
                await response.write((_encoded(item) if item else b"") + b"\n")
                coming = asyncio.ensure_future(anext(items, None)) if item else coming
        except (ApiError, ConnectionError) as error:
            if isinstance(error, ApiError) and not response.prepared:
                raise
            if request.transport:
                request.transport.close()  # with no last chunk, so that it does not look complete
            return response
        finally:
            coming.cancel()
            with suppress(asyncio.CancelledError, Exception):
                await coming


async def _answer(operation: Operation, request: web.Request) -> web.StreamResponse:
    service = await gate.service(request, light=operation.is_light)
    arguments: Json = {**request.match_info, **dict(_query(request, operation.query))}
    if operation.body:
        arguments |= dict(operation.body.model_validate_json(await request.read() or b"{}"))
    if operation.media == "upload":
        arguments["content"] = _content(request)
    if operation.media == "redirect" and FORWARDER_HEADER in request.headers:
        arguments["origin"] = ""
    if operation.streams:
        with request.app[gate.GATE].streaming(service.caller):
            return await _lines(request, operation.call(service, **arguments))

    answer = await operation.call(service, **arguments)
    if operation.media == "redirect":
        return web.Response(status=operation.status, headers={"Location": answer})
    if operation.media == "file":
        kind = browsers.inert_type(answer.path)
        headers = {"Content-Type": kind, "Cache-Control": "private, max-age=60"}
        headers |= {"Content-Disposition": "attachment"} if kind == browsers.OPAQUE else {}
        return cast(File, answer).answer(request, headers)
    return web.Response(status=operation.status) if answer is None else _json(answer, operation.status)


async def _document(request: web.Request) -> web.Response:
    await request.app[gate.GATE].count_stranger(request)
    return web.json_response(openapi.document())


@web.middleware
async def _refusals(request: web.Request, handler: Handler) -> web.StreamResponse:
    if not request.path.startswith("/api/"):
        return await handler(request)
    try:
        with as_api_errors():
            if error := request.match_info.http_exception:
                await gate.service(request)
                raise ApiError(error.status, f"There is no such operation. {ROOT}/openapi.json lists them.")
            return await handler(request)
    except ApiError as refusal:
        return _json(Refusal(message=str(refusal)), refusal.status, headers_of(refusal))


async def _harden(request: web.Request, response: web.StreamResponse) -> None:
    if request.path.startswith("/api/"):
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)


def application(entrance: gate.Gate) -> web.Application:
    app = web.Application(middlewares=[_refusals])
    app[gate.GATE] = entrance
    app.router.add_get(f"{ROOT}/openapi.json", _document)
    for operation in OPERATIONS:
        path = ROOT + operation.path.replace("{path}", "{path:.+}")
        for method in [operation.method, *(["HEAD"] if operation.media == "file" else [])]:
            app.router.add_route(method, path, partial(_answer, operation))
    pages.mount(app)
    app.on_response_prepare.extend([_harden, proxied.disguise])
    return app
