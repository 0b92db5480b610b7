"""Takes a workspace to a Python suite or script that is ready to run."""

import json
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from testrun.runner import pyprojects, versions
from testrun.runner.problems import ProblemError
from testrun.runner.protocol import Wanted
from testrun.runner.text import log, tail
from testrun.runner.workspace import Workspace

_OLDEST_PYTEST = 7
_REQUIREMENTS = ("*requirements*.txt", "requirements/*.txt", "test*/requirements.txt", "e2e/requirements.txt")
_PIP = ("-m", "pip", "install", "--disable-pip-version-check", "--no-input", "--no-compile", "--progress-bar=off")

# These run in the suite's interpreter, which need not be the runner's.
_INSPECT = """
import importlib.metadata as metadata, json, site, sys
found = {}
for name in ("pip", "playwright", "pytest"):
    for each in metadata.distributions(name=name):
        found.setdefault(name, [each.version, str(each.locate_file(name))])
folders = [*site.getsitepackages(), site.getusersitepackages()]
print(json.dumps([sys.executable, [folder for folder in sys.path if folder in folders], found]))
"""
_READ_TOML = """
import importlib, json, pathlib, sys
toml = importlib.import_module("tomllib" if sys.version_info >= (3, 11) else "pip._vendor.tomli")
document = toml.loads(pathlib.Path("pyproject.toml").read_text("utf-8-sig"))
document["tool"] = {name: table for name, table in document.get("tool", {}).items() if name in ("poetry", "uv")}
print(json.dumps(document, default=str))
"""


@dataclass(frozen=True)
class Python:
    program: str
    site_folders: list[str]
    packages: dict[str, list[str]]  # the version and the folder of pip, playwright and pytest, where installed

    @property
    def version(self) -> str:
        """Playwright's, if it is installed."""
        return self.packages.get("playwright", [""])[0]

    @property
    def core(self) -> Path | None:
        return Path(self.packages["playwright"][1], "driver/package") if self.version else None

    @property
    def browsers(self) -> set[str]:
        """The folders that its Playwright looks for, such as chromium-1194."""
        return versions.browsers_of(self.core)


def prepare(workspace: Workspace, *, pytest: bool) -> Python:
    """Afterwards the workspace's `python` is the suite's."""
    return _Installer(workspace, pytest).prepare()


class _Installer:
    def __init__(self, workspace: Workspace, pytest: bool) -> None:
        self._workspace, self._source, self._assignment = workspace, workspace.source, workspace.assignment
        self._needed, self._fallback = ("pytest", "pytest-playwright") if pytest else ("playwright", "playwright")
        self._image = workspace.image()
        self._scratch = workspace.pod.scratch("python")

    def prepare(self) -> Python:
        workspace, install = self._workspace, self._assignment.install
        may_be_installed = self._assignment.source in ("image", "local")
        own = (folder / ".venv" for folder in self._source.folders() if (folder / ".venv/bin/python3").exists())
        if may_be_installed and not workspace.env.get("VIRTUAL_ENV") and (venv := next(own, None)):
            self._activate(venv)
        workspace.require("python3")
        python = self._inspect()
        if install != "none" and not (install == "auto" and may_be_installed and self._needed in python.packages):
            self._activate(self._venv("venv", python))
            if install == "auto":
                self._install_automatically(python)
            else:
                workspace.install(["sh", "-c", install], self._source.working_dir)
            python = self._inspect()
        self._check(python)
        return python

    def _check(self, python: Python) -> None:
        if self._needed == "pytest":
            if "pytest" not in python.packages:
                auto = self._assignment.install == "auto"
                advice = "Add pytest-playwright to the project and its lockfile" if auto else "Change spec.install"
                message = f"pytest is not installed. {advice}, or set spec.workingDir to the project that has it."
                raise ProblemError("InstallFailed", message)
            version = python.packages["pytest"][0]
            if versions.release(version) < (_OLDEST_PYTEST,):
                message = f"The suite uses pytest {version}, and the oldest supported is {_OLDEST_PYTEST}. Upgrade it."
                raise ProblemError("VersionMismatch", message)
        if python.version and (problem := versions.mismatch(python.version, python.browsers, self._image, python=True)):
            raise ProblemError(problem.reason, problem.message, Wanted("pytest", python.version))

    def _venv(self, name: str, base: Python) -> Path:
        """It also sees the packages of `base`, and so needs no pip of its own: the official image has no ensurepip."""
        venv, has_pip = self._scratch / name, "pip" in base.packages
        command = [base.program, "-I", "-m", "venv", *["--without-pip"] * has_pip, str(venv)]
        if self._assignment.source == "local":
            self._ask(command, "create a virtual environment")
        # An image with none of these was not made for Python, as Playwright's for Node.js was not.
        elif not (base.packages or self._workspace.has("uv")) or self._workspace.run(command, self._scratch).code:
            raise ProblemError(
                "ImageUnsupported",
                f"The Python of the image {self._assignment.image} lacks pip or venv. "
                "Add them, or set spec.image to Playwright's official image for Python.",
            )
        lines = [f"import site; site.addsitedir({folder!a})\n" for folder in base.site_folders]
        for folder in venv.glob("lib/*/site-packages"):
            (folder / "zz-image.pth").write_text("".join(lines))  # last, so that the project's own come first
        for pip in (venv / "bin" / "pip", venv / "bin" / "pip3"):
            pip.write_text('#!/bin/sh\nexec "$(dirname "$0")/python" -m pip "$@"\n')
            pip.chmod(0o755)
        return venv

    def _activate(self, venv: Path) -> None:
        self._workspace.extend_path([venv / "bin"])
        self._workspace.env |= {"VIRTUAL_ENV": str(venv), "UV_PROJECT_ENVIRONMENT": str(venv)}

    def _install_automatically(self, base: Python) -> None:
        folders = self._source.folders()
        for folder in folders:
            project, files = pyprojects.project(self._pyproject(folder)), _requirement_files(folder)
            if project and self._has_uv_lock(folder):
                chosen = [
                    *(f"--group={name}" for name in project.groups),
                    *(f"--extra={name}" for name in project.extras),
                ]
                self._workspace.install([self._tool("uv", base), "sync", "--frozen", *chosen], folder)
                return
            if project and (project.is_poetrys or (folder / "poetry.lock").is_file()):
                chosen = [
                    *(f"--with={name}" for name in project.groups),
                    *(f"--extras={name}" for name in project.extras),
                ]
                self._workspace.install([self._tool("poetry", base), "install", "--no-interaction", *chosen], folder)
                return
            # Apart, because a file with hashes allows nothing without one beside it.
            if files:
                self._pip([f"--requirement={file}" for file in files], folder)
            package = []
            if (folder / "setup.py").is_file() or (project and project.is_package):
                extras = project.extras if project else ["test", "tests", "testing", "dev"]
                package = [f"--editable=.[{','.join(extras)}]" if extras else "--editable=."]
            if wanted := [*package, *(project.requirements if project else [])]:
                self._pip(wanted, folder)
            if files or wanted:
                break
        if self._needed not in self._inspect().packages:
            self._pip([self._fallback], self._source.working_dir)

    def _has_uv_lock(self, project: Path) -> bool:
        locked = (f for f in self._source.folders() if project.is_relative_to(f) and (f / "uv.lock").is_file())
        return any(folder == project or pyprojects.is_workspace(self._pyproject(folder)) for folder in locked)

    def _pip(self, wanted: Sequence[str], folder: Path) -> None:
        """With the image's Playwright, if the suite allows that."""
        command = ["python3", *_PIP, *wanted]
        if self._image.version:
            constraint = self._scratch / "constraint.txt"
            constraint.write_text(versions.python_requirement(self._image.version))
            try:
                self._workspace.install([*command, f"--constraint={constraint}"], folder)
                return
            except ProblemError as error:
                if not re.search(r"ResolutionImpossible|No matching distribution found for playwright", str(error)):
                    raise
                log(f"Trying again without the image's Playwright, {self._image.version}.")
        self._workspace.install(command, folder)

    def _tool(self, name: str, base: Python) -> str:
        if not self._workspace.has(name):
            programs = self._venv(name, base) / "bin"
            self._workspace.install([str(programs / "python"), *_PIP, name], self._scratch)
            if shutil.which(name, path=programs):
                return str(programs / name)
        return name

    def _pyproject(self, folder: Path) -> Any:
        if not (folder / "pyproject.toml").is_file():
            return {}
        return json.loads(self._ask(["python3", "-I", "-c", _READ_TOML], "read pyproject.toml", folder))

    def _inspect(self) -> Python:
        return Python(*json.loads(self._ask(["python3", "-c", _INSPECT], "list its packages")))

    def _ask(self, command: Sequence[str], purpose: str, folder: Path | None = None) -> str:
        """The last line that it prints."""
        finished = self._workspace.run(command, folder or self._scratch)
        if finished.code:
            raise ProblemError("InstallFailed", f"Python could not {purpose}.\n{tail(finished.output, 500)}")
        return finished.stdout.strip().rpartition("\n")[2]


def _requirement_files(folder: Path) -> list[str]:
    files = (file for pattern in _REQUIREMENTS for file in folder.glob(pattern) if file.is_file())
    # Windows PowerShell saves `pip freeze` as UTF-16.
    contents = {str(file.relative_to(folder)): file.read_bytes().decode("ascii", "ignore") for file in files}
    return pyprojects.requirement_files({path: text.replace("\0", "") for path, text in contents.items()})
