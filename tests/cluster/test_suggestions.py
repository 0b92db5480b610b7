"""Offline drafts for the example app, run in a pod, and the operator with suggestions on."""

import json
import shutil

import pytest

from testrun.api.exchange import TOKEN_HEADER
from tests.cluster.commands import document
from tests.cluster.harness import REPO, setting, until
from tests.cluster.projects import Project
from tests.cluster.test_api import API, account
from tests.standins.github import payloads
from tests.suggest.apps import SITE
from tests.suggest.test_service import WithArchives
from tests.unit.test_uploads import archive


def test_drafts_pass_and_then_fail_when_their_page_is_broken(ns, tmp_path):
    shop = shutil.copytree(REPO / "examples/shop", tmp_path / "shop", ignore=shutil.ignore_patterns("node_modules"))
    answer = document(ns, "generate", shop, "--provider=offline", "--verify")
    marks = {draft["file"]: draft["status"] for draft in answer["drafts"]}
    assert marks == {"home.spec.js": "passing", "api-products.spec.js": "passing"}

    for file, (whole, broken) in {"index.html": ("<h2>Cart</h2>", ""), "server.js": ("json(200,", "json(500,")}.items():
        (shop / file).write_text((shop / file).read_text().replace(whole, broken))
    failing = document(ns, "run", shop, "--filename", _only(tmp_path, marks), code=1)
    errors = {test["file"]: test["error"]["message"] for test in failing["tests"]}
    assert "Cart" in errors["home.spec.js"]
    assert "500" in errors["api-products.spec.js"]


def _only(folder, files):
    run = {"apiVersion": "testrun.dev/v1alpha1", "kind": "TestRun", "metadata": {"name": "broken"}}
    (folder / "run.json").write_text(json.dumps(run | {"spec": {"args": list(files)}}))
    return folder / "run.json"


@pytest.mark.disruptive
def test_once_turned_on_they_are_in_the_api_and_in_a_pull_requests_check(cluster, ns, tmp_path):
    editor, reader = ({TOKEN_HEADER: account(ns, role, role)} for role in ("edit", "view"))
    packed = archive(tmp_path / "site.tar.gz", {name: text.encode() for name, text in SITE.items()}).read_bytes()

    def call(path, headers=editor, **body):
        return cluster.http.request("POST" if body else "GET", f"{API}/{path}", headers=headers, **body)

    def answer(path, **body):
        return call(path, **body).raise_for_status().json()

    try:
        cluster.install("--set", "suggestions.enabled=true")
        assert until(lambda: call("health").is_success, 30, every=1)
        assert answer("provider") == {"name": "offline"}
        upload = answer(f"namespaces/{ns.name}/uploads", content=packed)["id"]
        asked = {"namespace": ns.name, "upload": upload, "changed_files": ["parts/price.ts"]}
        assert [each["path"] for each in answer("analyze", json=asked)["routes"] if each["changed"]] == ["/cart"]
        assert answer("suggest-tests", json=asked)["suggestions"][0]["route"] == "/cart"
        assert answer("generate-tests", json=asked)["drafts"][0]["file"] == "e2e/cart.spec.ts"
        assert call("analyze", reader, json=asked).status_code == 403

        with WithArchives(setting("HOST_ADDRESS")) as github:
            shop = Project(ns, github, files=SITE, suggestTests=True)
            pull = shop.open_pull({"parts/price.ts": "export const price = () => 2"})
            check = shop.check_of(shop.decides("Started", "pull_request", payloads.pull_request(pull)))
            section = until(lambda: check.summary.partition("### Suggested tests")[2], 30, lambda: check.summary)
            assert "- ` /cart `: " in section
            assert "/about" not in section
        assert github.violations == []
    finally:
        cluster.install()
