"""The exception that carries a Problem to wherever it is reported."""

import traceback

from testrun.runner.protocol import Problem, ProblemReason
from testrun.runner.text import log


class ProblemError(Exception):
    def __init__(self, reason: ProblemReason, message: str) -> None:
        super().__init__(message)
        self.problem = Problem(reason, message)


def problem_of(error: Exception) -> Problem:
    """Any error as a Problem. One that nobody foresaw leaves its traceback in the pod's log."""
    if isinstance(error, ProblemError):
        return error.problem
    log("".join(traceback.format_exception(error)).rstrip())
    return Problem(
        "RunnerFailed", f"The runner failed: {type(error).__name__}: {error}. The pod's log has the traceback."
    )
