"""The dashboard's routes."""

from aiohttp import web

from testrun.api.exchange import ApiError
from testrun.server.dashboard import projects, runs, signin
from testrun.server.dashboard.rendering import STATIC, View, page
from testrun.server.service import Service


@page
async def _nothing(request: web.Request, service: Service) -> View:
    raise ApiError(404, "There is no page at this address.")


def mount(app: web.Application) -> None:
    app.add_routes([*runs.routes, *projects.routes, *signin.routes])
    app.router.add_static("/static", STATIC)
    app.router.add_get("/{path:(?!api/|healthz$).*}", _nothing)
