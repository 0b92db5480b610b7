"""Line coverage, from lcov and from Istanbul's two JSON reports."""

import json
from collections import defaultdict
from collections.abc import Iterator

from testrun.api.suggestions import Coverage, Lines
from testrun.suggest.tree import Tree, ancestors, join, name

_NAMES = ("lcov.info", "coverage-final.json", "coverage-summary.json")
_MAX_BYTES = 32 * 1024**2

_Hits = Iterator[tuple[str, dict[int, bool]]]


def _lcov(text: str) -> _Hits:
    for record in text.split("end_of_record"):
        fields = [line.strip().partition(":") for line in record.splitlines()]
        counts = (value.split(",") for key, _, value in fields if key == "DA")
        if file := next((value for key, _, value in fields if key == "SF"), None):
            yield file, {int(line): float(count) > 0 for line, count, *_ in counts}


def _istanbul(text: str) -> _Hits:
    for file, entry in json.loads(text).items():
        lines: dict[int, bool] = defaultdict(bool)
        if "statementMap" in entry:
            for key, place in entry["statementMap"].items():
                lines[place["start"]["line"]] |= entry["s"][key] > 0
        elif file != "total":  # a summary does not say which lines
            lines = {line: line < entry["lines"]["covered"] for line in range(min(entry["lines"]["total"], 100_000))}
        yield file, lines


def _located(tree: Tree, report: str, file: str) -> str | None:
    """A report names files from its package, or by their place on the machine that made it."""
    parts = file.replace("\\", "/").split("/")
    options = (join(place, *parts[start:]) for start in range(len(parts)) for place in ancestors(report))
    return next(filter(tree.__contains__, options), None)


def read(tree: Tree) -> Coverage | None:
    found = [path for path in (*tree.files, *tree.ignored) if name(path) in _NAMES or path.endswith(".lcov")]
    hits: dict[str, dict[int, bool]] = {}
    reports = []
    for report in sorted(found, key=lambda path: (path.endswith("summary.json"), path)):
        try:
            for named, lines in (_istanbul if report.endswith(".json") else _lcov)(tree.read(report, _MAX_BYTES)):
                file = _located(tree, report, named)
                if file and lines and not (file in hits and report.endswith("summary.json")):
                    known = hits.setdefault(file, {})
                    known |= {line: hit or known.get(line, False) for line, hit in lines.items()}
            reports.append(report)
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            tree.warnings.setdefault(report, "not a valid coverage report")
    files = {file: Lines(covered=sum(lines.values()), total=len(lines)) for file, lines in sorted(hits.items())}
    covered, total = sum(each.covered for each in files.values()), sum(each.total for each in files.values())
    return Coverage(reports=reports, files=files, covered=covered, total=total) if reports else None
