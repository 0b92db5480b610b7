"""The `cleanup` and `renew` commands: one shell command of the user's, in the installed source."""

import contextlib

from testrun.runner import frameworks, login
from testrun.runner.client import Client, GoneError, RefusedError
from testrun.runner.pod import Pod
from testrun.runner.problems import ProblemError, exit_code
from testrun.runner.processes import Finished, Supervisor
from testrun.runner.stopping import Stop, StoppedError
from testrun.runner.text import log, tail
from testrun.runner.workspace import Workspace


def main(pod: Pod, *, renews: bool) -> int:
    stop, supervisor = Stop(pod.assignment.deadline), Supervisor(pod.redactor)
    stop.watch_signals()

    def work() -> None:
        try:
            workspace = Workspace(pod, supervisor, stop)
            mismatch = _install(workspace)
            try:
                (_renew if renews else _clean_up)(workspace, Client(pod, stop))
            except ProblemError as error:
                raise ProblemError(error.problem.reason, f"{mismatch} {error}".strip()) from None
        except (StoppedError, GoneError):
            cause = "It did not end in time" if stop.cause == "deadline" else "Its pod was stopped"
            raise ProblemError("CommandFailed", f"{cause}.") from None
        finally:
            supervisor.end_all()

    return exit_code(work, pod.termination_log)


def _install(workspace: Workspace) -> str:
    """What is wrong with the image, which matters only to a command that starts a browser."""
    try:
        frameworks.prepare(workspace)
    except ProblemError as error:
        if error.problem.reason != "VersionMismatch":
            raise
        return str(error)
    return ""


def _run(workspace: Workspace, *, quiet: bool) -> Finished:
    return workspace.run(["sh", "-c", workspace.assignment.task], workspace.source.working_dir, quiet=quiet)


def _require_success(finished: Finished, output: str) -> None:
    if finished.code:
        raise ProblemError("CommandFailed", f"It ended with {finished.how}.\n{tail(output, 1000)}".strip())


def _clean_up(workspace: Workspace, client: Client) -> None:
    try:
        login.sign_in(workspace, client)
    except ProblemError as error:  # it may well need no session
        log(f"Cleaning up with no session: {error}")
    finished = _run(workspace, quiet=False)
    _require_success(finished, finished.output)


def _renew(workspace: Workspace, client: Client) -> None:
    """Its stdout is never shown: the new tokens are in no Secret yet, so nothing could redact them."""
    file = workspace.pod.scratch("renewal") / "session.json"
    workspace.env["TESTRUN_SESSION_FILE"] = str(file)
    finished = _run(workspace, quiet=True)
    output = finished.stdout.encode()
    with contextlib.suppress(FileNotFoundError):
        output = file.read_bytes()
    workspace.pod.redactor.learn([output.decode(errors="replace")])
    _require_success(finished, workspace.pod.redactor.text(finished.stderr))
    try:
        client.ask("PUT", "/session", dict, output)
    except RefusedError as error:
        raise ProblemError("CommandFailed", str(error)) from None
