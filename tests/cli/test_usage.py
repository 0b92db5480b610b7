"""How the command behaves before any cluster answers."""

import contextlib
import io
import json
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testrun.api.status import Summary, TestRunStatus
from testrun.api.views import ShardView
from testrun.cli import findings, folders
from testrun.cli.display import Display, Failed


def test_help_imports_nothing_that_is_slow():
    script = "import sys, testrun.cli.main as m\ntry: m.app(['--help'])\nfinally: print(*sys.modules, file=sys.stderr)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "doctor" in done.stdout
    assert not {"aiohttp", "asyncio", "kubernetes", "pydantic", "rich", "sqlalchemy", "yaml"} & set(done.stderr.split())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run --local --project chromium", "goes after `--`"),
        ("run . --git https://git.test/a", "not both"),
        ("run --local --timeout 5", "spec.timeout: must be a duration"),
        ("-n Shop list", "--namespace"),
        ("list", "kubeconfig"),
    ],
)
def test_an_error_is_no_verdict_and_leaves_stdout_empty(laptop, arguments, message):
    assert (laptop.call(*arguments.split(), "-o", "json"), laptop.stdout) == (2, "")
    assert message in laptop.stderr


def test_doctor_names_a_cluster_that_does_not_answer(laptop):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        config = {
            "clusters": [{"name": "a", "cluster": {"server": f"http://127.0.0.1:{closed.getsockname()[1]}"}}],
            "contexts": [{"name": "a", "context": {"cluster": "a"}}],
            "current-context": "a",
        }
        (laptop.folder / "config").write_text(json.dumps(config))
        assert laptop.call("--kubeconfig", laptop.folder / "config", "doctor") == 2
    assert laptop.stdout.startswith("FAIL  cluster")
    assert "did not answer" in laptop.stdout


def test_doctor_says_why_the_operator_is_not_ready():
    env = [{"name": "TESTRUN_NAMESPACES", "value": '["shop"]'}]
    pod = {"containers": [{"env": env}], "volumes": [{"persistentVolumeClaim": {"claimName": "data"}}]}
    deployment = {
        "metadata": {"namespace": "system", "name": "testrun"},
        "spec": {"replicas": 1, "template": {"spec": pod}},
        "status": {},
    }
    assert [findings.serving([deployment], each) for each in ("shop", "blog")] == [deployment, None]
    pulling = {"status": {"containerStatuses": [{"state": {"waiting": {"reason": "ImagePullBackOff"}}}]}}
    assert "image.repository" in findings.install(deployment, [pulling]).fix
    (unbound,) = findings.claims(deployment, [{"metadata": {"name": "data"}, "status": {"phase": "Pending"}}])
    assert (unbound.state, "storage.storageClass" in unbound.fix) == ("problem", True)
    assert [findings.room(mib * 2**20, 2**30).state for mib in (100, 300, 600)] == ["problem", "warning", "ok"]


def test_kubectl_can_complete_the_plugins_words():
    command = [Path(sys.executable).with_name("kubectl_complete-testrun"), "rerun", "--fa"]
    assert subprocess.check_output(command, text=True).split() == ["--failed", ":0"]


@given(st.text("ab[/]:\x1b\x07\x9b\r\n0m;", max_size=30))
def test_what_tests_wrote_cannot_steer_the_terminal_and_is_shown_once(text):
    with contextlib.redirect_stdout(io.StringIO()) as shown:
        display = Display()
        display.failures([Failed("1", text, text)] * 2)
        display.verdict(TestRunStatus(phase="Failed", reason="TestsFailed", message=text))
    assert shown.getvalue().count("FAILED") == 1
    assert shown.getvalue().replace("\n", "").isprintable()


def test_a_terminal_shows_each_shard_and_no_colour_when_asked(monkeypatch, capsys):
    for name, value in {"TTY_COMPATIBLE": "1", "TERM": "xterm", "NO_COLOR": "1", "COLUMNS": "100"}.items():
        monkeypatch.setenv(name, value)
    summary, display = Summary(total=4, passed=1, failed=1, not_run=2), Display()
    shards = [ShardView(index=n, state="testing", summary=summary, running=["[red] pays"], spans=[]) for n in (0, 1)]
    with display.live():
        display.progress(TestRunStatus(phase="Running", message="Testing."), shards)
    shown = capsys.readouterr().out
    for words in ("shard 1", "testing 2/4, 1 passed, 1 failed", "[red] pays"):
        assert words in shown
    assert "\x1b[31m" not in shown


@pytest.mark.parametrize("path", ["../a", "/etc/a", "logs/../../a", "package.json"])
def test_a_download_writes_only_where_reports_go(tmp_path, path):
    with pytest.raises(PermissionError):
        folders.place(tmp_path, path)
