"""Everything that a decision about one run may depend on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal

from testrun.api.base import duration
from testrun.api.resources import TestRun
from testrun.api.settings import Settings
from testrun.api.status import Phase
from testrun.api.workloads import Job, Pod
from testrun.core import names
from testrun.core.progress import Progress
from testrun.core.sizing import Profile

UPLOAD_LIMIT = timedelta(minutes=10)

ConditionState = tuple[Literal["True", "False", "Unknown"], str, str]  # the status, the reason and the message


@dataclass(frozen=True)
class Standing:
    """A phase, and why the run is in it."""

    phase: Phase
    reason: str
    message: str


@dataclass(frozen=True)
class Obstacle:
    """Something that keeps a pod from starting, and may pass."""

    reason: str
    message: str
    patience: timedelta | None = None  # None: as long as `startTimeout` allows


@dataclass(frozen=True)
class Reporting:
    """How far the check has got."""

    concluded: bool = False
    url: str | None = None
    obstacle: Obstacle | None = None


@dataclass(frozen=True)
class Observation:
    now: datetime
    listening_since: datetime  # runners cannot be blamed for silence before this
    settings: Settings
    run: TestRun
    deleted: bool = False
    invalid: str | None = None
    group: Sequence[TestRun] = ()  # its concurrency group
    jobs: Sequence[Job] = ()
    pods: Sequence[Pod] = ()
    refusal: str | None = None  # why the Job cannot create pods
    obstacle: Obstacle | None = None
    progress: Progress = field(default_factory=Progress)
    profile: Profile = field(default_factory=Profile)  # read only until the run has started
    reporting: Reporting = Reporting()

    @property
    def start(self) -> datetime:
        return self.run.status.start_time or self.now

    @property
    def deadline(self) -> datetime:
        return self.start + duration(self.run.spec.timeout)

    @property
    def job(self) -> Job | None:
        return self.job_named(names.job(self.run))

    @property
    def overdue(self) -> bool:
        """Nothing that follows the verdict is waited for any longer."""
        return self.silent_for(self.run.status.completion_time or self.now) > UPLOAD_LIMIT

    @property
    def active(self) -> list[int]:
        return self.progress.active(self.run.pods)

    @property
    def test_pods(self) -> list[Pod]:
        return [pod for pod in self.pods if pod.job == self.job_name_of(pod.shard)]

    @property
    def ended_plainly(self) -> bool:
        """The run had one Job and nothing else, and each of its pods was seen to stop after it had uploaded."""
        spec, progress = self.run.spec, self.progress
        if spec.cleanup or spec.session or progress.lost or (progress.blobs and not progress.merged):
            return False
        pods = [self.pod_of(index) for index, shard in progress.shards.items() if shard.uploaded]
        return self.jobs == [self.job] and sum(bool(pod and pod.stopped) for pod in pods) == self.run.pods

    def job_name_of(self, shard: int) -> str:
        return names.job(self.run, None if shard < self.run.pods else shard)

    def job_named(self, name: str) -> Job | None:
        return next((job for job in self.jobs if job.metadata.name == name), None)

    def pods_of(self, job: str) -> list[Pod]:
        return [pod for pod in self.pods if pod.job == job]

    def pod_of(self, shard: int) -> Pod | None:
        """Kubernetes can start two pods for one index; the one that reported first is the shard."""
        pods = [pod for pod in self.pods_of(self.job_name_of(shard)) if pod.shard == shard]
        if heard := self.progress.shards.get(shard):
            pods = [pod for pod in pods if pod.metadata.name == heard.pod]
        return max(pods, key=lambda pod: pod.metadata.creation_timestamp, default=None)

    def silent_for(self, last_heard: datetime) -> timedelta:
        return self.now - max(last_heard, self.listening_since)
