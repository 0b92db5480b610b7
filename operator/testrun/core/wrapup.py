"""What remains after the verdict: let the runners upload, stop the pods, clean up, merge if nobody did, and store."""

from datetime import timedelta
from enum import Enum, auto

from testrun.api.workloads import ROLE_LABEL, Job, Pod
from testrun.core import names, tasks
from testrun.core.observation import Observation

MERGE_LIMIT = timedelta(minutes=5)
MERGING = "Merging"  # the reason on ArtifactsStored that records that the merge Job was made


class Action(Enum):
    LAUNCH = auto()  # create the Jobs that shards still lack
    REPLACE = auto()  # record lost pods, and give their unfinished tests to successors
    STOP = auto()  # delete the Jobs whose pods will not end by themselves
    CLEAN_UP = auto()  # create the cleanup's Job
    MERGE = auto()  # create the merge Job
    STORE = auto()  # write the logs and reports, and close the run to its runners
    REMOVE = auto()  # delete the TestRun


def _alive(pod: Pod, seen: Observation) -> bool:
    """A pod on a lost node stays Terminating for ever, so it counts only until it should have gone."""
    gone_by = pod.metadata.deletion_timestamp
    return not pod.stopped and (gone_by is None or seen.now < gone_by)


def _uploading(seen: Observation, index: int) -> bool:
    pod, heard = seen.pod_of(index), seen.progress.shards[index]
    if pod is None or not _alive(pod, seen) or pod.runner.terminated:
        return False
    return seen.silent_for(heard.last_seen) <= seen.settings.silence_timeout


def was_merging(seen: Observation) -> bool:
    condition = seen.run.status.condition("ArtifactsStored")
    return condition is not None and condition.reason == MERGING


def unstopped(seen: Observation) -> list[Job]:
    """Jobs of shards that have a pod left, or could still start one."""
    pods = seen.test_pods
    missing = {seen.job_name_of(index) for index in set(seen.active) - {pod.shard for pod in pods}}
    busy = missing | {pod.job for pod in pods if not pod.stopped}
    return [
        job for job in seen.jobs if job.metadata.name in busy and not (job.ending or job.metadata.deletion_timestamp)
    ]


def next_action(seen: Observation) -> Action | None:
    run, progress = seen.run, seen.progress
    if not seen.overdue and any(_uploading(seen, index) for index in progress.shards):
        return None
    if unstopped(seen):
        return Action.STOP
    if not seen.overdue and any(_alive(pod, seen) for pod in seen.test_pods):
        return None
    if run.spec.cleanup and not run.status.decided(tasks.CLEANED_UP):
        return None if seen.job_named(names.job(run, "cleanup")) else Action.CLEAN_UP

    if merge_job := seen.job_named(names.job(run, "merge")):
        merger_exited = any(pod.runner.terminated for pod in seen.pods_of(merge_job.metadata.name))
        late = seen.now - merge_job.metadata.creation_timestamp > MERGE_LIMIT
        return Action.STORE if merger_exited or merge_job.ending or late else None
    refused = seen.obstacle and (seen.obstacle.patience is not None or seen.overdue)
    if progress.blobs and not (progress.merged or seen.deleted or was_merging(seen) or refused):
        return Action.MERGE
    return Action.STORE


def to_remove(seen: Observation) -> tuple[set[str], set[str]]:
    """The Jobs and the Secrets that go once the run is stored. Finished pods stay, for `kubectl logs`."""
    run = seen.run
    cleanup = {names.job(run, "cleanup")} if run.spec.cleanup else set()  # nothing owns it
    if seen.deleted:  # Kubernetes removes the rest
        return cleanup, cleanup
    roles = {job.metadata.name: job.metadata.labels.get(ROLE_LABEL) for job in seen.jobs}
    running = {pod.job for pod in seen.pods if not pod.stopped}
    jobs = {name for name, role in roles.items() if role in ("renew", "merge") and name in running}
    of_shards = {seen.job_name_of(index) for index in (0, *seen.active, *seen.progress.lost)}
    return jobs | cleanup, {*roles, *of_shards, *cleanup}
