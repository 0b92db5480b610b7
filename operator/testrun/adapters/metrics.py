"""What Prometheus can scrape. Each container serves its own, on a port that no other Service leads to."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import chain

from prometheus_client import Counter, Gauge, Histogram

from testrun.api.resources import TestRun
from testrun.api.status import Phase, TestRunStatus
from testrun.core import timeline
from testrun.core.progress import Shard

_PROJECT = ("run_namespace", "project")  # Prometheus keeps `namespace` for the operator's own
_SECONDS = (1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200)

_RUNS = Counter("testrun_runs", "Runs that got their verdict.", [*_PROJECT, "phase"])
_ACTIVE = Gauge("testrun_runs_active", "Runs that have no verdict yet.", ["phase"])
_QUEUE = Histogram("testrun_queue_seconds", "From a run's creation to its start.", _PROJECT, buckets=_SECONDS)
_DURATION = Histogram("testrun_run_seconds", "From a run's start to its verdict.", _PROJECT, buckets=_SECONDS)
_STAGES = Histogram(
    "testrun_shard_stage_seconds", "A shard's time in each stage.", [*_PROJECT, "stage"], buckets=_SECONDS
)
_DELIVERIES = Counter("testrun_deliveries", "Decisions on GitHub's deliveries.", [*_PROJECT, "decision"])
GITHUB_QUOTA = Gauge("testrun_github_quota_remaining", "Requests left this hour, as GitHub last said.", ["repository"])
STORAGE = Gauge("testrun_storage_bytes", "The database, finished runs' artifacts, and the free space.", ["kind"])


def count_active(runs: Callable[[], Iterable[TestRun]]) -> None:
    def number(phase: Phase) -> int:
        return sum(run.status.phase == phase for run in runs())

    for phase in (phase for phase in Phase if not phase.finished):
        _ACTIVE.labels(phase).set_function(partial(number, phase))


def see_run(run: TestRun, before: TestRunStatus, shards: Mapping[int, Shard]) -> None:
    """Takes each change of a run's status."""
    status, project = run.status, (run.metadata.namespace, run.spec.project or "")
    if status.start_time and not before.start_time:
        for phase in (phase for phase in Phase if phase.finished):
            _RUNS.labels(*project, phase)  # a series must have been 0 for its first increase to show
        _QUEUE.labels(*project).observe(max(0, (status.start_time - run.metadata.creation_timestamp).total_seconds()))
    if status.finished and not before.finished:
        _RUNS.labels(*project, status.phase).inc()
        if status.duration is not None:
            _DURATION.labels(*project).observe(status.duration.total_seconds())
    if status.decided("ArtifactsStored") and not before.decided("ArtifactsStored"):
        for span in chain.from_iterable(timeline.of(run, shards, stored=True).values()):
            if span.end:
                _STAGES.labels(*project, span.stage).observe((span.end - span.start).total_seconds())


def see_delivery(project_key: str, decision: str) -> None:
    namespace, _, name = project_key.partition(".")
    _DELIVERIES.labels(namespace, name, decision).inc()
