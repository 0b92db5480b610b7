"""Observes a run, has `lifecycle` decide, records the status and has the action carried out."""

import logging
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from sqlalchemy import Connection

from testrun.adapters import jsonlog, metrics
from testrun.adapters.database import history, results, runs
from testrun.adapters.kube import KubeError
from testrun.adapters.locks import Locks
from testrun.adapters.workqueue import WorkQueue
from testrun.api.resources import TestRun
from testrun.api.status import Phase, TestRunStatus
from testrun.api.workloads import Event
from testrun.controller import shared_runner
from testrun.controller.actions import carry_out
from testrun.controller.cache import Tracked, group_key, owner_key
from testrun.controller.context import Context
from testrun.controller.logs import LogCollector
from testrun.controller.refresh import refresh
from testrun.controller.reporter import Reporter
from testrun.core import conditions, lifecycle, manifests, queue
from testrun.core.lifecycle import Step
from testrun.core.observation import Observation, Obstacle
from testrun.core.progress import Progress
from testrun.core.sizing import Profile
from testrun.core.wrapup import Action

log = logging.getLogger(__name__)

_TICKS_PER_SECOND = 100  # of all runs together. News from runners and watches does not wait for a tick
_RESTING_PER_SECOND = 50  # after a start


class Reconciler:
    def __init__(self, context: Context) -> None:
        self._context, self._cache, self._kube = context, context.cache, context.kube
        self._listening_since = datetime.now(UTC)
        self._admission = Locks()
        self._logs = LogCollector(context)
        self._shared_runners = WorkQueue(partial(shared_runner.tend, context), at_once=4)  # by namespace
        self.queue = WorkQueue(self._reconcile, at_once=32, spacing=1 / _TICKS_PER_SECOND)
        self.reporter = Reporter(context, on_change=self.queue.add)

    async def resume(self, scopes: list[str | None]) -> None:
        """A queue is only right when all of its runs are known, so this comes before the first decision."""
        cache, database, resting = self._cache, self._context.database, []
        for namespace in scopes:
            async for body in self._kube.list_json(TestRun, namespace):
                if (tracked := cache.see_run(body)) and cache.rest(tracked):
                    resting.append((tracked.run.metadata.resource_version, tracked.run.metadata.uid))

        known = set(await database.read(runs.unarchived))
        # These may have a Job already, so they keep the size and the start that it was made for.
        for uid in [uid for uid, tracked in cache.runs.items() if uid in known and tracked.run.status.phase is None]:
            if (run := await database.read(runs.load, uid)) and run.status.phase == Phase.PENDING:
                cache.start_unwritten(cache.runs[uid], run.status)
        # These were deleted while the operator was away, or before their check had concluded.
        for uid in known - cache.existing_runs().keys():
            run = await database.read(runs.load, uid)
            if run and self._context.settings.covers(run.metadata.namespace):
                cache.runs[uid] = Tracked(run, deleted=True)

        for namespace in await database.read(shared_runner.recorded):
            self._shared_runners.add(namespace)
        for uid in cache.runs:
            self.queue.add(uid)
        # Each needs a time for its ttl. The newest come first, as the database may lack their last status.
        for place, (_, uid) in enumerate(sorted(resting, reverse=True)):
            self.queue.add_after(uid, place / _RESTING_PER_SECOND)

    def changed(self, run: TestRun) -> None:
        self.queue.add(run.metadata.uid)
        self._wake_group(run)

    async def aclose(self) -> None:
        for part in (self.queue, self.reporter.queue, self._shared_runners, self._logs):
            await part.aclose()

    def _wake_group(self, run: TestRun) -> None:
        for other in queue.affected_by(run, self._cache.groups.of(group_key(run))):
            self.queue.add(other.metadata.uid)

    async def _reconcile(self, uid: str) -> float | None:
        tracked = self._cache.wake(uid)
        if tracked is None:
            return None
        jsonlog.about(tracked.run)
        seen, decision = await self._advance(tracked)
        obstacle = None
        if decision.action:
            obstacle = await carry_out(self._context, self._logs, decision, tracked, seen)
            if obstacle is None and _is_plain_start(seen, decision):
                return 0  # behind the runs that have no Job yet
            seen, decision = await self._advance(tracked, obstacle)
            if decision.action is Action.STORE and obstacle:  # a Job after the verdict was refused
                await carry_out(self._context, self._logs, decision, tracked, seen)
        await self._announce(tracked)
        if decision.action and not obstacle:
            return 0.1

        if tracked.deleted and lifecycle.settled(tracked.run):
            await self._context.database.write(runs.archive, uid, seen.now)
            self._cache.forget(tracked.run)
            return None
        self._cache.rest(tracked)
        return None if decision.wake_after is None else decision.wake_after.total_seconds()

    async def _advance(self, tracked: Tracked, obstacle: Obstacle | None = None) -> tuple[Observation, Step]:
        # Two runs must not both take the last slot, each before the other's status is written.
        async with self._admission.hold(None if tracked.run.status.start_time else group_key(tracked.run)):
            seen = replace(await self._observe(tracked), obstacle=obstacle)
            decision = lifecycle.decide(seen)
            if _is_grave(seen, decision):
                await refresh(self._context, tracked)
                seen = replace(await self._observe(tracked), obstacle=obstacle)
                decision = lifecycle.decide(seen)
            before = seen.run.status
            if _job_goes_first(seen, decision):
                self._cache.start_unwritten(tracked, decision.status)
            elif (decision.status != before or tracked.unwritten) and not await self._record(tracked, decision.status):
                return seen, Step(before, None, None)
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
            listening_since=max(self._listening_since, self._context.database.away_at),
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

    async def _record(self, tracked: Tracked, status: TestRunStatus) -> bool:
        if tracked.deleted:
            self._cache.update(tracked, tracked.run.with_status(status))
            return True
        try:
            # The cache may lack a verdict, if the answer to its write was lost.
            body = await self._kube.set_status(tracked.run, status.to_json(), _as_cached(tracked))
        except KubeError as error:
            if error.status in (404, 422):
                await refresh(self._context, tracked)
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
        if (status.phase, status.reason) != (before.phase, before.reason):
            log.info("%s/%s is %s: %s", run.metadata.namespace, run.metadata.name, status.phase, status.reason)
            tracked.unannounced.append(run)
        if (status.phase, status.decided("ArtifactsStored")) != (before.phase, before.decided("ArtifactsStored")):
            self._wake_group(run)
        if status.decided("ArtifactsStored") and not before.decided("ArtifactsStored"):
            self._shared_runners.add(run.metadata.namespace)
        elif not status.decided("ArtifactsStored"):
            self._shared_runners.add_after(run.metadata.namespace, shared_runner.RECHECK_SECONDS)
        # Before the check: if the TestRun is deleted, the check is concluded from this copy.
        if status != tracked.saved:
            await self._context.database.write(_save, run, seen.now)
            tracked.saved = status
        if conditions.awaits_report(run):
            self.reporter.publish(run, new=before.phase is None)
        else:
            self.reporter.forget(run.metadata.uid)
        if not status.decided("ArtifactsStored"):
            self._logs.follow(run, seen.pods)

    async def _announce(self, tracked: Tracked) -> None:
        while tracked.unannounced and not tracked.deleted:
            run = tracked.unannounced.pop(0)
            try:
                await self._kube.create(Event, manifests.event(run, datetime.now(UTC)), only_metadata=True)
            except KubeError as error:  # the status says the same, so an Event is not worth holding a run for
                log.warning("No Event for %s/%s: %s", run.metadata.namespace, run.metadata.name, error)


def _save(db: Connection, run: TestRun, now: datetime) -> None:
    """The stored copy says whether the verdict is new, so that it enters the history once, whatever is repeated."""
    stored = runs.load(db, run.metadata.uid) if run.status.finished else None
    runs.save(db, run)
    if run.status.finished and not (stored and stored.status.finished):
        history.remember(db, run, now)


def _is_plain_start(seen: Observation, decision: Step) -> bool:
    """Recording the Job can wait, unless that record guards a session from test pods, or calls for a cleanup."""
    return decision.action is Action.LAUNCH and not (seen.jobs or seen.run.spec.session or seen.run.spec.cleanup)


def _job_goes_first(seen: Observation, decision: Step) -> bool:
    """A status costs the API server more than a Job and its Secret, so one write after them does for two.

    In a concurrency group, the status is what holds a slot.
    """
    return seen.run.status.phase is None and seen.run.spec.concurrency is None and _is_plain_start(seen, decision)


def _as_cached(tracked: Tracked) -> dict[str, str]:
    run = tracked.run
    if tracked.unwritten:
        return {"/metadata/resourceVersion": str(run.metadata.resource_version)}
    return {"/status/phase": run.status.phase} if run.status.phase else {}


def _is_grave(seen: Observation, decision: Step) -> bool:
    """A watch can lag or stall, so what cannot be undone is first checked against the API server."""
    if decision.action is Action.STORE:
        return not seen.ended_plainly  # a pod that has stopped stays so
    if decision.action not in (None, Action.LAUNCH, Action.REMOVE):
        return True
    return not seen.run.status.finished and decision.status.phase in (Phase.ERROR, Phase.TIMED_OUT)
