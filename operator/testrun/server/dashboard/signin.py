"""Signing in and out."""

from aiohttp import web

from testrun.api.exchange import ApiError
from testrun.server import gate
from testrun.server.dashboard import paths
from testrun.server.dashboard.rendering import View, field, redirect, refuse, respond
from testrun.server.refusals import as_api_errors

routes = web.RouteTableDef()


@routes.get("/sign-in")
async def _form(request: web.Request) -> web.Response:
    return respond(request, View("sign_in.html", {"problem": None}))


@routes.post("/sign-in")
async def _sign_in(request: web.Request) -> web.Response:
    response = redirect(paths.local(request.query.get("next", "")))
    try:
        with as_api_errors():
            token = "".join((await field(request, "token")).split())  # a terminal may have wrapped it
        await gate.sign_in(request, response, token)
    except ApiError as error:
        if error.status != 401:
            return refuse(request, error)
        return respond(request, View("sign_in.html", {"problem": str(error)}), status=401)
    return response


@routes.post("/sign-out")
async def _sign_out(request: web.Request) -> web.Response:
    response = redirect(paths.at("sign-in"))
    try:
        gate.sign_out(request, response)
    except ApiError as error:
        return refuse(request, error)
    return response
