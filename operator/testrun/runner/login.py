"""Gives a workspace the run's session, and keeps it alive."""

from testrun.runner.client import Client, RefusedError
from testrun.runner.problems import ProblemError
from testrun.runner.protocol import Problem
from testrun.runner.session import Grant, LiveSession
from testrun.runner.workspace import Workspace


def sign_in(workspace: Workspace, client: Client) -> LiveSession | None:
    """After the install, whose scripts have no business with the token."""
    if not workspace.assignment.session:
        return None
    try:
        session = LiveSession(
            fetch=lambda: client.ask("GET", "/session", Grant),
            folder=workspace.pod.scratch("session"),
            deadline=workspace.assignment.deadline,
            learn=workspace.pod.redactor.learn,
            on_expiry=lambda message: workspace.stop.fail(Problem("SessionExpired", message)),
        )
    except RefusedError as error:
        raise ProblemError("SessionExpired", str(error)) from None
    workspace.env |= session.env
    return session
