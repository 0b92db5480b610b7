"""Decides what Playwright's exit means."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from testrun.runner import wrapper
from testrun.runner.processes import Finished
from testrun.runner.protocol import Ended, Failure, Problem
from testrun.runner.text import clip, strip_ansi, tail

_SHOWN_CHARS = 1500
# Playwright checks these arguments only after the setup, just before it looks for specs.
_BAD_ARGUMENT = re.compile(r"Project\(s\) .* not found|No projects matched|Invalid regular expression|test list file")


@dataclass
class Reached:
    """How far Playwright got, by its records."""

    stage: Literal["config", "setup", "loading", "testing"] = "config"
    status: Literal["passed", "failed", "timedout", "interrupted", "none"] = "none"
    errors: list[Failure] = field(default_factory=list)


def failure(root: Path, message: str, file: str | None, line: int | None) -> Failure:
    message = strip_ansi(message).strip()
    if file and Path(file).is_relative_to(root):
        return Failure(message, str(Path(file).relative_to(root)), max(0, line or 0))
    return Failure(message)


def crash(root: Path, output: str) -> Failure:
    """The error that Node printed, for one that came before any reporter existed."""
    output = strip_ansi(output)
    # Either a stack frame, `file:3:7`, or Babel's `file: Unexpected token (3:7)`.
    places = re.findall(rf"({re.escape(str(root))}/[^:\n]+):(?:(\d{{1,9}})|.*\((\d{{1,9}}):\d+\))", output)
    own = [place for place in places if "/node_modules/" not in place[0] and wrapper.STEM not in place[0]]
    file, line = (own[0][0], int(own[0][1] or own[0][2])) if own else (None, None)
    without_stack = re.sub(r"^ +at .* \{\n(?s:.*?)^\}$|^ +at .*", "", output, flags=re.MULTILINE)
    return failure(root, tail(without_stack, _SHOWN_CHARS), file, line)


def ended(progress: Reached, finished: Finished, root: Path, config: wrapper.Wrapper) -> Ended:
    status = "failed" if progress.status == "passed" and finished.code else progress.status
    if progress.stage == "testing" and status != "none":
        return Ended(status)
    if progress.stage == "testing" or finished.code < 0:
        message = f"Playwright ended with {finished.how} before it had finished. The pod's log has its output."
        return Ended(status, None, Problem("RunnerFailed", f"{message}\n{tail(finished.stderr)}".strip()))

    errors = progress.errors or [
        crash(root, finished.stderr or finished.output or f"Playwright ended with {finished.how}.")
    ]
    first = errors[0]
    place = f"{first.file}:{first.line}: " if first.file else ""
    detail = place + clip(config.disguise(first.message).replace(f"{root}/", ""), _SHOWN_CHARS)
    if progress.stage == "setup" and not _BAD_ARGUMENT.search(first.message):
        problem = Problem("SetupFailed", f"The suite's globalSetup or webServer failed, so no test ran. {detail}")
    else:
        problem = Problem("LoadFailed", f"Playwright could not load the config, the specs or spec.args. {detail}")
    return Ended(status, None, problem)
