"""One function from what is observed to the next status and the next action."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from testrun.api.base import duration
from testrun.api.resources import TestRun
from testrun.api.status import FailedTest, Phase, ReplacedPod, TestRunStatus, ViewportSummary
from testrun.core import conditions, diagnosis, names, queue, recovery, sizing, verdict, wrapup
from testrun.core.observation import Observation, Standing
from testrun.core.progress import Loss
from testrun.core.text import clip, count, one_line
from testrun.core.wrapup import Action

# After a restart, runners get this long to deliver what they finished meanwhile, before any deadline counts.
CATCH_UP = timedelta(seconds=15)
_TICK = timedelta(seconds=2)
_FAILURES_SHOWN = 10


@dataclass(frozen=True)
class Step:
    status: TestRunStatus
    action: Action | None
    wake_after: timedelta | None  # when time alone could change the decision
    losses: Sequence[Loss] = ()  # for REPLACE


def settled(run: TestRun) -> bool:
    """Nothing is left to do for the run but to remove it."""
    return run.status.decided("ArtifactsStored") and not conditions.awaits_report(run)


def decide(seen: Observation) -> Step:
    before = seen.run.status
    status = with_results(seen, before if before.finished else with_standing(seen, _standing(seen)))
    status = status.model_copy(update={"conditions": conditions.of(seen, status)})
    run = seen.run.with_status(status)

    if status.phase == Phase.QUEUED:
        quiet_in = queue.debounced_until(seen.run) - seen.now
        return Step(status, None, quiet_in if quiet_in > timedelta(0) else None)
    if not status.finished:
        if status.job and (losses := recovery.losses(seen, diagnosis.diagnose(seen))):
            return Step(status, Action.REPLACE, _TICK, losses)
        launch = (status.job is None or recovery.unlaunched(seen)) and seen.obstacle is None
        until_deadline = seen.deadline - seen.now
        wake_after = until_deadline if timedelta(0) < until_deadline < _TICK else _TICK
        return Step(status, Action.LAUNCH if launch else None, wake_after)
    if not status.decided("ArtifactsStored"):
        if not before.finished:
            return Step(status, None, timedelta(0))  # the verdict is recorded before anything is cleaned up
        return Step(status, wrapup.next_action(replace(seen, run=run)), _TICK)
    if seen.deleted or not settled(run):
        return Step(status, None, timedelta(hours=1))  # to give up on the check in the end
    remaining = (status.completion_time or seen.now) + duration(seen.run.spec.ttl) - seen.now
    return Step(status, None, remaining) if remaining > timedelta(0) else Step(status, Action.REMOVE, None)


def _standing(seen: Observation) -> Standing:
    run = seen.run
    if seen.deleted:
        # Its verdict may have been in the status alone, if the operator died before it had kept a copy.
        judged = None if run.spec.cancel or recovery.losses(seen, {}) else verdict.judge(run, seen.progress)
        return judged or Standing(Phase.CANCELLED, "Deleted", "The TestRun was deleted before it ended.")
    if run.spec.cancel:
        return Standing(Phase.CANCELLED, "Cancelled", run.metadata.cancel_reason or "Cancelled through spec.cancel.")
    if seen.invalid:
        return Standing(Phase.ERROR, "InvalidSpec", seen.invalid)
    if standing := queue.superseded(run, seen.group) or queue.waiting(run, seen.group, seen.now):
        return standing

    standing = _before_launch(seen) if run.status.job is None and seen.job is None else _under_way(seen)
    if standing.phase.finished or seen.now < max(seen.deadline, seen.listening_since + CATCH_UP):
        return standing
    if standing.phase == Phase.PENDING and standing.reason != _STARTING.reason:
        return Standing(Phase.ERROR, standing.reason, standing.message)  # it says more than a timeout would
    return verdict.timed_out(run.spec, seen.progress)


_STARTING = Standing(Phase.PENDING, "Starting", "Waiting for the pods to start.")


def _before_launch(seen: Observation) -> Standing:
    status = seen.run.status
    if seen.obstacle:
        return diagnosis.endure(seen.obstacle, seen, seen.start)
    if status.phase == Phase.PENDING and status.reason and status.message:
        return Standing(Phase.PENDING, status.reason, status.message)  # the last obstacle shows until it is gone
    return _STARTING


def _under_way(seen: Observation) -> Standing:
    found = diagnosis.diagnose(seen)
    if losses := recovery.losses(seen, found):
        if losses[0].wanted:
            return Standing(Phase.RUNNING, "ChangingImage", "The suite needs another image, so new pods will run it.")
        message = f"Pod {losses[0].pod} was lost ({losses[0].reason}). A new one will run its unfinished tests."
        return Standing(Phase.RUNNING, "ReplacingPod", message)
    if judged := verdict.judge(seen.run, seen.progress):
        return judged
    standings = list(found.values())
    if seen.obstacle and seen.progress.lost:  # to a successor's Job
        since = max(shard.last_seen for shard in seen.progress.lost.values())
        standings.append(diagnosis.endure(seen.obstacle, seen, since))
    diagnosed = min(standings, key=lambda standing: not standing.phase.finished, default=None)
    if diagnosed and diagnosed.phase.finished:
        return diagnosed
    if not seen.progress.everyone:
        return diagnosed or _STARTING
    if diagnosed:
        return Standing(Phase.RUNNING, diagnosed.reason, diagnosed.message)
    if not seen.progress.summary.total:
        return Standing(Phase.RUNNING, "Preparing", "Installing dependencies and loading the tests.")
    return Standing(Phase.RUNNING, "Testing", f"Running the tests in {count(seen.run.pods, 'pod')}.")


def with_standing(seen: Observation, standing: Standing) -> TestRunStatus:
    run = seen.run
    under_way = standing.phase in (Phase.PENDING, Phase.RUNNING)
    sized: dict[str, object] = {}
    if under_way and run.status.start_time is None:
        image = sizing.image(run.spec, seen.settings, seen.profile.wanted)
        sized = {"shards": sizing.shards(run.spec, seen.profile), "image": image}
    return run.status.model_copy(
        update={
            **sized,
            "phase": standing.phase,
            "reason": standing.reason,
            "message": clip(standing.message, 2000),
            "start_time": seen.start if under_way else run.status.start_time,
            "completion_time": seen.now if standing.phase.finished else None,
            "queue_order": queue.order(run) if run.spec.concurrency else None,
            "job": seen.job.metadata.name if seen.job else run.status.job,
        }
    )


def with_results(seen: Observation, status: TestRunStatus) -> TestRunStatus:
    """Results that arrive after the verdict, from shards that were told to stop, still count in the summary."""
    progress = seen.progress
    update: dict[str, object] = {"check_url": seen.reporting.url or status.check_url}
    if progress.summary.total:
        update["summary"] = progress.summary
        update["failures"] = [
            FailedTest(test=one_line(test.name, 300), message=clip(test.failure.message if test.failure else "", 400))
            for test in progress.sample("failed")[:_FAILURES_SHOWN]
        ] or None
    if progress.summary.total and seen.run.spec.viewports:
        update["viewports"] = [
            ViewportSummary(name=name, **progress.summary_in(name).model_dump()) for name in seen.run.spec.viewports
        ]
    if replaced := [ReplacedPod(pod=loss.pod, reason=loss.reason) for loss in progress.losses if not loss.wanted]:
        update["replaced_pods"] = replaced[-_FAILURES_SHOWN:]
    if progress.wanted:
        update["image"] = sizing.image(seen.run.spec, seen.settings, progress.wanted)
    if progress.leftovers:
        update["leftovers"] = [one_line(each.command, 200) for each in progress.leftovers[:_FAILURES_SHOWN]]
    for prepared in progress.prepared[:1]:
        update |= {
            "commit": prepared.commit and clip(prepared.commit, 64),
            "playwright_version": clip(prepared.playwright_version, 64) or None,
        }
    if progress.stored:
        update["artifacts"] = f"{seen.settings.artifacts}/{names.artifacts(seen.run)}"
    return status.model_copy(update=update)
