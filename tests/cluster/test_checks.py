"""From a push to its check."""

import pytest

from tests.cluster import suites
from tests.cluster.harness import playwright_image, until
from tests.cluster.suites import HANG, HANGING, IMPORTS, config, logs, outcomes, spec
from tests.standins.github import payloads


def cancel(run):
    run.namespace.patch("testruns", run.name, {"spec": {"cancel": True}})


def test_a_push_gets_a_green_check_and_a_push_that_breaks_the_app_a_red_one(project):
    shop = project(files=suites.shop(), template={"args": ["--project=chromium"]})
    good = shop.push()
    assert good.spec["source"]["git"]["revision"] == shop.repo.find("main").sha

    check = shop.concluded(good)
    assert list(dict.fromkeys(check.history)) == [("queued", None), ("in_progress", None), ("completed", "success")]
    assert (check.name, check.head_sha) == ("testrun / shop", good.passes()["commit"])
    assert good.status["checkURL"]

    wrong = "await page.goto('/');\n await expect(page).toHaveTitle('Another shop', { timeout: 500 });"
    bad = shop.push({"title.spec.ts": f"{IMPORTS}test('has a title', async ({{ page }}) => {{ {wrong} }});"})
    check = shop.concluded(bad)
    assert check.conclusion == "failure"
    assert "has a title" in check.summary
    assert "Another shop" in check.summary


def test_the_first_failure_shows_at_its_line_while_tests_run_and_cancel_stops_them(project):
    files = {"e2e/a.spec.ts": spec(fails="\n expect('a').toBe('b');", hangs=HANG)}
    shop = project(files=files, template={"workingDir": "e2e"})
    run = shop.push()
    check = shop.check_of(run)

    (annotation,) = until(lambda: check.annotations, 120, run.describe)
    assert (annotation["path"], annotation["start_line"], check.status) == ("e2e/a.spec.ts", 3, "in_progress")
    shop.decides("Cancelled", "check_run", payloads.check_run(check, "cancel"))
    run.ends("Cancelled", "Cancelled", "maintainer")
    assert (shop.concluded(run).conclusion, len(check.annotations)) == ("cancelled", 1)


def test_120_long_failures_are_cut_and_annotated_once_even_when_answers_are_lost(project, github):
    throws = "() => { throw new Error('界```'.repeat(5000)); }"
    many = f"{IMPORTS}for (let i = 0; i < 120; i++) test(`@octocat **fails** ${{i}}`, {throws});"
    shop = project(
        files={"a.spec.ts": many} | config("use: { trace: 'off' }"), template={"image": playwright_image("1.42.0")}
    )
    github.faults.lose_response("POST .*/check-runs$")
    run = shop.push()
    check = shop.check_of(run)
    until(lambda: check.status == "in_progress")
    github.faults.lose_response("PATCH ", times=2)

    run.wait_for("Reported", 300)
    assert shop.repo.check_runs == [check]
    assert check.conclusion == "failure"
    assert len(check.annotations) == len({each["title"] for each in check.annotations}) == 120


def test_rerun_failed_runs_the_failures_with_their_groups_and_concludes_on_the_whole(project, ns):
    ns.create("configmaps", "weather", data={"BROKEN": "yes"})
    ran = "console.log('ran', test.info().title);"
    breaks = f"{ran} expect(process.env.BROKEN).toBe('no');"
    files = config(
        "projects: [{ name: 'setup', testMatch: /setup.ts/ }, { name: 'main', dependencies: ['setup'] }]"
    ) | {
        "login.setup.ts": spec(login=ran),
        "plain.spec.ts": spec(steady=ran, shaky=breaks),
        "serial.spec.ts": spec(first=ran, second=breaks, third=ran).replace(
            IMPORTS, IMPORTS + "test.describe.configure({ mode: 'serial' });"
        ),
    }
    shop = project(files=files, template={"envFrom": [{"configMapRef": {"name": "weather"}}]})
    first = shop.push()
    red = shop.concluded(first)
    assert (red.conclusion, red.title) == ("failure", "2 failed, 3 passed, 1 not run")

    ns.patch("configmaps", "weather", {"data": {"BROKEN": "no"}})
    again = shop.decides("Started", "check_run", payloads.check_run(red, "rerun-failed"))
    green = shop.concluded(again)
    assert (green.conclusion, green.title, green.name) == ("success", "6 passed", red.name)
    stored = again.artifacts()
    assert set(outcomes(stored).values()) == {"passed"}
    assert [title for title in sorted(outcomes(stored)) if f"ran {title}" not in logs(stored)] == ["steady"]


def test_a_stray_only_cannot_turn_a_check_green(project):
    shop = project(files={"a.spec.ts": spec(a="", b="throw 1;").replace("test('a'", "test.only('a'")}, template={})
    run = shop.push()
    run.ends("Error", "LoadFailed", "a.spec.ts:2")
    assert shop.concluded(run).conclusion == "failure"


def test_deleting_a_running_run_cancels_its_check(project, ns):
    shop = project(files=HANGING, template={})
    run = shop.push()
    check = shop.check_of(run)
    run.wait_for_passes(1)
    ns.delete("testruns", run.name)

    assert until(lambda: check.conclusion, 30) == "cancelled"
    until(lambda: not ns.list("pods"))


def test_deleting_the_namespace_still_concludes_the_check(project, ns):
    shop = project()
    check = shop.check_of(shop.push())
    ns.http.delete(f"/api/v1/namespaces/{ns.name}")
    # Kubernetes may remove the pod or the Secret before the run, which is an error.
    assert until(lambda: check.conclusion, 60) in ("cancelled", "failure")


def test_an_installation_token_that_expires_is_renewed(project, github):
    shop = project()
    run = shop.push()
    shop.check_of(run)
    github.expire_tokens()
    cancel(run)
    assert shop.concluded(run).conclusion == "cancelled"


def test_an_outage_delays_the_check_and_the_removal_but_not_the_verdict(project, github, ns):
    shop = project(private=False, template={"ttl": "0s"})
    outage = github.faults.fail("^(?!GET /acme|POST /acme)", 503, times=10_000)  # the API, and not git
    run = shop.push()

    run.passes()
    run.wait_for("ArtifactsStored")
    assert (run.condition("Reported")["status"], run.condition("Reported")["reason"]) == ("False", "GitHubUnavailable")
    outage.remaining = 0
    until(lambda: not ns.list("testruns"), 60)
    assert [check.conclusion for check in shop.repo.check_runs] == ["success"]


@pytest.mark.parametrize(("kind", "status"), [("primary", 403), ("secondary", 429)])
def test_nothing_is_sent_until_a_rate_limit_has_passed(project, github, kind, status):
    shop = project()
    run = shop.push()
    shop.check_of(run)
    until(lambda: run.pods)
    github.faults.rate_limit(kind, 4, status)
    cancel(run)

    until(lambda: run.condition("Reported")["reason"] == "RateLimited", 20, every=0.05)
    assert shop.concluded(run).conclusion == "cancelled"


def test_a_token_posts_commit_statuses(project, github):
    shop = project(secret={"token": github.personal_token()}, template={})
    runs = [shop.push(), shop.push({"one.spec.ts": spec(fails="throw 1;")}), shop.push({"one.spec.ts": "{"})]
    for run, last in zip(runs, ["success", "failure", "error"], strict=True):
        commit = run.wait_for("Reported") and run.spec["trigger"]["commit"]
        states = [status.state for status in shop.repo.statuses if status.sha == commit]
        assert (states[0], states[-1]) == ("pending", last)
    assert shop.repo.check_runs == []


def test_an_older_run_cannot_overwrite_the_status_of_a_newer_one(project, github):
    shop = project(secret={"token": github.personal_token()})
    pull = shop.open_pull()
    old = shop.decides("Started", "pull_request", payloads.pull_request(pull))
    until(lambda: shop.repo.statuses)
    shop.decides("Started", "issue_comment", payloads.issue_comment(pull, "/retest"))
    until(lambda: len(shop.repo.statuses) == 2)
    cancel(old)
    old.wait_for("Reported")
    assert [status.state for status in shop.repo.statuses] == ["pending", "pending"]


def test_a_project_says_whether_its_credentials_work(project, github):
    expected = {
        project("works"): ("True", "AppInstalled"),
        project("token", secret={"token": github.personal_token()}): ("True", "TokenAccepted"),
        project("no-key", secret={"appId": "1"}): ("False", "CredentialsInvalid"),
        project("not-a-key", secret={"appId": "1", "privateKey": "key.pem"}): ("False", "CredentialsInvalid"),
    }
    for shop, state in expected.items():
        ready = until(shop.ready, 20)
        assert (ready["status"], ready["reason"]) == state

    shop = next(iter(expected))
    shop.repo.apps.clear()
    shop.namespace.patch("testprojects", shop.name, {"spec": {"debounce": "1s"}})
    until(lambda: shop.ready()["reason"] == "AccessDenied", 20)
