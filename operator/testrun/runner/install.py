"""Takes a pod from its source to a suite that is ready to run."""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from testrun.runner import lockfiles, packages, source, versions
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


@dataclass(frozen=True)
class Suite:
    source: source.Source
    playwright: packages.Playwright
    env: dict[str, str]

    def command(self, *arguments: str) -> list[str]:
        """Straight to `node`: npx would swallow the SIGINT that makes Playwright write its reports."""
        return ["node", str(self.playwright.cli), *arguments]


def prepare(pod: Pod, supervisor: Supervisor, stop: Stop) -> Suite:
    return _Installer(pod, supervisor, stop).prepare()


class _Installer:
    def __init__(self, pod: Pod, supervisor: Supervisor, stop: Stop) -> None:
        self._assignment, self._supervisor, self._stop = pod.assignment, supervisor, stop
        self._source = source.prepare(pod)
        self._env = {"npm_config_update_notifier": "false", "COREPACK_ENABLE_DOWNLOAD_PROMPT": "0", **os.environ}

    def prepare(self) -> Suite:
        self._require("node")
        install = self._assignment.install
        # As `npx` would, so that a command in spec.install or webServer can name the project's own tools.
        self._extend_path([folder / "node_modules" / ".bin" for folder in source.lineage(self._source.working_dir)])
        if install == "auto":
            self._install_automatically()
        elif install != "none":
            self._install(["sh", "-c", install], self._source.working_dir)

        playwright = self._playwright()
        if not playwright:
            advice = "Add it to package.json and the lockfile" if install == "auto" else "Change spec.install"
            raise ProblemError(
                "InstallFailed",
                f"@playwright/test is not installed for the working directory. {advice}, "
                "or set spec.workingDir to the package that has it.",
            )
        if problem := versions.mismatch(playwright.version, versions.wanted_browsers(playwright), self._image()):
            raise ProblemError(problem.reason, problem.message)
        return Suite(self._source, playwright, self._env)

    def _install_automatically(self) -> None:
        if self._assignment.source == "image" and self._playwright():
            return
        folders = self._source.folders()
        locked = next((folder for folder in folders if _lockfiles(folder)), None)
        package = packages.nearest_package(folders)
        if locked:
            self._install_locked(locked)
        # A package below the lockfile need not be one of its workspaces.
        if package and (not locked or (package != locked and not self._playwright())):
            self._install(["npm", "install", *lockfiles.NPM_FLAGS], package)
        if not locked and not self._playwright():
            wanted = f"@playwright/test@{self._image().version or 'latest'}"
            folder = package or self._source.root
            self._install(["npm", "install", "--no-save", f"--prefix={folder}", *lockfiles.NPM_FLAGS, wanted], folder)

    def _install_locked(self, folder: Path) -> None:
        declared = packages.read_object(folder / "package.json").get("packageManager", "")
        manager = lockfiles.choose(_lockfiles(folder), str(declared))
        self._env.update(manager.env)
        name = manager.command[0]
        if manager.package and not (self._has(name) and re.fullmatch(manager.accepts, self._version(name, folder))):
            # npx reads the project's .npmrc. --force overrides a devEngines rule against npm, which installs nothing.
            fetch = ["npx", "--yes", "--force", f"--package={manager.package}", "--call", f"command -v {name}"]
            program = self._install(fetch, folder).stdout.strip().rpartition("\n")[2]
            self._extend_path([Path(program).parent])
        self._install(manager.command, folder)

    def _install(self, command: Sequence[str], folder: Path) -> Finished:
        self._require(command[0])
        shown = command[2] if command[0] == "sh" else shlex.join(command)
        log(f"Installing: {shown}")
        finished = self._run(command, folder, quiet=False)
        if finished.code:
            raise ProblemError(
                "InstallFailed",
                f"`{shown}` failed with {finished.how}. Fix the cause below, or change spec.install.\n"
                + tail(_NPM_NOISE.sub("", finished.output)),
            )
        return finished

    def _version(self, program: str, folder: Path) -> str:
        return self._run([program, "--version"], folder, quiet=True).stdout.strip()

    def _run(self, command: Sequence[str], folder: Path, quiet: bool) -> Finished:
        finished = self._supervisor.run(command, cwd=folder, env=self._env, stop=self._stop.is_due, quiet=quiet)
        if finished.stopped:
            raise StoppedError
        return finished

    def _extend_path(self, folders: list[Path]) -> None:
        self._env["PATH"] = os.pathsep.join([*map(str, folders), self._env.get("PATH", os.defpath)])

    def _has(self, program: str) -> bool:
        return shutil.which(program, path=self._env.get("PATH")) is not None

    def _require(self, program: str) -> None:
        if not self._has(program):
            raise ProblemError(
                "ImageUnsupported",
                f"The image {self._assignment.image} has no `{program}` on its PATH. "
                "Add it, or set spec.image to Playwright's official image for Node.js.",
            )

    def _playwright(self) -> packages.Playwright | None:
        return packages.find_playwright(self._source.working_dir, self._env.get("NODE_PATH", ""))

    def _image(self) -> versions.Image:
        return versions.inspect_image(self._assignment.image, self._env.get("PLAYWRIGHT_BROWSERS_PATH", ""))


def _lockfiles(folder: Path) -> dict[str, str]:
    found = {}
    for name in lockfiles.LOCKFILES:
        if (folder / name).is_file():
            with (folder / name).open(encoding="utf-8", errors="replace") as file:
                found[name] = file.read(1000)
    return found
