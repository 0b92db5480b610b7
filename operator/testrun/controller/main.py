"""Starts the operator."""

from contextlib import AsyncExitStack, aclosing, closing
from functools import partial

from prometheus_client import start_http_server

from testrun.adapters import metrics
from testrun.adapters.access import Access
from testrun.adapters.artifacts import Artifacts
from testrun.adapters.caches import Caches
from testrun.adapters.database import keys, runs
from testrun.adapters.database.engine import Database
from testrun.adapters.github.client import GitHub
from testrun.adapters.kube import Kube
from testrun.adapters.sessions import Keeper
from testrun.adapters.vaults import SecretVault
from testrun.adapters.workqueue import WorkQueue
from testrun.api.resources import TestProject, TestRun
from testrun.api.settings import Settings
from testrun.controller import storing, watches
from testrun.controller.cache import Cache, Tracked
from testrun.controller.context import Context
from testrun.controller.projects import check_project
from testrun.controller.reconciler import Reconciler
from testrun.server import app, reports
from testrun.server.backend import Backend
from testrun.server.caches import CacheEndpoint
from testrun.server.gate import Gate
from testrun.server.runners import RunnerEndpoint
from testrun.server.serving import serving

PORT, API_PORT, REPORTS_PORT, METRICS_PORT = 8080, 8082, 8083, 9090
_SWEEP_SECONDS = 600.0
_ROOM_SECONDS = 20.0


async def _load(context: Context, scopes: list[str | None], projects: WorkQueue) -> None:
    """A queue is only right when all of its runs are known, so this comes before the first decision."""
    cache = context.cache
    for namespace in scopes:
        for project in await context.kube.find(TestProject, namespace):
            cache.projects.put(project.metadata.namespace, project)
            projects.add(project.key)
        async for body in context.kube.list_json(TestRun, namespace):
            cache.see_run(body)

    # These were deleted while the operator was away, or before their check had concluded.
    for uid in set(await context.database.read(runs.unarchived)) - cache.runs.keys():
        run = await context.database.read(runs.load, uid)
        if run and context.settings.covers(run.metadata.namespace):
            cache.runs[uid] = Tracked(run, deleted=True)


async def _serve_people(context: Context, stack: AsyncExitStack) -> None:
    backend = Backend(
        settings=context.settings,
        kube=context.kube,
        github=context.github,
        database=context.database,
        store=context.store,
        access=Access(context.kube),
        key=context.token_key,
        projects=context.cache.projects.all,
        analyses=context.analyses,
    )
    gate = Gate(backend)
    await stack.enter_async_context(serving(app.application(gate), API_PORT))
    await stack.enter_async_context(serving(reports.application(gate), REPORTS_PORT))


async def run(settings: Settings) -> None:
    async with AsyncExitStack() as stack:
        database = stack.enter_context(closing(Database(settings.database_file)))
        context = Context(
            settings=settings,
            kube=await stack.enter_async_context(Kube.in_cluster()),
            github=await stack.enter_async_context(GitHub.connect()),
            keeper=await stack.enter_async_context(Keeper.connect()),
            database=database,
            store=Artifacts(settings.artifacts_dir),
            cache=Cache(),
            token_key=await database.write(keys.token_key),
        )
        projects = WorkQueue(partial(check_project, context), at_once=32)
        scopes = await context.kube.readable(TestRun, settings.namespaces)
        await _load(context, scopes, projects)

        caches = Caches(context.store, settings.cache_size)

        async def sweep(what: str) -> float:
            if what == "room":
                await storing.make_room(context)
                return _ROOM_SECONDS
            await caches.trim()
            await storing.remove_expired(context)
            return _SWEEP_SECONDS

        reconciler, sweeper = Reconciler(context), WorkQueue(sweep, at_once=1)
        for queue in (sweeper, projects, reconciler.reporter.queue, reconciler.queue):
            await stack.enter_async_context(aclosing(queue))
        endpoint = RunnerEndpoint(
            database,
            context.store,
            context.token_key,
            context.keeper,
            vault_of=lambda run, session: SecretVault(context.kube, run.metadata.namespace, session.secret_ref.name),
            on_news=reconciler.queue.add,
        )
        application = CacheEndpoint(caches, endpoint.open_run).add_to(endpoint.application())
        await stack.enter_async_context(serving(application, PORT))
        if settings.api_enabled:
            await _serve_people(context, stack)

        metrics.count_active(lambda: [tracked.run for tracked in list(context.cache.runs.values())])
        start_http_server(METRICS_PORT)
        sweeper.add("expired runs")
        sweeper.add("room")
        for uid in context.cache.runs:
            reconciler.queue.add(uid)
        await watches.watch(context, scopes, reconciler, projects)
