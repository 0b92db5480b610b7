"""What the hooks do without a browser. tests/cluster/test_evidence.py has the rest."""

import json
import os
import subprocess
import sys

import pytest

from testrun.runner import hooks
from tests.runner.harness import NEWEST, VERSIONS, installed

SIGNED_OUT = {"cookies": [], "origins": []}


@pytest.fixture
def run(tmp_path):
    def run(*command, env=None, version=NEWEST, viewport=None, preload=False):
        env = {**os.environ, "TESTRUN_STORAGE_STATE": "/state.json", "TESTRUN_CHANNEL": str(tmp_path), **(env or {})}
        env |= hooks.environment(tmp_path / 'a "b" é', env, evidence={}, viewport=viewport, preload=preload)
        return subprocess.run(command, cwd=installed(version), env=env, capture_output=True, text=True, timeout=60)

    return run


def adapting(*pairs):
    return f"""const {{ devices }} = require('@playwright/test');
        const {{ adaptUse }} = require(process.env.TESTRUN_HOOKS);
        console.log(JSON.stringify([{", ".join(f"adaptUse({pair})" for pair in pairs)}]));"""


def test_a_run_that_needs_no_hooks_gets_none(tmp_path):
    assert hooks.environment(tmp_path, {}, evidence=None, viewport=None, preload=True) == {}
    assert not list(tmp_path.iterdir())


def test_the_session_replaces_any_state_but_an_empty_one(run):
    empty = f"{{ storageState: {json.dumps(SIGNED_OUT)} }}"
    theirs = "{ storageState: 'theirs.json' }"
    pairs = ["", theirs, f"{theirs}, {empty}", empty, f"undefined, {empty}", f"{{ contextOptions: {empty} }}"]
    adapted = json.loads(run("node", "-e", adapting(*pairs)).stdout)
    assert [use["storageState"] for use in adapted] == ["/state.json"] * 3 + [SIGNED_OUT] * 3


@pytest.mark.parametrize(
    ("version", "viewport", "width", "mobile"),
    [
        *((each, "Mobile", 412, True) for each in VERSIONS),
        (NEWEST, "desktop", 1280, False),
        (NEWEST, "800X600", 800, False),
    ],
)
def test_a_viewport_replaces_the_emulation_but_not_the_browser(run, version, viewport, width, mobile):
    script = adapting("devices['iPhone 13'], { contextOptions: { locale: 'fr' } }")
    (use,) = json.loads(run("node", "-e", script, version=version, viewport=viewport).stdout)
    assert (use["viewport"]["width"], use["isMobile"], use["hasTouch"]) == (width, mobile, mobile)
    assert (use["contextOptions"]["screen"]["width"], use["contextOptions"]["locale"]) == (width, "fr")
    assert use["defaultBrowserType"] == "webkit"
    assert "iPhone" not in use.get("userAgent", "")


def test_an_unknown_device_is_named(run):
    assert 'The viewport "Pixel 77" is not a device' in run("node", "-e", adapting(""), viewport="Pixel 77").stderr


def test_processes_without_playwright_keep_their_own_start_up(run, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("THEIRS = True")
    env = {"PYTHONPATH": str(tmp_path), "NODE_OPTIONS": "--title=theirs"}
    script = "import sitecustomize, sys; print(sitecustomize.THEIRS, 'testrun_hooks' in sys.modules)"
    python = run(sys.executable, "-c", script, env=env, viewport="mobile", preload=True)
    node = run("node", "-p", "process.title", env=env, viewport="mobile", preload=True)
    assert (python.stdout + python.stderr, node.stdout + node.stderr) == ("True False\n", "theirs\n")
