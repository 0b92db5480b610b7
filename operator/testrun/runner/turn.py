"""One invocation of the framework."""

import time
from dataclasses import replace

from testrun.runner import channel, hooks, leaks, merge, protocol, records
from testrun.runner.attachments import Attachments
from testrun.runner.client import Client, RefusedError
from testrun.runner.framework import Framework
from testrun.runner.playwright import Playwright
from testrun.runner.problems import ProblemError
from testrun.runner.processes import descendants
from testrun.runner.sender import Sender, encode
from testrun.runner.workspace import Workspace


class Turn:
    def __init__(
        self, workspace: Workspace, client: Client, sender: Sender, attachments: Attachments, number: int, viewport: str
    ) -> None:
        pod = workspace.pod
        self._workspace, self._client, self._sender, self._viewport = workspace, client, sender, viewport
        self._channel = channel.Channel(pod.scratch(f"turn-{number}"), pod.scratch(f"blob-{number}") / "report.zip")
        outlets = records.Outlets(sender.send, attachments.add, self._share)
        self._translator = records.Translator(pod, workspace.source.root, number, viewport, outlets)
        self._asked: list[str] = []
        self._has_declined = False
        self.number, self.blob = number, self._channel.blob
        self.draft = merge.Draft(workspace)
        self.startup_ms = 0

    @property
    def has_failures(self) -> bool:
        return self._translator.has_failures

    def run(self, framework: Framework) -> protocol.Ended:
        workspace, assignment, translator = self._workspace, self._workspace.assignment, self._translator
        started, running_before = time.monotonic(), set(descendants())
        launch = framework.launch(self._channel)
        env = {**launch.env, channel.VARIABLE: str(self._channel.folder)}
        env |= {"TESTRUN_VIEWPORT": self._viewport} if self._viewport else {}
        env |= hooks.environment(
            workspace.pod.scratch("hooks"),
            env,
            evidence=assignment.evidence,
            viewport=self._viewport or None,
            preload=not isinstance(framework, Playwright),
        )
        try:
            finished = workspace.supervisor.run(
                launch.command,
                cwd=workspace.source.working_dir,
                env=env,
                stop=workspace.stop.is_due,
                grace_seconds=assignment.grace_seconds,
                interrupt_group=launch.interrupt_group,
                on_tick=self._tick,
            )
            if finished.stopped:
                return protocol.Ended(translator.progress.status, workspace.stop.cause)
            ended = framework.ended(translator.progress, finished)
            self._read()
        finally:
            translator.finish()
            for file in launch.litter:
                file.unlink(missing_ok=True)

        self.startup_ms = round(1000 * ((translator.first_test_at or time.monotonic()) - started))
        if translator.problem:
            return replace(ended, problem=ended.problem or translator.problem)
        if assignment.find_leftovers and not ended.problem:
            stop, redactor = workspace.stop.is_due, workspace.pod.redactor
            if leftovers := leaks.find(workspace.supervisor, running_before, stop, redactor):
                self._sender.send(protocol.Noted(leftovers=leftovers))
        workspace.supervisor.end_all(spared=running_before)  # a leftover could hold a port that the next turn needs
        return ended

    def _read(self) -> None:
        for record in self._channel.read():
            match record["type"]:
                case "exiting":
                    is_alone = self.number == 1 and not self._viewport
                    self._channel.draft(self.draft.order(self.blob, self._translator.tests) if is_alone else {})
                case "drafted":
                    self.draft.is_written = True
                case _:
                    self._translator.handle(record)

    def _tick(self) -> None:
        self._read()
        if self._workspace.stop.is_due() and not self._has_declined:  # once the grace is over, nobody would answer
            self._has_declined = True
            self._channel.draft({})
        wanted = self._sender.release
        if wanted and wanted != self._asked:
            self._asked = wanted
            self._channel.release(self._own_ids(wanted))

    def _share(self, listing: protocol.Listing) -> list[str]:
        path, tests = f"/shards/{self._workspace.pod.shard}/share", []
        try:
            if len(body := encode(listing)) > protocol.MAX_LISTING_BYTES:
                raise ProblemError("LoadFailed", "The suite's list of tests is over 64 MiB. Split it with spec.args.")
            tests = self._client.ask("POST", path, protocol.Share, body).tests
        except RefusedError as error:  # a spec that did not load is the better explanation, so let the framework end
            self._translator.problem = protocol.Problem("TestsDiffer", str(error))
        self._channel.share(self._own_ids(tests))
        return tests

    def _own_ids(self, tests: list[str]) -> list[str]:
        return [protocol.without_viewport(test, self._viewport) for test in tests]
