"""The commands that print a table."""

from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import Any, TypeVar

from testrun.api.base import Model
from testrun.api.views import DeliveryView, Page, RunBrief, TestStats
from testrun.cli import output
from testrun.cli.exits import CommandError
from testrun.cli.options import Format
from testrun.cli.running import Cluster

T = TypeVar("T", bound=Model)
Columns = dict[str, Callable[[T], object]]

_PAGE = 500

_RUNS: Columns[RunBrief] = {
    "NAME": lambda run: run.name,
    "PHASE": lambda run: run.phase,
    "REASON": lambda run: run.reason,
    "PASSED": lambda run: run.summary.passed + run.summary.flaky,
    "FAILED": lambda run: run.summary.failed,
    "TOTAL": lambda run: run.summary.total,
    "PROJECT": lambda run: run.project,
    "BRANCH": lambda run: run.branch,
    "DURATION": lambda run: None if run.duration_ms is None else timedelta(milliseconds=run.duration_ms),
    "AGE": lambda run: run.creation_time,
}
_FLAKY: Columns[TestStats] = {
    "FLAKES": lambda test: test.flakes,
    "FAILURES": lambda test: test.failures,
    "RUNS": lambda test: test.runs,
    "LAST": lambda test: test.last_flake_time,
    "TEST": lambda test: test.name,
}
_DELIVERIES: Columns[DeliveryView] = {
    "GUID": lambda delivery: delivery.guid,
    "PROJECT": lambda delivery: delivery.project,
    "AGE": lambda delivery: delivery.received_time,
    "EVENT": lambda delivery: delivery.event,
    "BRANCH": lambda delivery: delivery.branch,
    "DECISION": lambda delivery: delivery.decision,
    "REASON": lambda delivery: delivery.reason,
}


async def _first(cluster: Cluster, limit: int, page_of: Callable[..., Awaitable[Page[T]]], **filters: Any) -> list[T]:
    items: list[T] = []
    async for item in cluster.api.all(page_of, cluster.scope, limit=min(limit, _PAGE), **filters):
        items.append(item)
        if len(items) == limit:
            break
    return items


def _print(cluster: Cluster, items: list[Any], columns: Columns[Any], form: Format, what: str) -> None:
    wide: Columns[Any] = {} if cluster.scope else {"NAMESPACE": lambda item: item.namespace}
    where = f"namespace {cluster.scope}" if cluster.scope else "any namespace that you may see"
    output.listing(items, wide | columns, form, f"No {what} found in {where}.")


async def runs(cluster: Cluster, limit: int, form: Format, **filters: Any) -> None:
    _print(cluster, await _first(cluster, limit, cluster.api.runs, **filters), _RUNS, form, "runs")


async def deliveries(cluster: Cluster, project: str | None, limit: int, form: Format) -> None:
    found = await _first(cluster, limit, cluster.api.deliveries, project=project)
    _print(cluster, found, _DELIVERIES, form, "deliveries")


async def _only_project(cluster: Cluster) -> str:
    names = [project.metadata.name for project in (await cluster.api.projects(cluster.namespace)).items]
    if len(names) != 1:
        found = f"several TestProjects. Name one: {', '.join(names)}" if names else "no TestProject"
        raise CommandError(f"Namespace {cluster.namespace} has {found}.")
    return names[0]


async def replay(cluster: Cluster, guid: str, project: str | None, form: Format) -> None:
    decided = await cluster.api.replay(cluster.namespace, project or await _only_project(cluster), guid)
    _print(cluster, [decided], _DELIVERIES, form, "deliveries")


async def flaky(cluster: Cluster, project: str | None, limit: int, form: Format) -> None:
    project = project or await _only_project(cluster)
    page = await cluster.api.project_tests(cluster.namespace, project, order="flakiest", limit=min(limit, _PAGE))
    output.listing(page.items, _FLAKY, form, f"No test of {project} is known to be flaky.")
