"""Which pods get a successor: those that were lost, and those whose image did not suit the suite."""

import re
from collections.abc import Iterator, Mapping

from testrun.core import names
from testrun.core.observation import Observation, Standing
from testrun.core.progress import Loss

_LOST = ("Evicted", "PodLost", "OOMKilled", "RunnerSilent", "RunnerCrashed")
_MOST_IMAGE_CHANGES = 2  # to the image of another language, and then to that of another version
_VERSION = re.compile(r"[0-9]{1,3}\.[0-9]{1,3}\.[0-9]{1,3}")  # test code can report anything


def _lineage(seen: Observation, index: int) -> Iterator[Loss]:
    """The losses that led to this shard, the latest first."""
    by_successor = {loss.successor: loss for loss in seen.progress.losses}
    while loss := by_successor.get(index):
        yield loss
        index = loss.shard


def _needs_other_image(seen: Observation, index: int) -> Loss | None:
    shard = seen.progress.shards.get(index)
    problem = shard and shard.ended and shard.ended.problem
    if not (shard and problem and (wanted := problem.wanted)) or seen.run.spec.image or shard.prepared:
        return None
    tried = [loss.wanted for loss in _lineage(seen, index) if loss.wanted]
    if wanted in tried or len(tried) >= _MOST_IMAGE_CHANGES or not _VERSION.fullmatch(wanted.version):
        return None
    has_template = seen.settings.image_templates.get(wanted.framework)
    return Loss(index, shard.pod, problem.reason, wanted=wanted) if has_template else None


def losses(seen: Observation, diagnosed: Mapping[int, Standing]) -> list[Loss]:
    """Those to record now."""
    found = []
    for index in seen.active:
        standing, pod, heard = diagnosed.get(index), seen.pod_of(index), seen.progress.shards.get(index)
        retries = sum(not loss.wanted for loss in _lineage(seen, index))
        if loss := _needs_other_image(seen, index):
            found.append(loss)
        elif standing and standing.reason in _LOST and retries < seen.run.spec.pod_retries:
            found.append(Loss(index, heard.pod if heard else pod.metadata.name if pod else "", standing.reason))
    return found


def unlaunched(seen: Observation) -> list[int]:
    """Successors that have no Job yet."""
    silent = (index for index in seen.active if index >= seen.run.pods and index not in seen.progress.shards)
    return [index for index in silent if not seen.job_named(names.job(seen.run, index))]
