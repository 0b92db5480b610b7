"""The patterns of evidence rules: path templates, ignore patterns and expected JSON."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any
from urllib.parse import unquote

_PLACEHOLDER = re.compile(r"\{[A-Za-z0-9_-]+\}")
_ABSENT = object()


def _spellings(character: str) -> str:
    if character.isascii() and character.isalnum():
        return character
    encoded = "".join(f"%{byte:02X}" for byte in character.encode(errors="replace"))
    plain = [f"\\x{ord(character):02x}"] if character.isascii() and character != "/" else []
    return f"(?:{'|'.join([*plain, *sorted({encoded, encoded.lower()})])})"


def path_pattern(template: str) -> str:
    """A regular expression for a path as browsers send it, which means the same to Python and to JavaScript."""
    segments = (
        "[^/]+".join("".join(map(_spellings, unquote(literal))) for literal in _PLACEHOLDER.split(segment))
        for segment in template.removesuffix("/").split("/")
    )
    return f"^{'/'.join(segments)}/?$"


def words(path: str) -> set[str]:
    return set(re.findall(r"[a-z0-9]+", _PLACEHOLDER.sub("", path).lower()))


def contains_any(patterns: Iterable[str], text: str) -> bool:
    """In any letter case, with * for any text. It never backtracks."""
    text = text.casefold()
    return any(_contains(pattern.casefold().split("*"), text) for pattern in patterns)


def _contains(parts: Sequence[str], text: str) -> bool:
    start = 0
    for part in parts:
        if (found := text.find(part, start)) < 0:
            return False
        start = found + len(part)
    return True


def _shown(value: object) -> str:
    """Never more of a body than the one value that a rule names."""
    if value is _ABSENT:
        return "missing"
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "a list"
    return json.dumps(value, ensure_ascii=False)


def difference(expected: Any, actual: Any, where: str = "") -> str | None:
    """The first way in which `actual` falls short of `expected`. It may hold more."""
    name = where or "the body"
    if isinstance(expected, dict) and isinstance(actual, dict):
        prefix = f"{where}." if where else ""
        found = (difference(value, actual.get(key, _ABSENT), prefix + key) for key, value in expected.items())
        return next(filter(None, found), None)
    if isinstance(expected, list) and isinstance(actual, list):
        if actual and not expected:
            return f"{name} is not empty"
        return next(filter(None, (_difference_from_all(item, actual, where) for item in expected)), None)
    if isinstance(actual, list) and not where:
        return _difference_from_all(expected, actual, where)
    if isinstance(expected, str) and _PLACEHOLDER.fullmatch(expected):
        return f"{name} is {_shown(actual)}" if actual is None or actual is _ABSENT else None
    if expected == actual and isinstance(expected, bool) == isinstance(actual, bool):
        return None
    if isinstance(expected, dict | list) and isinstance(actual, str):
        return f"{name} is text, not {_shown(expected)}"
    return f"{name} is {_shown(actual)}, not {_shown(expected)}"


def _difference_from_all(expected: Any, items: list[Any], where: str) -> str | None:
    found = [difference(expected, item, f"{where}[{index}]") for index, item in enumerate(items)]
    if None in found:
        return None
    return found[0] if found else f"{where or 'the body'} is empty"


def steps_in_order(times: Iterable[Iterable[float]]) -> int:
    """How many of the steps, from the first, happened one after another. Each has the times when it happened."""
    steps, reached = 0, float("-inf")
    for options in times:
        later = [time for time in options if time > reached]
        if not later:
            break
        steps, reached = steps + 1, min(later)
    return steps
