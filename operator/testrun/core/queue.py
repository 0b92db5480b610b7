"""The queue of a concurrency group, derived from its runs."""

from collections.abc import Sequence
from datetime import UTC, datetime

from testrun.api.base import duration
from testrun.api.resources import TestRun
from testrun.api.status import Phase
from testrun.core.observation import Standing
from testrun.core.text import count


def order(run: TestRun) -> int:
    """Creation times have whole seconds, so the first version that the operator saw breaks ties."""
    return run.status.queue_order or run.metadata.resource_version


def _arrival(run: TestRun) -> tuple[datetime, int]:
    return run.metadata.creation_timestamp, order(run)


def holds_slot(run: TestRun) -> bool:
    """A run keeps its slot until its pods have stopped, so that two runs never overlap."""
    return run.status.start_time is not None and not run.status.decided("ArtifactsStored")


def debounced_until(run: TestRun) -> datetime:
    debounce = run.spec.trigger and run.spec.trigger.debounce
    return run.metadata.creation_timestamp + duration(debounce) if debounce else datetime.min.replace(tzinfo=UTC)


def waiting(run: TestRun, group: Sequence[TestRun], now: datetime) -> Standing | None:
    if run.status.start_time:
        return None
    if now < debounced_until(run):
        return Standing(Phase.QUEUED, "Debouncing", "Waiting to see whether a newer push replaces this commit.")
    concurrency = run.spec.concurrency
    if concurrency is None:
        return None
    ahead = sum(holds_slot(other) or (not other.status.finished and _arrival(other) < _arrival(run)) for other in group)
    if ahead < concurrency.limit:
        return None
    # No position in the message: it would rewrite every queued run each time one ends.
    limit = count(concurrency.limit, "run")
    return Standing(Phase.QUEUED, "ConcurrencyLimit", f"Waiting: group {concurrency.group} allows {limit} at once.")


def superseded(run: TestRun, group: Sequence[TestRun]) -> Standing | None:
    newer = sorted((o for o in group if not o.status.finished and _arrival(o) > _arrival(run)), key=_arrival)
    for needed, other in enumerate(newer, start=1):
        concurrency = other.spec.concurrency
        if concurrency and concurrency.cancel_in_progress and needed >= concurrency.limit:
            return Standing(Phase.CANCELLED, "Superseded", f"Cancelled to make room for {other.metadata.name}.")
    return None


def affected_by(changed: TestRun, group: Sequence[TestRun]) -> list[TestRun]:
    """The runs worth looking at again. In a long queue, most are too far back to be concerned."""
    unfinished = sorted((run for run in group if not run.status.finished), key=_arrival)
    if changed.spec.concurrency and changed.spec.concurrency.cancel_in_progress:
        return unfinished
    queued = (run for run in unfinished if run.status.start_time is None)
    return [run for ahead, run in enumerate(queued) if run.spec.concurrency and ahead < run.spec.concurrency.limit]
