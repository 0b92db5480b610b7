"""Installs a suite, for whatever runs its tests."""

from testrun.runner import detection, install, protocol, versions
from testrun.runner.framework import Framework
from testrun.runner.playwright import Playwright
from testrun.runner.problems import ProblemError
from testrun.runner.workspace import Workspace


def prepare(workspace: Workspace) -> Framework:
    assignment = workspace.assignment
    kind = assignment.framework
    if kind == "auto":
        kind = detection.framework_of(workspace.source, assignment.command)
    try:
        return _install(workspace, kind)
    except ProblemError as error:
        version = versions.tag_version(assignment.image)
        if error.problem.reason == "ImageUnsupported" and version:  # it may be the image of the other language
            raise ProblemError(error.problem.reason, str(error), protocol.Wanted(kind, version)) from None
        raise


def _install(workspace: Workspace, kind: protocol.Framework) -> Framework:
    if kind == "playwright" and not workspace.assignment.command:
        return Playwright(workspace)
    # Every pod compiles what it imports.
    from testrun.runner import pyinstall
    from testrun.runner.pytests import Pytest
    from testrun.runner.script import Script

    if not workspace.assignment.command:
        return Pytest(workspace)
    installed = pyinstall.prepare(workspace, pytest=False) if kind == "pytest" else install.prepare(workspace)
    return Script(workspace, installed.version if installed else "")
