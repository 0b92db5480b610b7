"""What one replica alone does: reconciling, reporting and sweeping. Each term starts from what is stored."""

import asyncio
import shutil
from contextlib import AsyncExitStack, aclosing
from dataclasses import replace
from functools import partial

from testrun.adapters import metrics
from testrun.adapters.caches import Caches
from testrun.adapters.database import runs
from testrun.adapters.workqueue import WorkQueue
from testrun.api.resources import TestProject, TestRun
from testrun.controller import storing, watches
from testrun.controller.cache import Cache
from testrun.controller.context import Context
from testrun.controller.projects import check_project
from testrun.controller.reconciler import Reconciler

_SWEEP_SECONDS = 600.0
_ROOM_SECONDS = 20.0
_SPOOL_SECONDS = 15.0
_SECOND_LOOK_SECONDS = 2.0


class Leader:
    def __init__(self, context: Context, caches: Caches) -> None:
        self._context, self._caches = context, caches
        self._reconciler: Reconciler | None = None
        self.cache: Cache | None = None  # during a term

    def wake(self, uid: str) -> None:
        if self._reconciler:
            self._reconciler.queue.add(uid)

    async def lead(self) -> None:
        """Until it is cancelled."""
        context = replace(self._context, cache=Cache())
        scopes = await _scopes(context)
        reconciler = Reconciler(context)
        projects = WorkQueue(partial(check_project, context), at_once=32)
        sweeper = WorkQueue(partial(self._sweep, context), at_once=1)
        # The watches take a moment to stop, so all that acts stops first.
        async with AsyncExitStack() as watching, aclosing(sweeper), aclosing(projects), aclosing(reconciler):
            watching.callback(self._step_down)
            await _load_projects(context, scopes, projects)
            await reconciler.resume(scopes)
            self._reconciler, self.cache = reconciler, context.cache
            metrics.count_active(lambda: [tracked.run for tracked in list(context.cache.runs.values())])
            sweeper.add("expired runs")
            sweeper.add("room")

            task = asyncio.create_task(watches.watch(context, scopes, reconciler, projects))
            watching.push_async_callback(asyncio.wait, [task])
            watching.callback(task.cancel)
            await asyncio.shield(task)

    async def drop_stale_spools(self, _: str) -> float:
        """In and out of a term: another replica may have stored a run since this one last led."""
        for folder in list(self._context.settings.spool_dir.glob("*")):
            is_tracked = self.cache and folder.name in self.cache.runs
            if not is_tracked and await self._context.database.read(runs.find_open, folder.name) is None:
                await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)
        return _SPOOL_SECONDS

    def _step_down(self) -> None:
        self._reconciler = self.cache = None
        metrics.count_active(list)  # so that sums over the replicas stay right
        metrics.STORAGE.clear()

    async def _sweep(self, context: Context, what: str) -> float:
        if what == "room":
            await storing.make_room(context)
            return _ROOM_SECONDS
        await self._caches.trim()
        await storing.remove_expired(context)
        return _SWEEP_SECONDS


async def _scopes(context: Context) -> list[str | None]:
    """The runs of a namespace that is left out count as deleted, and an API server refuses all just as it starts."""
    listed = context.settings.namespaces
    if len(scopes := await context.kube.readable(TestRun, listed)) >= len(listed):
        return scopes
    await asyncio.sleep(_SECOND_LOOK_SECONDS)
    return await context.kube.readable(TestRun, listed)


async def _load_projects(context: Context, scopes: list[str | None], projects: WorkQueue) -> None:
    for namespace in scopes:
        for project in await context.kube.find(TestProject, namespace):
            context.cache.projects.put(project.metadata.namespace, project)
            projects.add(project.key)
