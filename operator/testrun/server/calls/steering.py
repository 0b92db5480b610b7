"""Starting and stopping runs."""

import re
import uuid
from datetime import UTC, datetime

from testrun.adapters.database import catalog, deliveries
from testrun.adapters.github import reads
from testrun.adapters.github.access import repository_of
from testrun.api.base import Json
from testrun.api.exchange import ApiError, Started
from testrun.api.resources import TestProject, TestRun
from testrun.api.spec import Trigger
from testrun.api.views import DeliveryView
from testrun.core import names, requests
from testrun.core.decisions import Decision
from testrun.server.calls import reading
from testrun.server.service import Service


async def trigger(service: Service, namespace: str, project: str, ref: str | None = None) -> Started:
    """Starts a project's run for a commit of one's choice."""
    await service.require("create", namespace)
    found = await _active(service, namespace, project)
    if ref and re.fullmatch("[0-9a-fA-F]{40}", ref):
        wanted = Trigger(event="manual", commit=ref.lower())
    elif ref and (".." in ref or ref.startswith(".") or "/." in ref):  # it becomes a path at GitHub
        raise ApiError(400, f"{ref[:255]!r} is not the name of a branch or a tag.")
    else:
        repository = await repository_of(service.backend.kube, service.backend.github, found)
        wanted = Trigger(event="manual", commit=await reads.commit_of(repository, ref), ref=ref or None)
    return await _start(service, requests.manifest(found, wanted, requests.run_name(found, wanted, uuid.uuid4())))


async def _active(service: Service, namespace: str, name: str) -> TestProject:
    project = await reading.find_project(service, namespace, name)
    if project.spec.suspend:
        raise ApiError(409, f"TestProject {name} is suspended.")
    return project


async def _start(service: Service, manifest: Json) -> Started:
    run = await service.backend.kube.create(TestRun, manifest)
    if run is None:
        raise ApiError(409, "A TestRun of the new name exists already. Try again.")
    return Started(namespace=run.metadata.namespace, name=run.metadata.name, uid=run.metadata.uid)


async def replay(service: Service, namespace: str, project: str, guid: str) -> DeliveryView:
    """Decides a delivery again, for this project alone, and waits up to 10 s for the decision."""
    await service.require("create", namespace)
    await service.require("patch", namespace)  # a delivery can cancel runs too
    database, key = service.backend.database, (await reading.find_project(service, namespace, project)).key
    queued = await database.write(deliveries.replay, guid, datetime.now(UTC), key) if guid else []
    if not queued:
        raise ApiError(404, f"TestProject {project} has no delivery with the GUID {guid[:100]}.")

    async def decided() -> DeliveryView | None:  # by the sidecar
        view = await database.read(catalog.delivery, queued[0].id)
        return None if view.decision == Decision.PENDING else view

    return await reading.soon(decided) or await database.read(catalog.delivery, queued[0].id)


async def cancel(service: Service, namespace: str, run: str) -> None:
    """Stops a run."""
    await service.require("patch", namespace)
    found = await reading.run(service, namespace, run)
    live = await service.backend.kube.get(TestRun, namespace, found.name)
    if live is None or live.metadata.uid != found.uid or live.status.finished:
        raise ApiError(409, f"{found.name} has ended.")
    if not live.spec.cancel:
        await service.backend.kube.patch(live, requests.cancellation(f"Cancelled by {service.caller.name}."))


async def rerun(service: Service, namespace: str, run: str, failed_only: bool = False) -> Started:
    """Repeats a run, or only what failed or did not finish in it."""
    await service.require("create", namespace)
    found = await reading.run(service, namespace, run)
    earlier, source = found.resource, found.resource.spec.source
    if failed_only and not earlier.status.finished:
        raise ApiError(409, f"{found.name} has not ended, so its failures are not known yet.")
    upload = source and source.upload and names.upload(namespace, source.upload.id)
    if upload and not await service.backend.store.file_size(upload):
        raise ApiError(410, f"The upload of {found.name} is gone. Run the folder again with `testrun run`.")
    if not (earlier.spec.trigger and earlier.spec.project):
        return await _start(service, requests.copy(earlier, uuid.uuid4(), failed_only=failed_only))
    project = await _active(service, namespace, earlier.spec.project)
    trigger = requests.repeating(earlier, failed_only=failed_only)
    started = await _start(
        service, requests.manifest(project, trigger, requests.run_name(project, trigger, uuid.uuid4()))
    )
    await service.backend.database.write(deliveries.pass_claims, project.key, trigger.commit, found.name, started.name)
    return started
