from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testrun.core.progress import BEST_TO_WORST, UNFINISHED, Quarantine, Shard
from testrun.core.verdict import has_faults_outside_tests, judge
from testrun.runner.protocol import Ended, Failure, Leftover, Prepared, Problem
from tests.unit.builders import progress, run, shard

endings = st.builds(
    Ended,
    status=st.sampled_from(["passed"] * 6 + ["failed", "timedout", "interrupted", "none"]),
    stopped_by=st.sampled_from([None] * 9 + ["deadline", "operator", "signal"]),
    problem=st.sampled_from([None] * 9 + [Problem("InstallFailed", "x")]),
)


@given(
    st.lists(st.none() | endings, max_size=3),
    st.integers(0, 1),
    st.sampled_from([[]] * 9 + [[Failure("x")]]),
    st.dictionaries(st.sampled_from(BEST_TO_WORST), st.integers(1, 3), max_size=3),
)
def test_a_run_passes_exactly_when_the_pass_is_proven(ends, unheard, errors, counts):
    sharded = run(shards=max(1, len(ends) + unheard))
    verdict = judge(sharded, progress(*(shard(i, end, errors=errors) for i, end in enumerate(ends)), **counts))
    proven = (
        ends == [Ended("passed")] * sharded.pods
        and not errors
        and not counts.keys() & {"failed", *UNFINISHED}
        and bool(counts.keys() & {"passed", "flaky"})
    )
    assert (verdict is not None and verdict.phase == "Passed") == proven


@pytest.mark.parametrize(
    ("ended", "counts", "phase", "reason"),
    [
        ("passed", {"passed": 1, "flaky": 1, "skipped": 1}, "Passed", "TestsPassed"),
        ("passed", {"passed": 1, "failed": 1}, "Failed", "TestsFailed"),
        ("failed", {"failed": 1, "notRun": 5}, "Failed", "TestsFailed"),
        ("failed", {"flaky": 1}, "Failed", "TestsFlaky"),
        ("failed", {"passed": 1}, "Error", "FrameworkError"),
        (shard(0, "passed", errors=[Failure("teardown")]), {"passed": 1}, "Error", "FrameworkError"),
        ("none", {}, "Error", "FrameworkError"),
        ("passed", {"passed": 1, "interrupted": 1}, "Error", "TestsNotRun"),
        (shard(0, "passed", leftovers=[Leftover("browser", "chrome")]), {"passed": 1}, "Failed", "ProcessLeak"),
        ("passed", {}, "Error", "NoTests"),
        ("passed", {"skipped": 3}, "Error", "NoTests"),
        ("timedout", {"passed": 1, "notRun": 1}, "TimedOut", "GlobalTimeout"),
        (Ended("interrupted", "deadline"), {"failed": 1}, "TimedOut", "DeadlineExceeded"),
    ],
)
def test_each_ending_has_its_reason(ended, counts, phase, reason):
    verdict = judge(run(), progress(ended if isinstance(ended, Shard) else shard(0, ended), **counts))
    assert (verdict.phase, verdict.reason) == (phase, reason)


def test_shards_that_cloned_different_commits_are_an_error():
    shards = [shard(i, "passed", prepared=Prepared("1.66.1", commit * 40)) for i, commit in enumerate("ab")]
    assert judge(run(shards=2), progress(*shards, passed=2)).reason == "SourceChanged"
    assert has_faults_outside_tests(run(shards=2).spec, progress(*shards, failed=1))


@pytest.mark.parametrize(
    ("more", "hidden"),
    [
        ({"leftovers": [Leftover("browser", "chrome")]}, True),
        ({"errors": [Failure("the teardown threw")]}, True),
        ({"errors": [Failure("Testing stopped early after 1 maximum allowed failures.")]}, False),
    ],
)
def test_a_fault_that_a_failed_test_hides_is_not_forgotten(more, hidden):
    assert has_faults_outside_tests(run().spec, progress(shard(0, "failed", **more), failed=1)) == hidden


turns = st.lists(st.integers(1, 2), unique=True)


@given(turns, turns, st.integers(0, 1), st.booleans())
def test_a_failed_status_is_excused_only_if_its_own_shard_accounts_for_each_turn(failed, excused, where, others_passed):
    heard = progress(shard(0, Ended("failed", failed_turns=failed)), shard(1, "passed"), passed=1)
    quarantine = Quarantine({"": {"failed": 1}}, {(where, turn) for turn in excused}, {""} if others_passed else ())
    verdict = judge(run(shards=2), replace(heard, quarantine=quarantine))
    assert (verdict.phase == "Passed") == (bool(failed) and where == 0 and {*failed} <= {*excused} and others_passed)
