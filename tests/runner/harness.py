"""Runs the real archive as a pod would, in folders of the test's own."""

import dataclasses
import fcntl
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from testrun.runner import protocol
from tests.runner.recorder import TOKEN, Recorder

VERSIONS = ["1.42.0", "1.56.1", "1.66.1"]
NEWEST = VERSIONS[-1]
IMPORT = "import { test, expect } from '@playwright/test';\n"
PASSING = {"a.spec.ts": IMPORT + "test('passes', () => {});"}

_CACHE = Path(__file__).parents[2] / ".cache" / "playwright"


def installed(version: str) -> Path:
    """A package with that @playwright/test. The lock lets pytest-xdist's workers share one install."""
    folder = _CACHE / version
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "done").exists():
            (folder / "package.json").write_text("{}")
            command = ["npm", "install", "--save-dev", "--save-exact", "--no-audit", f"@playwright/test@{version}"]
            subprocess.run(command, cwd=folder, check=True)
            (folder / "done").touch()
    return folder


def write(folder: Path, files: dict[str, str]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


class Runner:
    def __init__(self, folder: Path, archive: Path, operator: Recorder) -> None:
        self.folder, self._archive, self._operator = folder, archive, operator
        self.app = folder / "app"  # the image's WORKDIR, and the ConfigMap's mount
        self.work = folder / "work"
        self.cwd = self.app
        self.options: list[str] = []
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(("PLAYWRIGHT_", "GIT_"))}
        self.env |= {"CI": "true", "TESTRUN_POD": "pod-0", "TESTRUN_CPUS": "2", "OUT": str(folder)}
        self.env |= {"npm_config_prefer_offline": "true"}
        self.processes: list[subprocess.Popen[bytes]] = []
        self.app.mkdir()

    @property
    def log(self) -> str:
        return (self.folder / "log").read_text(errors="replace")

    def suite(self, files: dict[str, str], version: str = NEWEST) -> None:
        write(self.app, files)
        (self.app / "node_modules").symlink_to(installed(version) / "node_modules")

    def program(self, name: str, script: str) -> None:
        """Put a shell script first on the PATH."""
        write(self.folder / "bin", {name: f"#!/bin/sh\n{script}\n"})
        (self.folder / "bin" / name).chmod(0o755)
        self.env["PATH"] = f"{self.folder / 'bin'}:{self.env['PATH']}"

    def start(
        self, command: str = "test", /, *, shard: int = 0, same_pod: bool = False, **fields: Any
    ) -> subprocess.Popen[bytes]:
        usual = protocol.Assignment(self._operator.url, "image", "shop:1", 1, time.time() + 300, grace_seconds=30)
        assignment = json.dumps(dataclasses.asdict(dataclasses.replace(usual, **fields)))
        write(self.folder / "run", {protocol.ASSIGNMENT_FILE: assignment, protocol.TOKEN_FILE: TOKEN})
        if not same_pod:
            shutil.rmtree(self.work, ignore_errors=True)
            self.work.mkdir()
        paths = {
            "run-dir": self.folder / "run",
            "work-dir": self.work,
            "config-map-dir": self.app,
            "credential-dir": self.folder / "credential",
            "cgroup-dir": self.folder / "cgroup",
            "termination-log": self.folder / "termination-log",
        }
        options = [f"--{name}={path}" for name, path in paths.items()] + self.options
        with (self.folder / "log").open("wb") as log:
            process = subprocess.Popen(
                [sys.executable, "-I", "-S", self._archive, command, *options],  # -S: the standard library alone
                cwd=self.cwd,
                env={**self.env, "JOB_COMPLETION_INDEX": str(shard)},
                stdout=log,
                stderr=log,
            )
        self.processes.append(process)
        return process

    def wait(self, code: int = 0) -> None:
        assert self.processes[-1].wait(180) == code, self.log

    def run(self, command: str = "test", /, *, code: int = 0, **fields: Any) -> None:
        self.start(command, **fields)
        self.wait(code)
