"""Finds installed Node packages as Node does, without paying for its start-up."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from testrun.runner.source import lineage

PLAYWRIGHT_PACKAGES = ("@playwright/test", "playwright")


@dataclass(frozen=True)
class Playwright:
    cli: Path
    version: str
    core: Path | None  # the folder of its playwright-core


def read_object(file: Path) -> dict[str, Any]:
    """A JSON object, or an empty one: the tool that owns a broken file has the better complaint."""
    try:
        content = json.loads(file.read_bytes())
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}


def nearest_package(folders: Iterable[Path]) -> Path | None:
    return next((folder for folder in folders if (folder / "package.json").is_file()), None)


def find_playwright(folder: Path, node_path: str) -> Playwright | None:
    extra = [Path(entry) for entry in node_path.split(":") if entry]
    for name in PLAYWRIGHT_PACKAGES:
        if package := _resolve(name, folder, extra):
            # Under pnpm each package sees only its own dependencies, so follow the chain.
            core = _resolve("playwright-core", _resolve("playwright", package, extra) or package, extra)
            return Playwright(package / "cli.js", str(read_object(package / "package.json").get("version")), core)
    return None


def _resolve(name: str, folder: Path, extra: list[Path]) -> Path | None:
    stores = [*(parent / "node_modules" for parent in lineage(folder)), *extra]
    package = nearest_package(store / name for store in stores)
    return package.resolve() if package else None
