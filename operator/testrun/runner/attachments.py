"""Uploads traces, screenshots and videos in the background, as tests produce them."""

import contextlib
import os
import queue
import re
import threading
from pathlib import Path, PurePosixPath

from testrun.runner import protocol, scrubbing
from testrun.runner.client import Client, GoneError
from testrun.runner.redaction import Redactor
from testrun.runner.text import log


def artifact_path(shard: int, number: int, name: str, file_name: str) -> str:
    """The shard and a running number make it unique; the attachment's name and extension make it recognisable."""
    suffix = PurePosixPath(file_name).suffix
    if not re.fullmatch(r"\.[A-Za-z0-9]{1,10}", suffix):
        suffix = ""
    stem = re.sub(r"[^A-Za-z0-9_.]+", "-", name.removesuffix(suffix))[:100].strip("-.") or "attachment"
    return f"{protocol.ATTACHMENTS}/shard-{shard}/{number}-{stem}{suffix}"


class Attachments:
    def __init__(self, client: Client, shard: int, folder: Path) -> None:
        self._client, self._shard, self._folder = client, shard, folder
        self._count = 0
        self.core: Path | None = None  # the playwright-core whose trace viewer is yet to be stored
        self._queue: queue.Queue[tuple[str, Path, Redactor]] = queue.Queue()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def add(self, name: str, file: Path, redactor: Redactor) -> str | None:
        """Queue a file and return its artifact path, or None when there is no such file."""
        self._count += 1
        path = artifact_path(self._shard, self._count, name, file.name)
        try:
            if not file.is_file():
                return None
        except OSError:
            return None
        # A second name keeps the content when Playwright clears the test's folder before its turn comes.
        with contextlib.suppress(OSError):
            os.link(file.resolve(), link := self._folder / PurePosixPath(path).name)
            file = link
        self._queue.put((path, file, redactor))
        return path

    def drain(self) -> None:
        while self._queue.unfinished_tasks and self._thread.is_alive() and not self._client.gone:
            self._thread.join(0.01)

    def _store_viewer(self) -> None:
        """Only a merged report comes with one, and that is late, or for pytest never."""
        core, self.core = self.core, None
        viewer, index = core and core / "lib/vite/traceViewer", PurePosixPath(protocol.VIEWER_INDEX)
        if viewer:
            for file in sorted(filter(Path.is_file, viewer.rglob("*")), key=lambda file: file.name == index.name):
                self._client.upload(str(index.parent / file.relative_to(viewer)), file)

    def _run(self) -> None:
        with contextlib.suppress(GoneError):
            while True:
                path, file, redactor = self._queue.get()
                try:
                    self._client.upload(path, scrubbing.scrub(file, self._folder / "redacted", redactor))
                except scrubbing.UnreadableError as error:
                    log(f"{path} was not stored: {error}")
                if path.endswith("trace.zip"):
                    self._store_viewer()
                if file.parent == self._folder:
                    file.unlink(missing_ok=True)
                self._queue.task_done()
