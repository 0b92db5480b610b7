"""One entry of the dependency cache. No request is repeated, and no failure ends the run: installing always works."""

import contextlib
import hashlib
import http.client
import json
import os
import re
import shutil
import tempfile
import threading
import time
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import BinaryIO

from testrun.runner import trees, zstd
from testrun.runner.client import Client
from testrun.runner.text import log
from testrun.runner.workspace import Workspace

_FORMAT = 1  # a change to what entries hold, or how, needs the next number
_FAILURES = (OSError, ValueError, http.client.HTTPException, zstd.DamagedError)


class UncachableError(Exception):
    """Says why the cache could change this install's result."""


def is_on(workspace: Workspace) -> bool:
    return workspace.assignment.cache and workspace.assignment.source != "local"


def shows_secret(workspace: Workspace, addresses: Iterable[bytes]) -> bool:
    """Managers note where each package came from. All else in an entry is from the packages' own tarballs."""
    lines = b"\n".join(addresses)
    return bool(re.search(rb"(?m)^https?://(?:[^/\n]*@|.*\?)", lines)) or workspace.pod.redactor.data(lines) != lines


class Entry:
    def __init__(self, workspace: Workspace, inputs: object, base: Path, roots: Collection[str]) -> None:
        """It holds the folders `roots` under `base`, which `inputs` and the platform must fully determine."""
        try:
            zstd.library()
        except OSError:
            raise UncachableError("the image has no libzstd") from None
        for root in (base / root for root in roots):
            if os.path.lexists(root):
                raise UncachableError(f"{root} is there already")
            if not root.parent.resolve().is_relative_to(base.resolve()):
                raise UncachableError(f"{root} is outside {base}")
        self._workspace, self._base, self._roots = workspace, base, roots
        self._client = Client(workspace.pod, workspace.stop)
        identity = [_FORMAT, workspace.assignment.image, os.uname().machine, _libc(), inputs]
        self._path = "/cache/" + hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
        self._reachable = False

    def restore(self) -> bool:
        started = time.monotonic()
        try:
            with self._client.attempt("GET", self._path) as response:
                self._reachable = True
                if response.status != 200:
                    log(f"Cache: not restored, as {'there is no entry' if response.status == 404 else _why(response)}.")
                    return False
                megabytes = (response.length or 0) / 1e6
                trees.unpack(response, self._base, self._roots)
        except _FAILURES as error:
            log(f"Cache: not restored, as the entry cannot be read: {error}.")
            self.remove_folders()
            return False
        log(f"Cache: restored {megabytes:.1f} MB in {time.monotonic() - started:.1f} s.")
        return True

    def remove_folders(self) -> None:
        for root in self._roots:
            shutil.rmtree(self._base / root, ignore_errors=True)

    def claim(self) -> bool:
        """Whether this is the one pod of its run that saves the entry."""
        if self._reachable:
            with contextlib.suppress(*_FAILURES), self._client.attempt("POST", self._path) as response:
                return response.status == 200 and json.load(response) == {"granted": True}
        return False

    def capture(self) -> BinaryIO | None:
        """The folders as they are now, in a file with no name for scripts or tests to find it by."""
        file = tempfile.TemporaryFile(dir=self._workspace.pod.work_dir)  # noqa: SIM115
        try:
            trees.pack(self._base, self._roots, file)
            file.flush()
        except OSError as error:
            log(f"Cache: not saved: {error}.")
            with contextlib.suppress(OSError):
                file.close()
            return None
        return file

    def save(self, captured: BinaryIO) -> None:
        """In the background. The runner waits for it only to exit."""
        threading.Thread(target=self._upload, args=(captured,)).start()

    def _upload(self, captured: BinaryIO) -> None:
        size = captured.tell()
        try:
            with captured, self._client.attempt("PUT", self._path, captured) as response:
                saved = response.status == 204
                log(f"Cache: saved {size / 1e6:.1f} MB." if saved else f"Cache: not saved, as {_why(response)}.")
        except _FAILURES as error:
            log(f"Cache: not saved: {error}.")


def _why(response: http.client.HTTPResponse) -> str:
    return f"the operator answers {response.status}: {response.read(300).decode(errors='replace').strip()}"


def _libc() -> str | None:
    with contextlib.suppress(ValueError, OSError):  # musl
        return os.confstr("CS_GNU_LIBC_VERSION")
    return None
