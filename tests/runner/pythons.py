"""Interpreters with pytest, and the runner's side of the plugin's channel."""

import fcntl
import json
import os
import subprocess
import sys
from pathlib import Path

import testrun.runner
from tests.runner.harness import write
from tests.runner.recorder import wait_until

PACKAGES = {
    "old": ["pytest==7.0.1", "pytest-xdist==2.5.0", "pytest-rerunfailures==10.2", "setuptools<80"],
    "new": [
        "pytest==9.2.0",
        "pytest-xdist==3.9.0",
        "pytest-rerunfailures==16.7",
        "pytest-randomly==5.1.0",
        "pytest-playwright==0.10.0",
        "playwright==1.66.1",
    ],
}
_CACHE = Path(__file__).parents[2] / ".cache" / "pytest"


def python_with(name):
    """The lock lets pytest-xdist's workers share one install."""
    _CACHE.mkdir(parents=True, exist_ok=True)
    venv, wanted = _CACHE / name, " ".join(PACKAGES[name])
    with (_CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (venv / "done").exists() or (venv / "done").read_text() != wanted:
            subprocess.run([sys.executable, "-m", "venv", "--clear", "--without-pip", venv], check=True)
            install = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--compile-bytecode"]
            subprocess.run([*install, "--python", venv / "bin/python", *PACKAGES[name]], check=True)
            (venv / "done").write_text(wanted)
    return venv / "bin/python"


class Invocation:
    """pytest with the plugin. Tests are named by their titles."""

    def __init__(self, folder, files, args=(), python="new", **settings):
        self.root, self.channel, plugins = folder / "source", folder / "channel", folder / "plugins"
        write(self.root, {"pytest.ini": "[pytest]\n", **files})
        usual = {"root": str(self.root), "baseURL": None, "workers": None, "seed": 1, "maxText": 8000, "secrets": []}
        usual["hasFfmpeg"] = True
        write(self.channel, {"pytest.json": json.dumps(usual | settings), "records.jsonl": ""})
        plugins.mkdir()
        (plugins / "testrun_pytest").symlink_to(Path(testrun.runner.__file__).parent / "py/testrun_pytest")
        env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        env |= {"TESTRUN_CHANNEL": str(self.channel), "PYTHONPATH": str(plugins)}
        command = [python_with(python), "-m", "pytest", "-p", "testrun_pytest", *args]
        if "--randomly-seed=default" not in args:
            command += ["-p", "no:randomly"]
        self._log = folder / "log"
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(command, cwd=self.root, env=env, stdout=log, stderr=log)

    @property
    def log(self):
        return self._log.read_text()

    def records(self, kind):
        lines = (self.channel / "records.jsonl").read_text().split("\n")[:-1]
        return [record for record in map(json.loads, lines) if record["type"] == kind]

    def wait_for(self, kind, count=1):
        wait_until(lambda: self.process.poll() is not None or len(self.records(kind)) >= count)
        assert len(self.records(kind)) >= count, self.log
        return self.records(kind)[count - 1]

    @property
    def tests(self):
        return {" › ".join(test["titles"]): test for test in self.wait_for("listing")["tests"]}

    def titles(self, ids):
        by_id = {test["id"]: title for title, test in self.tests.items()}
        return [by_id[each] for each in ids]

    def groups(self):
        groups = {}
        for title, test in self.tests.items():
            groups.setdefault(test["group"], []).append(title)
        return sorted(map(sorted, groups.values()))

    def send(self, name, titles):
        tests = self.tests
        write(self.channel, {"draft": json.dumps({"tests": [tests[title]["id"] for title in titles]})})
        (self.channel / "draft").replace(self.channel / f"{name}.json")

    def run(self, titles=None):
        self.send("share", self.tests if titles is None else titles)
        return self.wait()

    def wait(self):
        """The status that it ends with."""
        self.process.wait(60)
        return next((record["status"] for record in self.records("end")), None)

    def begun(self):
        return self.titles(record["id"] for record in self.records("testBegin"))

    def attempts(self):
        attempts = {}
        for record in self.records("testEnd"):
            attempts.setdefault(self.titles([record["id"]])[0], []).append(record)
        return attempts
