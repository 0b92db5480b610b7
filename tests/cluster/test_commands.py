"""The `testrun` command, against the cluster."""

import html
import json
import re
import signal

import httpx
import yaml

from tests.cluster import suites
from tests.cluster.commands import call, document, finish, git, start
from tests.cluster.harness import Run, kubectl, until
from tests.runner.harness import write
from tests.standins.github import payloads


def read_until(process, words):
    """The first line that has them."""
    return next(line for line in process.stdout if words in line)


def test_a_working_copy_runs_and_can_be_read_and_repeated_after_its_pods_are_gone(ns, tmp_path):
    absent = "for (const name of ['.env', 'ignored.txt']) expect(require('fs').existsSync(name)).toBe(false);"
    files = {
        "a.spec.js": suites.spec(clean=f"{absent} console.log('said in a pod');", skipped="throw new Error();"),
        "b.spec.js": suites.spec(breaks="expect(process.env.TESTRUN_NAME, 'not the first').not.toBe('first');"),
    }
    write(tmp_path / "shop", files | {".env": "TOKEN=1", ".gitignore": "ignored.txt", "ignored.txt": ""})
    code, output = call(ns, "run", tmp_path / "shop", "--name=first", "--shards=2", "--", "--grep-invert=skipped")
    assert code == 1, output
    for said in (
        "Leaving out environment files: .env",
        "shard 1: done",
        "FAILED b.spec.js:2 › breaks",
        "not the first",
    ):
        assert said in output
    assert "\x1b" not in output

    ns.delete("testruns", "first", propagationPolicy="Background")
    until(lambda: not Run(ns, "first").pods)
    report = document(ns, "get", "first", code=1)
    assert (report["phase"], report["reason"], report["summary"]["total"]) == ("Failed", "TestsFailed", 2)
    assert {test["title"]: test["outcome"] for test in report["tests"]} == {"clean": "passed", "breaks": "failed"}
    assert re.search(r"^\[\d-\w+/runner\] said in a pod$", call(ns, "logs", "-f", "first")[1], re.MULTILINE)
    assert call(ns, "artifacts", "first", tmp_path / "out") == (0, str(tmp_path / "out"))
    assert "not the first" in (tmp_path / "out/junit.xml").read_text()
    with start(ns, "report", "first", "--no-browser") as process:
        try:
            url = httpx.URL(read_until(process, "http://").strip())
            page = httpx.get(url.copy_with(host="127.0.0.1"), headers={"Host": url.netloc.decode()}, trust_env=False)
        finally:
            process.terminate()
    assert (page.content, process.returncode) == ((tmp_path / "out/report/index.html").read_bytes(), 0)

    again = document(ns, "rerun", "first", "--failed")
    assert {test["title"]: test["shard"] < 0 for test in again["tests"]} == {"clean": True, "breaks": False}
    rows = [line.split()[:2] for line in call(ns, "list")[1].splitlines()]
    assert rows == [["NAME", "PHASE"], [again["name"], "Passed"], ["first", "Failed"]]


def test_ctrl_c_and_cancel_end_a_run(ns, tmp_path):
    (file := tmp_path / "run.yaml").write_text(yaml.safe_dump({"kind": "TestRun", "spec": suites.NEVER_SCHEDULED}))
    with start(ns, "run", "-f", file) as process:
        read_until(process, "Started")
        process.send_signal(signal.SIGINT)
        code, output = finish(process)
    assert (code, "Cancelled (Cancelled): Cancelled with Ctrl-C." in output) == (2, True), output

    name = call(ns, "run", "-f", file, "--detach")[1]
    assert call(ns, "cancel", name)[0] == 0
    Run(ns, name.partition("/")[2]).ends("Cancelled", "Cancelled", "testrun cancel")
    code, output = call(ns, "cancel", name)
    assert (code, "has ended already" in output) == (2, True)


def test_what_init_writes_runs_once_doctor_has_had_its_way(ns, github, tmp_path):
    flaky = suites.spec(wobbles="expect(test.info().retry).toBe(1);")
    files = {f"e2e/{name}": text for name, text in (suites.config("retries: 1") | {"a.spec.js": flaky}).items()}
    github.create_repository("acme/shop").commit(files)
    write(tmp_path, files)
    git(tmp_path, "init")
    git(tmp_path, "remote", "add", "origin", github.api_url.removesuffix("/api/v3") + "/acme/shop.git")
    ns.kubectl("apply", "-f", "-", stdin=call(ns, "init", tmp_path, "-f", "-")[1])
    until(lambda: ns.get("testprojects", "shop").get("status"))
    problems = [each for each in document(ns, "doctor", code=2) if each["state"] != "ok"]
    assert [(each["check"], "shop-github" in each["fix"]) for each in problems] == [("github", True)]

    values = {"appId": str(github.app_id), "privateKey": github.private_key, "webhookSecret": github.webhook_secret}
    ns.create("secrets", "shop-github", stringData=values)
    assert document(ns, "run", "--project=shop")["summary"]["flaky"] == 1
    assert [(test["title"], test["flakes"]) for test in document(ns, "flaky")] == [("wobbles", 1)]


def test_a_viewer_reads_runs_and_is_told_what_else_takes(ns, tmp_path):
    ns.run(name="waiting", **suites.NEVER_SCHEDULED)
    ns.create("serviceaccounts", "viewer")
    ns.kubectl("create", "rolebinding", "viewer", "--clusterrole=view", f"--serviceaccount={ns.name}:viewer")
    config = json.loads(kubectl("config", "view", "--minify", "--flatten", "-o", "json").stdout)
    config["users"][0]["user"] = {"token": ns.kubectl("create", "token", "viewer").stdout.strip()}
    (tmp_path / "config").write_text(json.dumps(config))
    viewer = f"--kubeconfig={tmp_path}/config"

    assert [(run["namespace"], run["name"]) for run in document(ns, "list", "-A", viewer)] == [(ns.name, "waiting")]
    problems = [each["message"] for each in document(ns, "doctor", viewer, code=2) if each["state"] == "problem"]
    assert problems == [f"In {ns.name}, you may not create testruns, patch testruns."]
    assert document(ns, "token", "--service-account=viewer")["account"] == f"{ns.name}/viewer"


def test_trigger_starts_a_run_with_a_check_and_is_never_deduplicated(project, ns):
    shop = project()
    shop.push(branch="release/1")
    code, output = call(ns, "trigger", "shop", "--ref", "release/1")
    assert code == 0, output
    check = shop.check_of(Run(ns, output.partition("/")[2]))
    assert (check.head_sha, len(shop.runs)) == (shop.repo.find("release/1").sha, 2)
    assert call(ns, "trigger", "blog") == (2, f"Error: There is no TestProject blog in namespace {ns.name}.")


def test_github_setup_leaves_a_project_that_a_push_can_start(ns, github, cluster):
    repo = github.create_repository("acme/Shop", installed=False)
    repo.commit({"a": "b"})
    arguments = ["github", "setup", "acme/Shop", "--url", cluster.webhook_url, "--api-url", github.api_url]
    with start(ns, *arguments, "--no-browser") as process, httpx.Client(trust_env=False) as browser:
        try:
            page = browser.get((process.stdout.readline() and process.stdout.readline()).strip()).text
            action, manifest = map(html.unescape, re.search('action="(.*?)".*value="(.*?)"', page).groups())
            back = browser.post(action, data={"manifest": manifest}).headers["Location"]
            assert browser.get(re.sub("state=.", "state=!", back)).status_code == 403
            browser.get(back).raise_for_status()
            code, output = finish(process)
        finally:
            process.kill()
    app = github.apps[-1]
    assert (code, "installations/new" in output, "PRIVATE KEY" in output) == (0, True, False)
    assert [name for name, level in app.permissions.items() if level != "read"] == ["checks"]

    github.install(repo, app)
    answer = github.deliver(app.hook.url, "push", payloads.push(repo), hook=app.hook)
    assert json.loads(answer.response_body)["results"][0]["decision"] == "Started"
    until(lambda: repo.check_runs, 30)
    code, output = call(ns, *arguments)
    assert (code, "exists already" in output, len(github.apps)) == (2, True, 2)
