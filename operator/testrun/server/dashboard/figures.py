"""What the charts show of runs, projects and tests."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from testrun.api.views import Day, RunDetail, ShardView, Stage, TestOccurrence
from testrun.server.dashboard import charts, paths
from testrun.server.dashboard.charts import Axis, Column, Point, Span, Stretch
from testrun.server.dashboard.formats import Tone, counted, duration, look, percent

DAYS = 30
STAGES: dict[Stage, tuple[str, Tone]] = {
    "waiting": ("Starting", "faint"),
    "installing": ("Installing", "light"),
    "testing": ("Testing", "busy"),
    "uploading": ("Storing", "idle"),
}


@dataclass(frozen=True)
class Chart:
    axis: Axis
    columns: list[Column]
    first: str  # the labels of the two ends
    last: str


@dataclass(frozen=True)
class Timeline:
    axis: Axis
    run: list[Span]
    shards: list[tuple[ShardView, list[Span]]]


def timeline(run: RunDetail, now: datetime) -> Timeline | None:
    """It begins when the run left the queue: a long wait would squeeze all else."""
    if not (run.start_time and run.shards):
        return None
    verdict, shown = run.completion_time, look(run.phase)
    whole: list[Stretch] = [(run.start_time, verdict or now, shown.word, shown.tone)]
    stored = run.resource.status.condition("ArtifactsStored")
    if verdict and stored:
        whole.append(
            (verdict, now if stored.status == "Unknown" else stored.last_transition_time, *STAGES["uploading"])
        )
    lanes = [[(span.start, span.end or now, *STAGES[span.stage]) for span in shard.spans] for shard in run.shards]
    end = max(until for stretches in (whole, *lanes) for _, until, _, _ in stretches)
    axis = charts.time_axis((end - run.start_time).total_seconds())
    first, *rest = (charts.lane(stretches, run.start_time, axis) for stretches in (whole, *lanes))
    return Timeline(axis, first, list(zip(run.shards, rest, strict=True)))


def first_day(now: datetime) -> datetime:
    return now.replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=DAYS - 1)


def _date(moment: datetime) -> str:
    return f"{moment.day} {moment:%b}"


def _daily(points: dict[datetime, Point], axis: Axis, now: datetime) -> Chart:
    dates = [first_day(now) + timedelta(days=offset) for offset in range(DAYS)]
    return Chart(axis, charts.columns([points.get(date) for date in dates], axis), _date(dates[0]), "Today")


def pass_rate(days: Sequence[Day], now: datetime) -> Chart:
    def point(day: Day) -> Point:
        label = f"{_date(day.start)}: {percent(day.pass_rate)}, {day.passed:,} of {counted(day.runs, 'run')}"
        return Point(day.pass_rate, "good" if day.pass_rate >= 0.5 else "bad", label)

    return _daily({day.start: point(day) for day in days}, charts.PERCENT, now)


def durations(days: Sequence[Day], now: datetime) -> Chart:
    seconds = {day.start: day.duration_ms / 1000 for day in days if day.duration_ms is not None}
    points = {date: Point(value, "busy", f"{_date(date)}: {duration(value)}") for date, value in seconds.items()}
    return _daily(points, charts.time_axis(max(seconds.values(), default=0)), now)


def history(newest_first: Sequence[TestOccurrence]) -> Chart:
    def point(each: TestOccurrence) -> Point:
        shown, seconds = look(each.result.outcome), each.result.duration_ms / 1000
        label = f"{each.run.name}: {shown.word}, {duration(seconds)}"
        return Point(seconds, shown.tone, label, paths.at("runs", each.run.namespace, each.run.uid))

    points = [point(each) for each in reversed(newest_first)]
    axis = charts.time_axis(max((each.value for each in points), default=0))
    return Chart(axis, charts.columns(points, axis), "Older", "Newer")
