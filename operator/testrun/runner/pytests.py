"""Invoking pytest, with the plugin in py/testrun_pytest."""

import json
import os
import pkgutil
import re
import zlib
from pathlib import Path

from testrun.runner import ending, protocol, pyinstall
from testrun.runner.channel import Channel
from testrun.runner.framework import Launch
from testrun.runner.processes import Finished
from testrun.runner.text import tail
from testrun.runner.workspace import Workspace

_PLUGIN = "testrun_pytest"
MODULES = (
    "__init__",
    "artifacts",
    "attempts",
    "channel",
    "distribution",
    "interrupts",
    "listing",
    "masking",
    "session",
    "sharing",
    "teardowns",
)


class Pytest:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._pod = workspace, workspace.pod
        self._python = pyinstall.prepare(workspace, pytest=True)
        self._plugins = self._pod.scratch("pytest")
        (self._plugins / _PLUGIN).mkdir()
        for name in MODULES:
            content = pkgutil.get_data("testrun.runner", f"py/{_PLUGIN}/{name}.py")
            (self._plugins / _PLUGIN / f"{name}.py").write_bytes(content or b"")

    @property
    def version(self) -> str:
        return self._python.version

    @property
    def core(self) -> Path | None:
        return self._python.core

    def launch(self, channel: Channel) -> Launch:
        assignment, env = self._pod.assignment, self._workspace.env
        # Every pod must collect the same tests, also from a set or from random numbers.
        seed = zlib.crc32(assignment.run_id.encode())
        browsers = env.get("PLAYWRIGHT_BROWSERS_PATH") or f"{env.get('HOME')}/.cache/ms-playwright"
        ffmpeg = (Path(browsers, name) for name in self._python.browsers if name.startswith("ffmpeg"))
        settings = {
            "root": str(self._workspace.source.root),
            "baseURL": assignment.base_url,
            "workers": assignment.workers,
            "quarantine": assignment.quarantine,
            "hasFfmpeg": any(folder.is_dir() for folder in ffmpeg),
            "seed": seed,
            "maxText": protocol.MAX_TEXT_CHARS,
            "secrets": sorted(self._pod.redactor.values),
        }
        file = channel.folder / "pytest.json"
        file.touch(0o600)
        file.write_text(json.dumps(settings))
        defaults = {"PYTHONHASHSEED": str(seed), "PYTEST_XDIST_AUTO_NUM_WORKERS": str(self._pod.cpus)}
        path = os.pathsep.join(filter(None, [env.get("PYTHONPATH"), str(self._plugins)]))
        command = [self._python.program, "-m", "pytest", "-p", _PLUGIN, *assignment.args]
        return Launch(command, {**defaults, **env, "PYTHONPATH": path, "PYTHONUNBUFFERED": "1"})

    def ended(self, progress: ending.Reached, finished: Finished) -> protocol.Ended:
        status = "failed" if progress.status == "passed" and finished.code else progress.status
        if progress.stage == "testing" and status != "none":
            return protocol.Ended(status)
        errors, output = progress.errors, tail(finished.stderr or finished.output)
        if progress.stage == "testing" or finished.code < 0:
            message = f"pytest ended with {finished.how} before it had finished. The pod's log has its output."
            detail = tail(errors[0].message) if errors else output
            return protocol.Ended(status, problem=protocol.Problem("RunnerFailed", f"{message}\n{detail}".strip()))

        if errors:
            place = f"{errors[0].file}:{errors[0].line}: " if errors[0].file else ""
            # pytest marks the exception, which follows its traceback, with an E.
            exception = "\n".join(re.findall(r"^E {3}(.*)", errors[0].message, re.MULTILINE))
            detail = place + tail(exception or errors[0].message)
        elif finished.code:
            detail = output or f"It ended with {finished.how}."
        else:
            detail = "It ran no tests, as with --collect-only or --help."
        message = f"pytest could not load its config, the tests or spec.args. {detail}"
        return protocol.Ended("failed", problem=protocol.Problem("LoadFailed", message))
