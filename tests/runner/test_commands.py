"""`spec.command`, and the cleanup."""

import json
import time

from testrun.runner import protocol
from tests.runner.recorder import wait_until


def test_a_command_is_one_test_and_its_arguments_stay_text(runner, operator):
    runner.run(command="printf '<%s>'\n", args=["a b", "$HOME; false"], install="none")
    assert list(operator.outcomes().values()) == ["passed"]
    assert "<a b><$HOME; false>" in runner.log


def test_a_failed_command_shows_its_redacted_output(runner, operator):
    runner.env["KEY"] = "a-secret-value"
    runner.run(command='echo "no luck with $KEY"; exit 3', install="none", secret_variables=["KEY"])
    failure = operator.events(protocol.Result)[-1].failure
    assert failure.message == "The command ended with exit code 3.\nno luck with REDACTED"
    assert operator.ended == protocol.Ended("failed")


def test_a_stop_interrupts_what_the_shell_started(runner, operator):
    script = "process.on('SIGINT', () => { console.log('tidied'); process.exit(); });"
    script += "console.log('up'); setInterval(() => {}, 99)"
    runner.start(command=f'node -e "{script}"; true', install="none", grace_seconds=200)
    wait_until(lambda: "up" in runner.log)
    operator.stop = True
    runner.wait()
    assert (list(operator.outcomes().values()), "tidied" in runner.log) == (["interrupted"], True)


def test_a_cleanup_reports_through_its_exit(runner):
    def problem():
        return json.loads((runner.folder / "termination-log").read_text())["message"]

    task = {"command": "true", "install": "none", "run_id": "run-1234"}
    runner.run("cleanup", task="echo removing $TESTRUN_ID", **task)
    assert "removing run-1234" in runner.log
    runner.run("cleanup", task="echo refused; exit 4", code=1, **task)
    assert problem() == "It ended with exit code 4.\nrefused"
    runner.run("cleanup", task="sleep 300", deadline=time.time() + 1, code=1, **task)
    assert problem() == "It did not end in time."


def test_evidence_that_comes_after_its_test_has_ended_still_counts(runner, operator):
    seen = {"type": "seen", "test": "an earlier test", "kind": "pageError", "text": "boom"}
    runner.env["SEEN"] = json.dumps(seen)
    runner.run(command='echo "$SEEN" >> $TESTRUN_CHANNEL/records.jsonl', install="none", evidence={})
    (noted,) = operator.events(protocol.Noted)
    assert noted.evidence.page_errors.samples == ["boom"]
