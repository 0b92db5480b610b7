"""The `testrun` command, against the cluster."""

import html
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import httpx

from tests.cluster.harness import Run, setting, until
from tests.standins.github import payloads


def start(ns, *args):
    command = [Path(sys.executable).with_name("testrun"), *args, "-n", ns.name]
    environment = os.environ | {"KUBECONFIG": setting("KUBECONFIG")}
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def finish(process):
    output, _ = process.communicate(timeout=60)
    return process.returncode, output.strip()


def test_trigger_starts_a_run_with_a_check_and_is_never_deduplicated(project, ns):
    shop = project()
    shop.push(branch="release/1")
    code, output = finish(start(ns, "trigger", "shop", "--ref", "release/1"))
    assert code == 0, output
    check = shop.check_of(Run(ns, output.partition("/")[2]))
    assert (check.head_sha, len(shop.runs)) == (shop.repo.find("release/1").sha, 2)
    assert finish(start(ns, "trigger", "blog")) == (2, f"Error: There is no TestProject blog in namespace {ns.name}.")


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
    code, output = finish(start(ns, *arguments))
    assert (code, "exists already" in output, len(github.apps)) == (2, True, 2)
