"""The pages of runs."""

from collections.abc import Sequence
from typing import TypeVar, get_args

from aiohttp import web
from sqlalchemy import Connection

from testrun.adapters.database import catalog, results, shards
from testrun.api.exchange import FORWARDER_HEADER, ApiError
from testrun.api.resources import TestRun
from testrun.api.status import Phase
from testrun.api.views import RunDetail, Shown
from testrun.api.workloads import RUNNER
from testrun.core import evidence, names
from testrun.core.progress import Progress
from testrun.runner.protocol import Failure
from testrun.server.calls import files, reading, steering
from testrun.server.dashboard import formats, paths
from testrun.server.dashboard.rendering import View, page
from testrun.server.service import Service

T = TypeVar("T", bound=str)

FAILURES_ON_A_PAGE = 10
ROWS_ON_A_PAGE = 100
LOG_BYTES = 128_000
_TROUBLE: Sequence[Shown] = ("failed", "interrupted", "quarantined", "flaky", "retrying")

routes = web.RouteTableDef()


def _chosen(request: web.Request, name: str, choices: Sequence[T]) -> T | None:
    given = request.query.get(name, "")
    found = next((choice for choice in choices if choice.lower() == given.lower()), None)
    if given and not found:
        raise ApiError(400, f"The {name} must be one of {', '.join(choices)}.")
    return found


@routes.get("/")
@page
async def _runs(request: web.Request, service: Service) -> View:
    namespace, project, branch = (
        request.query.get(key, "").strip() or None for key in ("namespace", "project", "branch")
    )
    phase, read = _chosen(request, "phase", list(Phase)), service.backend.database.read
    runs = await reading.runs(
        service, namespace, project=project, branch=branch, phase=phase, after=request.query.get("continue")
    )
    allowed = await service.namespaces()
    shown = [namespace] if namespace else allowed
    values = {
        "runs": runs,
        "filtered": bool(namespace or project or branch or phase),
        "phases": list(Phase),
        "namespaces": await read(catalog.namespaces) if allowed is None else allowed,
        "projects": await read(catalog.projects, shown),
        "branches": await read(catalog.branches, shown, project),
    }
    return View("runs.html", values, live=True)


def _named(request: web.Request) -> tuple[str, str]:
    return request.match_info["namespace"], request.match_info["run"]


async def _view(template: str, service: Service, run: RunDetail, **values: object) -> View:
    may_act = await service.may("create" if run.phase.finished else "patch", run.namespace)
    settled = run.archived or run.resource.status.decided("ArtifactsStored")
    return View(template, {"run": run, "may_act": may_act, **values}, live=not settled)


def _outside_tests(db: Connection, run: TestRun) -> tuple[list[Failure], list[evidence.Finding]]:
    """Evidence is judged only once all of it is in. Misses come first."""
    errors = list(dict.fromkeys(Progress.of(shards.of_run(db, run.metadata.uid)).errors))
    if not (run.spec.evidence and run.status.phase in (Phase.PASSED, Phase.FAILED)):
        return errors, []
    findings = evidence.judge(run.spec.evidence, results.evidence_of(db, run)).findings
    return errors, sorted(findings, key=lambda finding: (finding.passed is not False, finding.passed is None))


@routes.get("/runs/{namespace}/{run}")
@page
async def _overview(request: web.Request, service: Service) -> View:
    run, after = await reading.run(service, *_named(request)), request.query.get("continue")
    failures = await reading.tests(
        service, run.namespace, run.uid, outcome=_TROUBLE, limit=FAILURES_ON_A_PAGE, after=after
    )
    errors, findings = await service.backend.database.read(_outside_tests, run.resource)
    return await _view("run_overview.html", service, run, failures=failures, errors=errors, findings=findings)


@routes.get("/runs/{namespace}/{run}/tests")
@page
async def _tests(request: web.Request, service: Service) -> View:
    run, outcome = await reading.run(service, *_named(request)), _chosen(request, "outcome", get_args(Shown))
    tests = await reading.tests(
        service,
        run.namespace,
        run.uid,
        outcome=[outcome] if outcome else [],
        search=request.query.get("q", "").strip(),
        limit=ROWS_ON_A_PAGE,
        after=request.query.get("continue"),
    )
    return await _view("run_tests.html", service, run, tests=tests, outcomes=get_args(Shown))


@routes.get("/runs/{namespace}/{run}/logs")
@page
async def _logs(request: web.Request, service: Service) -> View:
    run = await reading.run(service, *_named(request))
    logs = [] if run.expired else (await files.logs(service, run.namespace, run.uid)).items
    if not logs:
        return await _view("run_logs.html", service, run, logs=[])
    pods = {shard.pod: f"Shard {shard.index}" for shard in run.shards if shard.pod}
    order = {f"{pod}/{RUNNER}": place for place, pod in enumerate(pods)}
    logs = sorted(logs, key=lambda each: order.get(each.name, len(order)))
    log = next((each for each in logs if each.name == request.query.get("name")), logs[0])
    text = "".join(
        [part.text async for part in files.log(service, run.namespace, run.uid, name=log.name, tail=LOG_BYTES)]
    )
    labels = {each.name: formats.log_label(each.name, pods, names.job(run.resource)) for each in logs}
    values = {"logs": logs, "labels": labels, "log": log, "lines": formats.log_lines(text), "tail": LOG_BYTES}
    return await _view("run_logs.html", service, run, **values)


@routes.get("/runs/{namespace}/{run}/artifacts")
@page
async def _artifacts(request: web.Request, service: Service) -> View:
    run, after = await reading.run(service, *_named(request)), request.query.get("continue")
    found = (
        None
        if run.expired
        else await files.artifacts(service, run.namespace, run.uid, limit=ROWS_ON_A_PAGE, after=after)
    )
    return await _view("run_artifacts.html", service, run, artifacts=found)


@routes.get("/runs/{namespace}/{run}/open")
@page
async def _open(request: web.Request, service: Service) -> str:
    """As in the API, but a refusal is a page."""
    origin = "" if FORWARDER_HEADER in request.headers else None
    return await files.open(service, *_named(request), trace=request.query.get("trace"), origin=origin)


@routes.post("/runs/{namespace}/{run}/cancel")
@page
async def _cancel(request: web.Request, service: Service) -> str:
    await steering.cancel(service, *_named(request))
    return paths.at("runs", *_named(request))


@routes.post("/runs/{namespace}/{run}/rerun")
@page
async def _rerun(request: web.Request, service: Service) -> str:
    started = await steering.rerun(service, *_named(request), failed_only="failed" in request.query)
    return paths.at("runs", started.namespace, started.uid)
