"""The dependencies that a repository declares."""

import json
import re
import tomllib
from collections.abc import Iterable, Iterator

from testrun.api.suggestions import Dependency
from testrun.suggest.tree import Tree, name

_REQUIREMENT = re.compile(r"\s*([A-Za-z0-9][\w.-]*)(?:\[[^\]]*\])?\s*((?:[<>=!~@(][^;#\\]*)?)(?:[;#\\].*)?")
_REQUIREMENTS_FILE = re.compile(r"(^|/)(requirements/[^/]*|[^/]*requirements[^/]*)\.(txt|in)$")

_Found = Iterator[tuple[str, object]]


def _requirements(lines: Iterable[object]) -> _Found:
    return ((found[1], found[2].strip()) for line in lines if (found := _REQUIREMENT.fullmatch(str(line))))


def _package(text: str) -> _Found:
    package = json.loads(text)
    for kind in ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies"):
        yield from (package.get(kind) or {}).items()


def _toml(text: str) -> _Found:
    document = tomllib.loads(text)
    project, poetry = document.get("project", {}), document.get("tool", {}).get("poetry", {})
    groups = [*project.get("optional-dependencies", {}).values(), *document.get("dependency-groups", {}).values()]
    for group in (project.get("dependencies", []), *groups):
        yield from _requirements(group)
    tables = [each.get("dependencies", {}) for each in (poetry, *poetry.get("group", {}).values())]
    for table in (*tables, document.get("packages", {}), document.get("dev-packages", {})):
        yield from table.items()


def _declared(tree: Tree, path: str) -> _Found:
    if name(path) == "package.json":
        yield from _package(tree.read(path))
    elif name(path) in ("pyproject.toml", "Pipfile"):
        yield from _toml(tree.read(path))
    elif _REQUIREMENTS_FILE.search(path):
        yield from _requirements(tree.read(path).splitlines())


def dependencies(tree: Tree) -> list[Dependency]:
    found = {}
    for path in tree.ending_in(".json", ".toml", ".txt", ".in", ""):
        try:
            for package, version in _declared(tree, path):
                # An address can hold a token.
                shown = version if isinstance(version, str) and "://" not in version else ""
                found[path, package] = Dependency(name=package.lower(), version=shown, file=path)
        except (ValueError, AttributeError, TypeError, RecursionError):
            tree.warnings.setdefault(path, "not a valid manifest")
    return list(found.values())
