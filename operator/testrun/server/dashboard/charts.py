"""The geometry of charts. It is in percent, so that a chart fills any width and its text keeps its size."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from testrun.api.status import Summary
from testrun.server.dashboard.formats import Tone, duration

_FEWEST_COLUMNS = 20  # so that three runs are not three slabs
_LOWEST_COLUMN = 2.0  # a zero still shows, and can be pointed at
_STEPS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600)


@dataclass(frozen=True)
class Span:
    start: float
    length: float
    tone: Tone
    label: str = ""


@dataclass(frozen=True)
class Point:
    value: float
    tone: Tone
    label: str
    link: str = ""


@dataclass(frozen=True)
class Column:
    x: float
    width: float
    height: float
    point: Point


@dataclass(frozen=True)
class Axis:
    top: float
    labels: Sequence[str]  # evenly spaced, from zero to the top

    @property
    def ticks(self) -> list[tuple[float, str]]:
        return [(_share(index, len(self.labels) - 1), label) for index, label in enumerate(self.labels)]


Stretch = tuple[datetime, datetime, str, Tone]

PERCENT = Axis(1, ["0%", "25%", "50%", "75%", "100%"])


def _share(part: float, whole: float) -> float:
    return round(100 * min(max(part / whole, 0), 1), 2)


def time_axis(longest: float) -> Axis:
    """At most four round steps, which reach that many seconds."""
    step = next((step for step in _STEPS if 4 * step >= longest), longest / 4)
    steps = next(steps for steps in range(1, 5) if steps * step >= longest)
    return Axis(steps * step, [duration(index * step) for index in range(steps + 1)])


def columns(points: Sequence[Point | None], axis: Axis) -> list[Column]:
    """The last point is at the right edge. None leaves a gap."""
    slots = max(len(points), _FEWEST_COLUMNS)
    return [
        Column(
            _share(slot + 0.12, slots), _share(0.76, slots), max(_share(point.value, axis.top), _LOWEST_COLUMN), point
        )
        for slot, point in enumerate(points, slots - len(points))
        if point
    ]


def meter(summary: Summary) -> list[Span]:
    """One failure among thousands still shows. What has not run stays blank."""
    counts: list[tuple[int, Tone]] = [
        (summary.failed, "bad"),
        (summary.flaky + (summary.quarantined or 0), "warn"),
        (summary.passed, "good"),
        (summary.skipped, "idle"),
        (summary.not_run, "faint"),
    ]
    weights = [(max(count, summary.total / 50), tone) for count, tone in counts if count]
    whole, before, spans = sum(weight for weight, _ in weights), 0.0, []
    for weight, tone in weights:
        spans.append(Span(_share(before, whole), _share(weight, whole), tone))
        before += weight
    return spans


def lane(stretches: Sequence[Stretch], origin: datetime, axis: Axis) -> list[Span]:
    spans = []
    for since, until, name, tone in stretches:
        start, stop = (_share((moment - origin).total_seconds(), axis.top) for moment in (since, until))
        if stop > start:
            label = f"{name}: {duration((until - since).total_seconds())}"
            spans.append(Span(start, round(stop - start, 2), tone, label))
    return spans
