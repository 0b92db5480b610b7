"""What each shard spent its time on."""

from collections.abc import Mapping
from datetime import datetime
from typing import get_args

from testrun.api.resources import TestRun
from testrun.api.views import Span, Stage
from testrun.core.progress import Shard


def of(run: TestRun, heard: Mapping[int, Shard], *, stored: bool) -> dict[int, list[Span]]:
    """By shard, with those that have not reported."""
    start = run.status.start_time
    if start is None:
        return {}
    wanted_since = dict.fromkeys(range(run.pods), start)
    wanted_since |= {shard.loss.successor: shard.last_seen for shard in heard.values() if shard.loss}
    return {index: _spans(run, since, heard.get(index), stored) for index, since in sorted(wanted_since.items())}


def _spans(run: TestRun, since: datetime, shard: Shard | None, stored: bool) -> list[Span]:
    if shard is None:
        return [Span(stage="waiting", start=since, end=run.status.completion_time)]
    end = shard.uploaded_at or (shard.last_seen if stored or shard.loss else None)
    if shard.first_seen is None and not shard.loss:
        return []  # it was stored by a version that kept no times
    starts = zip(get_args(Stage), (since, shard.first_seen, shard.prepared_at, shard.ended_at), strict=True)
    stages = [(stage, max(since, start)) for stage, start in starts if start]
    ends = [*(start for _, start in stages[1:]), end and max(end, stages[-1][1])]
    return [Span(stage=stage, start=start, end=until) for (stage, start), until in zip(stages, ends, strict=True)]
