"""Projects, deliveries, runs and their tests."""

# `tests` and `test_history` are the API's operations, which ruff takes for pytest's tests.
# ruff: noqa: PT028

import asyncio
import re
import shutil
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from importlib.metadata import version
from typing import Literal, TypeVar

from testrun.adapters.database import catalog, paging, trends
from testrun.api.exchange import ApiError, Identity, Update
from testrun.api.resources import TestProject, TestRun
from testrun.api.status import Phase
from testrun.api.views import DeliveryView, Page, RunBrief, RunDetail, Shown, TestOccurrence, TestResult, TestStats
from testrun.server.service import Service

T = TypeVar("T")

VERSION = version("testrun-operator")
_UID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_NAME = re.compile(r"[a-z0-9][-a-z0-9.]{0,252}")
_WATCH_SECONDS = 0.5
_WAIT_SECONDS = 10
_MAX_SEARCH = 500


async def soon(look: Callable[[], Awaitable[T | None]]) -> T | None:
    deadline = time.monotonic() + _WAIT_SECONDS
    while (found := await look()) is None and time.monotonic() < deadline:
        await asyncio.sleep(0.1)
    return found


async def whoami(service: Service) -> Identity:
    """The caller, and the operator's version and free space."""
    user, disk = (
        await service.backend.access.user(service.caller.token),
        shutil.disk_usage(service.backend.settings.data_dir),
    )
    groups = user.get("groups") or []
    return Identity(
        user=service.caller.name, groups=groups, version=VERSION, free_bytes=disk.free, total_bytes=disk.total
    )


async def projects(
    service: Service, namespace: str | None = None, *, limit: int = 100, after: str | None = None
) -> Page[TestProject]:
    """The TestProjects, by namespace and name."""
    among = await service.namespaces(namespace, TestProject.plural)
    known = await service.backend.projects()
    found = {each.key: each for each in known if among is None or each.metadata.namespace in among}
    return paging.by_key(found, limit, after)


async def project(service: Service, namespace: str, project: str) -> TestProject:
    """One TestProject."""
    await service.require("get", namespace, TestProject.plural)
    return await find_project(service, namespace, project)


async def find_project(service: Service, namespace: str, name: str) -> TestProject:
    found = await service.backend.kube.get(TestProject, namespace, name) if _NAME.fullmatch(name) else None
    if found is None:
        raise ApiError(404, f"There is no TestProject {name[:253]} in namespace {namespace}.")
    return found


async def project_tests(
    service: Service,
    namespace: str,
    project: str,
    order: Literal["slowest", "flakiest"] = "slowest",
    *,
    limit: int = 20,
) -> Page[TestStats]:
    """A project's slowest or flakiest tests."""
    await service.require("list", namespace)
    query = trends.slowest if order == "slowest" else trends.flakiest
    found = await service.backend.database.read(query, namespace, project, limit)
    if not found and not (await runs(service, namespace, project, limit=1)).items:
        await find_project(service, namespace, project)  # a misspelt name must not look like a suite with no flaky test
    return Page(items=found)


async def test_history(
    service: Service, namespace: str, project: str, test: str, *, limit: int = 50, after: str | None = None
) -> Page[TestOccurrence]:
    """One test's results in a project's runs, newest first."""
    await service.require("list", namespace)
    return await service.backend.database.read(trends.of_test, namespace, project, test, limit=limit, after=after)


async def deliveries(
    service: Service,
    namespace: str | None = None,
    project: str | None = None,
    *,
    limit: int = 50,
    after: str | None = None,
) -> Page[DeliveryView]:
    """GitHub's deliveries and what was decided, newest first."""
    among = await service.namespaces(namespace)
    return await service.backend.database.read(catalog.deliveries_of, among, project, limit=limit, after=after)


async def runs(
    service: Service,
    namespace: str | None = None,
    project: str | None = None,
    branch: str | None = None,
    phase: Phase | None = None,
    *,
    limit: int = 50,
    after: str | None = None,
) -> Page[RunBrief]:
    """Runs, newest first, also those whose TestRun is gone."""
    among = await service.namespaces(namespace)
    return await service.backend.database.read(
        catalog.page, among, project=project, branch=branch, phase=phase, limit=limit, after=after
    )


async def run(service: Service, namespace: str, run: str) -> RunDetail:
    """One run, by its uid, or the newest of a name."""
    return await _detail(service, namespace, run)


async def _detail(service: Service, namespace: str, run: str) -> RunDetail:
    await service.require("get", namespace)
    found = await _find(service, namespace, run) if _NAME.fullmatch(run) else None
    if found is None:
        raise ApiError(404, f"There is no run {run[:253]} in namespace {namespace}.")
    return found


async def _find(service: Service, namespace: str, run: str) -> RunDetail | None:
    """A new TestRun takes a moment to reach the database, and an older run of its name must not stand in."""
    read, kube = service.backend.database.read, service.backend.kube
    found = await read(catalog.find, namespace, run)
    if found and found.uid == run:
        return found
    live = await kube.get(TestRun, namespace, run)
    if not (live or found) and _UID.fullmatch(run):
        live = next((each for each in await kube.find(TestRun, namespace) if each.metadata.uid == run), None)
    if live is None or (found and found.uid == live.metadata.uid):
        return found
    found = await soon(lambda: read(catalog.find, namespace, live.metadata.uid))
    if found is None:
        raise ApiError(503, f"The operator has not taken up {live.metadata.name} yet.", retry_after=1)
    return found


async def tests(
    service: Service,
    namespace: str,
    run: str,
    outcome: Collection[Shown] = (),
    search: str = "",
    *,
    limit: int = 100,
    after: str | None = None,
) -> Page[TestResult]:
    """A run's tests, failures first."""
    found = (await _detail(service, namespace, run)).resource
    if len(search) > _MAX_SEARCH:
        raise ApiError(400, f"A search has at most {_MAX_SEARCH} characters.")
    return await service.backend.database.read(
        catalog.results_of, found, outcomes=outcome, search=search, limit=limit, after=after
    )


async def watch(service: Service, namespace: str, run: str) -> AsyncIterator[Update]:
    """The run at once and on each change, until its logs and reports are stored."""
    now, last, told = await _detail(service, namespace, run), None, set[str]()
    while True:
        if now != last:
            has_news = last is None or _failed(now) != _failed(last)
            failures = [test for test in await _failures(service, now) if test.id not in told] if has_news else []
            told.update(test.id for test in failures)
            yield Update(run=now, failures=failures)
        if now.archived or now.resource.status.decided("ArtifactsStored"):
            return
        await asyncio.sleep(_WATCH_SECONDS)
        now, last = await _detail(service, namespace, now.uid), now


async def _failures(service: Service, run: RunDetail) -> list[TestResult]:
    read = service.backend.database.read
    return (await read(catalog.results_of, run.resource, outcomes=["failed"], limit=5000)).items


def _failed(run: RunDetail) -> list[int]:
    return [run.summary.failed, *(shard.summary.failed for shard in run.shards)]
