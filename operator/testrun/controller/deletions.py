"""Finds the deletions that a watch missed. When one expires, kopf lists what exists, and says nothing of the rest."""

import time
from collections.abc import Mapping

from testrun.adapters.kube import KubeError
from testrun.adapters.workqueue import WorkQueue
from testrun.api.base import Resource
from testrun.api.resources import TestProject, TestRun
from testrun.api.workloads import RUN_UID_LABEL, Job, Pod
from testrun.controller.cache import Grouped, R, owner_key
from testrun.controller.context import Context
from testrun.controller.reconciler import Reconciler

_KINDS = {kind.plural: kind for kind in (TestRun, TestProject, Job, Pod)}
_QUIET_SECONDS = 1.0  # after which a listing is taken to be over
# An empty listing gives no sign of itself, so the search is also repeated, less often the more there is to list.
_LEAST_SECONDS = 20.0
_SECONDS_PER_OBJECT = 0.06


class Deletions:
    def __init__(self, context: Context, scopes: list[str | None], reconciler: Reconciler) -> None:
        self._kube, self._cache, self._scopes, self._reconciler = context.kube, context.cache, scopes, reconciler
        self._listed_at = dict.fromkeys(_KINDS, 0.0)
        self.queue = WorkQueue(self._search, at_once=1)
        for plural in _KINDS:
            self.queue.add_after(plural, _LEAST_SECONDS)

    def note_listing(self, kind: type[Resource]) -> None:
        if kind.plural in _KINDS:
            self._listed_at[kind.plural] = time.monotonic()
            self.queue.add(kind.plural)

    async def _search(self, plural: str) -> float:
        if (wait := self._listed_at[plural] + _QUIET_SECONDS - time.monotonic()) > 0:
            return wait
        cache, kind = self._cache, _KINDS[plural]
        if kind is TestRun:
            missing, pause = await self._missing(kind, cache.existing_runs())
            for tracked in filter(None, map(cache.see_deleted, missing)):
                self._reconciler.changed(tracked.run)
            return pause
        if kind is TestProject:
            return await self._prune(TestProject, cache.projects)
        return await (self._prune(Job, cache.jobs) if kind is Job else self._prune(Pod, cache.pods))

    async def _prune(self, kind: type[R], known: Grouped[R]) -> float:
        items = {item.metadata.uid: item for item in known.all()}
        missing, pause = await self._missing(kind, {uid: item.metadata.namespace for uid, item in items.items()})
        for item in map(items.__getitem__, missing):
            if kind is TestProject:
                known.drop(item.metadata.namespace, item)
            else:
                known.drop(owner_key(item), item)
                self._reconciler.queue.add(owner_key(item)[1])
        return pause

    async def _missing(self, kind: type[Resource], known: Mapping[str, str]) -> tuple[list[str], float]:
        """`known` has namespaces by uid, from before the listing. Also gives the pause until the next search."""
        labels, listed = RUN_UID_LABEL if kind in (Job, Pod) else "", 0
        missing: list[str] = []
        for scope in self._scopes:
            if unseen := {uid for uid, namespace in known.items() if scope in (None, namespace)}:
                try:
                    async for item in self._kube.list_json(kind, scope, labels, only_metadata=True):
                        unseen.discard(item["metadata"]["uid"])
                        listed += 1
                except KubeError as error:
                    if error.status != 403:
                        raise
                else:
                    missing += unseen
        return missing, max(_LEAST_SECONDS, listed * _SECONDS_PER_OBJECT)
