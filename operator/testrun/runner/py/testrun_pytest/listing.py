"""Describes the collected tests."""

from __future__ import annotations

import hashlib
import json
import os
from collections import Counter
from pathlib import Path

import pytest

from .channel import Channel, Record


def worker_file(channel: Channel, worker: str) -> Path:
    return channel.folder / f"tests-{worker}.json"


class Listing:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self.tests: dict[pytest.Item, Record] = {}

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """After every plugin has selected and ordered them, and before a worker says that it is ready."""
        seen: Counter[str] = Counter()
        for item in session.items:
            seen[item.nodeid] += 1
            self.tests[item] = self._describe(item, seen[item.nodeid])
        if worker := getattr(session.config, "workerinput", None):
            content = {"pid": os.getpid(), "tests": [self.tests[item] for item in session.items]}
            worker_file(self._channel, worker["workerid"]).write_text(json.dumps(content))

    def _describe(self, item: pytest.Item, occurrence: int) -> Record:
        file, line, _ = item.reportinfo()
        if line is None or not self._channel.is_own(str(file)):
            file, line = item.path, -1
        browser = getattr(getattr(item, "callspec", None), "params", {}).get("browser_name")
        below_file = [node for node in item.listchain() if node is item or isinstance(node, pytest.Class)]
        marks = item.iter_markers("xdist_group")
        return {
            "id": hashlib.sha256(f"{item.nodeid} {occurrence}".encode(errors="replace")).hexdigest()[:24],
            "project": browser if isinstance(browser, str) else "",
            "file": str(file),
            "line": line + 1,
            "titles": [self._channel.masking.title(node.name) for node in below_file],
            # These stay within the plugin.
            "nodeid": item.nodeid,
            "module": str(item.path),
            "parent": item.parent.nodeid if item.parent else "",
            "marks": sorted({str(mark.args[0] if mark.args else mark.kwargs.get("name", "default")) for mark in marks}),
        }
