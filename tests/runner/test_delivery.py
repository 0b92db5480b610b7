"""Results reach the operator exactly once, or the runner says that they did not."""

import io
import time
import zipfile

import pytest

from testrun.runner import protocol
from tests.runner.harness import IMPORT, PASSING, Runner
from tests.runner.recorder import Recorder, wait_until

ATTACHING = {
    "playwright.config.js": "exports.preserveOutput = 'never';",
    "a.spec.js": IMPORT + "test('passes', ({}, info) => info.attach('note', { body: 'hello' }));",
}


def test_the_tests_go_on_while_the_operator_is_away(runner: Runner, operator: Recorder) -> None:
    runner.suite(ATTACHING)
    runner.env |= {"HTTP_PROXY": "http://127.0.0.1:1", "http_proxy": "http://127.0.0.1:1"}
    operator.fault = lambda method, *_: (503 if method == "PUT" else 0) if operator.listings else None
    operator.lose_replies = 1
    runner.start()
    wait_until(lambda: "1 passed" in runner.log)
    assert "Cannot reach the operator" in runner.log

    operator.fault = lambda method, *_: 503 if method == "PUT" else None
    wait_until(lambda: operator.events(protocol.Ended))  # uploads hold up neither results nor the end
    assert not operator.events(protocol.Uploaded)

    operator.fault = lambda *_: None
    runner.wait()
    (passed,) = (result for result in operator.history("passes") if result.outcome != "running")
    assert passed.outcome == "passed"
    assert operator.artifacts[passed.attachments[0]] == b"hello"
    assert operator.shards[0][-1] == protocol.Uploaded([1])


def test_heartbeats_start_at_once_and_continue_through_an_install(runner: Runner, operator: Recorder) -> None:
    process = runner.start(install="sleep 300")
    wait_until(lambda: len(operator.batches) == 2)
    assert operator.batches == [protocol.Batch("pod-0", 0, [])] * 2
    process.terminate()
    runner.wait()
    assert operator.ended == protocol.Ended("none", "signal")


def test_after_sigterm_the_runner_gives_up_on_an_absent_operator(runner: Runner, operator: Recorder) -> None:
    operator.fault = lambda *_: 0
    runner.options = ["--give-up-seconds=0.3"]
    process = runner.start(install="false")
    wait_until(lambda: "InstallFailed" in runner.log)
    time.sleep(1)
    assert process.poll() is None
    process.terminate()
    runner.wait(code=1)


@pytest.mark.parametrize("status", [401, 409, 410])
def test_a_final_status_stops_the_work(runner: Runner, operator: Recorder, status: int) -> None:
    operator.fault = lambda *_: status
    runner.run(install="sleep 300", code=1)
    assert f"HTTP {status}" in runner.log


def test_refused_results_fail_the_shard(runner: Runner, operator: Recorder) -> None:
    runner.suite(PASSING)
    operator.fault = lambda method, path, body: 400 if b'"result"' in body and method == "POST" else None
    runner.run(code=1)
    assert [event.type for event in operator.shards[0]] == ["prepared", "ended", "uploaded"]
    assert (operator.ended.status, operator.problem.reason) == ("none", "RunnerFailed")


def test_refused_files_cost_only_themselves(runner: Runner, operator: Recorder) -> None:
    runner.suite(ATTACHING)
    operator.fault = lambda method, *_: 413 if method == "PUT" else None
    runner.run()
    assert operator.shards[0][-2:] == [protocol.Ended("passed"), protocol.Uploaded()]
    assert "was not stored: as the test asked" in runner.log


def test_an_unexpected_error_is_reported(runner: Runner, operator: Recorder) -> None:
    runner.run(source="git")  # and nothing was cloned
    assert operator.problem.reason == "RunnerFailed"
    assert operator.shards[0][-1] == protocol.Uploaded()
    assert "Traceback" in runner.log


def test_the_last_shard_merges_and_a_merge_pod_can_too(runner: Runner, operator: Recorder) -> None:
    runner.suite({**PASSING, "b.spec.ts": IMPORT + "test('fails', () => { throw 1; });"})
    operator.choose = lambda shard, listing: listing.tests[shard : shard + 1]
    for shard in range(3):
        operator.merge = shard == 2
        runner.run(shard=shard, shards=3)
        assert (protocol.HTML_INDEX in operator.artifacts) == operator.merge
    assert [[test.title for test in operator.planned(shard)] for shard in range(3)] == [["passes"], ["fails"], []]
    assert operator.shards[2][1] == protocol.Ended("passed")
    assert operator.merged_titles() == ["fails", "passes"]

    # Shard 1's blob is cut short, and 2's is a whole zip of nonsense. The ledger makes up for them.
    nonsense = io.BytesIO()
    with zipfile.ZipFile(nonsense, "w") as blob:
        blob.writestr("report.jsonl", "{nonsense")
    blobs = [
        operator.artifacts[protocol.blob_path(0, 1)],
        operator.artifacts[protocol.blob_path(1, 1)][:-30],
        nonsense.getvalue(),
    ]
    operator.artifacts = {protocol.blob_path(shard, 1): content for shard, content in enumerate(blobs)}
    operator.batches.clear()
    runner.run("merge", shards=3, deadline=0)
    assert operator.merged_titles() == ["fails", "passes"]
    assert list(operator.artifacts)[-1] == protocol.HTML_INDEX
    assert not operator.batches
