"""Tables for people, and documents for programs."""

import json
import sys
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import TypeVar

import yaml
from rich.cells import cell_len

from testrun.api.base import Json, Model
from testrun.api.resources import TestRun
from testrun.api.status import Summary
from testrun.cli.display import safe
from testrun.cli.options import Format

M = TypeVar("M", bound=Model)


def document(value: object, output: Format) -> None:
    if output is Format.YAML:
        yaml.safe_dump(value, sys.stdout, sort_keys=False)
    else:
        print(json.dumps(value, indent=2))


def report(run: TestRun, tests: list[Json]) -> Json:
    status = run.status.model_dump(mode="json", exclude={"failures", "queue_order"})
    identity = run.metadata.model_dump(include={"namespace", "name", "uid"})
    return identity | status | {"summary": (run.status.summary or Summary()).to_json(), "tests": tests}


def listing(items: Sequence[M], columns: Mapping[str, Callable[[M], object]], output: Format, none: str) -> None:
    if output is not Format.TABLE:
        document([item.model_dump(mode="json") for item in items], output)
    elif not items:
        print(none, file=sys.stderr)
    else:
        rows = [list(columns), *([_cell(column(item)) for column in columns.values()] for item in items)]
        widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            print("   ".join(cell + " " * (w - cell_len(cell)) for cell, w in zip(row, widths, strict=True)).rstrip())


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        value = datetime.now(UTC) - value
    if isinstance(value, timedelta):
        return span(value)
    return "-" if value in (None, "") else " ".join(safe(str(value)).split())


def span(time: timedelta) -> str:
    """In the largest unit of which there are two."""
    seconds = max(0, int(time.total_seconds()))
    units = (("d", 86400), ("h", 3600), ("m", 60))
    return next((f"{seconds // length}{unit}" for unit, length in units if seconds >= 2 * length), f"{seconds}s")


def size(number: float) -> str:
    for unit in ("B", "KiB", "MiB"):
        if number < 1024:
            return f"{round(number, 1):g} {unit}"
        number /= 1024
    return f"{round(number, 1):g} GiB"
