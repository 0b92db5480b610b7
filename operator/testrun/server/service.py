"""What a caller may see and do. The API and the dashboard both come here, and each method checks the rights."""

import asyncio
import re
import shutil
import time
import uuid
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Literal, TypeVar

from testrun.adapters import uploads, volume
from testrun.adapters.access import Caller
from testrun.adapters.database import catalog, deliveries, paging, runs, trends
from testrun.adapters.github import reads
from testrun.adapters.github.access import repository_of
from testrun.adapters.logs import Logs
from testrun.api.base import Json
from testrun.api.exchange import ApiError, Artifact, Identity, Log, LogText, Started, Update, Uploaded
from testrun.api.resources import TestProject, TestRun
from testrun.api.spec import Trigger
from testrun.api.status import Phase
from testrun.api.views import DeliveryView, Page, RunBrief, RunDetail, Shown, TestOccurrence, TestResult, TestStats
from testrun.core import links, names, requests, retention
from testrun.core.decisions import Decision
from testrun.runner import protocol
from testrun.server.backend import Backend
from testrun.server.downloads import File

T = TypeVar("T")

VERSION = version("testrun-operator")
_RUNS, _PROJECTS = TestRun.plural, TestProject.plural
_UID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_NAMESPACE = re.compile(r"[a-z0-9][-a-z0-9]{0,62}")
_NAME = re.compile(r"[a-z0-9][-a-z0-9.]{0,252}")
_WATCH_SECONDS = 0.5
_WAIT_SECONDS = 10
_MAX_SEARCH = 500


async def _soon(look: Callable[[], Awaitable[T | None]]) -> T | None:
    deadline = time.monotonic() + _WAIT_SECONDS
    while (found := await look()) is None and time.monotonic() < deadline:
        await asyncio.sleep(0.1)
    return found


@dataclass(frozen=True)
class Service:
    backend: Backend
    caller: Caller

    async def may(self, verb: str, namespace: str | None, plural: str = _RUNS) -> bool:
        return await self.backend.access.allows(self.caller, verb, plural, namespace)

    async def require(self, verb: str, namespace: str, plural: str = _RUNS) -> None:
        """Before anything is looked up, so that a refusal does not tell what exists."""
        if not _NAMESPACE.fullmatch(namespace):
            raise ApiError(400, f"{namespace[:100]!r} is not the name of a namespace.")
        if not await self.may(verb, namespace, plural):
            raise ApiError(403, f"{self.caller.name} may not {verb} {plural} in namespace {namespace}.")
        if not self.backend.settings.covers(namespace):
            raise ApiError(404, f"This operator does not serve namespace {namespace}.")

    async def namespaces(self, only: str | None = None, plural: str = _RUNS) -> list[str] | None:
        """Those in which the caller may list. None is all of them."""
        if only:
            await self.require("list", only, plural)
            return [only]
        served = self.backend.settings.namespaces
        if await self.may("list", None, plural):
            return served or None
        with_projects = (project.metadata.namespace for project in self.backend.projects())
        known = served or sorted({*await self.backend.database.read(catalog.namespaces), *with_projects})
        allowed = await asyncio.gather(*(self.may("list", namespace, plural) for namespace in known))
        return [namespace for namespace, is_allowed in zip(known, allowed, strict=True) if is_allowed]

    async def whoami(self) -> Identity:
        """The caller, and the operator's version and free space."""
        user, disk = (
            await self.backend.access.user(self.caller.token),
            shutil.disk_usage(self.backend.settings.data_dir),
        )
        groups = user.get("groups") or []
        return Identity(
            user=self.caller.name, groups=groups, version=VERSION, free_bytes=disk.free, total_bytes=disk.total
        )

    async def projects(
        self, namespace: str | None = None, *, limit: int = 100, after: str | None = None
    ) -> Page[TestProject]:
        """The TestProjects, by namespace and name."""
        among = await self.namespaces(namespace, _PROJECTS)
        found = {
            each.key: each for each in self.backend.projects() if among is None or each.metadata.namespace in among
        }
        return paging.by_key(found, limit, after)

    async def project(self, namespace: str, project: str) -> TestProject:
        """One TestProject."""
        await self.require("get", namespace, _PROJECTS)
        return await self._project(namespace, project)

    async def _project(self, namespace: str, name: str) -> TestProject:
        found = await self.backend.kube.get(TestProject, namespace, name) if _NAME.fullmatch(name) else None
        if found is None:
            raise ApiError(404, f"There is no TestProject {name[:253]} in namespace {namespace}.")
        return found

    async def project_tests(
        self, namespace: str, project: str, order: Literal["slowest", "flakiest"] = "slowest", *, limit: int = 20
    ) -> Page[TestStats]:
        """A project's slowest or flakiest tests."""
        await self.require("list", namespace)
        query = trends.slowest if order == "slowest" else trends.flakiest
        found = await self.backend.database.read(query, namespace, project, limit)
        if not found and not (await self.runs(namespace, project, limit=1)).items:
            await self._project(namespace, project)  # a misspelt name must not look like a suite with no flaky test
        return Page(items=found)

    async def test_history(
        self, namespace: str, project: str, test: str, *, limit: int = 50, after: str | None = None
    ) -> Page[TestOccurrence]:
        """One test's results in a project's runs, newest first."""
        await self.require("list", namespace)
        return await self.backend.database.read(trends.of_test, namespace, project, test, limit=limit, after=after)

    async def trigger(self, namespace: str, project: str, ref: str | None = None) -> Started:
        """Starts a project's run for a commit of one's choice."""
        await self.require("create", namespace)
        found = await self._active(namespace, project)
        if ref and re.fullmatch("[0-9a-fA-F]{40}", ref):
            wanted = Trigger(event="manual", commit=ref.lower())
        elif ref and (".." in ref or ref.startswith(".") or "/." in ref):  # it becomes a path at GitHub
            raise ApiError(400, f"{ref[:255]!r} is not the name of a branch or a tag.")
        else:
            repository = await repository_of(self.backend.kube, self.backend.github, found)
            wanted = Trigger(event="manual", commit=await reads.commit_of(repository, ref), ref=ref or None)
        return await self._start(requests.manifest(found, wanted, requests.run_name(found, wanted, uuid.uuid4())))

    async def _active(self, namespace: str, name: str) -> TestProject:
        project = await self._project(namespace, name)
        if project.spec.suspend:
            raise ApiError(409, f"TestProject {name} is suspended.")
        return project

    async def _start(self, manifest: Json) -> Started:
        run = await self.backend.kube.create(TestRun, manifest)
        if run is None:
            raise ApiError(409, "A TestRun of the new name exists already. Try again.")
        return Started(namespace=run.metadata.namespace, name=run.metadata.name, uid=run.metadata.uid)

    async def deliveries(
        self, namespace: str | None = None, project: str | None = None, *, limit: int = 50, after: str | None = None
    ) -> Page[DeliveryView]:
        """GitHub's deliveries and what was decided, newest first."""
        among = await self.namespaces(namespace)
        return await self.backend.database.read(catalog.deliveries_of, among, project, limit=limit, after=after)

    async def replay(self, namespace: str, project: str, guid: str) -> DeliveryView:
        """Decides a delivery again, for this project alone, and waits up to 10 s for the decision."""
        await self.require("create", namespace)
        await self.require("patch", namespace)  # a delivery can cancel runs too
        database, key = self.backend.database, (await self._project(namespace, project)).key
        queued = await database.write(deliveries.replay, guid, datetime.now(UTC), key) if guid else []
        if not queued:
            raise ApiError(404, f"TestProject {project} has no delivery with the GUID {guid[:100]}.")

        async def decided() -> DeliveryView | None:  # by the sidecar
            view = await database.read(catalog.delivery, queued[0].id)
            return None if view.decision == Decision.PENDING else view

        return await _soon(decided) or await database.read(catalog.delivery, queued[0].id)

    async def runs(
        self,
        namespace: str | None = None,
        project: str | None = None,
        branch: str | None = None,
        phase: Phase | None = None,
        *,
        limit: int = 50,
        after: str | None = None,
    ) -> Page[RunBrief]:
        """Runs, newest first, also those whose TestRun is gone."""
        among = await self.namespaces(namespace)
        return await self.backend.database.read(
            catalog.page, among, project=project, branch=branch, phase=phase, limit=limit, after=after
        )

    async def run(self, namespace: str, run: str) -> RunDetail:
        """One run, by its uid, or the newest of a name."""
        await self.require("get", namespace)
        found = await self._find(namespace, run) if _NAME.fullmatch(run) else None
        if found is None:
            raise ApiError(404, f"There is no run {run[:253]} in namespace {namespace}.")
        return found

    async def _find(self, namespace: str, run: str) -> RunDetail | None:
        """A new TestRun takes a moment to reach the database, and an older run of its name must not stand in."""
        read, kube = self.backend.database.read, self.backend.kube
        found = await read(catalog.find, namespace, run)
        if found and found.uid == run:
            return found
        live = await kube.get(TestRun, namespace, run)
        if not (live or found) and _UID.fullmatch(run):
            live = next((each for each in await kube.find(TestRun, namespace) if each.metadata.uid == run), None)
        if live is None or (found and found.uid == live.metadata.uid):
            return found
        found = await _soon(lambda: read(catalog.find, namespace, live.metadata.uid))
        if found is None:
            raise ApiError(503, f"The operator has not taken up {live.metadata.name} yet.", retry_after=1)
        return found

    async def tests(
        self,
        namespace: str,
        run: str,
        outcome: Collection[Shown] = (),
        search: str = "",
        *,
        limit: int = 100,
        after: str | None = None,
    ) -> Page[TestResult]:
        """A run's tests, failures first."""
        found = (await self.run(namespace, run)).resource
        if len(search) > _MAX_SEARCH:
            raise ApiError(400, f"A search has at most {_MAX_SEARCH} characters.")
        return await self.backend.database.read(
            catalog.results_of, found, outcomes=outcome, search=search, limit=limit, after=after
        )

    async def watch(self, namespace: str, run: str) -> AsyncIterator[Update]:
        """The run at once and on each change, until its logs and reports are stored."""
        now, last, told = await self.run(namespace, run), None, set[str]()
        while True:
            if now != last:
                has_news = last is None or _failed(now) != _failed(last)
                failures = [test for test in await self._failures(now) if test.id not in told] if has_news else []
                told.update(test.id for test in failures)
                yield Update(run=now, failures=failures)
            if now.archived or now.resource.status.decided("ArtifactsStored"):
                return
            await asyncio.sleep(_WATCH_SECONDS)
            now, last = await self.run(namespace, now.uid), now

    async def _failures(self, run: RunDetail) -> list[TestResult]:
        read = self.backend.database.read
        return (await read(catalog.results_of, run.resource, outcomes=["failed"], limit=5000)).items

    async def cancel(self, namespace: str, run: str) -> None:
        """Stops a run."""
        await self.require("patch", namespace)
        found = await self.run(namespace, run)
        live = await self.backend.kube.get(TestRun, namespace, found.name)
        if live is None or live.metadata.uid != found.uid or live.status.finished:
            raise ApiError(409, f"{found.name} has ended.")
        if not live.spec.cancel:
            await self.backend.kube.patch(live, requests.cancellation(f"Cancelled by {self.caller.name}."))

    async def rerun(self, namespace: str, run: str, failed_only: bool = False) -> Started:
        """Repeats a run, or only what failed or did not finish in it."""
        await self.require("create", namespace)
        found = await self.run(namespace, run)
        earlier, source = found.resource, found.resource.spec.source
        if failed_only and not earlier.status.finished:
            raise ApiError(409, f"{found.name} has not ended, so its failures are not known yet.")
        upload = source and source.upload and names.upload(namespace, source.upload.id)
        if upload and not await self.backend.store.file_size(upload):
            raise ApiError(410, f"The upload of {found.name} is gone. Run the folder again with `testrun run`.")
        if not (earlier.spec.trigger and earlier.spec.project):
            return await self._start(requests.copy(earlier, uuid.uuid4(), failed_only=failed_only))
        project = await self._active(namespace, earlier.spec.project)
        trigger = requests.repeating(earlier, failed_only=failed_only)
        started = await self._start(
            requests.manifest(project, trigger, requests.run_name(project, trigger, uuid.uuid4()))
        )
        await self.backend.database.write(deliveries.pass_claims, project.key, trigger.commit, found.name, started.name)
        return started

    async def with_files(self, namespace: str, run: str) -> TestRun:
        found = await self.run(namespace, run)
        if found.expired:
            raise ApiError(410, f"Retention has removed the logs and artifacts of {found.name}.")
        return found.resource

    def _logs(self, run: TestRun) -> Logs:
        return Logs(self.backend.settings, self.backend.store, self.backend.kube, run)

    async def logs(self, namespace: str, run: str, *, limit: int = 500, after: str | None = None) -> Page[Log]:
        """The containers that have a log."""
        sizes = await self._logs(await self.with_files(namespace, run)).sizes()
        return paging.by_key({name: Log(name=name, size=size) for name, size in sizes.items()}, limit, after)

    async def log(
        self, namespace: str, run: str, name: str | None = None, follow: bool = False, tail: int | None = None
    ) -> AsyncIterator[LogText]:
        """The text of all logs or one, whether or not the pods still exist."""
        found = await self.with_files(namespace, run)
        logs = self._logs(found)

        async def is_stored() -> bool:
            await self.require("get", namespace)
            return await self.backend.database.read(runs.find_open, found.metadata.uid) is None

        if name and (not follow or await is_stored()) and name not in await logs.sizes():
            raise ApiError(404, f"{found.metadata.name} has no log {name[:320]}. A log is named pod/container.")
        async for text in logs.read(name or None, tail, is_stored, follow=follow):
            yield text

    async def artifacts(
        self, namespace: str, run: str, *, limit: int = 500, after: str | None = None
    ) -> Page[Artifact]:
        """A run's files, by path."""
        folder = names.artifacts(await self.with_files(namespace, run))
        sizes = {
            path.removeprefix(f"{folder}/"): size for path, (size, _) in (await self.backend.store.list(folder)).items()
        }
        return paging.by_key({path: Artifact(path=path, size=size) for path, size in sizes.items()}, limit, after)

    async def artifact(self, namespace: str, run: str, path: str) -> File:
        """One file, or a Range of it. Only pictures and videos come with their own content type."""
        return await File.find(self.backend.store, await self.with_files(namespace, run), path)

    async def open(
        self, namespace: str, run: str, path: str | None = None, trace: str | None = None, origin: str | None = None
    ) -> str:
        """Leads to the report, an attachment or a trace on the reports' origin, by a link that lasts 7 to 8 hours."""
        found, store = await self.with_files(namespace, run), self.backend.store
        wanted = trace or path or protocol.HTML_INDEX
        if (path and trace) or not links.opens(wanted):
            raise ApiError(400, "Give either path or trace, under report/ or attachments/.")
        for needed in [wanted, *([protocol.VIEWER_INDEX] if trace else [])]:
            await File.find(store, found, needed)
        if origin is None and not (origin := self.backend.settings.reports_url):
            advice = "Use `testrun report` or `testrun dashboard`, or set reports.url in the chart"
            raise ApiError(409, f"Reports have no address of their own. {advice}.")
        ticket = links.Pass.for_user(found.metadata.uid, datetime.now(UTC))
        return (links.to_trace if trace else links.to_file)(origin, self.backend.key, ticket, wanted)

    async def upload(self, namespace: str, content: AsyncIterable[bytes]) -> Uploaded:
        """Takes a working copy, as a tar.gz, for the runs of this namespace."""
        await self.require("create", namespace)
        settings = self.backend.settings
        budget = retention.unused_uploads_limit(volume.capacity(settings.data_dir, settings.storage_size))
        return await uploads.save(self.backend.store, self.backend.database, namespace, content, budget)


def _failed(run: RunDetail) -> list[int]:
    return [run.summary.failed, *(shard.summary.failed for shard in run.shards)]
