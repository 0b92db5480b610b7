"""The plugin, in real pytest, with the test in the runner's place."""

import itertools
import json
import signal
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testrun.runner import results
from testrun.runner.py.testrun_pytest import sharing
from testrun.runner.py.testrun_pytest.masking import Masking
from tests.runner.pythons import Invocation
from tests.runner.recorder import wait_until

EVERYWHERE = pytest.mark.parametrize(("python", "workers"), [("old", None), ("old", 2), ("new", None), ("new", 2)])
WITH_AND_WITHOUT_XDIST = pytest.mark.parametrize("workers", [None, 2])


@pytest.fixture
def invoke(tmp_path):
    started, numbers = [], itertools.count()

    def start(*args, **options):
        started.append(Invocation(tmp_path / str(next(numbers)), *args, **options))
        return started[-1]

    yield start
    for invocation in started:
        invocation.process.kill()
        invocation.process.wait()


def outcomes(invocation):
    return {
        title: results.outcome([results.Attempt(each["status"], each["expected"]) for each in attempts], final=True)
        for title, attempts in invocation.attempts().items()
    }


def first_error(invocation, title):
    error = invocation.attempts()[title][0]["errors"][0]
    return Path(error["file"]).name, error["line"], error["message"].strip()


KINDS = """\
import json, os, pytest, helper
@pytest.fixture
def broken(): raise OSError("no database")
@pytest.fixture
def untidy():
    yield
    raise OSError("still in use")
def test_passes(): open("id", "w").write(os.environ["TESTRUN_TEST"])
def test_fails():
    assert 1 + 1 == 3
def test_in_helper(): helper.parse()
def test_setup(broken): pass
def test_teardown(untidy): pass
def test_skips_untidily(untidy): pytest.skip()
def test_unknown_fixture(nothing): pass
@pytest.mark.skip
def test_skipped(): pass
@pytest.mark.xfail
def test_xfail(): assert False
@pytest.mark.xfail(run=False)
def test_xfail_not_run(): pass
@pytest.mark.xfail
def test_xpass(): pass
@pytest.mark.xfail(strict=True, reason="a known bug")
def test_strict(): pass
tries = []
@pytest.mark.flaky(reruns=2)
def test_flaky():
    tries.append(1)
    assert len(tries) > 1
class TestRetries:
    @pytest.mark.flaky(reruns=1)
    def test_in_vain(self): assert False
"""


@EVERYWHERE
def test_each_kind_of_result_has_its_outcome_and_its_place(invoke, python, workers):
    files = {"test_a.py": KINDS, "helper.py": "import json\ndef parse(): json.loads('{')"}
    run = invoke(files, python=python, workers=workers)
    assert run.run() == "failed"
    failed = ["fails", "in_helper", "setup", "teardown", "skips_untidily", "unknown_fixture", "strict"]
    assert outcomes(run) == {
        **{f"test_{name}": "failed" for name in failed},
        **{f"test_{name}": "passed" for name in ("passes", "xfail", "xpass")},
        **{f"test_{name}": "skipped" for name in ("skipped", "xfail_not_run")},
        "test_flaky": "flaky",
        "TestRetries › test_in_vain": "failed",
    }
    assert [each["mayRetry"] for each in run.attempts()["TestRetries › test_in_vain"]] == [True, False]
    assert len(run.records("testBegin")) == len(run.records("testEnd")) == 16
    assert first_error(run, "test_fails") == ("test_a.py", 10, "AssertionError: assert (1 + 1) == 3")
    assert first_error(run, "test_in_helper")[:2] == ("helper.py", 2)
    assert first_error(run, "test_setup") == ("test_a.py", 3, "In setup: OSError: no database")
    assert first_error(run, "test_teardown") == ("test_a.py", 7, "In teardown: OSError: still in use")
    assert first_error(run, "test_strict") == ("test_a.py", 24, "[XPASS(strict)] a known bug")
    assert "fixture 'nothing' not found" in first_error(run, "test_unknown_fixture")[2]
    assert (run.root / "id").read_text() == run.tests["test_passes"]["id"]


def test_subtests_and_exception_groups_fail_their_test(invoke):
    source = """\
import pytest
def test_sub(subtests):
    with subtests.test(): assert False
def test_skips_one(subtests):
    with subtests.test(): pytest.skip()
def test_soft(): raise ExceptionGroup("soft", [ValueError("one"), KeyError("two")])
"""
    run = invoke({"test_a.py": source})
    run.run()
    assert outcomes(run) == {"test_sub": "failed", "test_skips_one": "passed", "test_soft": "failed"}
    assert first_error(run, "test_sub")[1] == 3
    messages = [error["message"].strip() for error in run.attempts()["test_soft"][0]["errors"]]
    assert messages == ["ValueError: one", "KeyError: 'two'"]


def module(*names, body="pass", arguments=""):
    return "import os, time, pytest\n" + "".join(f"def test_{name}({arguments}):\n    {body}\n" for name in names)


def test_the_share_is_run_in_its_order_and_pods_agree_despite_random_ordering(invoke):
    random_ids = "import pytest, random\n@pytest.mark.parametrize('n', [random.random()])\ndef test_r(n): pass"
    files = {"test_a.py": module("a1", "a2"), "test_b.py": module("b1", "b2"), "test_r.py": random_ids}
    one, other = (invoke(files, ["--randomly-seed=default", *more]) for more in ([], ["-p", "no:xdist"]))
    assert [test["id"] for test in one.tests.values()] == [test["id"] for test in other.tests.values()]
    share = ["test_b2", "test_b1", "test_a1", "test_a2"]
    assert (one.run(share), one.begun()) == ("passed", share)
    assert (other.run([]), other.begun(), other.process.returncode) == ("passed", [], 0)


@WITH_AND_WITHOUT_XDIST
def test_a_suite_without_tests_lists_none_and_passes(invoke, workers):
    run = invoke({}, workers=workers)
    assert (run.run(), run.tests, run.process.returncode) == ("passed", {}, 0)


def test_a_group_is_a_file_for_each_browser_and_browsers_do_not_alternate(invoke):
    files = {
        "test_a.py": module("a", arguments="browser_name") + "def test_plain(): pass",
        "test_b.py": module("b", arguments="browser_name, base_url", body="assert base_url == 'http://shop'"),
    }
    run = invoke(files, ["--browser=firefox", "--browser=webkit", "--base-url=http://old"], baseURL="http://shop")
    assert run.groups() == [
        ["test_a[firefox]", "test_plain"],
        ["test_a[webkit]"],
        ["test_b[firefox]"],
        ["test_b[webkit]"],
    ]
    assert [run.tests[title]["project"] for title in ("test_a[webkit]", "test_plain")] == ["webkit", ""]
    assert run.run(["test_b[webkit]", "test_b[firefox]", "test_a[webkit]"]) == "passed"
    assert run.begun() == ["test_b[webkit]", "test_a[webkit]", "test_b[firefox]"]


@pytest.mark.parametrize(
    ("args", "workers", "groups"),
    [
        (["-n1"], None, ["a", "b", "c", "d"]),
        (["-n4", "--dist=loadscope"], 1, ["a", "bc", "d"]),
        (["-n1", "--dist=loadgroup"], None, ["ad", "b", "c"]),
        ([], 2, ["abc", "d"]),
    ],
)
def test_the_suites_dist_mode_says_what_may_be_split(invoke, args, workers, groups):
    marked = "import pytest\n@pytest.mark.xdist_group('db')\ndef test_{}(): pass\n"
    in_class = "class TestIt:\n  def test_b(self): pass\n  def test_c(self): pass"
    run = invoke({"test_a.py": marked.format("a") + in_class, "test_d.py": marked.format("d")}, args, workers=workers)
    assert sorted("".join(sorted(title[-1] for title in group)) for group in run.groups()) == groups
    assert run.wait_for("listing")["workers"] == (workers or 1)
    assert (run.run(), len(run.begun())) == ("passed", 4)


@EVERYWHERE
def test_groups_that_have_not_begun_are_released(invoke, python, workers):
    waits = "while not os.path.exists('go'): time.sleep(0.01)"
    run = invoke({f"test_{x}.py": module(f"{x}1", f"{x}2", body=waits) for x in "abcd"}, python=python, workers=workers)
    run.send("share", run.tests)
    run.wait_for("testBegin")
    run.send("release", ["test_a2", "test_c1", "test_c2"])
    assert run.titles(run.wait_for("released")["ids"]) == ["test_c1", "test_c2"]
    run.send("release", ["test_c1", "test_c2"])
    assert run.wait_for("released", 2)["ids"] == []
    (run.root / "go").touch()
    assert run.wait() == "passed"
    assert sorted(run.begun()) == ["test_a1", "test_a2", "test_b1", "test_b2", "test_d1", "test_d2"]


@pytest.mark.parametrize("python", ["old", "new"])
def test_a_worker_that_dies_fails_only_its_test(invoke, python):
    once = "@pytest.mark.flaky(reruns=1)\ndef test_once():\n    os.path.exists('x') or (open('x', 'w'), os._exit(1))\n"
    files = {"test_a.py": module("dies", body="os._exit(1)") + once + module("after")}
    run = invoke(files, ["-n1", "--dist=loadfile"], python=python)
    assert run.run() == "failed"
    assert outcomes(run) == {"test_dies": "failed", "test_once": "flaky", "test_after": "passed"}, run.log


@pytest.mark.parametrize("args", [["-x"], ["-x", "-n1"]])
def test_maxfail_stops_the_run(invoke, args):
    run = invoke({"test_a.py": module("a", body="assert False") + module("b", "c", "d", body="time.sleep(0.2)")}, args)
    assert run.run() == "failed"
    assert (run.wait_for("listing")["maxFailures"], run.records("error")) == (1, [])
    assert "test_d" not in run.begun()


@WITH_AND_WITHOUT_XDIST
def test_pytest_exit_is_never_a_pass(invoke, workers):
    files = {"test_a.py": module("a", body="pytest.exit('the app is down', returncode=0)") + module("b")}
    run = invoke(files, workers=workers)
    run.run()
    assert outcomes(run)["test_a"] in ("interrupted", "failed")
    assert "the app is down" in run.records("error")[0]["message"]


# Like Playwright's sync API: calls wait in a greenlet of their own, and spin once that is dead.
GREENLETS = """\
import asyncio, greenlet, pytest
loop, test = asyncio.new_event_loop(), greenlet.getcurrent()
loop.call_soon(lambda: open("waiting", "w").close())
dispatcher = greenlet.greenlet(loop.run_forever)
@pytest.fixture
def tab():
    yield
    loop.call_soon(test.switch)
    dispatcher.switch()
    open("closed", "w").write(str(dispatcher.dead))
def test_hangs(tab): dispatcher.switch()
def test_waits(): pass
"""


@WITH_AND_WITHOUT_XDIST
def test_sigint_interrupts_the_running_test_and_its_teardown_can_still_use_the_browser(invoke, workers):
    run = invoke({"test_a.py": GREENLETS}, workers=workers)
    run.send("share", run.tests)
    wait_until((run.root / "waiting").exists)
    time.sleep(0.1)  # until the loop is in select()
    run.process.send_signal(signal.SIGINT)
    assert run.wait() == "interrupted"
    assert outcomes(run) == {"test_hangs": "interrupted"}
    assert (run.root / "closed").read_text() == "False"


@pytest.mark.parametrize(
    ("name", "source", "python", "workers"),
    [
        ("test_a.py", "\nimport nothing", "old", None),
        ("test_a.py", "\ndef broken(:", "new", 2),
        ("conftest.py", "\nimport nothing", "old", None),
        ("conftest.py", "\ndef broken(:", "new", None),
    ],
)
def test_a_file_that_does_not_load_is_named_and_nothing_is_listed(invoke, name, source, python, workers):
    run = invoke({name: source, "test_b.py": module("b")}, python=python, workers=workers)
    run.wait()
    assert [(error["file"], error["line"]) for error in run.records("error")] == [(str(run.root / name), 2)], run.log
    assert run.records("listing") == []


OPTIONS = """\
import json, pathlib, pytest
def test_options(pytestconfig):
    json.dump([pytestconfig.getoption(name) for name in ("--tracing", "--screenshot", "--video")], open("options", "w"))
@pytest.mark.flaky(reruns=1)
def test_saves(output_path):
    pathlib.Path(output_path).mkdir(parents=True)
    for name in ("trace-1.zip", "test-failed-1.png", "video.webm", "own.txt"):
        pathlib.Path(output_path, name).write_text(output_path)
    assert False
"""


@pytest.mark.parametrize(
    ("files", "options"),
    [
        ({}, ["retain-on-failure", "only-on-failure", "retain-on-failure"]),
        ({"pytest.ini": "[pytest]\naddopts = --tracing off --screenshot=on --video=on"}, ["off", "on", "on"]),
        (
            {"conftest.py": "def record(new): new(record_video_dir='v').tracing.start()"},
            ["off", "only-on-failure", "off"],
        ),
    ],
)
def test_what_explains_a_failure_is_kept_unless_the_suite_decides(invoke, files, options):
    run = invoke({"test_a.py": OPTIONS, **files})
    run.run()
    assert json.loads((run.root / "options").read_text()) == options
    for attempt in run.attempts()["test_saves"]:
        assert [each["name"] for each in attempt["attachments"]] == ["own.txt", "screenshot", "trace", "video"]


SECRET = "".join(f"k{number}z" for number in range(100)) + "é'\"\\ end"
SHOWS_SECRET = """\
import pytest, unittest
secret = open("secret", encoding="utf-8").read()
@pytest.mark.parametrize("token", [secret, secret.encode()])
def test_parameter(token): assert not token
def test_diff(): assert secret + "a" == secret + "b"
def test_nested(): assert len({"key": secret}) == 0
class TestOld(unittest.TestCase):
    def test_unittest(self): self.assertEqual(secret, "other")
"""


@pytest.mark.parametrize("python", ["old", "new"])
def test_no_part_of_a_secret_shows_where_pytest_cuts_or_escapes_it(invoke, python):
    run = invoke({"test_a.py": SHOWS_SECRET, "secret": SECRET}, ["--showlocals"], python=python, secrets=[SECRET])
    run.run()
    assert list(outcomes(run).values()) == ["failed"] * 5
    assert "test_parameter[REDACTED1]" in run.tests
    shown = run.log + (run.channel / "records.jsonl").read_text()
    assert [number for number in range(100) if f"k{number}z" in shown] == []


@given(st.text("abcdef'\"\\é\n", min_size=6, max_size=60), st.integers(4, 30), st.integers(4, 30))
def test_masking_hides_both_ends_of_a_shortened_secret(secret, start, end):
    shown = repr(secret)[1:-1]
    masked = Masking([secret]).text(f"<{shown[:start]}...{shown[-end:]}> stays")
    assert masked == "<REDACTED...REDACTED> stays"


@given(
    st.lists(st.tuples(st.sampled_from("abcd"), st.sampled_from(["", "firefox", "webkit"])), max_size=20),
    st.lists(st.none() | st.sets(st.integers(0, 20).map(str)), max_size=10),
    st.booleans(),
)
def test_each_test_is_taken_or_released_once_and_with_its_group(listed, steps, whole_groups):
    tests = [{"id": str(number), "module": file, "project": browser} for number, (file, browser) in enumerate(listed)]
    tests = sharing.grouped(tests, sharing.SCOPES["loadfile"], by_browser=True)
    backlog = sharing.Backlog(sharing.one_browser_at_a_time(tests), whole_groups=whole_groups)
    taken, released = [], []
    for step in [*steps, *[None] * len(tests)]:
        if step is None:
            taken += backlog.take()
        else:
            released += backlog.release(step)
    assert sorted(taken + released, key=int) == [test["id"] for test in tests]
    assert not {tests[int(each)]["group"] for each in taken} & {tests[int(each)]["group"] for each in released}
