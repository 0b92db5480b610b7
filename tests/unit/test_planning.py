from collections import Counter, defaultdict
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testrun.core import planning, sizing, takeover
from testrun.core.planning import Past
from testrun.core.progress import UNHANDED
from testrun.core.sizing import Profile
from testrun.runner.protocol import Listed, Listing, TestCase, Wanted
from tests.unit.builders import SETTINGS, T0, at, run, shard


def listed(name, group=None, project="", file="a.spec.ts", block=None):
    return Listed(name, project, file, 1, name, group or name, block or name)


def listing(tests, **more):
    return Listing("pod", 1, "", tests, **more)


def history(**seconds):
    return {name: Past(1000 * each, False, "") for name, each in seconds.items()}


def planned(suite, past, shards):
    pasts = [past.get(test.id) for test in [*suite.tests, *suite.repeated]]
    return sorted(planning.plan(suite, suite.tests, pasts, shards), key=lambda each: each.position)


def shares(suite, past, shards):
    found = defaultdict(list)
    for test, index, *_ in planned(suite, past, range(shards)):
        found[index].append(test.id)
    return dict(found)


SETUP = {"repeated": [TestCase("login", "setup", "setup.ts", 1, "login")], "needs": {"a": ["setup"], "b": []}}
rows = st.lists(st.tuples(st.integers(0, 12), st.sampled_from("ab"), st.none() | st.integers(0, 10_000), st.booleans()))


def suite_of(rows, workers=1, **more):
    tests = [listed(str(n), f"{project}{group}", project) for n, (group, project, *_) in enumerate(rows)]
    past = {str(n): Past(ms, failed, "") for n, (*_, ms, failed) in enumerate(rows) if ms is not None}
    return listing(tests, workers=workers, **more), past


@given(rows, st.sets(st.integers(0, 20), min_size=1, max_size=6), st.integers(0, 4))
def test_every_plan_holds_each_test_once_and_splits_no_group(rows, shards, workers):
    suite, past = suite_of(rows, workers, **SETUP)
    plan = planned(suite, past, sorted(shards))
    assert Counter(each.test.id for each in plan) == Counter(test.id for test in suite.tests)
    assert {each.shard for each in plan} <= shards
    assert [each.position for each in plan] == list(range(len(plan)))
    for group in {test.group for test in suite.tests}:
        places = [n for n, each in enumerate(plan) if each.test.group == group]
        assert len({plan[n].shard for n in places}) == 1
        assert places == list(range(places[0], places[-1] + 1))
        assert [plan[n].test for n in places] == [test for test in suite.tests if test.group == group]


@given(rows, st.integers(1, 6))
def test_no_shard_could_give_its_shortest_group_to_another_and_end_sooner(rows, shards):
    suite, past = suite_of(rows)
    groups = [Counter() for _ in range(shards)]
    for test, index, _, estimate in planned(suite, past, range(shards)):
        groups[index][test.group] += estimate
    lightest = min(each.total() for each in groups)
    assert all(each.total() - min(each.values()) <= lightest for each in groups if each)


def test_workers_are_counted():
    suite, past = listing([listed(name) for name in "abcde"], workers=2), history(a=9, b=9, c=9, d=4, e=4)
    assert shares(suite, past, 2) == {0: ["a", "c"], 1: ["b", "d", "e"]}


def test_a_slow_setup_is_not_repeated_for_little_work():
    tests = [listed("x", project="a"), listed("y", project="a"), listed("z", project="b"), listed("w", project="b")]
    assert shares(listing(tests, **SETUP), history(login=60, x=5, y=4, z=30, w=30), 2) == {0: ["x", "y"], 1: ["z", "w"]}


def test_failures_go_first_and_then_changed_specs():
    tests = [listed(name, file=name) for name in ("steady", "edited", "new", "failed")]
    suite = listing(tests, files={"steady": "1", "edited": "2", "new": "1", "failed": "1"})
    past = {"steady": Past(9000, False, "1"), "edited": Past(1, False, "1"), "failed": Past(1, True, "1")}
    assert shares(suite, past, 1) == {0: ["failed", "edited", "new", "steady"]}
    assert shares(replace(suite, ordered=True), past, 1) == {0: ["steady", "edited", "new", "failed"]}


def test_an_unseen_test_weighs_as_its_neighbours():
    tests = [listed("slow"), listed("beside"), listed("quick", file="b"), listed("elsewhere", file="c")]
    found = {each.test.id: each.estimate_ms for each in planned(listing(tests), history(slow=10, quick=2), [0])}
    assert (found["beside"], found["quick"] < found["elsewhere"] < found["slow"]) == (found["slow"], True)


@given(rows, st.booleans())
def test_a_rerun_has_every_failure_with_its_block_and_a_reason_for_failed_setup(rows, setup_failed):
    tests = [listed(str(n), project=project, block=f"{project}{block}") for n, (block, project, *_) in enumerate(rows)]
    kept = {str(n) for n, row in enumerate(rows) if row[3]} | (set() if setup_failed else {"login"})
    unkept = [test for test in [*tests, *SETUP["repeated"]] if test.id not in kept]
    again = list(filter(planning.to_rerun(listing([], **SETUP), tests, unkept), tests))
    failed_blocks = {test.block for test in tests if test.id not in kept}
    assert {test for test in tests if test.block in failed_blocks} <= set(again)
    assert len({test.block for test in again} - failed_blocks) <= setup_failed
    if setup_failed and any(test.project == "a" for test in tests):
        assert any(test.project == "a" for test in again)


def group(name, seconds, *, turn=1, begun=0, done=0, spent=0):
    return takeover.Group(name, 0, turn, "", begun, 1000 * seconds, 1000 * done, 1000 * spent)


def taken(groups, seconds=2, startup=2, **state):
    offer = takeover.offer(groups, {0: shard(turn=1, turn_started=T0, **state)}, 1000 * startup, at(seconds))
    return offer and "".join(sorted(each.name for each in offer.groups))


def test_an_idle_shard_takes_a_tail_only_when_that_saves_time():
    busy = [group("a", 10, begun=1), group("b", 10), group("c", 10), group("d", 10)]
    assert taken(busy) == "cd"
    assert taken(busy, held=["d"]) == "bc"
    assert taken(busy, startup=60) is None
    assert taken([group("a", 1, begun=1), group("b", 1)]) is None
    assert taken([group("a", 60, turn=UNHANDED)]) is None


def test_a_slow_pod_shows_by_its_pace_and_by_a_test_that_is_overdue():
    rest = [group("b", 1, begun=1), group("c", 1), group("d", 1)]
    assert taken([group("a", 0, begun=1, done=1, spent=1), *rest], seconds=3) is None
    assert taken([group("a", 0, begun=1, done=1, spent=20), *rest], seconds=22)
    assert taken(rest, seconds=30)


LONG = Profile(total_ms=3_600_000, longest_ms=60_000, groups=500, workers=2, startup_ms=10_000)


@pytest.mark.parametrize(
    ("profile", "limits", "pods"),
    [
        (Profile(), {}, 1),
        (LONG, {}, 7),
        (LONG, {"max": 4}, 4),
        (LONG, {"target": "1s", "max": 100}, 30),
        (replace(LONG, groups=3), {}, 3),
        (replace(LONG, teardown=True), {}, 1),
    ],
)
def test_auto_shards(profile, limits, pods):
    assert sizing.shards(run(shards="auto", autoShards=limits).spec, profile) == pods


def test_the_image_follows_the_suite_unless_the_run_names_one():
    settings = SETTINGS.model_copy(update={"image_templates": {"playwright": "mirror/pw:v{version}-{system}"}})
    assert sizing.image(run().spec, settings, Wanted("playwright", "1.42.0")) == "mirror/pw:v1.42.0-jammy"
    assert sizing.image(run().spec, settings, Wanted("pytest", "1.42.0")) == settings.run_image
    assert sizing.image(run(image="own").spec, settings, Wanted("playwright", "1.42.0")) == "own"
