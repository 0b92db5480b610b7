"""However a shard ends, its results are kept and none of its processes is."""

import time
from pathlib import Path

import pytest

from testrun.runner import protocol
from tests.runner.harness import IMPORT, NEWEST, VERSIONS, Runner, write
from tests.runner.recorder import Recorder, wait_until

HANGING = {
    "a.spec.js": IMPORT
    + """
        test('passes', () => {});
        test('hangs', async () => { test.setTimeout(0); await new Promise(done => setTimeout(done, 1e6)); });
        test('waits', () => {});"""
}
# It has a session of its own, loses its parent, and ignores SIGTERM.
STUBBORN = """setsid sh -c 'trap "" TERM INT; echo $$ > $OUT/pid; exec sleep 300' &"""


def is_gone(runner: Runner) -> bool:
    return not Path("/proc", (runner.folder / "pid").read_text().strip()).exists()


@pytest.mark.parametrize(("cause", "version"), [("operator", NEWEST), *(("signal", version) for version in VERSIONS)])
def test_an_interrupted_run_keeps_its_report(runner: Runner, operator: Recorder, cause: str, version: str) -> None:
    runner.suite(HANGING, version)
    operator.merge = True
    process = runner.start()
    wait_until(lambda: operator.history("hangs"))
    if cause == "signal":
        process.terminate()
    else:
        operator.stop = True
    runner.wait()
    assert operator.outcomes() == {"passes": "passed", "hangs": "interrupted", "waits": None}
    assert (operator.ended.status, operator.ended.stopped_by, operator.ended.problem) == ("interrupted", cause, None)
    assert operator.merged_titles() == ["hangs", "passes", "waits"]


def test_a_playwright_that_ignores_sigint_is_killed_after_the_grace(runner: Runner, operator: Recorder) -> None:
    runner.suite(
        {
            "playwright.config.js": "exports.reporter = './deaf.js';",
            "deaf.js": """module.exports = class {
                onBegin() { process.removeAllListeners('SIGINT').on('SIGINT', () => {}); }
                onTestBegin(test) { if (test.title === 'hangs') setTimeout(() => { for (;;); }); }
            };""",
            **HANGING,
        }
    )
    process = runner.start(grace_seconds=0.2)
    wait_until(lambda: operator.history("hangs"))
    process.terminate()
    runner.wait()
    assert operator.outcomes()["hangs"] == "interrupted"
    assert operator.shards[0][-2:] == [protocol.Ended("none", "signal"), protocol.Uploaded()]


def test_the_deadline_ends_an_install_and_all_that_it_started(runner: Runner, operator: Recorder) -> None:
    runner.run(install=f"{STUBBORN} sleep 300", deadline=time.time() + 2)
    assert operator.shards[0] == [protocol.Ended("none", "deadline"), protocol.Uploaded()]
    assert is_gone(runner)


def test_orphans_are_reaped_during_the_run_and_ended_after_it(runner: Runner, operator: Recorder) -> None:
    runner.suite(
        {
            "a.spec.js": IMPORT
            + """
            import { execSync } from 'child_process';
            import fs from 'fs';
            test('orphans', async () => {
              const pids = execSync('for i in $(seq 100); do sleep 0.1 >/dev/null & echo $!; done').toString().trim();
              await expect.poll(() => pids.split('\\n').filter(pid => fs.existsSync('/proc/' + pid))).toEqual([]);
              process.kill(Number(fs.readFileSync(process.env.OUT + '/pid')), 0);
            });"""
        }
    )
    runner.run(install=STUBBORN)
    assert operator.outcomes() == {"orphans": "passed"}
    assert is_gone(runner)


def test_a_killed_playwright_is_no_pass(runner: Runner, operator: Recorder) -> None:
    runner.suite({"a.spec.js": IMPORT + "test('kills', () => { process.kill(process.ppid, 'SIGKILL'); });"})
    runner.run()
    assert (operator.ended.status, operator.problem.reason) == ("none", "RunnerFailed")
    assert "signal 9" in operator.problem.message


@pytest.mark.parametrize("counter", ["memory.events", "memory/memory.oom_control"])
@pytest.mark.parametrize(("kills", "reason"), [(2, "InstallFailed"), (3, "OOMKilled")])
def test_a_rise_in_oom_kills_explains_a_failure(
    runner: Runner, operator: Recorder, counter: str, kills: int, reason: str
) -> None:
    write(runner.folder / "cgroup", {counter: "oom_kill_disable 0\noom_kill 2\n"})
    runner.run(install=f"echo oom_kill {kills} > $OUT/cgroup/{counter}; kill -9 $$")
    assert operator.problem.reason == reason


@pytest.mark.parametrize("version", [VERSIONS[0], NEWEST])
def test_a_teardown_that_hangs_does_not_cost_the_report(runner: Runner, operator: Recorder, version: str) -> None:
    teardown = {"teardown.js": "module.exports = () => new Promise(() => setInterval(() => {}, 1000));"}
    config = """exports.globalTeardown = './teardown.js';
        if (!process.send) process.on('exit', () => console.log('ended by itself'));"""
    runner.suite({"playwright.config.js": config, **teardown, **HANGING}, version)
    operator.merge = True
    process = runner.start(grace_seconds=3)
    wait_until(lambda: operator.history("hangs"))
    process.terminate()
    runner.wait()
    assert operator.merged_titles() == ["hangs", "passes", "waits"]
    assert "ended by itself" in runner.log
