"""The source, and the environment in which its dependencies are installed and its tests run."""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from testrun.runner import source, versions
from testrun.runner.pod import Pod
from testrun.runner.problems import ProblemError
from testrun.runner.processes import Finished, Supervisor
from testrun.runner.stopping import Stop, StoppedError
from testrun.runner.text import log, tail

# npm follows a usage error with pages of help, which would push the cause out of the message.
_NPM_NOISE = re.compile(
    r"^npm (?:error|ERR!) (?:Clean install a project(?:\nnpm .*)*|A complete log.*)|^npm (?:notice|warn deprecated).*",
    re.MULTILINE,
)


class Workspace:
    def __init__(self, pod: Pod, supervisor: Supervisor, stop: Stop) -> None:
        self.pod, self.assignment, self.supervisor, self.stop = pod, pod.assignment, supervisor, stop
        self.source = source.prepare(pod, stop)
        self.env = {"npm_config_update_notifier": "false", "COREPACK_ENABLE_DOWNLOAD_PROMPT": "0", **os.environ}
        self.env |= {"TESTRUN_ID": self.assignment.run_id, "TESTRUN_NAME": self.assignment.run_name}
        if url := self.assignment.base_url:
            self.env |= {"BASE_URL": url, "PLAYWRIGHT_TEST_BASE_URL": url}

    def install(self, command: Sequence[str], folder: Path, shown: str = "") -> Finished:
        self.require(command[0])
        shown = shown or (command[2] if command[0] == "sh" else shlex.join(command))
        log(f"Installing: {shown}")
        finished = self.run(command, folder, quiet=False)
        if finished.code:
            raise ProblemError(
                "InstallFailed",
                f"`{shown}` failed with {finished.how}. Fix the cause below, or change spec.install.\n"
                + tail(_NPM_NOISE.sub("", finished.output)),
            )
        return finished

    def run(self, command: Sequence[str], folder: Path, *, quiet: bool = True) -> Finished:
        finished = self.supervisor.run(command, cwd=folder, env=self.env, stop=self.stop.is_due, quiet=quiet)
        if finished.stopped:
            raise StoppedError
        return finished

    def image(self) -> versions.Image:
        return versions.inspect_image(self.assignment.image, self.env.get("PLAYWRIGHT_BROWSERS_PATH", ""))

    def extend_path(self, folders: Sequence[Path]) -> None:
        self.env["PATH"] = os.pathsep.join([*map(str, folders), self.env.get("PATH", os.defpath)])

    def has(self, program: str) -> bool:
        return shutil.which(program, path=self.env.get("PATH")) is not None

    def require(self, program: str) -> None:
        if self.has(program):
            return
        if self.assignment.source == "local":
            raise ProblemError("InstallFailed", f"There is no `{program}` on the PATH. Install it.")
        raise ProblemError(
            "ImageUnsupported",
            f"The image {self.assignment.image} has no `{program}` on its PATH. "
            "Add it, or set spec.image to the official Playwright image for the suite's language.",
        )
