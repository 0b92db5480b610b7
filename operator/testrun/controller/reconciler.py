"""Observes a run, has `lifecycle` decide, records the status and carries out the action."""

import asyncio
import logging
from dataclasses import replace
from datetime import UTC, datetime

from testrun.adapters import jsonlog, metrics, reporting
from testrun.adapters.database import history, losses, results, runs
from testrun.adapters.kube import KubeError
from testrun.adapters.locks import Locks
from testrun.adapters.volume import VolumeFullError
from testrun.adapters.workqueue import WorkQueue
from testrun.api.resources import TestRun
from testrun.api.status import Phase, TestRunStatus
from testrun.api.workloads import RUN_UID_LABEL, Event, Job, Pod, Secret
from testrun.controller import logins
from testrun.controller.cache import Grouped, R, Tracked, group_key, owner_key
from testrun.controller.context import Context
from testrun.controller.launch import launch
from testrun.controller.logs import LogCollector
from testrun.controller.reporter import Reporter
from testrun.core import conditions, lifecycle, manifests, queue, recovery, wrapup
from testrun.core.lifecycle import Decision
from testrun.core.observation import Observation, Obstacle
from testrun.core.progress import Progress
from testrun.core.sizing import Profile
from testrun.core.text import one_line
from testrun.core.work import Work
from testrun.core.wrapup import Action

log = logging.getLogger(__name__)


class Reconciler:
    def __init__(self, context: Context) -> None:
        self._context, self._cache, self._kube = context, context.cache, context.kube
        self._listening_since = datetime.now(UTC)
        self._admission = Locks()
        self._logs = LogCollector(context)
        self.queue = WorkQueue(self._reconcile, at_once=32)
        self.reporter = Reporter(context, on_change=self.queue.add)

    def changed(self, run: TestRun) -> None:
        self.queue.add(run.metadata.uid)
        self._wake_group(run)

    async def aclose(self) -> None:
        for part in (self.queue, self.reporter.queue, self._logs):
            await part.aclose()

    def _wake_group(self, run: TestRun) -> None:
        for other in queue.affected_by(run, self._cache.groups.of(group_key(run))):
            self.queue.add(other.metadata.uid)

    async def _reconcile(self, uid: str) -> float | None:
        tracked = self._cache.runs.get(uid)
        if tracked is None:
            return None
        jsonlog.about(tracked.run)
        seen, decision = await self._advance(tracked)
        if decision.action:
            obstacle = await self._act(decision, tracked, seen)
            seen, decision = await self._advance(tracked, obstacle)
            if decision.action is Action.STORE and obstacle:  # a Job after the verdict was refused
                await self._act(decision, tracked, seen)
            if decision.action and not obstacle:
                return 0.1

        if tracked.deleted and lifecycle.settled(tracked.run):
            await self._context.database.write(runs.archive, uid, seen.now)
            self._cache.forget(tracked.run)
            return None
        return None if decision.wake_after is None else decision.wake_after.total_seconds()

    async def _advance(self, tracked: Tracked, obstacle: Obstacle | None = None) -> tuple[Observation, Decision]:
        # Two runs must not both take the last slot, each before the other's status is written.
        async with self._admission.hold(None if tracked.run.status.start_time else group_key(tracked.run)):
            seen = replace(await self._observe(tracked), obstacle=obstacle)
            decision = lifecycle.decide(seen)
            if _is_grave(seen, decision):
                await self._refresh(tracked)
                seen = replace(await self._observe(tracked), obstacle=obstacle)
                decision = lifecycle.decide(seen)
            before = seen.run.status
            if decision.status != before and not await self._record(tracked, decision.status):
                return seen, Decision(before, None, None)
        await self._follow_up(tracked, seen, before)
        return seen, decision

    async def _observe(self, tracked: Tracked) -> Observation:
        cache, uid = self._cache, tracked.run.metadata.uid
        # Pods before results: a runner reports before it exits, so an exit is never seen without its results.
        jobs, pods = cache.jobs.of(owner_key(tracked.run)), cache.pods.of(owner_key(tracked.run))
        status = tracked.run.status
        has_news = status.phase is not None and not status.decided("ArtifactsStored")
        read = self._context.database.read
        progress = await read(results.progress_of, tracked.run) if has_news else Progress()
        profile = Profile() if status.start_time or status.finished else await read(history.profile, tracked.run)
        refusals = [event for job in jobs for event in cache.refusals.of(job.metadata.uid)]
        return Observation(
            now=datetime.now(UTC),
            listening_since=self._listening_since,
            settings=self._context.settings,
            run=tracked.run,
            deleted=tracked.deleted,
            invalid=tracked.invalid,
            group=cache.groups.of(group_key(tracked.run)),
            jobs=jobs,
            pods=pods,
            refusal=max(refusals, key=lambda event: event.metadata.resource_version).message if refusals else None,
            progress=progress,
            profile=profile,
            reporting=self.reporter.state(uid),
        )

    async def _refresh(self, tracked: Tracked) -> None:
        meta = tracked.run.metadata
        await asyncio.gather(
            self._refresh_owned(tracked, Job, self._cache.jobs),
            self._refresh_owned(tracked, Pod, self._cache.pods),
        )
        # The run last: if its pods are gone because it is, that is what this finds.
        if not tracked.deleted:
            body = await self._kube.get_json(TestRun, meta.namespace, meta.name)
            if body and body["metadata"]["uid"] == meta.uid:
                self._cache.see_run(body)
            else:
                tracked.deleted = True

    async def _refresh_owned(self, tracked: Tracked, kind: type[R], known: Grouped[R]) -> None:
        run, key = tracked.run, owner_key(tracked.run)
        before = known.of(key)
        try:
            found = await self._kube.find(kind, run.metadata.namespace, f"{RUN_UID_LABEL}={run.metadata.uid}")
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

    async def _record(self, tracked: Tracked, status: TestRunStatus) -> bool:
        if tracked.deleted:
            self._cache.update(tracked, tracked.run.model_copy(update={"status": status}))
            return True
        try:
            body = await self._kube.set_status(tracked.run, status.to_json())
        except KubeError as error:
            if error.status in (404, 422):
                await self._refresh(tracked)
            if not tracked.deleted:
                raise
            self.queue.add(tracked.run.metadata.uid)
            return False
        self._cache.see_run(body)
        # Deleted during the write, the cache takes no more news of it; but a verdict that was written stands.
        return await self._record(tracked, status) if tracked.deleted else True

    async def _follow_up(self, tracked: Tracked, seen: Observation, before: TestRunStatus) -> None:
        run, status = tracked.run, tracked.run.status
        metrics.see_run(run, before, seen.progress.everyone)
        if conditions.awaits_report(run):
            self.reporter.publish(run, new=before.phase is None)
        else:
            self.reporter.forget(run.metadata.uid)
        if not status.decided("ArtifactsStored"):
            self._logs.follow(run, seen.pods)
        if (status.phase, status.decided("ArtifactsStored")) != (before.phase, before.decided("ArtifactsStored")):
            self._wake_group(run)
        if status != tracked.saved:
            await self._context.database.write(runs.save, run)
            tracked.saved = status
        if status.finished and not before.finished:
            await self._context.database.write(history.remember, run, seen.now)
        if (status.phase, status.reason) != (before.phase, before.reason):
            await self._announce(tracked)

    async def _announce(self, tracked: Tracked) -> None:
        run = tracked.run
        log.info("%s/%s is %s: %s", run.metadata.namespace, run.metadata.name, run.status.phase, run.status.reason)
        try:
            if not tracked.deleted:
                await self._kube.create(Event, manifests.event(run, datetime.now(UTC)))
        except KubeError as error:  # the status says the same, so an Event is not worth holding a run for
            log.warning("No Event for %s/%s: %s", run.metadata.namespace, run.metadata.name, error)

    async def _act(self, decision: Decision, tracked: Tracked, seen: Observation) -> Obstacle | None:
        context, run, meta = self._context, tracked.run, tracked.run.metadata
        match decision.action:
            case Action.LAUNCH if run.status.job is None:
                return await logins.secure(context, seen) or await launch(context, Work.of(run, "test"))
            case Action.LAUNCH:
                for shard in recovery.unlaunched(seen):
                    if obstacle := await launch(context, Work.of(run, "test", shard)):
                        return obstacle
            case Action.REPLACE:
                for loss in decision.losses:
                    await context.database.write(losses.replace_shard, run, loss, seen.now)
                    if loss.reason == "RunnerSilent":  # it may still be testing, and cannot be told to stop
                        await self._kube.delete(Pod, meta.namespace, loss.pod)
            case Action.CLEAN_UP:
                return await launch(context, Work.of(run, "cleanup"))
            case Action.MERGE:
                return await launch(context, Work.of(run, "merge"))
            case Action.STOP:
                for job in wrapup.unstopped(seen):
                    await self._kube.delete(Job, meta.namespace, job.metadata.name)
            case Action.STORE:
                await self._store(seen)
            case Action.REMOVE:
                await self._kube.delete(TestRun, meta.namespace, meta.name, meta.uid)
                tracked.deleted = True
        return None

    async def _store(self, seen: Observation) -> None:
        run, database = seen.run, self._context.database
        try:
            await reporting.store_reports(database, self._context.store, run, merged=seen.progress.merged)
            await self._logs.store(run, seen.pods)
        except Exception as error:
            if not (isinstance(error, VolumeFullError) or seen.overdue):
                raise
            await database.write(runs.note_loss, run.metadata.uid, one_line(str(error), 500))
        jobs, secrets = wrapup.to_remove(seen)
        try:
            for kind, leftover in ((Job, jobs), (Secret, secrets)):
                for name in leftover:
                    await self._kube.delete(kind, run.metadata.namespace, name)
        except KubeError as error:
            if not (error.status == 403 and seen.deleted):  # its namespace is gone, and our Role with it
                raise
        await database.write(runs.mark_stored, run.metadata.uid)
        await self._logs.discard(run)


def _is_grave(seen: Observation, decision: Decision) -> bool:
    """A watch can lag or stall, so what cannot be undone is first checked against the API server."""
    if decision.action not in (None, Action.LAUNCH):
        return True
    return not seen.run.status.finished and decision.status.phase in (Phase.ERROR, Phase.TIMED_OUT)
