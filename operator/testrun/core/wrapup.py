"""What remains after the verdict: let the runners upload, stop the pods, merge if nobody did, and store."""

from datetime import timedelta
from enum import Enum, auto

from testrun.api.workloads import Pod
from testrun.core import names
from testrun.core.observation import Observation

UPLOAD_LIMIT = timedelta(minutes=10)
MERGE_LIMIT = timedelta(minutes=5)
MERGING = "Merging"  # the reason on ArtifactsStored that records that the merge Job was made


class Action(Enum):
    LAUNCH = auto()  # create the run's Secret and Job
    STOP = auto()  # delete the Job, whose pods will not end by themselves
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


def overdue(seen: Observation) -> bool:
    return seen.silent_for(seen.run.status.completion_time or seen.now) > UPLOAD_LIMIT


def next_action(seen: Observation) -> Action | None:
    run, progress = seen.run, seen.progress
    if not overdue(seen) and any(_uploading(seen, index) for index in progress.shards):
        return None

    pods = seen.pods_of(names.job(run))
    all_stopped = all(pod.stopped for pod in pods) and len({pod.shard for pod in pods}) == run.spec.shards
    if seen.job and not (all_stopped or seen.job.ending or seen.job.metadata.deletion_timestamp):
        return Action.STOP
    if not overdue(seen) and any(_alive(pod, seen) for pod in pods):
        return None

    if merge_job := seen.job_named(names.merge_job(run)):
        merger_exited = any(pod.runner.terminated for pod in seen.pods_of(merge_job.metadata.name))
        late = seen.now - merge_job.metadata.creation_timestamp > MERGE_LIMIT
        return Action.STORE if merger_exited or merge_job.ending or late else None
    has_blobs = any(shard.uploaded and shard.uploaded.blob for shard in progress.shards.values())
    refused = seen.obstacle and (seen.obstacle.patience is not None or overdue(seen))
    if has_blobs and not (progress.merged or seen.deleted or was_merging(seen) or refused):
        return Action.MERGE
    return Action.STORE
