"""Flaky tests, what is known of a failure, and the lists, against the real database."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from bench.catalog import NAMESPACE, fill
from testrun.adapters.database import catalog, deliveries, history, losses, paging, results, runs, trends
from testrun.api import quarantine
from testrun.api.events import GitHubEvent, Noise
from testrun.core.ordering import Claim
from testrun.core.progress import Loss
from testrun.runner.protocol import Batch, Ended, Planned, Prepared, Result, TestCase, Uploaded
from tests.unit.builders import T0, at, run


def push(db, commit, ref, name="earlier"):
    event = GitHubEvent(name="push", repository="acme/shop", default_branch="trunk", subject=Noise(why=""))
    deliveries.claim(
        db, deliveries.add(db, "guid", "ns.shop", event, T0, T0), [Claim(name, commit * 40, ref, None, None)]
    )


def play(db, name, commit, outcomes, branch="feature", carried_from=None, **trigger):
    """A whole run. Returns what is known of each of its failures."""
    trigger = {"event": "push", "commit": commit * 40, "ref": f"refs/heads/{branch}"} | trigger
    status = {"phase": "Failed" if "failed" in outcomes.values() else "Passed", "completionTime": at(10**9)}
    ended = run(name, status, project="shop", trigger=trigger)
    push(db, commit, trigger["ref"], name)
    runs.save(db, ended)
    if carried_from:
        results.carry_over(db, f"uid-{carried_from}", ended.metadata.uid)
    planned = Planned([TestCase(test, "", "a.ts", 1, test) for test in outcomes])
    results.record(db, ended, 0, Batch("pod", 0, [planned, *(Result(*each) for each in outcomes.items())]), T0)
    known = {test.id: test.novelty for test in catalog.results_of(db, ended, outcomes=["failed"]).items}
    history.remember(db, ended, T0)
    return known


def flakes(db):
    return {test.id: test.flakes for test in trends.flakiest(db, "ns", "shop")}


async def test_a_test_is_flaky_by_a_retry_or_by_two_outcomes_on_one_commit(database):
    def story(db):
        play(db, "one", "a", {"retried": "flaky", "both": "passed", "fixed": "failed", "cut": "interrupted"})
        assert play(db, "two", "a", {"retried": "flaky", "both": "failed", "cut": "passed"}) == {"both": "knownFlaky"}
        play(db, "three", "b", {"retried": "flaky", "fixed": "passed"})
        assert flakes(db) == {"retried": 2, "both": 1}
        assert play(db, "four", "c", {"retried": "failed", "fixed": "failed"}) == {
            "retried": "knownFlaky",
            "fixed": "new",
        }
        runs.remove(db, "uid-one")
        assert flakes(db) == {"retried": 2, "both": 1}
        runs.remove(db, "uid-two")
        assert flakes(db) == {"retried": 1}

    await database.write(story)


async def test_forks_other_environments_and_carried_results_are_no_evidence(database):
    def story(db):
        play(db, "own", "a", {"x": "passed", "y": "failed"})
        assert play(db, "fork", "a", {"x": "failed", "y": "flaky"}, fork=True) == {"x": "new"}
        assert play(db, "staging", "a", {"x": "failed"}, environment="staging") == {"x": "new"}
        play(db, "carries", "a", {"z": "passed"}, carried_from="fork")
        assert flakes(db) == {}
        assert [each.run.name for each in trends.of_test(db, "ns", "shop", "x").items] == ["staging", "own"]
        assert [each.run.name for each in trends.of_test(db, "ns", "shop", "y").items] == ["own"]

    await database.write(story)


async def test_a_failure_is_the_default_branchs_by_the_tests_last_result_there(database):
    def story(db):
        failing = {"x": "failed", "y": "failed", "z": "failed"}
        assert set(play(db, "first", "a", failing, "trunk").values()) == {"new"}
        play(db, "queued", "b", {"x": "passed", "y": "failed", "z": "notRun"}, "gh-readonly-queue/trunk/pr-1")
        push(db, "b", "refs/heads/trunk", "queued")
        play(db, "first-again", "a", failing, "trunk")
        play(db, "elsewhere", "c", {"x": "failed", "y": "passed"}, "main")
        assert play(db, "pull", "d", failing) == {"x": "new", "y": "failingOnDefault", "z": "failingOnDefault"}

    await database.write(story)


async def test_pages_hold_each_item_once_and_only_what_is_allowed(database):
    def every(db, query, *args, **options):
        items, after = [], None
        while True:
            page = query(db, *args, limit=7, after=after, **options)
            items += page.items
            if not (after := page.next):
                return items

    def story(db):
        fill(db, runs=40, tests=14)
        listed = every(db, catalog.page, [NAMESPACE])
        assert (len(listed), listed) == (40, sorted(listed, key=lambda each: each.creation_time, reverse=True))
        assert every(db, catalog.page, []) == every(db, catalog.page, ["other"]) == []
        wanted = [each for each in listed if (each.project, each.branch, each.phase) == ("web", "main", "Passed")]
        assert every(db, catalog.page, None, project="web", branch="refs/heads/main", phase="Passed") == wanted != []

        failed = next(each for each in listed if each.phase == "Failed")
        assert catalog.find(db, "other", failed.uid) is None
        found = catalog.find(db, NAMESPACE, failed.name)
        assert found == catalog.find(db, NAMESPACE, failed.uid)
        tests = every(db, catalog.results_of, found.resource)
        assert (len({test.id for test in tests}), [test.outcome for test in tests[:3]]) == (14, ["failed"] * 3)
        assert {test.id for test in every(db, catalog.results_of, found.resource, search="CART 5")} == {"test-5"}
        assert every(db, catalog.results_of, found.resource, search="%") == []

        web = [each.name for each in listed if each.project == "web"]
        assert [each.runs for each in every(db, catalog.deliveries_of, [NAMESPACE], "web")] == [[name] for name in web]
        assert [each.run.name for each in every(db, trends.of_test, NAMESPACE, "web", "test-1")] == web
        assert sum(day.runs for day in trends.days(db, NAMESPACE, "web", at(-(10**9)))) == len(web)
        assert [test.id for test in trends.slowest(db, NAMESPACE, "web", 14)][-1] == "test-0"

    await database.write(story)


@given(st.text() | st.sampled_from(["W10", "bnVsbA", "WzFlOTk5XQ"]))
def test_a_made_up_token_is_refused(token):
    with pytest.raises(paging.BadCursorError):
        paging.position(token, TypeAdapter(tuple[float, str]))


async def test_the_timeline_follows_each_shard_and_a_lost_ones_successor(database):
    def story(db):
        running = run(status={"phase": "Running", "startTime": T0}, shards=2)
        runs.save(db, running)
        for number, event in enumerate([Planned([]), Prepared("1"), Ended("passed"), Uploaded()]):
            results.record(db, running, 0, Batch("pod-0", number, [event]), at(10 + 10 * number))
        results.record(db, running, 1, Batch("pod-1", 0, []), at(5))
        losses.replace_shard(db, running, Loss(1, "pod-1", "Evicted"), at(15))
        return catalog.find(db, "ns", "run").shards

    shards = await database.write(story)
    assert [shard.state for shard in shards] == ["done", "lost", "waiting"]
    assert [[(span.stage, span.start, span.end) for span in shard.spans] for shard in shards] == [
        [
            ("waiting", T0, at(10)),
            ("installing", at(10), at(20)),
            ("testing", at(20), at(30)),
            ("uploading", at(30), at(40)),
        ],
        [("waiting", T0, at(5)), ("installing", at(5), at(15))],
        [("waiting", at(15), None)],
    ]


@given(st.lists(st.sampled_from(["a", "b*", ".", "é"]), min_size=1, max_size=3), st.sampled_from(["a", " › a", "*"]))
def test_a_quarantine_names_one_test_and_none_that_is_merely_like_it(titles, more):
    title = " › ".join(titles)
    entries = [
        quarantine.QuarantinedTest(
            file="./e2e/a.ts", title=" > ".join(titles) + "\n", project="webkit", viewport="mobile"
        )
    ]
    covers = quarantine.matcher(entries, "mobile")
    assert covers(TestCase("", "webkit", "e2e/a.ts", 1, title))
    assert not quarantine.matcher(entries, "desktop")(TestCase("", "webkit", "e2e/a.ts", 1, title))
    for project, file, other in [
        ("firefox", "e2e/a.ts", title),
        ("webkit", "a.ts", title),
        ("webkit", "e2e/a.ts", title + more),
    ]:
        assert not covers(TestCase("", project, file, 1, other))
