"""Invoking `playwright test`."""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from testrun.runner import arguments, ending, leaks, protocol, records, selection, wrapper
from testrun.runner.install import Suite
from testrun.runner.pod import Pod
from testrun.runner.problems import ProblemError
from testrun.runner.processes import Supervisor, descendants
from testrun.runner.stopping import Stop, StoppedError
from testrun.runner.text import tail

# Otherwise an html reporter may serve its report, and never exit. The variable was renamed along the way.
NEVER_OPEN = {"PLAYWRIGHT_HTML_OPEN": "never", "PW_TEST_HTML_REPORT_OPEN": "never"}


class Playwright:
    def __init__(self, pod: Pod, suite: Suite, supervisor: Supervisor, stop: Stop) -> None:
        self._pod, self._suite, self._supervisor, self._stop = pod, suite, supervisor, stop
        self._args = arguments.parse(pod.assignment.args, pod.assignment.shards)
        self._env = {**suite.env, **NEVER_OPEN}
        if url := pod.assignment.base_url:
            self._env |= {"BASE_URL": url, "PLAYWRIGHT_TEST_BASE_URL": url}

    def _configure(self, scratch: Path, **settings: object) -> wrapper.Wrapper:
        assignment = self._pod.assignment
        settings |= {
            "baseURL": assignment.base_url,
            "forbidOnly": assignment.forbid_only,
            "reporter": self._args.reporter,
            "workers": assignment.workers or self._args.workers,
            "cpus": self._pod.cpus,
        }
        return wrapper.write(self._suite.source, self._args.config, scratch, settings)

    def _command(self, config: wrapper.Wrapper, *options: str) -> list[str]:
        # Only the operator sees every shard, so it decides whether the run had no tests.
        return self._suite.command("test", "--pass-with-no-tests", *options, *self._args.with_config(str(config.file)))

    def can_leave_out(self, carried: Mapping[str, str]) -> list[str]:
        """`carried` has the outcome of each test whose result was kept."""
        scratch = self._pod.scratch("listing")
        file = scratch / "tests.json"
        command = self._command(self._configure(scratch, listFile=str(file)), "--list")
        cwd = self._suite.source.working_dir
        finished = self._supervisor.run(command, cwd=cwd, env=self._env, stop=self._stop.is_due, quiet=True)
        if finished.stopped:
            raise StoppedError
        if finished.code or not file.exists():
            # Running everything instead would split the tests differently from the shards that did list them.
            advice = "Playwright could not list the tests, so re-run all of them."
            raise ProblemError("LoadFailed", f"{advice}\n{tail(finished.output)}".strip())
        listing = json.loads(file.read_bytes())
        strict = listing["failOnFlakyTests"] or "--fail-on-flaky-tests" in self._pod.assignment.args
        accepted = {test for test, outcome in carried.items() if not (strict and outcome == "flaky")}
        return selection.left_out([selection.Listed(**test) for test in listing["tests"]], listing["needs"], accepted)

    def run_tests(
        self,
        left_out: list[str],
        *,
        blob: Path,
        send: Callable[[protocol.Event], None],
        attach: records.Attach,
    ) -> protocol.Ended:
        pod, source, shards = self._pod, self._suite.source, self._pod.assignment.shards
        scratch = pod.scratch("playwright")
        records_file = scratch / "records.jsonl"
        config = self._configure(
            scratch,
            recordsFile=str(records_file),
            bodiesDir=str(pod.scratch("bodies")),
            blobFile=str(blob),
            maxText=protocol.MAX_TEXT_CHARS,
            leftOut=left_out,
        )
        translator = records.Translator(source.root, send, attach, pod.redactor)
        records_file.touch()
        running_before = set(descendants())
        with records_file.open("rb", buffering=0) as file:
            try:
                finished = self._supervisor.run(
                    self._command(config, *([f"--shard={pod.shard + 1}/{shards}"] if shards > 1 else [])),
                    cwd=source.working_dir,
                    env=self._env,
                    stop=self._stop.is_due,
                    grace_seconds=pod.assignment.grace_seconds,
                    on_tick=lambda: translator.feed(file.readall()),
                )
            finally:
                translator.finish()
        ended = ending.ended(translator.progress, finished, self._stop.cause, source.root, config)
        if ended.problem or ended.stopped_by or not pod.assignment.find_leftovers:
            return ended
        return replace(ended, leftovers=leaks.find(self._supervisor, running_before, self._stop.is_due, pod.redactor))
