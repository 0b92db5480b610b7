"""Reads a run, its Jobs and its pods from the API server into the cache, as a watch can lag or stall."""

import asyncio

from testrun.adapters.kube import KubeError
from testrun.api.resources import TestRun
from testrun.api.workloads import RUN_UID_LABEL, Job, Pod
from testrun.controller.cache import Grouped, R, Tracked, owner_key
from testrun.controller.context import Context


async def refresh(context: Context, tracked: Tracked) -> None:
    meta = tracked.run.metadata
    await asyncio.gather(
        _refresh_owned(context, tracked, Job, context.cache.jobs),
        _refresh_owned(context, tracked, Pod, context.cache.pods),
    )
    # The run last: if its pods are gone because it is, that is what this finds.
    if not tracked.deleted:
        body = await context.kube.get_json(TestRun, meta.namespace, meta.name)
        if body and body["metadata"]["uid"] == meta.uid:
            context.cache.see_run(body)
        else:
            tracked.deleted = True


async def _refresh_owned(context: Context, tracked: Tracked, kind: type[R], known: Grouped[R]) -> None:
    run, key = tracked.run, owner_key(tracked.run)
    before = known.of(key)
    try:
        found = await context.kube.find(kind, run.metadata.namespace, f"{RUN_UID_LABEL}={run.metadata.uid}")
    except KubeError as error:
        if not (error.status == 403 and tracked.deleted):
            raise
        found = []  # its namespace is gone, and our Role with it
    for item in found:
        known.put(key, item)
    uids = {item.metadata.uid for item in found}
    for item in before:
        if item.metadata.uid not in uids:
            known.drop(key, item)
