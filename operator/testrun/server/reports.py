"""The other origin, on which reports and traces run. Test code wrote them, so it knows no token and no cookie."""

from datetime import UTC, datetime

from aiohttp import web

from testrun.adapters.database import runs
from testrun.api.exchange import ApiError
from testrun.api.resources import TestRun
from testrun.core import browsers, links
from testrun.server import proxied
from testrun.server.downloads import File
from testrun.server.gate import GATE, Gate
from testrun.server.refusals import headers_of

_HEADERS = {
    "Cache-Control": "private, max-age=60",
    "Origin-Agent-Cluster": "?1",
    "Referrer-Policy": "same-origin",  # the path is the key
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}


async def _opened(request: web.Request) -> TestRun:
    gate = request.app[GATE]
    backend, ticket = gate.backend, links.Pass.verified(gate.backend.key, request.match_info["pass"])
    # On another run's host, a page could learn that run's link from its service worker.
    if ticket is None or not (proxied.is_proxied(request) or request.host.startswith(f"{ticket.uid}.")):
        await gate.count_stranger(request)
        raise ApiError(403, "This link is not valid.")
    if ticket.has_expired(datetime.now(UTC)):
        raise ApiError(403, "This link has expired. Open the report from the dashboard, or with `testrun report`.")
    run = await backend.database.read(runs.load, ticket.uid)
    if run is None:
        raise ApiError(410, "Retention has removed this run.")
    if ticket.kind == "public" and not any(links.is_public(run, project) for project in await backend.projects()):
        raise ApiError(403, "The project no longer allows links that need no sign-in.")
    return run


async def _file(request: web.Request) -> web.Response:
    path = request.match_info["path"]
    path += "index.html" if path.endswith("/") else ""
    try:
        run = await _opened(request)
        if not links.opens(path):
            raise ApiError(404, "A link opens only the report and the attachments.")
        headers = _HEADERS | {"Content-Type": browsers.content_type(path)}
        return (await File.find(request.app[GATE].backend.store, run, path)).answer(request, headers)
    except ApiError as error:
        return web.Response(status=error.status, text=str(error), headers=headers_of(error))


def application(gate: Gate) -> web.Application:
    app = web.Application()
    app[GATE] = gate
    app.router.add_get(links.FILES + "/{pass}/{path:.+}", _file)
    app.on_response_prepare.append(proxied.disguise)
    return app
