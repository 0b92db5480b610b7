import json
from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from testrun.api import payloads
from testrun.api.events import Command, Deployment, GitHubEvent, MergeGroup, Noise, Pull, Push
from testrun.core import clients, ordering, ratelimits, redelivery, requests, triggers
from tests.unit.builders import SHA, T0, at, project, run


def push(ref="refs/heads/main", files=None, commit="a", before="0", forced=False):
    return Push(ref=ref, commit=commit * 40, before=before * 40, forced=forced, files=files)


def pull(action="opened", commit="a", before=None, second=0, **more):
    plain = {"number": 1, "ref": "r", "base": "main", "fork": False, "draft": False, "labels": [], "added_label": None}
    plain |= {"open": action != "closed", "base_changed": False, "changed_files": 1, "updated_at": at(second)}
    return Pull(action=action, commit=commit * 40, before=before and before * 40, **plain | more)


def wants(**triggers):
    return project(triggers=triggers).spec.triggers


@pytest.mark.parametrize(
    ("trigger", "event", "runs"),
    [
        ({}, push("refs/tags/v1"), True),
        ({}, push("refs/notes/commits"), False),
        ({"branches": ["main"]}, push(), True),
        ({"branches": ["main"]}, push("refs/heads/next"), False),
        ({"branches": ["**"]}, push("refs/tags/v1"), False),
        ({"tags": ["v*"]}, push(), False),
        ({"tags": ["v*"], "paths": ["src/**"]}, push("refs/tags/v1", ["README.md"]), True),
        ({"tagsIgnore": ["v*"]}, push("refs/tags/v1"), False),
        ({"branchesIgnore": ["bot/**"]}, push("refs/heads/bot/a/b"), False),
        ({"paths": ["src/**", "!**/*.md"]}, push(files=["src/a.md"]), False),
        ({"paths": ["src/**", "!**/*.md"]}, push(files=["src/a.md", "src/a.ts"]), True),
        ({"paths": ["src/**"]}, push(files=None), True),
        ({"pathsIgnore": ["docs/**"]}, push(files=["docs/a"]), False),
        ({"pathsIgnore": ["docs/**"]}, push(files=["docs/a", "b"]), True),
    ],
)
def test_push_filters(trigger, event, runs):
    assert (triggers.against_push(wants(push=trigger), event) is None) == runs


@pytest.mark.parametrize(
    ("trigger", "event", "runs"),
    [
        ({}, pull(draft=True), True),
        ({"drafts": False}, pull(draft=True), False),
        ({"drafts": False}, pull("ready_for_review"), True),
        ({"branches": ["release/*"]}, pull(), False),
        ({"branches": ["main"]}, pull("edited", base_changed=True), True),
        ({}, pull("edited"), False),
        ({}, pull("labeled", labels=["e2e"], added_label="e2e"), False),
        ({"labels": ["E2E"]}, pull("labeled", labels=["e2e"], added_label="e2e"), True),
        ({"labels": ["e2e"]}, pull("labeled", labels=["e2e", "bug"], added_label="bug"), False),
        ({"labels": ["e2e"]}, pull("synchronize"), False),
        ({"labels": ["e2e"]}, pull("synchronize", labels=["e2e"]), True),
    ],
)
def test_pull_request_filters(trigger, event, runs):
    wanted = wants(pullRequest=trigger)
    assert (not (triggers.against_action(wanted, event) or triggers.against_pull(wanted, event))) == runs


def test_merge_groups_are_filtered_by_their_base():
    group = MergeGroup(destroyed=False, ref="r", commit=SHA, base="next")
    assert "next" in triggers.against_merge_group(wants(mergeGroup={"branches": ["main"]}), group)


@pytest.mark.parametrize(
    ("url", "runs"),
    [
        ("https://Shop-1.example.com:8443/a?b#c", True),
        ("https://shop-1.other.example.com", False),
        ("https://shop-1.example.com.example.org", False),
        ("https://shop-1.example.com@example.org", False),
        ("https://example.org\\@shop-1.example.com", False),
        ("https://example.org/shop-1.example.com", False),
        ("file://shop-1.example.com", False),
        (None, False),
    ],
)
def test_a_deployment_must_be_on_an_allowed_host(url, runs):
    deployment = Deployment(commit=SHA, environment="Preview", url=url)
    assert (
        triggers.against_deployment(wants(deployment={"allowedHosts": ["shop-*.example.com"]}), deployment) is None
    ) == runs
    assert triggers.against_deployment(wants(deployment={}), deployment)


@pytest.mark.parametrize("step", [0, 1], ids=["within a second", "seconds apart"])
def test_the_newest_commit_of_a_pull_request_wins_in_any_order(step):
    events = [pull(), pull("synchronize", "b", "a", step), pull("synchronize", "c", "b", 2 * step)]
    for history in permutations(events):
        assert {ordering.latest(event, history).commit for event in events} == {"c" * 40}


def test_a_force_push_back_to_an_old_commit_is_not_taken_for_a_late_delivery():
    there, back = pull("synchronize", "b", "a"), pull("synchronize", "a", "b")
    assert ordering.latest(back, [pull(), there, back]) == back
    pushes = [push(), push(commit="b", before="a"), push(commit="a", before="b", forced=True)]
    assert ordering.replacements(pushes[2], pushes) == set()
    assert "a" * 40 not in ordering.replaced(pushes[1], pushes) | ordering.replaced(pushes[2], pushes)


def test_a_late_delivery_does_not_reopen_a_pull_request():
    assert not ordering.latest(pull("synchronize"), [pull("closed")]).open


def test_a_comment_does_not_approve_a_commit_that_was_swapped_back_after_it():
    history = [pull("synchronize", "b", "e", 10), pull("opened", "e")]
    assert ordering.head_was_visible(pull("requested", "b", second=30), history, at(20))
    assert not ordering.head_was_visible(pull("requested", "e", second=30), history, at(20))


def files_of(*commits, **more):
    body = {"ref": "refs/heads/main", "after": SHA, "commits": commits} | more
    return payloads.parse("push", json.dumps(body)).subject.files


def test_changed_files_are_unknown_wherever_github_may_have_cut_them():
    commit = {"added": ["b"], "modified": [], "removed": ["a"]}
    assert files_of(commit, commit) == ["a", "b"]
    assert files_of() is files_of({}) is files_of(commit, forced=True) is files_of(*[commit] * 2048) is None
    assert files_of(commit | {"added": list(map(str, range(3000)))}) is None


@pytest.mark.parametrize(
    ("body", "verb"),
    [
        ("/ok-to-test", "approve"),
        ("Read it.\r\n/OK-to-test \r\n", "approve"),
        ("/retest", "rerun"),
        ("> /ok-to-test", None),
        ("```\n/ok-to-test\n```", None),
        ("    /ok-to-test", None),
        ("not /ok-to-test yet", None),
        ("/ok-to-test?", None),
    ],
)
def test_a_command_stands_on_a_line_of_its_own(body, verb):
    payload = {
        "action": "created",
        "issue": {"number": 1, "pull_request": {}},
        "comment": {"body": body, "created_at": 0},
    }
    subject = payloads.parse("issue_comment", json.dumps(payload)).subject
    assert subject.verb == verb if isinstance(subject, Command) else verb is None and isinstance(subject, Noise)


KEYS = st.sampled_from(
    ["action", "ref", "after", "commits", "repository", "full_name", "check_run", "check_suite", "head_sha"]
)
json_values = st.recursive(
    st.sampled_from([None, 1, "", SHA, "rerequested", "refs/heads/a"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=4),
)


@given(st.sampled_from([*payloads.PAYLOADS, "ping", "star"]), json_values)
def test_any_payload_is_refused_or_survives_the_delivery_log(name, value):
    try:
        event = payloads.parse(name, json.dumps(value))
    except ValidationError:
        return
    assert GitHubEvent.model_validate(event.model_dump(mode="json")) == event


@given(st.lists(st.text(max_size=20), max_size=3))
def test_a_client_cannot_choose_its_address(claimed):
    assert clients.address("192.0.2.1", claimed, 0) == "192.0.2.1"
    assert clients.address("192.0.2.1", [*claimed, "x, 192.0.2.7"], 1) == "192.0.2.7"


@pytest.mark.parametrize(
    ("status", "headers", "message", "strikes", "wait"),
    [
        (403, {"retry-after": "7", "x-ratelimit-remaining": "0", "x-ratelimit-reset": "500"}, "", 0, 7),
        (403, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "500"}, "", 0, 401),
        (200, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "500"}, "", 0, 401),
        (403, {}, "You have exceeded a secondary rate limit", 0, 60),
        (429, {}, "", 2, 240),
        (403, {"x-ratelimit-remaining": "9"}, "Resource not accessible", 0, None),
    ],
)
def test_rate_limits_are_read_in_the_order_that_github_asks(status, headers, message, strikes, wait):
    assert ratelimits.wait_seconds(status, headers, message, 100, strikes) == wait


def test_only_deliveries_that_never_got_through_are_asked_for_and_not_for_ever():
    tries = [("lost", 502), ("recovered", 502), ("recovered", 202), ("fine", 200), *[("hopeless", 401)] * 4]
    attempts = [
        redelivery.Attempt(id=n, guid=guid, event="push", delivered_at=T0, status_code=status)
        for n, (guid, status) in enumerate(tries)
    ]
    given_up = attempts[0].model_copy(update={"guid": "given up", "redelivery": True})
    echo = attempts[0].model_copy(update={"guid": "echo", "event": "check_run", "action": "completed"})
    assert redelivery.missed([*attempts, given_up, echo]) == {"lost": attempts[0]}


def test_results_carry_over_only_between_runs_of_the_same_tests():
    def made(commit=SHA, failed=1, **spec):
        status = {"phase": "Failed", "summary": {"failed": failed}}
        return run(status=status, project="shop", trigger={"event": "push", "commit": commit}, **spec)

    assert requests.can_carry_over(made(), made(shards=3, timeout="1h"))
    assert not requests.can_carry_over(made(), made("b" * 40))
    assert not requests.can_carry_over(made(), made(baseURL="https://example.com"))
    assert not requests.can_carry_over(made(failed=0), made())
