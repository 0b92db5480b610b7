"""Runs git so that it never prompts, never hangs and never shows a credential."""

import contextlib
import os
import time
from pathlib import Path

from testrun.runner.credentials import Access
from testrun.runner.pod import Pod
from testrun.runner.problems import ProblemError
from testrun.runner.processes import Supervisor
from testrun.runner.redaction import Redactor
from testrun.runner.stopping import Stop
from testrun.runner.text import tail

_ENV = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "GIT_LFS_SKIP_SMUDGE": "1",  # large files come afterwards, in one batch
    "LC_ALL": "C",  # failures are told apart by their text
}
# The empty helper drops any that the image configures, which might store the credential.
_CONFIG = ["credential.helper=", "gc.auto=0", "maintenance.auto=false"]


class GitError(Exception):
    """Carries the end of git's output."""


class Git:
    def __init__(self, pod: Pod, access: Access, stop: Stop) -> None:
        self.folder = pod.source_dir
        self._access, self._stall_seconds = access, pod.stall_seconds
        self._supervisor, self._stop = Supervisor(Redactor(access.secrets)), stop

    def run(self, *arguments: str) -> str:
        """Return what it printed."""
        config = [word for setting in (*_CONFIG, *self._access.config) for word in ("-c", setting)]
        watch = _StallWatch(self.folder, self._stall_seconds)
        finished = self._supervisor.run(
            ["git", *config, *arguments],
            cwd=self.folder,
            env={**os.environ, **_ENV, **self._access.env},
            stop=lambda: self._stop.is_due() or watch.is_stalled(),
            quiet=True,
            on_output=watch.reset,
        )
        self._supervisor.end_all()
        if self._stop.is_due():
            raise ProblemError("CloneFailed", "The pod was stopped while it was cloning.")
        if finished.stopped:
            raise ProblemError(
                "CloneFailed",
                f"The clone stalled: nothing arrived for {self._stall_seconds:g} seconds. "
                "Check the git server, and that the pod may reach it.",
            )
        if finished.code:
            raise GitError(tail(finished.output, 1000))
        return finished.stdout


class _StallWatch:
    """Git has a timeout for http only. Some transfers print no progress, so a growing folder counts as life too."""

    def __init__(self, folder: Path, seconds: float) -> None:
        self._folder, self._seconds = folder, seconds
        self.reset()

    def reset(self) -> None:
        self._alive_at = time.time()

    def is_stalled(self) -> bool:
        if time.time() - self._alive_at < self._seconds:
            return False
        for entry in self._folder.rglob("*"):
            with contextlib.suppress(OSError):
                self._alive_at = max(self._alive_at, entry.lstat().st_ctime)
        return time.time() - self._alive_at >= self._seconds
