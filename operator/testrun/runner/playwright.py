"""@playwright/test, as a framework."""

from testrun.runner import arguments, ending, install, protocol, wrapper
from testrun.runner.channel import Channel
from testrun.runner.framework import Launch
from testrun.runner.problems import ProblemError
from testrun.runner.processes import Finished
from testrun.runner.workspace import Workspace

# Otherwise an html reporter may serve its report, and never exit. The variable was renamed along the way.
NEVER_OPEN = {"PLAYWRIGHT_HTML_OPEN": "never", "PW_TEST_HTML_REPORT_OPEN": "never"}


class Playwright:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, assignment = workspace, workspace.assignment
        workspace.require("node")
        package = install.prepare(workspace)
        if not package:
            advice = (
                "Add it to package.json and the lockfile" if assignment.install == "auto" else "Change spec.install"
            )
            raise ProblemError(
                "InstallFailed",
                f"@playwright/test is not installed for the working directory. {advice}, "
                "or set spec.workingDir to the package that has it.",
            )
        self._cli, self.version, self.core = package.cli, package.version, package.core

    def command(self, *arguments: str) -> list[str]:
        """Straight to `node`: npx would swallow the SIGINT that makes Playwright write its reports."""
        return ["node", str(self._cli), *arguments]

    def launch(self, channel: Channel) -> Launch:
        workspace, assignment = self._workspace, self._workspace.assignment
        args = arguments.parse(assignment.args, assignment.shards)
        settings = {
            "baseURL": assignment.base_url,
            "blobFile": str(channel.blob),
            "channel": str(channel.folder),
            "cpus": workspace.pod.cpus,
            "failOnFlaky": "--fail-on-flaky-tests" in assignment.args,
            "forbidOnly": assignment.forbid_only,
            "lastFailed": "--last-failed" in assignment.args,
            "maxText": protocol.MAX_TEXT_CHARS,
            "quarantine": assignment.quarantine,
            "reporter": args.reporter,
            "shared": assignment.shards > 1,
            "theirWorkers": args.workers,
            "workers": assignment.workers,
        }
        self._config = wrapper.write(workspace.source, args.config, channel.folder, settings)
        # Only the operator sees every shard, so it decides whether the run had no tests.
        command = self.command("test", "--pass-with-no-tests", *args.with_config(str(self._config.file)))
        return Launch(command, workspace.env | NEVER_OPEN, litter=[self._config.file])

    def ended(self, progress: ending.Reached, finished: Finished) -> protocol.Ended:
        return ending.ended(progress, finished, self._workspace.source.root, self._config)
