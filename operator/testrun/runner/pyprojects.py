"""Decides what a Python project needs installed for its tests."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

Document = Mapping[str, Any]

_FOR_TESTS = {"dev", "develop", "development", "e2e", "playwright", "test", "testing", "tests"}
_NAMES_THE_TOOLS = re.compile(r"^\s*(pytest|playwright)(?![a-z0-9])", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class Project:
    """What a pyproject.toml declares."""

    is_package: bool
    is_poetrys: bool
    extras: list[str]
    groups: list[str]
    requirements: list[str]  # those of the groups, and all others unless installing the package brings them


def _table(document: object, *path: str) -> dict[str, Any]:
    for name in path:
        document = document.get(name) if isinstance(document, Mapping) else None
    return dict(document) if isinstance(document, Mapping) else {}


def _strings(value: object) -> list[str]:
    return [item for item in value if isinstance(item, str)] if isinstance(value, list | dict) else []


def _normal(name: object) -> str:
    return re.sub(r"[-_.]+", "-", str(name)).lower()


def _for_tests(lists: Mapping[str, object]) -> list[str]:
    return [
        name
        for name, listed in lists.items()
        if _normal(name) in _FOR_TESTS or _NAMES_THE_TOOLS.search("\n".join(_strings(listed)))
    ]


def _expanded(groups: Mapping[str, object], names: list[str]) -> Iterator[str]:
    by_name = {_normal(name): listed for name, listed in groups.items() if isinstance(listed, list)}
    waiting = list(map(_normal, names))
    for name in waiting:
        listed = by_name.pop(name, [])
        yield from _strings(listed)
        waiting += [_normal(item.get("include-group")) for item in listed if isinstance(item, dict)]


def project(document: Document) -> Project | None:
    """None for one that only configures tools."""
    declared, poetry = _table(document, "project"), _table(document, "tool", "poetry")
    groups, optional = _table(document, "dependency-groups"), _table(declared, "optional-dependencies")
    uv = _table(document, "tool", "uv")
    if not (declared or poetry or groups or "workspace" in uv):
        return None
    is_package = bool(declared) and bool(uv.get("package", "build-system" in document or "dynamic" in declared))
    extras, chosen = _for_tests(optional), _for_tests(groups)
    requirements = [*_expanded(groups, chosen), *_strings(uv.get("dev-dependencies"))]
    if not is_package:
        requirements += [*_strings(declared.get("dependencies")), *_expanded(optional, extras)]
    poetrys = {name: _table(group, "dependencies") for name, group in _table(poetry, "group").items()}
    return Project(is_package, bool(poetry), extras, chosen + _for_tests(poetrys), requirements)


def is_workspace(document: Document) -> bool:
    return "workspace" in _table(document, "tool", "uv")


def requirement_files(contents: Mapping[str, str]) -> list[str]:
    """Of a folder's requirements files, by their paths within it: the plain one, and those for tests."""

    def is_wanted(path: str) -> bool:
        words = set(re.findall(r"[a-z0-9]+", path.lower())) - {"requirements", "txt"}
        return words <= {"base", "common", *_FOR_TESTS} or bool(_NAMES_THE_TOOLS.search(contents[path]))

    return sorted(filter(is_wanted, contents))
