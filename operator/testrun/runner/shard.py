"""The `test` command: one shard, from its first heartbeat to its last upload."""

import dataclasses
import itertools
import time
from pathlib import Path

from testrun.runner import blobs, frameworks, login, memory, merge, protocol, scrubbing
from testrun.runner.attachments import Attachments
from testrun.runner.client import Client, GoneError
from testrun.runner.framework import Framework
from testrun.runner.pod import Pod
from testrun.runner.problems import problem_of
from testrun.runner.processes import Supervisor
from testrun.runner.sender import Sender, encode
from testrun.runner.session import LiveSession
from testrun.runner.stopping import Stop, StoppedError
from testrun.runner.text import log
from testrun.runner.turn import Turn
from testrun.runner.workspace import Workspace


def main(pod: Pod) -> int:
    return _Shard(pod).run()


class _Shard:
    def __init__(self, pod: Pod) -> None:
        self._pod = pod
        self._stop = Stop(pod.assignment.deadline)
        self._stop.watch_signals()
        self._client = Client(pod, self._stop)
        self._sender = Sender(pod, self._client, self._stop)
        self._supervisor = Supervisor(pod.redactor)
        self._attachments = Attachments(self._client, pod.shard, pod.scratch("attachments"))
        self._suite: tuple[Workspace, Framework] | None = None
        self._session: LiveSession | None = None
        self._turns: list[Turn] = []

    def run(self) -> int:
        """The exit code says whether everything was delivered. The verdict is the operator's business."""
        self._sender.send(self._test())
        self._sender.heartbeat_seconds = protocol.HEARTBEAT_SECONDS
        try:
            stored: dict[int, Path] = {}
            try:
                self._upload(stored)
            finally:
                self._sender.send(protocol.Uploaded(list(stored)))
                reply = self._sender.flush()
            if reply.merge and self._suite:
                draft = self._turns[0].draft if self._turns else None
                # A run that was stopped needs its report most, so only losing the operator cuts this short.
                merge.publish(*self._suite, self._client, stored, draft, stop=lambda: bool(self._client.gone))
        except (GoneError, StoppedError):
            log(f"Giving up: {self._client.gone}.")
            return 1
        except Exception as error:
            log(problem_of(error).message)
            return 1
        return int(self._sender.refused)

    def _test(self) -> protocol.Ended:
        kills = memory.oom_kills(self._pod.cgroup_dir)
        try:
            ended = self._take_turns(*self._prepare())
        except (StoppedError, GoneError):
            ended = protocol.Ended("none", self._stop.cause)
        except Exception as error:
            ended = protocol.Ended("none", problem=problem_of(error))
        if self._session:
            self._session.close()
        if self._stop.problem and ended.status != "passed":
            ended = protocol.Ended(ended.status, problem=self._stop.problem)
        if ended.status != "passed" and memory.oom_kills(self._pod.cgroup_dir) > kills:
            ended = dataclasses.replace(ended, problem=memory.OOM_KILLED)
        if ended.problem:
            log(f"{ended.problem.reason}: {ended.problem.message}")
        elif ended.stopped_by:
            log(f"Stopped early by the {ended.stopped_by}.")
        return ended

    def _prepare(self) -> tuple[Workspace, Framework]:
        workspace = Workspace(self._pod, self._supervisor, self._stop)
        framework = frameworks.prepare(workspace)
        self._suite, self._attachments.core = (workspace, framework), framework.core
        self._sender.send(protocol.Prepared(framework.version, workspace.source.commit, workspace.source.content))
        self._session = login.sign_in(workspace, self._client)
        return self._suite

    def _take_turns(self, workspace: Workspace, framework: Framework) -> protocol.Ended:
        if self._pod.assignment.shards > 1:
            self._sender.heartbeat_seconds = protocol.SHARED_HEARTBEAT_SECONDS
        worst = protocol.Ended("passed")
        for number in itertools.count(1):
            if (viewport := self._next_viewport(number)) is None:
                break
            self._attachments.drain()  # a new invocation clears the last one's files
            workspace.env |= self._session.env if self._session else {}
            self._turns.append(turn := Turn(workspace, self._client, self._sender, self._attachments, number, viewport))
            ended = turn.run(framework)
            if ended == protocol.Ended("failed") and turn.has_failures:
                worst = dataclasses.replace(ended, failed_turns=[*worst.failed_turns, number])
            elif ended != protocol.Ended("passed"):
                return ended
        return worst

    def _next_viewport(self, turn: int) -> str | None:
        """None when nothing is left for this shard."""
        since, startup_ms = time.monotonic(), self._turns[-1].startup_ms if self._turns else 0
        self._sender.flush()
        while True:
            idle = protocol.Idle(self._pod.name, turn, startup_ms, round(1000 * (time.monotonic() - since)))
            answer = self._client.ask("POST", f"/shards/{self._pod.shard}/next", protocol.Next, encode(idle))
            if answer.action == "end":
                return None
            if self._stop.is_due():
                raise StoppedError
            if answer.action == "run":
                return answer.viewport
            time.sleep(answer.seconds)

    def _upload(self, stored: dict[int, Path]) -> None:
        self._supervisor.end_all()
        self._attachments.drain()
        folder = self._pod.scratch("redacted")
        for turn in (turn for turn in self._turns if blobs.is_whole(turn.blob)):
            try:
                blob = scrubbing.scrub(turn.blob, folder / f"{turn.number}.zip", self._pod.redactor)
            except scrubbing.UnreadableError as error:
                log(f"A report of this shard was not stored: {error}")
                continue
            if self._client.upload(protocol.blob_path(self._pod.shard, turn.number), blob):
                stored[turn.number] = blob
