"""The pages of projects and of their tests."""

from datetime import UTC, datetime

from aiohttp import web

from testrun.adapters.database import catalog, trends
from testrun.api.exchange import ApiError
from testrun.server.calls import reading, steering
from testrun.server.dashboard import figures, paths
from testrun.server.dashboard.rendering import View, field, page
from testrun.server.service import Service

_PROJECTS_ON_A_PAGE = 25
_LATEST_RUNS = 8
_TESTS_LISTED = 10

routes = web.RouteTableDef()


def _named(request: web.Request) -> tuple[str, str]:
    return request.match_info["namespace"], request.match_info["name"]


@routes.get("/projects")
@page
async def _projects(request: web.Request, service: Service) -> View:
    projects = await reading.projects(service, limit=_PROJECTS_ON_A_PAGE, after=request.query.get("continue"))
    latest = {
        each.key: (
            await reading.runs(service, each.metadata.namespace, project=each.metadata.name, limit=_LATEST_RUNS)
        ).items
        for each in projects.items
        if await service.may("list", each.metadata.namespace)
    }
    return View("projects.html", {"projects": projects, "latest": latest}, live=True)


async def _view(template: str, request: web.Request, service: Service, *, live: bool, **values: object) -> View:
    namespace, name = _named(request)
    try:
        project = await reading.project(service, namespace, name)
    except ApiError as error:
        # A project's history outlives it, and needs no right to read it.
        if error.status not in (403, 404) or not (await reading.runs(service, namespace, project=name, limit=1)).items:
            raise
        project = None
    shared = {
        "namespace": namespace,
        "name": name,
        "project": project,
        "may_act": await service.may("create", namespace),
    }
    return View(template, shared | values, live)


@routes.get("/projects/{namespace}/{name}")
@page
async def _overview(request: web.Request, service: Service) -> View:
    (namespace, name), read = _named(request), service.backend.database.read
    await service.require("list", namespace)
    since, branch = figures.first_day(datetime.now(UTC)), request.query.get("branch", "").strip()
    return await _view(
        "project_overview.html",
        request,
        service,
        live=False,
        days=await read(trends.days, namespace, name, since, branch),
        branches=await read(catalog.branches, [namespace], name),
        flakiest=await read(trends.flakiest, namespace, name, _TESTS_LISTED),
        slowest=await read(trends.slowest, namespace, name, _TESTS_LISTED),
    )


@routes.get("/projects/{namespace}/{name}/runs")
@page
async def _runs(request: web.Request, service: Service) -> View:
    namespace, name = _named(request)
    runs = await reading.runs(service, namespace, project=name, after=request.query.get("continue"))
    return await _view("project_runs.html", request, service, live=True, runs=runs)


@routes.get("/projects/{namespace}/{name}/deliveries")
@page
async def _deliveries(request: web.Request, service: Service) -> View:
    deliveries = await reading.deliveries(service, *_named(request), after=request.query.get("continue"))
    values = {"deliveries": deliveries, "may_cancel": await service.may("patch", request.match_info["namespace"])}
    return await _view("project_deliveries.html", request, service, live=True, **values)


@routes.get("/projects/{namespace}/{name}/test")
@page
async def _test(request: web.Request, service: Service) -> View:
    (namespace, name), query = _named(request), request.query
    history = await reading.test_history(service, namespace, name, query.get("id", ""), after=query.get("continue"))
    if not history.items:
        raise ApiError(404, f"No run of {name} has this test. Runs of forks and of working copies do not count.")
    return View("test.html", {"namespace": namespace, "name": name, "history": history})


@routes.post("/projects/{namespace}/{name}/trigger")
@page
async def _trigger(request: web.Request, service: Service) -> str:
    started = await steering.trigger(service, *_named(request), await field(request, "ref") or None)
    return paths.at("runs", started.namespace, started.uid)


@routes.post("/projects/{namespace}/{name}/deliveries/{guid}/replay")
@page
async def _replay(request: web.Request, service: Service) -> str:
    await steering.replay(service, *_named(request), request.match_info["guid"])
    return paths.at("projects", *_named(request), "deliveries")
