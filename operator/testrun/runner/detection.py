"""Which framework a source is written for."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from testrun.runner import packages
from testrun.runner.source import Source

_DEPENDENCIES = ("dependencies", "devDependencies", "optionalDependencies")
_PYTHON_FILES = ("pytest.ini", "pytest.toml", "conftest.py", "pyproject.toml", "setup.py", "requirements.txt")
_NOT_THE_SUITE = {"node_modules", "site-packages", "venv", "__pycache__"}
_NODE_TESTS = tuple(
    f".{kind}.{prefix}{script}" for kind in ("spec", "test") for prefix in ("", "c", "m") for script in ("js", "ts")
)
_PYTHON_COMMAND = re.compile(r"(?<![\w.-])(python[\d.]*|pytest|uv|poetry)(?![\w./-])|\.py\b")
_NODE_COMMAND = re.compile(r"(?<![\w.-])(node|npx|npm|pnpm|yarn)(?![\w./-])|\.[cm]?[jt]s\b")


def framework_of(source: Source, command: str = "") -> Literal["playwright", "pytest"]:
    """A command in one language decides. Else the working directory does, then what is below it, then above."""
    if bool(in_python := _PYTHON_COMMAND.search(command)) != bool(_NODE_COMMAND.search(command)):
        return "pytest" if in_python else "playwright"
    here = source.working_dir
    if _is_playwrights(here):
        return "playwright"
    files = list(_files(here))
    python = [file for file in files if is_python_test(file.name)]
    if any(uses_playwright(file) for file in python):
        return "pytest"
    if any(_is_config(file.name) or (file.name.endswith(_NODE_TESTS) and uses_playwright(file)) for file in files):
        return "playwright"
    if python:
        return "pytest"
    for folder in source.folders():
        if _is_playwrights(folder):
            return "playwright"
        if any((folder / name).is_file() for name in _PYTHON_FILES):
            return "playwright" if any(file.name.endswith(_NODE_TESTS) for file in files) else "pytest"
    return "playwright"


def _is_config(name: str) -> bool:
    return name.startswith("playwright.") and ".config." in name


def _is_playwrights(folder: Path) -> bool:
    package = packages.read_object(folder / "package.json")
    declared = (package[kind] for kind in _DEPENDENCIES if isinstance(package.get(kind), dict))
    return any(_is_config(entry.name) for entry in folder.iterdir()) or any("@playwright/test" in d for d in declared)


def is_python_test(name: str) -> bool:
    return name.endswith(".py") and (name.startswith("test_") or name.endswith("_test.py") or name == "conftest.py")


def uses_playwright(file: Path) -> bool:
    try:
        content = file.read_bytes()
    except OSError:
        return False
    return b"playwright" in content or b"page.goto(" in content


def _files(top: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(top):
        folders[:] = [name for name in folders if not name.startswith(".") and name not in _NOT_THE_SUITE]
        yield from (Path(folder, name) for name in names)
