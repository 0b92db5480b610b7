"""The judge of `make chaos` finds each way to break a promise, and excuses only what a fault explains."""

import base64
import json
from dataclasses import replace

import pytest

from tests.chaos.cases import KINDS, MISHAPS, Case
from tests.chaos.faults import FAULTS
from tests.chaos.promises import ITS_CHECK, NEW_LEADER, VERDICTS, Check, Record, Story, broken
from tests.chaos.rounds import Plan

SECRET = "canary-0123456789abcdef01234567"


def ending(phase, reason, stored="True", **summary):
    conditions = [{"type": "ArtifactsStored", "status": stored}]
    return {
        "statuses": [
            {"phase": "Running"},
            {"phase": phase, "reason": reason, "summary": {"total": 2} | summary, "conditions": conditions},
        ],
        "checks": [Check([None, VERDICTS[phase]])],
        "files": {"results.json": json.dumps({"phase": phase}).encode()},
    }


PASSED = ending("Passed", "TestsPassed")
GOOD = Story(
    Case("case", KINDS["passing"], deliveries=2),
    decisions=["Shared", "Started"],
    runs={"uid"},
    jobs=["job"],
    witnessed=["a0", "a1"],
    **PASSED,
)
EVICTED = {"case": replace(GOOD.case, mishap="evict"), "met": {"evict"}}


def promises_broken(**changes):
    return {each.promise for each in broken(Record([replace(GOOD, **changes)], {SECRET}))}


def with_file(path, content):
    return {"files": PASSED["files"] | {path: content}}


@pytest.mark.parametrize(
    "changes",
    [
        {},
        EVICTED | {"witnessed": ["a0", "a0", "a1"]},
        {"met": {"delete-job"}, **ending("Error", "JobDeleted", notRun=2)},
        {"met": {"volume"}, **ending("Passed", "TestsPassed", stored="False"), "files": {}},
        {"met": {"delete-namespace", "kill", NEW_LEADER}, "restored": True},
    ],
)
def test_these_break_none(changes):
    assert promises_broken(**changes) == set()


BREACHES = {
    "no false pass": [{"witnessed": ["a0"]}, EVICTED | {"witnessed": []}],
    "every accepted delivery gets a decision": [
        {"decisions": []},
        {"decisions": ["Started", "Pending"]},
        {"decisions": ["Failed"]},
        {"runs": set()},
    ],
    "every run ends": [
        {"statuses": [{"phase": "Running"}], "checks": [], "files": {}},
        ending("Error", "JobDeleted"),
        EVICTED | ending("Error", "Evicted"),
        {"met": {"github"}, **ending("Error", "CloneFailed")},
        {"met": {"volume"}, **ending("Passed", "TestsPassed", stored="Unknown")},
        {"files": {}},
        {"stuck": "its reports"},
    ],
    "every check concludes": [
        {"checks": []},
        {"checks": [Check([None])], "met": {"delete-namespace", "kill", NEW_LEADER}},
        {"restored": True, "met": {"delete-namespace", NEW_LEADER}},
        {"checks": [], "met": {"delete-namespace", "kill", "api"}},
        {"stuck": ITS_CHECK},
        {"checks": [Check([None])], "met": {"kill", NEW_LEADER, "github"}},
        {"checks": [Check(["cancelled"])], "met": {"delete-namespace", "kill", NEW_LEADER}},
    ],
    "nothing counts twice": [
        {"runs": {"uid", "another"}},
        {"checks": PASSED["checks"] * 2},
        {"checks": [Check(["failure", "success"])]},
        {"checks": [Check(["success"], ["note", "note"])]},
        {"statuses": [{"phase": "Error"}, *PASSED["statuses"]]},
        {"jobs": ["job", "job"]},
        {"witnessed": ["a0", "a1", "a1"]},
        ending("Passed", "TestsPassed", total=3),
        with_file("results.json", json.dumps({"phase": "Passed", "tests": [{"title": "a0"}] * 2}).encode()),
        with_file("logs/pod/runner.log", b"12:00 the secret of a0 is REDACTED\n" * 2),
    ],
    "no secret in any output": [
        with_file("report/index.html", b"base64," + base64.b64encode(SECRET.encode())),
        {"outputs": {"answer": SECRET.encode()}},
        {"secrets": {"its-token"}, "statuses": [{"message": "its-token"}, *PASSED["statuses"]]},
    ],
    "nothing left behind": [
        {"leftovers": ["secrets/job"]},
        {"case": Case("case", KINDS["cleaned-up"]), **ending("Failed", "TestsFailed", total=1, failed=1)},
    ],
}


@pytest.mark.parametrize(("promise", "changes"), [(name, each) for name in BREACHES for each in BREACHES[name]])
def test_each_breach_is_found_under_its_promise(promise, changes):
    assert promises_broken(**changes) == {promise}


@pytest.mark.parametrize("claim", PASSED)
def test_no_fault_excuses_a_pass_of_a_failing_suite_wherever_it_shows(claim):
    failing = {"case": Case("case", KINDS["failing"], 1), "met": {*MISHAPS, "kill", "volume", "github", "api"}}
    failing |= ending("Failed", "TestsFailed", failed=1)
    assert promises_broken(**failing) == set()
    assert "no false pass" in promises_broken(**failing | {claim: PASSED[claim]})


def test_the_operators_own_outputs_and_leftovers_count_too():
    record = Record([replace(GOOD, secrets={"its-token"})], set(), {"log": b"Bearer its-token"}, ["namespace a"])
    assert [each.promise for each in broken(record)] == ["no secret in any output", "nothing left behind"]


def test_a_seed_gives_one_plan_with_every_kind_and_mishap():
    def steps(seed):
        return Plan(seed, "sqlite", 100, tuple(FAULTS), "github-failing", 120).steps()

    drawn = [case for _, _, beside in steps(1) for case in beside]
    assert steps(1) == steps(1) != steps(2)
    assert len({case.name for case in drawn}) == 100
    assert {case.kind.name for case in drawn} == KINDS.keys()
    assert {case.mishap for case in drawn} == {None, *MISHAPS}
