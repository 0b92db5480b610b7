import asyncio
import hmac
import json
import socket
from urllib.parse import parse_qs

import pytest
from aiohttp import web

from tests.standins.github import ZERO_SHA, extract, payloads, signed, spec, webhook_examples


def test_payloads_hold_only_real_fields(github, repo, api, sha):
    head = repo.commit({"new": "x"}, "topic")
    pull, fork = repo.open_pull("topic", labels=["e2e"]), repo.fork()
    orphan = repo.open_pull("main", fork=fork)
    orphan.delete_fork()
    button = {"label": "Re-run", "description": "Run again", "identifier": "rerun"}
    api.post("/check-runs", json={"name": "e2e", "head_sha": head, "conclusion": "failure", "actions": [button]})
    [run], [registered] = repo.check_runs, repo.register_commits(1)
    actions = "opened", "synchronize", "labeled", "closed", "reopened", "ready_for_review", "edited"
    built = {
        "push": [payloads.push(repo), payloads.push(repo, deleted=True), payloads.push(repo, after=registered)],
        "pull_request": [
            *(payloads.pull_request(pull, action) for action in actions),
            payloads.pull_request(repo.open_pull("bench", sha=registered)),
            payloads.pull_request(orphan, "labeled", label="e2e"),  # not every action is described with a null fork
        ],
        "merge_group": [payloads.merge_group(repo, head), payloads.merge_group(repo, head, "destroyed")],
        "deployment_status": [payloads.deployment_status(repo, sha, url) for url in ("https://example.com", None)],
        "issue_comment": [payloads.issue_comment(pull, "/retest")],
        "check_run": [payloads.check_run(run), payloads.check_run(run, "rerun")],
        "check_suite": [payloads.check_suite(run)],
        "ping": [payloads.ping(github.app.hook), payloads.ping(repo.add_hook("http://127.0.0.1/hook"), repo)],
    }
    problems = [(event, e) for event in extract.EVENTS for p in built[event] for e in spec.payload_errors(event, p)]
    assert not problems, problems


def test_the_field_check_notices_inventions():
    assert spec.payload_errors("push", {"repository": {"fullName": "acme/shop"}})
    assert spec.payload_errors("issue_comment", {"action": "created", "issue": {"head_sha": "x"}})
    assert spec.answer_errors("checks/get", {"id": "1"})


def test_kinds_of_push(repo, sha):
    old = repo.commit({"README.md": None, "new": "x"})
    plain = payloads.push(repo)
    assert (plain["before"], plain["after"], plain["forced"]) == (sha, old, False)
    assert [(commit["added"], commit["removed"]) for commit in plain["commits"]] == [(["new"], ["README.md"])]
    new = repo.commit({"other": "x"}, parent=sha)
    assert payloads.push(repo, before=old)["forced"]
    repo.commit({"more": "x"}, "topic")
    assert len(payloads.push(repo, "topic", before=ZERO_SHA)["commits"]) == 1
    repo.tag("v1", annotated=True)
    tag = payloads.push(repo, "refs/tags/v1")
    assert tag["head_commit"]["id"] == new != tag["after"]
    assert not repo.has_commit(tag["after"])


def test_examples_exist_for_every_event():
    assert all(list(webhook_examples(event)) for event in extract.EVENTS)


def test_a_form_is_signed_as_sent():
    headers, body = signed("ping", {"zen": "a & é"}, "secret", form=True)
    assert headers["X-Hub-Signature-256"] == "sha256=" + hmac.new(b"secret", body, "sha256").hexdigest()
    assert json.loads(parse_qs(body.decode())["payload"][0]) == {"zen": "a & é"}


@pytest.mark.parametrize("owner", ["app", "repository"])
async def test_missed_deliveries_can_be_found_and_redelivered(github, repo, connect, owner):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))  # held but not listening, so the receiver is down
        url = f"http://127.0.0.1:{port.getsockname()[1]}/"
        if owner == "app":
            hook, client = github.app.hook, connect(github.app.jwt(), "/app/hook")
        else:
            hook, token = repo.add_hook(url), github.personal_token()
            assert connect(token).get("/repos/acme/shop/hooks").json()[0]["config"]["url"] == url
            client = connect(token, f"/repos/acme/shop/hooks/{hook.id}")
        missed = github.deliver(url, "push", payloads.push(repo), hook=hook)
        received = asyncio.Queue()

        async def receive(request):
            received.put_nowait(request.headers)
            return web.Response(status=202)

        runner = web.ServerRunner(web.Server(receive))
        await runner.setup()
        await web.SockSite(runner, port).start()
        try:
            assert (await github.deliver_async(url, "ping", payloads.ping(hook), hook=hook)).status_code == 202
            received.get_nowait()
            [item] = client.get(client.get("/deliveries?per_page=1").links["next"]["url"]).json()
            assert client.get("/deliveries?status=failure").json() == [item]
            payload = client.get(f"/deliveries/{item['id']}").json()["request"]["payload"]
            assert ("installation" in payload) == (owner == "app")
            assert client.post(f"/deliveries/{item['id']}/attempts").status_code == 202
            headers = await asyncio.wait_for(received.get(), 5)
            assert headers["X-GitHub-Delivery"] == missed.guid
            assert headers["X-Hub-Signature-256"] == missed.request_headers["X-Hub-Signature-256"]
        finally:
            await runner.cleanup()
