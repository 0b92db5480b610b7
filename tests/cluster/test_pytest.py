"""pytest-playwright, in real Chromium."""

import io
import json
import zipfile

from tests.cluster.harness import setting
from tests.cluster.suites import outcomes
from tests.unpacking import sightings

SECRETS = {"PASSWORD": "Pass'word Canary/\"+&=é", "API_KEY": "keyfirst" + "-0123456789" * 30 + "-keylast"}

LOGIN = """\
import os, pytest
@pytest.mark.parametrize("password", [os.environ["PASSWORD"]])
def test_logs_in(page, password):
    key = os.environ["API_KEY"]
    page.set_content("<input>")
    page.fill("input", password)
    print(page.evaluate("key => key", key))
    assert len(key) == len(page.input_value("input"))
"""
CATALOG = """\
import pytest
from playwright.sync_api import expect
def test_shows(page):
    page.set_content("<h1>Shop</h1>")
    expect(page.locator("h1")).to_have_text("Shop")
@pytest.mark.skip
def test_skipped(): pass
"""


def traces(stored):
    return [zipfile.ZipFile(io.BytesIO(content)) for path, content in stored.items() if path.endswith("-trace.zip")]


def test_two_shards_report_a_failure_with_its_place_and_trace_and_without_its_secrets(ns):
    ns.create("secrets", "stage", stringData=SECRETS)
    files = {"test_login.py": LOGIN, "test_catalog.py": CATALOG}
    spec = {"shards": 2, "args": ["--showlocals"], "envFrom": [{"secretRef": {"name": "stage"}}]}
    run = ns.run(files, image=setting("PYTHON_IMAGE"), **spec)
    run.ends("Failed", "TestsFailed", "test_logs_in")
    stored = run.artifacts()
    assert outcomes(stored) == {
        "test_shows[chromium]": "passed",
        "test_skipped": "skipped",
        "test_logs_in[chromium-REDACTED1]": "failed",
    }
    (failed,) = (test for test in json.loads(stored["results.json"])["tests"] if test["outcome"] == "failed")
    assert (failed["project"], failed["error"]["file"], failed["error"]["line"]) == ("chromium", "test_login.py", 8)
    (trace,) = traces(stored)
    assert b'"value":"REDACTED"' in trace.read("trace.trace")
    kinds = sorted(path.rpartition("-")[2] for path in stored if path.startswith("attachments/"))
    assert kinds == ["screenshot.png", "trace.zip", "video.webm"]

    stored["resources"] = ns.kubectl("get", "pwrun,jobs,events", "-o", "json", text=False).stdout
    assert sightings(stored, ["Canary", "canary", "keyfirst", "keylast", "-0123456789"]) == set()


def test_a_deadline_interrupts_a_test_that_waits_for_the_browser_and_keeps_its_trace(ns):
    hangs = "def test_hangs(page):\n    page.click('#never', timeout=0)\ndef test_waits(page): pass"
    run = ns.run({"test_a.py": hangs}, image=setting("PYTHON_IMAGE"), timeout="30s")
    run.ends("TimedOut", "DeadlineExceeded", "test_hangs")
    stored = run.artifacts()
    assert outcomes(stored) == {"test_hangs[chromium]": "interrupted", "test_waits[chromium]": "notRun"}
    (trace,) = traces(stored)
    assert b"#never" in trace.read("trace.trace")


def test_a_browser_that_outlives_a_passing_suite_fails_the_run(ns):
    leaks = """\
import subprocess
def test_leaks(browser_type):
    flags = ["--headless", "--no-sandbox", "--disable-background-networking", "--remote-debugging-port=0"]
    subprocess.Popen([browser_type.executable_path, *flags, "about:blank"], start_new_session=True)
"""
    status = ns.run({"test_a.py": leaks}, image=setting("PYTHON_IMAGE")).ends("Failed", "ProcessLeak", "chrom")
    assert status["summary"]["passed"] == 1


def test_a_clean_suite_finds_its_image_passes_on_two_workers_and_leaves_nothing(ns):
    files = {"requirements.txt": "pytest-playwright\npytest-xdist\n", "test_a.py": CATALOG, "test_b.py": CATALOG}
    status = ns.run(files, workers=2, viewports=["desktop", "mobile"], leakCheck="strict").passes()
    assert (status["summary"]["passed"], status["summary"]["skipped"]) == (4, 4)
    assert status["image"] == setting("PYTHON_IMAGE")
