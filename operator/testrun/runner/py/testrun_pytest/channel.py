"""The framework's side of the runner's channel.py."""

from __future__ import annotations

import json
import os
import re
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .masking import Masking

Record = dict[str, Any]

# A frame as pytest shows it, or as Python does.
_PLACE = re.compile(r'^([^\s:][^:\n]*\.py):(\d{1,9}):|File "([^"\n]+)", line (\d{1,9})', re.MULTILINE)


class Channel:
    def __init__(self) -> None:
        self.folder = Path(os.environ["TESTRUN_CHANNEL"])
        self.settings: Record = json.loads((self.folder / "pytest.json").read_bytes())
        self.masking = Masking(self.settings["secrets"])
        self._working_dir = Path.cwd()
        # Opened once, so that a test which fakes the file system does not get the records.
        self._records = (self.folder / "records.jsonl").open("ab", buffering=0)
        self._closed = threading.Event()  # also to wait on, as tests replace time.sleep
        self._watcher: threading.Thread | None = None

    def record(self, kind: str, **fields: object) -> None:
        self._records.write(json.dumps({"type": kind, **fields}).encode() + b"\n")

    def error(self, text: str) -> None:
        """One outside tests. Its place is the last of the source's own files that its traceback names."""
        place = {}
        for found in _PLACE.finditer(text):
            file = os.path.normpath(self._working_dir / (found[1] or found[3]))
            if self.is_own(file) and not file.endswith(">"):
                place = {"file": file, "line": int(found[2] or found[4])}
        self.record("error", message=self.masking.text(text)[-self.settings["maxText"] :], **place)

    def is_own(self, file: str | Path) -> bool:
        """Whether it is a file of the source, rather than of a dependency."""
        path = Path(file)
        return path.is_relative_to(self.settings["root"]) and "site-packages" not in path.parts

    def wait_for_share(self) -> list[str]:
        file = self.folder / "share.json"
        while not file.exists():
            self._closed.wait(0.01)
        return list(json.loads(file.read_bytes())["tests"])

    def answer_releases(self, release: Callable[[list[str]], list[str]]) -> None:
        def watch() -> None:
            while not self._closed.wait(0.1):
                try:
                    taken = (self.folder / "release.json").replace(self.folder / "release.taken")
                except OSError:
                    continue
                self.record("released", ids=release(json.loads(taken.read_bytes())["tests"]))

        self._watcher = threading.Thread(target=watch, name="testrun", daemon=True)
        self._watcher.start()

    def close(self) -> None:
        self._closed.set()
        if self._watcher:
            self._watcher.join()
        self._records.close()
