"""Installed as sitecustomize. It hooks Playwright if this process ever imports it, and costs the others nothing."""

from __future__ import annotations

import importlib
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

_HERE = __file__.rpartition("/")[0]
_APIS = ("playwright.sync_api", "playwright.async_api")


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        importlib.import_module("testrun_hooks.contexts").install(module)


class _Finder:
    def find_spec(self, name: str, path: list[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in _APIS else None
        if spec and spec.origin:
            spec.loader = _Loader(name, spec.origin)
        return spec


def _run_the_one_that_this_hides() -> None:
    spec = PathFinder.find_spec("sitecustomize", [folder for folder in sys.path if folder != _HERE])
    if spec and spec.loader:
        from importlib.util import module_from_spec

        module = sys.modules["sitecustomize"] = module_from_spec(spec)
        spec.loader.exec_module(module)


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, _Finder())  # type: ignore[arg-type]
    _run_the_one_that_this_hides()
