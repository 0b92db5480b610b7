"""kopf's watches. Their handlers only feed the cache and ask for a reconcile, because kopf never retries them."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

import kopf
from kopf._core.reactor.inventory import ResourceMemories, ResourceMemory

from testrun.adapters import signals
from testrun.adapters.kube import PAGE_SIZE
from testrun.adapters.workqueue import WorkQueue
from testrun.api.base import Json, Resource
from testrun.api.resources import TestProject, TestRun
from testrun.api.workloads import RUN_UID_LABEL, Event, Job, Pod
from testrun.controller.cache import Grouped, R, owner_key
from testrun.controller.context import Context
from testrun.controller.deletions import Deletions
from testrun.controller.reconciler import Reconciler


class _NoDiffs(kopf.StatusDiffBaseStorage):
    """kopf would copy each object at each event, for a diff that `on.event` handlers do not get."""

    def build(self, **_: object) -> kopf.BodyEssence:
        return {}


class _NoMemories(ResourceMemories):
    """kopf would keep 1 KB for each object, for timers and retries that `on.event` handlers do not have."""

    async def recall(self, raw_body: kopf.RawBody, **options: Any) -> ResourceMemory:
        options["ephemeral"] = True
        return await super().recall(raw_body, **options)


def _settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.scanning.disabled = True  # it would need rights across the cluster
    settings.posting.enabled = False
    settings.persistence.diffbase_storage = _NoDiffs()
    # By default it would be deaf for up to 21 s after an outage, and exit if one lasted a minute.
    settings.networking.error_backoffs = [1] * 5 + [2] * 900
    settings.queueing.idle_timeout = 0.1
    settings.process.ultimate_exiting_timeout = None  # it would kill the process
    settings.watching.chunk_size = PAGE_SIZE
    settings.watching.connect_timeout = 10
    for owned in (Job, Pod):
        settings.watching.label_selectors[owned.api, owned.plural] = RUN_UID_LABEL
    # A Job whose pods are refused says so only in an Event.
    settings.watching.field_selectors[Event.api, Event.plural] = "reason=FailedCreate,involvedObject.kind=Job"
    return settings


async def watch(context: Context, scopes: list[str | None], reconciler: Reconciler, projects: WorkQueue) -> None:
    """Runs until it is cancelled, and raises if a watch cannot go on."""
    registry = kopf.OperatorRegistry()
    settings, cache = _settings(), context.cache
    deletions = Deletions(context, scopes, reconciler)

    @kopf.on.login(registry=registry)
    async def login(**_: object) -> kopf.ConnectionInfo | None:
        # kopf would assume kubernetes.default.svc, where the rest of the operator follows the pod's variables.
        account = kopf.login_with_service_account(settings=settings)
        return replace(account, server=context.kube.server) if account else None

    def on(kind: type[Resource], see: Callable[[Json, bool], None]) -> None:
        async def handler(event: kopf.RawEvent, **_: object) -> None:
            see(cast(Json, event["object"]), event["type"] == "DELETED")
            if event["type"] is None:
                deletions.note_listing(kind)

        kopf.on.event(kind.api, kind.plural, id=kind.plural, registry=registry)(handler)

    def see_run(body: Json, gone: bool) -> None:
        if tracked := cache.see_run(body, gone=gone):
            reconciler.changed(tracked.run)

    def see_project(body: Json, gone: bool) -> None:
        project = TestProject.model_validate(body)
        meta, known = project.metadata, cache.project(project.metadata.namespace, project.metadata.name)
        cache.projects.see(meta.namespace, project, gone=gone)
        if known is None or (known.metadata.uid, known.metadata.generation) != (meta.uid, meta.generation):
            projects.add(project.key)

    def see_owned(kind: type[R], known: Grouped[R]) -> Callable[[Json, bool], None]:
        def see(body: Json, gone: bool) -> None:
            uid = body["metadata"].get("labels", {}).get(RUN_UID_LABEL, "")
            if gone or not cache.is_over(uid):
                item = kind.model_validate(body)
                if known.see(owner_key(item), item, gone=gone) and uid in cache.runs:
                    reconciler.queue.add(uid)

        return see

    def see_refusal(body: Json, gone: bool) -> None:
        event = Event.model_validate(body)
        cache.refusals.see(event.subject, event, gone=gone)

    on(TestRun, see_run)
    on(TestProject, see_project)
    on(Job, see_owned(Job, cache.jobs))
    on(Pod, see_owned(Pod, cache.pods))
    on(Event, see_refusal)
    if not scopes:
        raise SystemExit("The operator has rights in none of its namespaces.")
    namespaces = [scope for scope in scopes if scope]
    # Not kopf.operator, which on its way out cancels every task of the process.
    tasks = await kopf.spawn_tasks(
        registry=registry,
        settings=settings,
        memories=_NoMemories(),
        standalone=True,
        clusterwide=not namespaces,
        namespaces=namespaces,
    )
    signals.listen()  # kopf has just taken them
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        await done.pop()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await deletions.queue.aclose()
