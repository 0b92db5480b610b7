"""Which runs start, and which stop."""

import time
from concurrent.futures import ThreadPoolExecutor

from tests.cluster import commands
from tests.cluster.harness import Run, until
from tests.cluster.suites import NEVER_SCHEDULED
from tests.standins.github import payloads

PREVIEW = "https://a.preview.example.com"
PREVIEWS = {"environments": ["preview*"], "allowedHosts": ["*.preview.example.com"]}


def test_a_push_and_its_pull_request_share_a_run_even_at_the_same_instant(project):
    shop = project()
    pull = shop.open_pull()
    events = [("push", payloads.push(shop.repo, "feature")), ("pull_request", payloads.pull_request(pull))] * 5
    with ThreadPoolExecutor(10) as pool:
        results = list(pool.map(lambda event: shop.send(*event), events))
    assert sorted(result["decision"] for result in results) == ["Shared"] * 9 + ["Started"]
    assert len(shop.runs) == 1


def test_dedup_can_separate_events_and_ends_with_its_window(project):
    shop = project(dedup={"window": "3s", "separateEvents": True})
    pull = shop.open_pull()
    push = payloads.push(shop.repo, "feature")
    shop.decides("Started", "push", push)
    shop.decides("Shared", "push", push)
    shop.decides("Started", "pull_request", payloads.pull_request(pull))
    until(lambda: shop.send("push", push)["decision"] == "Started", 10, every=0.5)
    assert len(shop.runs) == 3


def test_a_run_that_its_ttl_removed_still_counts_for_dedup(project, ns):
    shop = project(template={"ttl": "0s", "podTemplate": {"spec": {"hostIPC": True}}})
    shop.push()
    until(lambda: not shop.runs, 30)
    shop.decides("Shared", "push", payloads.push(shop.repo))


def test_a_redelivery_does_not_start_a_cancelled_run_again_but_a_replay_does(project, ns):
    shop = project()
    push = payloads.push(shop.repo)
    run = shop.decides("Started", "push", push, guid=ns.name)
    ns.patch("testruns", run.name, {"spec": {"cancel": True}})
    assert shop.decides("Shared", "push", push, guid=ns.name).name == run.name
    assert commands.document(ns, "deliveries", "replay", ns.name)[0]["decision"] == "Started"


def test_every_kind_of_rerun_starts_a_new_run_but_only_for_writers(project):
    shop = project()
    pull = shop.open_pull()
    first = shop.decides("Started", "pull_request", payloads.pull_request(pull))
    shop.decides("Cancelled", "check_run", payloads.check_run(shop.check_of(first), "cancel"))
    check = shop.concluded(first)
    shop.repo.collaborators["reader"] = "triage"

    shop.decides("Ignored", "issue_comment", payloads.issue_comment(pull, "/retest", sender="reader"), "permission")
    shop.decides("Started", "issue_comment", payloads.issue_comment(pull, "Flaky again.\r\n/retest \r\n"))
    shop.decides("Started", "check_run", payloads.check_run(check, "rerun"))
    shop.decides("Started", "check_run", payloads.check_run(check))
    last = shop.decides("Started", "check_suite", payloads.check_suite(check), guid="once")
    assert shop.decides("Started", "check_suite", payloads.check_suite(check), guid="once").name == last.name
    assert [run.spec["trigger"]["commit"] for run in shop.runs] == [pull.head_sha] * 5


def test_a_newer_commit_cancels_the_older_run_and_closes_its_check(project):
    shop = project()
    pull = shop.open_pull()
    old = shop.decides("Started", "push", payloads.push(shop.repo, "feature"))
    shop.decides("Shared", "pull_request", payloads.pull_request(pull))
    pull.push({"a": "b"})
    new = shop.decides("Started", "pull_request", payloads.pull_request(pull, "synchronize"))

    old.ends("Cancelled", "Cancelled", pull.head_sha[:7])
    assert shop.concluded(old).conclusion == "cancelled"
    assert not new.spec["cancel"]

    pull.close()
    shop.decides("Cancelled", "pull_request", payloads.pull_request(pull, "closed"))
    new.ends("Cancelled", "Cancelled", "closed")
    pull.edit(state="open")
    shop.decides("Started", "pull_request", payloads.pull_request(pull, "reopened"))


def test_a_late_delivery_of_an_older_commit_neither_runs_nor_cancels(project):
    shop = project()
    pull = shop.open_pull()
    late, late_push = payloads.pull_request(pull), payloads.push(shop.repo, "feature")
    pull.push({"a": "b"})
    new = shop.decides("Started", "pull_request", payloads.pull_request(pull, "synchronize"))
    shop.decides("Ignored", "pull_request", late, "moved on")
    shop.decides("Ignored", "push", late_push, "moved on")
    assert ([run.name for run in shop.runs], new.spec["cancel"]) == ([new.name], False)


def test_closing_a_pull_request_spares_a_run_that_main_shares(project):
    shop = project()
    pull = shop.open_pull()
    run = shop.decides("Started", "pull_request", payloads.pull_request(pull))
    shop.decides("Shared", "push", payloads.push(shop.repo, "main", after=pull.head_sha))
    pull.close(merged=True)
    shop.decides("Ignored", "pull_request", payloads.pull_request(pull, "closed"))
    assert not run.spec["cancel"]


def test_main_keeps_a_run_when_a_pull_request_closes_at_the_instant_of_its_merge(project):
    shop = project()
    for number in range(5):
        pull = shop.open_pull(branch=f"feature-{number}")
        shop.decides("Started", "pull_request", payloads.pull_request(pull))
        merged = payloads.push(shop.repo, "main", after=pull.head_sha)
        pull.close(merged=True)
        with ThreadPoolExecutor(2) as pool:
            _, on_main = pool.map(shop.send, ["pull_request", "push"], [payloads.pull_request(pull, "closed"), merged])
        assert not Run(shop.namespace, on_main["runs"][0]).spec["cancel"]


def test_a_pull_request_from_main_cannot_cancel_mains_run(project):
    shop = project()
    shop.repo.commit({"a": "b"}, "release")
    run, pull = shop.push(), shop.repo.open_pull("main", base="release")
    shop.decides("Shared", "pull_request", payloads.pull_request(pull))
    pull.close()
    shop.decides("Ignored", "pull_request", payloads.pull_request(pull, "closed"))
    assert not run.spec["cancel"]


def test_debounce_leaves_only_the_newest_of_rapid_pushes_whatever_their_order(project, ns):
    shop = project(debounce="6s")
    first, second, third = (shop.repo.commit({"a": str(n)}) and payloads.push(shop.repo) for n in range(3))
    oldest = shop.decides("Started", "push", first)
    newest = shop.decides("Started", "push", third)
    shop.decides("Ignored", "push", second, "newer push")

    assert "startTime" not in oldest.ends("Cancelled", "Cancelled", "newer push")
    assert newest.wait(lambda status: status)["reason"] == "Debouncing"
    until(lambda: newest.pods, 20)
    assert len(ns.list("jobs")) == 1


def test_a_pull_request_that_is_filtered_out_gets_a_skipped_check(project, github):
    shop = project(triggers={"push": {"paths": ["src/**"]}, "pullRequest": {"paths": ["src/**"]}})
    pull = shop.open_pull({"README.md": "docs"})
    shop.decides("Ignored", "push", payloads.push(shop.repo, "feature"), "no path matched src/**")
    assert shop.repo.check_runs == []
    for _ in range(2):
        shop.decides("Skipped", "pull_request", payloads.pull_request(pull), "no path matched src/**")
    assert [(check.name, check.conclusion) for check in shop.repo.check_runs] == [("testrun / shop", "skipped")]

    cut_short = shop.open_pull({"README.md": "many"}, "many")
    cut_short.set_files(f"docs/{n}.md" for n in range(3001))
    shop.decides("Started", "pull_request", payloads.pull_request(cut_short))
    github.faults.fail("/files")
    shop.decides("Started", "pull_request", payloads.pull_request(shop.open_pull({"README.md": "x"}, "unknown")))


def test_a_skipped_check_never_covers_a_runs_check(project):
    shop = project(triggers={"push": {}, "pullRequest": {"paths": ["src/**"]}})
    pull = shop.open_pull({"README.md": "docs"})
    shop.decides("Started", "push", payloads.push(shop.repo, "feature"))
    shop.decides("Shared", "pull_request", payloads.pull_request(pull))
    pull.close()
    shop.decides("Cancelled", "pull_request", payloads.pull_request(pull, "closed"))
    pull.edit(state="open")
    shop.decides("Started", "pull_request", payloads.pull_request(pull, "reopened"))
    assert "skipped" not in [check.conclusion for check in shop.repo.check_runs]


def test_a_merge_group_is_tested_until_it_is_destroyed(project):
    shop = project()
    sha = shop.repo.commit({"a": "b"}, "queue")
    run = shop.decides("Started", "merge_group", payloads.merge_group(shop.repo, sha))
    assert shop.check_of(run).head_sha == sha
    shop.decides("Cancelled", "merge_group", payloads.merge_group(shop.repo, sha, "destroyed"))
    assert shop.concluded(run).conclusion == "cancelled"
    shop.decides("Ignored", "merge_group", payloads.merge_group(shop.repo, sha), "destroyed")


def test_each_allowed_deployment_url_gets_a_run_and_a_check_apart_from_the_pushs(project, ns):
    shop = project(triggers={"push": {}, "deployment": PREVIEWS})
    sha = shop.push().spec["trigger"]["commit"]

    def deploy(decision, url, *said):
        return shop.decides(decision, "deployment_status", payloads.deployment_status(shop.repo, sha, url), *said)

    run = deploy("Started", "https://a.preview.example.com")
    assert (run.spec["baseURL"], shop.check_of(run).name) == (
        "https://a.preview.example.com",
        "testrun / shop (Preview)",
    )
    deploy("Shared", "https://a.preview.example.com")
    other = deploy("Started", "https://b.preview.example.com")
    assert shop.check_of(other).name.startswith("testrun / shop (Preview, b-preview-example-com-")
    deploy("Ignored", "https://a.preview.example.com.example.org", "allowedHosts")

    ns.patch("testruns", run.name, {"spec": {"cancel": True}})
    shop.concluded(run)
    assert shop.check_of(deploy("Started", "https://c.preview.example.com")).name == "testrun / shop (Preview)"
    kept = [each.conclusion for each in shop.repo.check_runs if "(Preview, a-preview-example-com-" in each.name]
    assert kept == ["cancelled"]


def test_a_suspended_project_starts_nothing(project):
    shop = project(suspend=True)
    shop.decides("Ignored", "push", payloads.push(shop.repo), "suspended")


def test_a_fork_waits_for_a_writer_and_each_commit_needs_its_own_approval(project):
    shop = project()
    pull = shop.open_pull(fork=True)
    shop.decides("AwaitingApproval", "pull_request", payloads.pull_request(pull))
    shop.decides(
        "Ignored", "issue_comment", payloads.issue_comment(pull, "/ok-to-test", sender="outsider"), "permission"
    )
    shop.decides("AwaitingApproval", "issue_comment", payloads.issue_comment(pull, "/retest"))
    (waiting,) = shop.repo.check_runs
    shop.decides("AwaitingApproval", "check_run", payloads.check_run(waiting))
    assert (waiting.conclusion, shop.runs) == ("action_required", [])
    old_button = payloads.check_run(waiting, "approve")
    early_comment = payloads.issue_comment(pull, "/ok-to-test")
    first = shop.decides("Started", "issue_comment", early_comment)

    time.sleep(1.1)  # GitHub's times have whole seconds
    pull.push({"a": "unread"})
    shop.decides("AwaitingApproval", "pull_request", payloads.pull_request(pull, "synchronize"))
    shop.decides("Ignored", "check_run", old_button, "moved on")
    shop.decides("Ignored", "issue_comment", early_comment, "after the comment")
    first.ends("Cancelled", "Cancelled")
    (waiting,) = (check for check in shop.repo.check_runs if check.head_sha == pull.head_sha)
    second = shop.decides("Started", "check_run", payloads.check_run(waiting, "approve"))
    assert second.spec["trigger"]["commit"] == pull.head_sha


def test_an_approved_fork_runs_with_only_the_secrets_that_are_listed(project, ns):
    for name in ("listed", "unlisted"):
        ns.create("secrets", name, stringData={name.upper(): "set"})
    template = {"envFrom": [{"secretRef": {"name": name}} for name in ("listed", "unlisted")]}
    shop = project(template=template, forks={"secrets": ["listed"]})
    from_fork = (
        "require('@playwright/test').test('a', () => { if (process.env.UNLISTED || !process.env.LISTED) throw 1; });"
    )
    pull = shop.open_pull({"fork.spec.js": from_fork}, fork=True)

    shop.decides("AwaitingApproval", "pull_request", payloads.pull_request(pull))
    run = shop.decides("Started", "issue_comment", payloads.issue_comment(pull, "/ok-to-test"))
    assert run.passes()["summary"]["passed"] == 2
    assert shop.concluded(run).conclusion == "success"


def test_the_preview_of_a_fork_waits_for_approval_too(project):
    template = NEVER_SCHEDULED | {"envFrom": [{"secretRef": {"name": "production"}}]}
    shop = project(triggers={"deployment": PREVIEWS}, template=template)
    pull = shop.open_pull(fork=True)
    # No event has told of any of these commits, so GitHub is asked whose they are.
    for own in (shop.repo.find("main").sha, shop.repo.commit({}), shop.repo.commit({}, "own")):
        run = shop.decides("Started", "deployment_status", payloads.deployment_status(shop.repo, own, PREVIEW))
        shop.namespace.delete("testruns", run.name)
    deployed = payloads.deployment_status(shop.repo, pull.head_sha, PREVIEW)
    shop.decides("AwaitingApproval", "deployment_status", deployed)

    shop.send("issue_comment", payloads.issue_comment(pull, "/ok-to-test"))
    (run,) = until(lambda: shop.runs, 20)
    assert (run.spec["trigger"]["fork"], run.spec["envFrom"]) == (True, [])
