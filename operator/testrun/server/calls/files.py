"""A run's logs and artifacts, and uploaded working copies."""

from collections.abc import AsyncIterable, AsyncIterator
from datetime import UTC, datetime

from testrun.adapters import uploads, volume
from testrun.adapters.database import paging, runs
from testrun.adapters.logs import Logs
from testrun.api.exchange import ApiError, Artifact, Log, LogText, Uploaded
from testrun.api.resources import TestRun
from testrun.api.views import Page
from testrun.core import links, names, retention
from testrun.runner import protocol
from testrun.server.calls import reading
from testrun.server.downloads import File
from testrun.server.service import Service


async def _with_files(service: Service, namespace: str, run: str) -> TestRun:
    found = await reading.run(service, namespace, run)
    if found.expired:
        raise ApiError(410, f"Retention has removed the logs and artifacts of {found.name}.")
    return found.resource


def _logs(service: Service, run: TestRun) -> Logs:
    return Logs(service.backend.settings, service.backend.store, service.backend.kube, run)


async def logs(service: Service, namespace: str, run: str, *, limit: int = 500, after: str | None = None) -> Page[Log]:
    """The containers that have a log."""
    sizes = await _logs(service, await _with_files(service, namespace, run)).sizes()
    return paging.by_key({name: Log(name=name, size=size) for name, size in sizes.items()}, limit, after)


async def log(
    service: Service, namespace: str, run: str, name: str | None = None, follow: bool = False, tail: int | None = None
) -> AsyncIterator[LogText]:
    """The text of all logs or one, whether or not the pods still exist."""
    found = await _with_files(service, namespace, run)
    logs = _logs(service, found)

    async def is_stored() -> bool:
        await service.require("get", namespace)
        return await service.backend.database.read(runs.find_open, found.metadata.uid) is None

    if name and (not follow or await is_stored()) and name not in await logs.sizes():
        raise ApiError(404, f"{found.metadata.name} has no log {name[:320]}. A log is named pod/container.")
    async for text in logs.read(name or None, tail, is_stored, follow=follow):
        yield text


async def artifacts(
    service: Service, namespace: str, run: str, *, limit: int = 500, after: str | None = None
) -> Page[Artifact]:
    """A run's files, by path."""
    folder = names.artifacts(await _with_files(service, namespace, run))
    sizes = {
        path.removeprefix(f"{folder}/"): size for path, (size, _) in (await service.backend.store.list(folder)).items()
    }
    return paging.by_key({path: Artifact(path=path, size=size) for path, size in sizes.items()}, limit, after)


async def artifact(service: Service, namespace: str, run: str, path: str) -> File:
    """One file, or a Range of it. Only pictures and videos come with their own content type."""
    return await File.find(service.backend.store, await _with_files(service, namespace, run), path)


async def open(
    service: Service,
    namespace: str,
    run: str,
    path: str | None = None,
    trace: str | None = None,
    origin: str | None = None,
) -> str:
    """Leads to the report, an attachment or a trace on the reports' origin, by a link that lasts 7 to 8 hours."""
    found, store = await _with_files(service, namespace, run), service.backend.store
    wanted = trace or path or protocol.HTML_INDEX
    if (path and trace) or not links.opens(wanted):
        raise ApiError(400, "Give either path or trace, under report/ or attachments/.")
    for needed in [wanted, *([protocol.VIEWER_INDEX] if trace else [])]:
        await File.find(store, found, needed)
    if origin is None and not (origin := service.backend.settings.reports_url):
        advice = "Use `testrun report` or `testrun dashboard`, or set reports.url in the chart"
        raise ApiError(409, f"Reports have no address of their own. {advice}.")
    ticket = links.Pass.for_user(found.metadata.uid, datetime.now(UTC))
    return (links.to_trace if trace else links.to_file)(origin, service.backend.key, ticket, wanted)


async def upload(service: Service, namespace: str, content: AsyncIterable[bytes]) -> Uploaded:
    """Takes a working copy, as a tar.gz, for the runs of this namespace."""
    await service.require("create", namespace)
    settings = service.backend.settings
    budget = retention.unused_uploads_limit(volume.capacity(settings.data_dir, settings.storage_size))
    return await uploads.save(service.backend.store, service.backend.database, namespace, content, budget)
