"""Shards that share, take over and get lost in any order, against the real database."""

import asyncio
from collections import Counter
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from testrun.adapters.database import history, losses, plans, results, runs
from testrun.adapters.database.engine import Database
from testrun.core import verdict
from testrun.core.progress import Loss, RefusedError
from testrun.runner import protocol
from testrun.runner.protocol import Batch, Ended, Failure, Idle, Listed, Listing, Planned, Prepared, Released, Result
from tests.unit.builders import at, run

GROUPS = {"a": 3, "b": 1, "c": 2, "d": 1, "e": 1, "f": 1, "g": 2, "h": 1}


def suite(viewport):
    ids = [
        (group, protocol.in_viewport(f"{group}{n}", viewport)) for group, size in GROUPS.items() for n in range(size)
    ]
    return [Listed(test, "", "a.ts", 1, test, protocol.in_viewport(f"{group}0", viewport), test) for group, test in ids]


class World:
    """Each pod is a generator that yields wherever another could get a word in."""

    def __init__(self, db, failing=(), tests=suite, **spec):
        self.db, self.failing, self.tests, self.run = db, failing, tests, run(**spec)
        self.seconds, self.ran, self.content = 0, [], "v1"
        runs.save(db, self.run)
        self.pods = {index: self.pod(index) for index in range(self.run.pods)}

    @property
    def now(self):
        return at(self.seconds)

    @property
    def progress(self):
        return results.progress_of(self.db, self.run)

    def pod(self, index):
        name, sent = f"pod-{index}", []

        def send(*events):
            sent.extend(events)
            return results.record(
                self.db, self.run, index, Batch(name, len(sent) - len(events), list(events)), self.now
            )

        send(Prepared("1", content=self.content))
        turn, status = 1, "passed"
        while (told := plans.next_for(self.db, self.run, index, Idle(name, turn, 100), self.now)).action != "end":
            yield
            if told.action == "wait":
                continue
            tests = self.tests(told.viewport)
            listing = Listing(name, turn, told.viewport, [])
            waiting = list(plans.share(self.db, self.run, index, listing, tests, self.now))
            group_of, begun = {test.id: test.group for test in tests}, set()
            setup = protocol.TestCase(protocol.in_viewport("setup", told.viewport), "", "", 1, "setup")
            send(*([Planned([setup]), Result(setup.id, "passed")] if waiting else []))
            while waiting:
                test = waiting.pop(0)
                begun.add(group_of[test])
                self.ran.append((test, index, turn))
                send(Result(test, "running"))
                yield
                status = "failed" if test in self.failing else status
                if asked := send(Result(test, "failed" if test in self.failing else "passed", 1, 3000)).asked:
                    released = [each for each in asked.tests if group_of[each] not in begun]
                    waiting = [each for each in waiting if each not in released]
                    send(Released(released))
            turn += 1
        send(Ended(status))

    def step(self, index):
        self.seconds += 1
        if next(self.pods[index], "ended") == "ended":
            del self.pods[index]

    def lose(self, index, reason="Evicted"):
        del self.pods[index]
        for _ in range(2):
            losses.replace_shard(self.db, self.run, Loss(index, f"pod-{index}", reason), self.now)
        if lost := self.progress.lost.get(index):
            self.pods[lost.loss.successor] = self.pod(lost.loss.successor)

    def finish(self):
        for _ in range(500):
            for index in list(self.pods):
                self.step(index)
        return verdict.judge(self.run, self.progress)


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def within(request, tmp_path_factory):
    """Runs a function of a connection, and leaves the database empty again."""

    def rolled_back(db, work):
        with db.begin_nested() as transaction:
            work(db)
            transaction.rollback()

    file = tmp_path_factory.mktemp("plans") / "testrun.db"
    where = file if request.param == "sqlite" else request.getfixturevalue("postgres").new_database()
    with closing(Database(where)) as database:
        yield lambda work: asyncio.run(database.write(rolled_back, work))


@settings(max_examples=60)
@given(
    st.integers(1, 4),
    st.sampled_from([None, ["desktop", "mobile"]]),
    st.lists(st.tuples(st.sampled_from([0, 0, 0, 0, 1, 2, 3]), st.sampled_from([False] * 12 + [True])), max_size=60),
)
def test_whatever_the_order_each_test_counts_once_and_no_group_is_split(within, shards, viewports, steps):
    def check(db):
        world = World(db, shards=shards, viewports=viewports)
        for choice, is_lost in steps:
            if world.pods:
                (world.lose if is_lost else world.step)(sorted(world.pods)[choice % len(world.pods)])
        assert world.finish().phase == "Passed"

        tests = [test for viewport in viewports or [""] for test in suite(viewport)]
        assert world.progress.counts == {"passed": len(tests) + len(viewports or [""])}
        last = {test: place for test, *place in world.ran}
        assert all(last[test.id] == last[test.group] for test in tests)
        survivors = Counter(test for test, index, _ in world.ran if index not in world.progress.lost)
        assert set(survivors.values()) <= {1}

    within(check)


def test_a_quick_pod_takes_over_from_a_slow_one(within):
    def check(db):
        world = World(db, shards=2)
        for index in (0, 1, 0, 1, *[0] * 12, 1, *[0] * 12):
            world.step(index)
        assert world.finish().phase == "Passed"
        assert sum(index == 1 for _, index, _ in world.ran) < 6
        assert len(world.ran) == 12

    within(check)


@pytest.mark.parametrize(("reason", "phase"), [("Evicted", "Failed"), ("OOMKilled", "Passed")])
def test_only_unfinished_groups_run_again_and_a_failure_outlives_its_pod(within, reason, phase):
    def check(db):
        world = World(db, failing=["c0"])
        while ("c1", 0, 1) not in world.ran:
            world.step(0)
        world.failing = []
        world.lose(0, reason)
        assert world.finish().phase == phase
        assert [test for test, index, _ in world.ran if index == 1] == ["c0", "c1", "d0", "e0", "f0", "g0", "g1", "h0"]
        assert world.progress.summary.total == 13

    within(check)


@pytest.mark.parametrize("outcome", ["flaky", "retrying"])
def test_a_lost_pod_does_not_erase_a_flake(within, outcome):
    def check(db):
        world = World(db)
        world.step(0), world.step(0)
        sent = world.progress.shards[0].next_event
        results.record(db, world.run, 0, Batch("pod-0", sent, [Result("a0", outcome, 2, 1, Failure("x"))]), world.now)
        world.lose(0)
        history.remember(db, world.run, world.now)
        world.finish()
        assert world.progress.counts == {"passed": 12, "flaky": 1}

    within(check)


def test_a_pod_that_is_lost_after_its_last_test_leaves_one_to_end_the_invocation_with(within):
    def check(db):
        world = World(db)
        while ("h0", 0, 1) not in world.ran:
            world.step(0)
        sent = world.progress.shards[0].next_event
        teardown = [Planned([protocol.TestCase("teardown", "", "", 1, "")]), Result("teardown", "running")]
        results.record(db, world.run, 0, Batch("pod-0", sent, [Result("h0", "passed"), *teardown]), world.now)
        world.lose(0)
        assert world.finish().phase == "Passed"
        assert sum(index == 1 for _, index, _ in world.ran) == 1

    within(check)


@pytest.mark.parametrize(("content", "runs_again"), [("v1", 1), ("v2", 12)])
def test_a_rerun_keeps_results_only_of_the_same_files(within, content, runs_again):
    def check(db):
        World(db, failing=["b0"], name="earlier").finish()
        world = World(db, shards=2)
        world.content = content
        results.carry_over(db, "uid-earlier", world.run.metadata.uid)
        assert world.finish().phase == "Passed"
        assert (len(world.ran), world.progress.summary.total) == (runs_again, 13)

    within(check)


def test_shards_that_list_different_tests_are_refused_with_their_names(within):
    def check(db):
        world = World(db, shards=2)
        world.step(0), world.step(0)
        world.tests = lambda viewport: [*suite(viewport)[1:], Listed("x", "", "a.ts", 1, "random 42", "x", "x")]
        with pytest.raises(RefusedError, match=r"this one: a\.ts › random 42\. Only in the first: a\.ts › a0\."):
            world.finish()

    within(check)


def test_a_test_that_is_listed_twice_is_refused_even_if_two_shards_would_get_it(within):
    def check(db):
        with pytest.raises(RefusedError, match="planned twice"):
            World(db, shards=2, tests=lambda viewport: suite(viewport)[-1:] * 2).finish()

    within(check)


def test_a_duration_is_remembered_half_and_half_with_the_earlier_ones(within):
    def check(db):
        for name, result in (("first", Result("h0", "failed", 1, 3001)), ("second", Result("h0", "passed", 1, 1000))):
            world = World(db, name=name, project="shop")
            world.step(0), world.step(0)
            results.record(db, world.run, 0, Batch("pod-0", world.progress.shards[0].next_event, [result]), world.now)
            history.remember(db, world.run, world.now)
        assert list(history.of_tests(db, world.run, suite("")[-2:])) == [None, (2000, False, "")]

    within(check)


def test_history_stays_within_its_scope_and_a_fork_writes_none(within):
    def check(db):
        world = World(db, failing=["h0"], project="shop")
        world.finish()
        fork = run(project="shop", trigger={"event": "pull_request", "commit": "a" * 40, "fork": True})
        history.remember(db, fork, world.now)
        last = suite("")[-1:]
        assert list(history.of_tests(db, world.run, last)) == [None]

        history.remember(db, world.run, world.now)
        assert next(history.of_tests(db, fork, last))[:2] == (3000, True)
        assert history.profile(db, world.run).total_ms == 36_000
        assert history.profile(db, run(project="shop", args=["--grep=a"])).total_ms == 0
        for other in (run(project="other"), run(), run(project="shop", meta={"namespace": "other"})):
            assert list(history.of_tests(db, other, last)) == [None]

    within(check)
