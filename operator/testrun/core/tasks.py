"""How a cleanup or a session's renewal went. Each is one pod that reports through its exit."""

from datetime import timedelta

from testrun.api.base import duration
from testrun.api.status import TestRunStatus
from testrun.api.workloads import Job
from testrun.core import diagnosis, names
from testrun.core.observation import ConditionState, Observation, Obstacle

CLEANED_UP = "CleanedUp"
_RUNNING = "Running"
_SLACK = timedelta(seconds=20)  # for the pod to say for itself that its time ran out


def outcome(seen: Observation, job: Job, limit: timedelta) -> str | None:
    """Why it failed; empty if it succeeded, and None while it runs."""
    pods = seen.pods_of(job.metadata.name)
    for pod in pods:
        if pod.runner.terminated and not pod.runner.terminated.exit_code:
            return ""
        if fault := diagnosis.of_task(seen, pod):
            return fault.message
    if job.ending:
        return "" if job.ending.type == "Complete" else "Its pod was lost."
    if seen.now - job.metadata.creation_timestamp > limit + _SLACK:
        return "It did not end in time." if any(pod.runner.running for pod in pods) else "Its pod did not start."
    return None


def _is_final(obstacle: Obstacle, seen: Observation) -> bool:
    heard = (shard.last_seen for shard in seen.progress.everyone.values())
    return diagnosis.endure(obstacle, seen, max([seen.run.status.completion_time or seen.now, *heard])).phase.finished


def cleanup_state(seen: Observation, status: TestRunStatus) -> ConditionState:
    spec, before = seen.run.spec, status.condition(CLEANED_UP)
    if job := seen.job_named(names.job(seen.run, "cleanup")):
        failure = outcome(seen, job, duration(spec.cleanup_timeout))
    elif before and before.reason == _RUNNING:
        failure = "Its Job was deleted."
    elif status.finished and status.job is None:
        return "True", "NotNeeded", "No pod was started, so there is nothing to clean up."
    elif status.finished and seen.obstacle and _is_final(seen.obstacle, seen):
        failure = seen.obstacle.message
    else:
        return "Unknown", "Waiting", ""
    if failure is None:
        return "Unknown", _RUNNING, ""
    return cleaned_up(failure)


def cleaned_up(failure: str) -> ConditionState:
    if failure:
        return "False", "CleanupFailed", f"spec.cleanup failed, so test data may be left. {failure}"
    return "True", CLEANED_UP, ""
