"""The exception that carries a Problem to wherever it is reported."""

import json
import traceback
from collections.abc import Callable
from pathlib import Path

from testrun.runner.protocol import Problem, ProblemReason, Wanted
from testrun.runner.text import clip, log

_MAX_PROBLEM_BYTES = 2000  # the kubelet cuts termination messages, and cut JSON is useless


class ProblemError(Exception):
    def __init__(self, reason: ProblemReason, message: str, wanted: Wanted | None = None) -> None:
        super().__init__(message)
        self.problem = Problem(reason, message, wanted)


def problem_of(error: Exception) -> Problem:
    """Any error as a Problem. One that nobody foresaw leaves its traceback in the pod's log."""
    if isinstance(error, ProblemError):
        return error.problem
    log("".join(traceback.format_exception(error)).rstrip())
    return Problem(
        "RunnerFailed", f"The runner failed: {type(error).__name__}: {error}. The pod's log has the traceback."
    )


def termination_message(problem: Problem) -> bytes:
    limit = _MAX_PROBLEM_BYTES
    while True:
        content = json.dumps({"reason": problem.reason, "message": clip(problem.message, limit)}).encode()
        if len(content) <= _MAX_PROBLEM_BYTES:
            return content
        limit = limit * 9 // 10


def exit_code(work: Callable[[], None], termination_log: Path) -> int:
    """For a container that has no shard to report through."""
    try:
        work()
    except Exception as error:
        problem = problem_of(error)
        log(f"{problem.reason}: {problem.message}")
        termination_log.write_bytes(termination_message(problem))
        return 1
    return 0
