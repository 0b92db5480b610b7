"""Carries out what `lifecycle` decided. Each action can be repeated."""

from testrun.adapters import reporting
from testrun.adapters.database import losses, runs
from testrun.adapters.kube import KubeError
from testrun.adapters.volume import VolumeFullError
from testrun.api.resources import TestRun
from testrun.api.workloads import Job, Pod, Secret
from testrun.controller import logins
from testrun.controller.cache import Tracked
from testrun.controller.context import Context
from testrun.controller.launch import launch
from testrun.controller.logs import LogCollector
from testrun.core import recovery, wrapup
from testrun.core.lifecycle import Step
from testrun.core.observation import Observation, Obstacle
from testrun.core.text import one_line
from testrun.core.work import Work
from testrun.core.wrapup import Action


async def carry_out(
    context: Context, logs: LogCollector, decision: Step, tracked: Tracked, seen: Observation
) -> Obstacle | None:
    run, meta = tracked.run, tracked.run.metadata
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
                    await context.kube.delete(Pod, meta.namespace, loss.pod)
        case Action.CLEAN_UP:
            return await launch(context, Work.of(run, "cleanup"))
        case Action.MERGE:
            return await launch(context, Work.of(run, "merge"))
        case Action.STOP:
            for job in wrapup.unstopped(seen):
                await context.kube.delete(Job, meta.namespace, job.metadata.name)
        case Action.STORE:
            await _store(context, logs, seen)
        case Action.REMOVE:
            await context.kube.delete(TestRun, meta.namespace, meta.name, meta.uid)
            tracked.deleted = True
    return None


async def _store(context: Context, logs: LogCollector, seen: Observation) -> None:
    run, database = seen.run, context.database
    try:
        await reporting.store_reports(database, context.store, run, merged=seen.progress.merged)
        await logs.store(run, seen.pods)
    except Exception as error:
        if not (isinstance(error, VolumeFullError) or seen.overdue):
            raise
        await database.write(runs.note_loss, run.metadata.uid, one_line(str(error), 500))
    jobs, secrets = wrapup.to_remove(seen)
    try:
        for kind, leftover in ((Job, jobs), (Secret, secrets)):
            for name in leftover:
                await context.kube.delete(kind, run.metadata.namespace, name)
    except KubeError as error:
        if not (error.status == 403 and seen.deleted):  # its namespace is gone, and our Role with it
            raise
    await database.write(runs.mark_stored, run.metadata.uid)
    await logs.discard(run)
