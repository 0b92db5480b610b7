"""A quarantine excuses the failures of its own tests, and nothing else. These use the real frameworks."""

from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.runner.harness import IMPORT, VERSIONS
from tests.runner.pythons import python_with

BAD = "test('bad', () => { throw new Error('broken'); });"
GOOD = "test('good', () => {});"
FLAKY = "test('flaky', () => expect(test.info().retry).toBe(1));"
SETUP = "projects: [{ name: 'setup', testMatch: 'a.spec.js' }, { testMatch: 'b.spec.js', dependencies: ['setup'] }]"
# Fails the mobile invocation, in which no test fails.
OVERRULES = (
    "module.exports = class { onEnd() { if (process.env.TESTRUN_VIEWPORT === 'mobile') return { status: 'failed' }; } }"
)


def play(laptop, tests, config="", titles=("bad",), files=None, version=VERSIONS[-1], **spec):
    suite = {"a.spec.js": IMPORT + tests, "playwright.config.js": f"module.exports = {{ {config} }};"}
    laptop.write(suite | (files or {}), version=version)
    return laptop.run(
        "-f",
        laptop.file(
            quarantine=[{"file": f"./{file}.spec.js", "title": each} for file in "ab" for each in titles], **spec
        ),
    )


@pytest.mark.parametrize("version", [VERSIONS[0], VERSIONS[-1]])
def test_a_quarantined_failure_is_shown_but_neither_fails_nor_stops_the_run(laptop, version):
    serial = f"test.describe.serial('cart', () => {{ {BAD} test('next', () => {{}}); }});"
    code, report = play(laptop, serial + GOOD, "maxFailures: 1", ["cart > bad", "cart › next"], version=version)
    assert (code, report["message"]) == (0, "1 test passed; 2 in quarantine did not.")
    outcomes = {test["title"]: test["outcome"] for test in report["tests"]}
    assert outcomes == {"cart › bad": "quarantined", "cart › next": "quarantined", "good": "passed"}
    junit = ElementTree.parse(Path(report["artifacts"], "junit.xml")).getroot()
    assert [junit.get(each) for each in ("tests", "failures", "errors", "skipped")] == ["3", "0", "0", "2"]
    assert [each.tag for each in junit.iterfind(".//testcase/*")] == ["skipped", "skipped"]


UNEXCUSED = {
    "another failure": (
        "TestsFailed",
        BAD + "test('x', () => expect(1).toBe(2)); test('y', () => new Promise(() => {}));",
        "maxFailures: 1",
        {},
    ),
    "a serial block": (
        "TestsNotRun",
        f"test.describe.configure({{ mode: 'serial' }}); test('x', () => {{}}); {BAD}{GOOD}",
        "",
        {},
    ),
    "a setup project": ("TestsNotRun", BAD, SETUP, {"files": {"b.spec.js": IMPORT + GOOD}}),
    "only a setup": ("NoTests", GOOD, SETUP, {"files": {"b.spec.js": IMPORT + BAD}}),
    "only quarantined tests": ("NoTests", BAD + "test.skip('x', () => {});", "", {}),
    "a flaky test": ("TestsFlaky", BAD + FLAKY, "retries: 1, failOnFlakyTests: true", {"version": "1.56.1"}),
    "a teardown": (
        "FrameworkError",
        BAD + GOOD,
        "globalTeardown: './down.js'",
        {"files": {"down.js": "module.exports = () => { throw new Error('down'); };"}},
    ),
    "an afterAll hook": (
        "FrameworkError",
        GOOD + "test('bad', () => {}); test.afterAll(() => { throw new Error('down'); });",
        "",
        {},
    ),
    "a reporter": (
        "FrameworkError",
        GOOD + "test('bad', () => expect(process.env.TESTRUN_VIEWPORT).toBe('mobile'));",
        "reporter: './own.js'",
        {"files": {"own.js": OVERRULES}, "viewports": ["desktop", "mobile"]},
    ),
}


@pytest.mark.parametrize(("reason", "tests", "config", "more"), UNEXCUSED.values(), ids=UNEXCUSED)
def test_a_quarantined_failure_hides_nothing_else(laptop, reason, tests, config, more):
    code, report = play(laptop, tests, config, **more)
    assert (bool(code), report["reason"]) == (True, reason)
    junit = ElementTree.parse(Path(report["artifacts"], "junit.xml")).getroot()
    assert int(junit.get("failures")) + int(junit.get("errors"))


def test_a_quarantined_test_may_be_flaky_where_others_may_not(laptop):
    code, report = play(laptop, FLAKY + GOOD, "retries: 1, failOnFlakyTests: true", ["flaky"])
    assert (code, report["summary"]["flaky"]) == (0, 1)


# As pytest-cov does below its threshold.
THRESHOLD = """import pytest
@pytest.hookimpl(hookwrapper=True)
def pytest_runtestloop(session):
    yield
    session.testsfailed += 1
"""


@pytest.mark.parametrize(
    ("conftest", "args", "reason"),
    [("", ["-x"], "TestsPassed"), ("", ["-x", "-n1"], "TestsPassed"), (THRESHOLD, [], "FrameworkError")],
)
def test_the_same_holds_for_pytest(laptop, conftest, args, reason):
    source = "class TestCart:\n    def test_bad(self): assert False\ndef test_a(): pass\ndef test_b(): pass\n"
    laptop.write({"test_a.py": source, "conftest.py": conftest}, playwright=False)
    laptop.env["PATH"] = f"{python_with('old').parent}:{laptop.env['PATH']}"
    _, report = laptop.run(
        "-f", laptop.file(args=args, quarantine=[{"file": "test_a.py", "title": "TestCart > test_bad"}])
    )
    assert (report["reason"], report["summary"]["passed"], report["summary"]["quarantined"]) == (reason, 2, 1)
