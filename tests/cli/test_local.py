"""`testrun run --local`, with real Playwright and pytest but no browser."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.runner.harness import IMPORT
from tests.runner.pythons import python_with
from tests.runner.recorder import wait_until
from tests.standins.supabase import Supabase

CANARY = "canary-6f1d0c9b2e"
NOTE_PID = "require('fs').writeFileSync(process.env.OUT + '/pid', `${child.pid}`)"


def detached(program):
    options = "{ detached: true, stdio: 'ignore' }"
    return f"const child = require('child_process').spawn({program}, ['300'], {options}); child.unref(); {NOTE_PID};"


def noted_pid(laptop):
    file = laptop.folder / "pid"
    wait_until(lambda: file.exists() and file.read_text())
    return int(file.read_text())


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state[:1] not in ("", "Z")


def test_a_file_its_variables_and_the_flags_make_one_redacted_report(laptop):
    tests = """
    test('sees its settings', ({ baseURL, viewport }) => {
      expect([baseURL, process.env.GREETING, process.env.PRICE]).toEqual(['http://flag.test', 'hello you', '$$5']);
      expect(viewport.width < 500).toBe(process.env.TESTRUN_VIEWPORT === 'mobile');
    });
    test('fails', () => { console.log(process.env.TOKEN); throw new Error(`[red]bad ${process.env.TOKEN}`); });
    test('is left out', () => {});
    """
    laptop.write({"e2e/a.spec.js": IMPORT + tests})
    env = [
        {"name": "WHO", "value": "you"},
        {"name": "GREETING", "value": "hello $(WHO)"},
        {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "api", "key": "token"}}},
    ]
    ignored = {"source": {"git": {"url": "https://git.test/a"}}, "image": "none", "podTemplate": {"a": 1}, "shards": 4}
    file = laptop.file(workingDir="e2e", baseURL="http://file.test", env=env, cleanup="exit 3", **ignored)
    flags = ["-f", file, "--base-url=http://flag.test", "--viewport=desktop", "--viewport=mobile", "-e", "PRICE=$$5"]
    assert laptop.call("run", "--local", *flags) == 2
    assert "Export TOKEN first" in laptop.stderr

    laptop.env["TOKEN"] = CANARY
    code, report = laptop.run(*flags, "--logs", "--", "--grep-invert", "left out")
    assert (code, report["phase"], report["reason"]) == (1, "Failed", "TestsFailed")
    assert [(each["name"], each["passed"], each["failed"]) for each in report["viewports"]] == [
        ("desktop", 1, 1),
        ("mobile", 1, 1),
    ]
    for said in ("one shard, not 4", "FAILED [mobile] e2e/a.spec.js", "[red]bad REDACTED", "spec.cleanup failed"):
        assert said in laptop.stderr
    folder = Path(report["artifacts"])
    assert folder.is_relative_to(laptop.folder / "cache")
    assert {"junit.xml", "playwright.json", "report", "logs"} <= {each.name for each in folder.iterdir()}
    written = b"".join(each.read_bytes() for each in folder.rglob("*") if each.is_file())
    assert CANARY not in laptop.stdout + laptop.stderr + written.decode(errors="replace")
    assert [each.name for each in (laptop.suite / "e2e").iterdir()] == ["a.spec.js"]


def test_ctrl_c_cancels_cleans_up_and_ends_only_its_own_processes(laptop):
    hangs = (
        f"test('hangs', async () => {{ {detached('process.env.OUT + `/chrome`')} await new Promise(() => {{}}); }});"
    )
    laptop.write({"a.spec.js": f"{IMPORT}test('passes', () => {{}});{hangs}"})
    browser = shutil.copy(shutil.which("sleep"), laptop.folder / "chrome")
    with subprocess.Popen([browser, "300"]) as bystander:
        try:
            flags = ["--cleanup", "echo $TESTRUN_NAME > $OUT/cleaned", "--reports", laptop.folder / "out"]
            process = laptop.start("run", "--local", "-o", "json", *flags, start_new_session=True)
            own = noted_pid(laptop)
            os.killpg(process.pid, signal.SIGINT)  # as a terminal does
            assert laptop.finish() == 2
            assert (bystander.poll(), is_alive(own)) == (None, False)
        finally:
            bystander.kill()
    report = json.loads(laptop.stdout)
    assert (report["phase"], [test["outcome"] for test in report["tests"]]) == ("Cancelled", ["interrupted", "passed"])
    assert (laptop.folder / "cleaned").read_text() == "my-suite\n"
    assert (laptop.folder / "out/playwright.json").exists()
    assert sorted(each.name for each in laptop.suite.iterdir()) == ["a.spec.js", "node_modules"]
    assert not list((laptop.folder / "tmp").glob("testrun-*"))


@pytest.mark.parametrize("victim", ["command", "runner"])
def test_no_process_outlives_a_kill(laptop, victim):
    script = "echo $PPID > $OUT/runner; setsid sleep 300 & echo $! > $OUT/pid; wait"
    process = laptop.start("run", "--local", "--install=none", "--command", script)
    own = noted_pid(laptop)
    os.kill(process.pid if victim == "command" else int((laptop.folder / "runner").read_text()), signal.SIGKILL)
    if victim == "runner":
        assert (laptop.finish(), "Error (RunnerFailed): The runner ended with signal 9" in laptop.stdout) == (2, True)
    wait_until(lambda: not is_alive(own))


@pytest.mark.parametrize(
    ("spec", "ending"),
    [
        ({"command": "sleep 300", "timeout": "2s"}, (2, "DeadlineExceeded")),
        ({"command": "sleep 300 & true", "leakCheck": "strict"}, (1, "ProcessLeak")),
        ({"command": "true", "evidence": {"requests": [{"path": "/pay"}]}}, (1, "EvidenceFailed")),
    ],
)
def test_the_verdict_is_the_operators(laptop, spec, ending):
    code, report = laptop.run("-f", laptop.file(install="none", **spec))
    assert (code, report["reason"]) == ending


def test_pytest_stops_at_max_failures_and_leaves_no_file(laptop):
    source = "import os, time\ndef test_a(output_path): os.makedirs(output_path); assert False\n"
    source += "def test_b(): time.sleep(300)\n"
    laptop.write({"test_a.py": source}, playwright=False)
    laptop.env["PATH"] = f"{python_with('new').parent}:{laptop.env['PATH']}"
    code, report = laptop.run("--max-failures=1", "--", "-p", "no:randomly")
    assert (code, report["summary"]["failed"], report["summary"]["notRun"]) == (1, 1, 1)
    assert "assert False" in report["tests"][0]["error"]["message"]
    assert [each.name for each in laptop.suite.iterdir()] == ["test_a.py"]


def test_a_session_is_refreshed_in_its_file_then_expires_then_is_renewed(laptop):
    file, ran = laptop.folder / "session.json", laptop.folder / "ran"
    with Supabase() as supabase:
        old = supabase.session(age=7200)
        file.write_text(json.dumps(old | {"publishableKey": supabase.publishable_key}))
        flags = ["--session", file, "--base-url=http://app.test", "--install=none", "--logs"]
        flags += ["--command", 'echo "$TESTRUN_ACCESS_TOKEN" | tee $OUT/ran; cat $OUT/session.json']
        assert laptop.run(*flags, "--session-url", supabase.url)[0] == 0
        new = json.loads(file.read_text())
        assert ran.read_text().strip() == new["access_token"] != old["access_token"]
        assert not [token for token in (new["access_token"], new["refresh_token"]) if token in laptop.stderr]

        ran.unlink()
        supabase.sign_out()
        code, report = laptop.run(*flags, "--session-url", supabase.url)
        assert (code, report["reason"], ran.exists()) == (2, "SessionExpired", False)

        (laptop.folder / "fresh").write_text(json.dumps(fresh := supabase.session()))
        session = {"url": supabase.url, "renewCommand": "cp $OUT/fresh $TESTRUN_SESSION_FILE"}
        assert laptop.run(*flags, "-f", laptop.file(session=session))[0] == 0
        assert json.loads(file.read_text())["refresh_token"] == fresh["refresh_token"]


def test_without_proc_orphans_are_known_by_the_runs_id(tmp_path):
    """What macOS runs, with this system's `ps`."""
    script = """
import os, signal, subprocess
from testrun.runner import processes
processes._LINUX = False
def orphan(run):
    command = ["sh", "-c", "sleep 301 >/dev/null 2>&1 & echo $!"]
    return int(subprocess.check_output(command, env=os.environ | {"TESTRUN_ID": run}))
ours, theirs = orphan("run-1"), orphan("run-12")
try:
    assert processes.descendants() == [ours]
    assert processes.command_of(ours) == ["sleep", "301"]
    processes.Supervisor(processes.Redactor()).end_all()
    assert (processes.command_of(ours), processes.command_of(theirs)) == ([], ["sleep", "301"])
finally:
    os.kill(theirs, signal.SIGKILL)
"""
    unique = script.replace("run-1", f"{os.getpid()}-1")
    subprocess.run([sys.executable, "-c", unique], env=os.environ | {"TESTRUN_ID": f"{os.getpid()}-1"}, check=True)
