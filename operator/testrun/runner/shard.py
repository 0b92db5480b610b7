"""The `test` command: one shard, from its first heartbeat to its last upload."""

import dataclasses
import json

from testrun.runner import install, memory, merge, playwright, protocol, scrubbing
from testrun.runner.attachments import Attachments
from testrun.runner.client import Client, GoneError
from testrun.runner.pod import Pod
from testrun.runner.problems import ProblemError, problem_of
from testrun.runner.processes import Supervisor
from testrun.runner.sender import Sender
from testrun.runner.stopping import Stop, StoppedError
from testrun.runner.text import log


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
        self._suite: install.Suite | None = None
        self._attachments: Attachments | None = None
        self._blob = pod.work_dir / "scratch" / "blob" / "report.zip"

    def run(self) -> int:
        """The exit code says whether everything was delivered. The verdict is the operator's business."""
        self._sender.send(self._test())
        try:
            stored = False
            try:
                stored = self._upload()
            finally:
                self._sender.send(protocol.Uploaded(stored))
                reply = self._sender.flush()
            if reply.merge:
                self._merge(stored)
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
            ended = self._prepare_and_test()
        except StoppedError:
            ended = protocol.Ended("none", self._stop.cause)
        except Exception as error:
            ended = protocol.Ended("none", problem=problem_of(error))
        if ended.status != "passed" and memory.oom_kills(self._pod.cgroup_dir) > kills:
            ended = dataclasses.replace(ended, problem=memory.OOM_KILLED)
        if ended.problem:
            log(f"{ended.problem.reason}: {ended.problem.message}")
        elif ended.stopped_by:
            log(f"Stopped early by the {ended.stopped_by}.")
        return ended

    def _prepare_and_test(self) -> protocol.Ended:
        pod, send = self._pod, self._sender.send
        suite = self._suite = install.prepare(pod, self._supervisor, self._stop)
        send(protocol.Prepared(suite.playwright.version, suite.source.commit))
        if self._stop.is_due():
            raise StoppedError
        self._attachments = Attachments(self._client, pod.shard, pod.scratch("attachments"))
        tests = playwright.Playwright(pod, suite, self._supervisor, self._stop)
        left_out = tests.can_leave_out(self._carried()) if pod.assignment.failed_only else []
        return tests.run_tests(left_out, blob=self._blob, send=send, attach=self._attachments.add)

    def _carried(self) -> dict[str, str]:
        file = self._pod.scratch("carried") / protocol.CARRIED
        return dict(json.loads(file.read_bytes())) if self._client.download(protocol.CARRIED, file) else {}

    def _upload(self) -> bool:
        """Tell whether the blob is stored."""
        self._supervisor.end_all()
        if self._attachments:
            self._attachments.finish()
        if not merge.is_whole(self._blob):
            return False
        try:
            self._blob = scrubbing.scrub(self._blob, self._pod.scratch("redacted") / "report.zip", self._pod.redactor)
        except scrubbing.UnreadableError as error:
            log(f"This shard's report was not stored: {error}")
            return False
        return self._client.upload(protocol.blob_path(self._pod.shard), self._blob)

    def _merge(self, stored: bool) -> None:
        blobs = merge.fetch_blobs(self._pod, self._client, {self._pod.shard: self._blob} if stored else {})
        if not blobs:
            return
        if not self._suite:
            raise ProblemError("RunnerFailed", "This pod has no Playwright to merge the other shards' reports with.")
        # A run that was stopped needs its report most, so only losing the operator cuts this short.
        merger = merge.Merger(self._pod, self._suite, self._supervisor, lambda: bool(self._client.gone))
        merger.publish(blobs, self._client)
