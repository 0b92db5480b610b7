"""Has pytest-playwright keep what explains a failure, and finds what it kept."""

from __future__ import annotations

import contextlib
import importlib
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Any

import pytest

from .channel import Channel, Record

_NAMES = {r"trace(-\d+)?\.zip": "trace", r"test-(failed|finished)-\d+\.png": "screenshot", r".*\.webm": "video"}


class Artifacts:
    def __init__(self, config: pytest.Config, channel: Channel, arguments: Sequence[str]) -> None:
        self._config, self._channel = config, channel
        self._given = {argument.partition("=")[0] for argument in arguments}
        self._folder: Path | None = None
        self._taken: set[tuple[Path, int]] = set()

    def pytest_collection_finish(self) -> None:
        # A local run keeps traces, which are not redacted yet, out of the user's folder.
        if (output := os.environ.get("TESTRUN_OUTPUT")) and getattr(
            self._config.option, "output", ""
        ) == "test-results":
            self._config.option.output = output
        if self._is_unset("screenshot"):
            self._config.option.screenshot = "only-on-failure"
        # Asking twice for a context's trace or video is an error.
        if self._is_unset("tracing") and not self._suite_has(b"tracing.start("):
            self._config.option.tracing = "retain-on-failure"
        if self._is_unset("video") and self._channel.settings["hasFfmpeg"] and not self._suite_has(b"record_video"):
            self._config.option.video = "retain-on-failure"

    def _is_unset(self, option: str) -> bool:
        return getattr(self._config.option, option, None) == "off" and f"--{option}" not in self._given

    def _suite_has(self, code: bytes) -> bool:
        for module in list(sys.modules.values()):
            with contextlib.suppress(Exception):  # anything can be in sys.modules
                file = vars(module)["__file__"]
                if self._channel.is_own(file) and code in Path(file).read_bytes():
                    return True
        return False

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:
        outcome = yield
        if fixturedef.argname == "output_path" and not outcome.excinfo and isinstance(outcome.get_result(), str):
            self._folder = Path(outcome.get_result())

    def take(self, item: pytest.Item) -> list[Record]:
        """Copies, because the next attempt may write to the same paths."""
        folder, self._folder = self._folder, None
        if not hasattr(self._config.option, "tracing"):
            return []
        output = self._config.invocation_params.dir / self._config.getoption("--output", "")
        if folder is None and "slugify" in sys.modules:  # before that fixture existed
            folder = output / importlib.import_module("slugify").slugify(item.nodeid)[:255]
        if folder is None or not folder.is_relative_to(output):  # a suite's own fixture of that name
            return []
        attachments = []
        for file in sorted(folder.rglob("*")):
            with contextlib.suppress(OSError):
                if file.is_file() and (version := (file, file.stat().st_mtime_ns)) not in self._taken:
                    self._taken.add(version)
                    copy = shutil.copy(file, tempfile.mkdtemp(dir=self._channel.folder))
                    name = next((name for shape, name in _NAMES.items() if re.fullmatch(shape, file.name)), file.name)
                    attachments.append({"name": name, "file": str(copy)})
        return attachments
