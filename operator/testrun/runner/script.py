"""`spec.command`, as a framework with one test."""

import time

from testrun.runner import ending, protocol
from testrun.runner.channel import Channel
from testrun.runner.framework import Launch
from testrun.runner.processes import Finished
from testrun.runner.text import tail
from testrun.runner.workspace import Workspace

_ID = "command"


class Script:
    core = None  # a command attaches no traces

    def __init__(self, workspace: Workspace, version: str) -> None:
        self._workspace, self.version = workspace, version

    def launch(self, channel: Channel) -> Launch:
        assignment = self._workspace.assignment
        test = {"id": _ID, "project": "", "file": "", "line": 0, "titles": [assignment.command]}
        channel.record(type="listing", workers=1, tests=[test | {"group": _ID, "block": _ID}])
        channel.record(type="plan", tests=[test])
        channel.record(type="testBegin", id=_ID)
        self._channel, self._started = channel, time.monotonic()
        command = ["sh", "-c", f'{assignment.command.strip()} "$@"' if assignment.args else assignment.command]
        env = self._workspace.env | {"TESTRUN_TEST": _ID}
        return Launch([*command, "sh", *assignment.args], env, interrupt_group=True)

    def ended(self, progress: ending.Reached, finished: Finished) -> protocol.Ended:
        message = f"The command ended with {finished.how}.\n{tail(finished.output, 4000)}"
        self._channel.record(
            type="testEnd",
            id=_ID,
            status="failed" if finished.code else "passed",
            expected="passed",
            mayRetry=False,
            duration=(time.monotonic() - self._started) * 1000,
            errors=[{"message": message}] if finished.code else [],
            attachments=[],
        )
        return protocol.Ended("failed" if finished.code else "passed")
