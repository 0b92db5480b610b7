"""The Secret that brings the runner to a namespace's pods. It exists while a run there is not yet stored.

Each version of the runner has its own, so a Job from before an upgrade keeps the one that understands its assignment.
"""

import json
import time
from contextlib import suppress

from sqlalchemy import Connection

from testrun.adapters.database import keys
from testrun.adapters.kube import KubeError
from testrun.adapters.locks import Locks
from testrun.adapters.runner_archive import runner_archive, runner_name
from testrun.api.workloads import Secret
from testrun.controller.context import Context
from testrun.core import manifests

RECHECK_SECONDS = 10.0
_RECORD = "runner-secrets"  # the operator may not list Secrets

_turns = Locks()


def recorded(db: Connection) -> dict[str, list[str]]:
    """The names of those that may exist, by namespace."""
    names: dict[str, list[str]] = json.loads(keys.get(db, _RECORD) or "{}")
    return names


def _record(db: Connection, namespace: str, name: str) -> None:
    names = recorded(db)
    keys.put(db, _RECORD, json.dumps(names | {namespace: sorted({name, *names.get(namespace, ())})}))


def _forget(db: Connection, namespace: str) -> None:
    keys.put(db, _RECORD, json.dumps({other: names for other, names in recorded(db).items() if other != namespace}))


async def provide(context: Context, namespace: str) -> None:
    kube, checked_at, name = context.kube, context.cache.runner_checked_at, runner_name()
    async with _turns.hold(namespace):
        if namespace not in checked_at:
            await context.database.write(_record, namespace, name)
        elif time.monotonic() < checked_at[namespace] + RECHECK_SECONDS:
            return
        wanted = manifests.runner_secret(namespace, name, runner_archive())
        found = await kube.get(Secret, namespace, name)
        if not (found and found.immutable and found.data == wanted["data"]):
            if found:  # someone took the name, and their code would run with other runs' Secrets
                await kube.delete(Secret, namespace, name, found.metadata.uid)
            if not await kube.create(Secret, wanted, only_metadata=True):
                raise KubeError(409, f"Secret {name} is not the operator's, and could not be replaced")
        checked_at[namespace] = time.monotonic()


async def tend(context: Context, namespace: str) -> float | None:
    """Removes the namespace's once they are not needed. Until then, brings back one that was deleted."""
    cache = context.cache
    async with _turns.hold(namespace):
        runs = (tracked.run for tracked in cache.runs.values())
        if not any(run.metadata.namespace == namespace and not run.status.decided("ArtifactsStored") for run in runs):
            cache.runner_checked_at.pop(namespace, None)
            await _remove(context, namespace)
            return None
    if namespace in cache.runner_checked_at:
        with suppress(KubeError):  # as in a namespace that is being deleted
            await provide(context, namespace)
    return RECHECK_SECONDS


async def _remove(context: Context, namespace: str) -> None:
    if names := (await context.database.read(recorded)).get(namespace):
        try:
            for name in names:
                await context.kube.delete(Secret, namespace, name)
        except KubeError as error:
            if error.status == 403:  # our Role went with the namespace, or the API server has not read it yet
                return  # the next start, or the namespace's next run, tries again
            raise
        await context.database.write(_forget, namespace)
