import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.runner.harness import NEWEST, installed, write


class Laptop:
    """The `testrun` command, with a suite and a home of its own."""

    def __init__(self, folder):
        self.folder, self.suite = folder, folder / "my suite"
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("PLAYWRIGHT_")}
        self.env |= {"XDG_CACHE_HOME": str(folder / "cache"), "TMPDIR": str(folder / "tmp"), "OUT": str(folder)}
        self.processes = []
        self.suite.mkdir()
        (folder / "tmp").mkdir()

    def write(self, files, *, playwright=True, version=NEWEST):
        write(self.suite, files)
        if playwright:
            (self.suite / "node_modules").symlink_to(installed(version) / "node_modules")

    def file(self, **spec):
        document = {"apiVersion": "testrun.dev/v1alpha1", "kind": "TestRun", "metadata": {"name": "e2e"}, "spec": spec}
        (self.folder / "run.yaml").write_text(yaml.safe_dump(document))
        return self.folder / "run.yaml"

    def start(self, *args, **options):
        command = [Path(sys.executable).with_name("testrun"), *args]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
        self.processes.append(subprocess.Popen(command, cwd=self.suite, env=self.env, **options))
        return self.processes[-1]

    def finish(self):
        self.stdout, self.stderr = self.processes[-1].communicate(timeout=120)
        return self.processes[-1].returncode

    def call(self, *args):
        self.start(*args)
        return self.finish()

    def run(self, *args):
        """The exit code and the report of a local run."""
        code = self.call("run", "--local", "-o", "json", *args)
        assert self.stdout, self.stderr
        return code, json.loads(self.stdout)


@pytest.fixture
def laptop(tmp_path):
    laptop = Laptop(tmp_path)
    yield laptop
    for process in laptop.processes:
        process.terminate()
        process.wait(60)
