"""What the webhook accepts, and what it remembers."""

import secrets

import httpx
import pytest

from tests.cluster import commands
from tests.cluster.harness import until
from tests.standins.github import payloads, signed


def post(url, payload, secret, *, event="push", client=None, **options):
    headers, body = signed(event, payload, secret, **options)
    # The tests install the chart as if behind one proxy, so each can be a client of its own.
    headers["X-Forwarded-For"] = client or f"2001:db8:{secrets.token_hex(2)}:{secrets.token_hex(2)}::1"
    return httpx.post(url, headers=headers, content=body, timeout=30, trust_env=False, verify=False)


def test_a_bad_signature_gets_401_and_starts_nothing(project, github):
    shop = project()
    push = payloads.push(shop.repo)
    assert post(shop.url, push, "another secret").status_code == 401
    assert post(shop.url, push, "").status_code == 401
    assert httpx.post(shop.url, content=b"{", trust_env=False).status_code == 401
    assert post(shop.url + "x", push, github.webhook_secret).status_code == 404
    assert shop.runs == []


def test_bad_signatures_are_limited_for_each_client_but_a_good_one_always_passes(project, github):
    shop = project()
    push, client = payloads.push(shop.repo), f"2001:db8:{secrets.token_hex(2)}::"
    # A client cannot escape by claiming other addresses, or by moving within its /64.
    answers = [post(shop.url, push, "wrong", client=f"192.0.2.{n}, {client}{n}") for n in range(32)]
    assert [answer.status_code for answer in answers] == [401] * 30 + [429] * 2
    assert answers[-1].headers["Retry-After"]
    assert post(shop.url, push, "wrong").status_code == 401
    assert post(shop.url, push, github.webhook_secret, client=client).status_code == 202


@pytest.mark.parametrize("form", [False, True], ids=["json", "form"])
def test_a_body_of_25_mb_is_taken_and_a_larger_one_refused(project, github, form):
    shop = project()
    push = payloads.push(shop.repo)
    push["commits"] = [push["commits"][0] | {"message": "fix: é & 100%+ " * 10, "modified": ["src/a.ts"] * 9}] * 1000
    size = len(signed("push", push, "", form=form)[1])
    push["commits"] *= 25_000_000 // size

    assert post(shop.url, push, github.webhook_secret, form=form).status_code == 202
    push["commits"] += push["commits"][:3000]
    assert post(shop.url, push, github.webhook_secret, form=form).status_code == 413
    assert len(shop.runs) == 1


def test_both_secrets_are_valid_during_a_rotation(project, github, ns):
    shop = project()
    ping, old = payloads.ping(github.app.hook), github.webhook_secret

    def statuses():
        return [post(shop.url, ping, secret, event="ping").status_code for secret in (old, "new")]

    ns.patch("secrets", "shop-github", {"stringData": {"webhookSecret": "new", "previousWebhookSecret": old}})
    until(lambda: statuses() == [200, 200], 5)
    ns.patch("secrets", "shop-github", {"data": {"previousWebhookSecret": None}})
    until(lambda: statuses() == [401, 200], 5)


def test_a_signed_payload_must_be_readable_and_for_the_projects_repository(project, github):
    shop, other = project(), github.create_repository("acme/other")
    other.commit({"a": "b"})
    assert post(shop.url, payloads.push(other), github.webhook_secret).status_code == 422
    unreadable = post(shop.url, {"ref": 7}, github.webhook_secret)
    assert (unreadable.status_code, "ref" in unreadable.text) == (400, True)
    assert shop.runs == []
    assert [entry["decision"] for entry in shop.audit_log()] == ["Rejected", "Ignored"]


def test_the_app_wide_route_reaches_only_projects_whose_own_secret_signed(project, github, ns, cluster):
    shop, blog = project(), project("blog")
    for name in ("second", "intruder"):
        secret = "shop-github" if name == "second" else "intruder"
        ns.create("testprojects", name, spec=ns.get("testprojects", "shop")["spec"])
        ns.patch("testprojects", name, {"spec": {"github": {"secretRef": {"name": secret}}}})
    ns.create("secrets", "intruder", stringData={"webhookSecret": "guessed"})
    route = f"{cluster.webhook_url}/api/webhooks/github"

    answer = post(route, payloads.push(shop.repo), github.webhook_secret)
    assert {each["project"] for each in answer.json()["results"]} == {shop.key, f"{ns.name}.second"}
    assert sorted(run["spec"]["project"] for run in ns.list("testruns")) == ["second", "shop"]
    unknown = github.create_repository("acme/unknown")
    unknown.commit({"a": "b"})
    assert "no project" in post(route, payloads.push(unknown), github.webhook_secret).text
    assert post(route, payloads.push(blog.repo), "wrong").status_code == 401


def test_the_audit_log_says_why_and_a_delivery_can_be_replayed(project, ns):
    shop = project(triggers={"push": {"paths": ["src/**"]}})
    shop.repo.commit({"README.md": "docs"})
    shop.decides("Ignored", "push", payloads.push(shop.repo), guid=ns.name)
    assert shop.repo.check_runs == []

    ns.patch("testprojects", "shop", {"spec": {"triggers": {"push": {"paths": None}}}})
    assert commands.document(ns, "deliveries", "replay", ns.name)[0]["decision"] == "Started"
    (run,) = shop.runs
    reasons = [(entry["guid"], entry["reason"]) for entry in shop.audit_log()]
    assert reasons == [(ns.name, "no path matched src/**"), (ns.name, f"started {run.name}")]


def test_a_delivery_that_fails_is_retried(project, ns):
    shop = project()
    ns.create("resourcequotas", "none", spec={"hard": {"count/testruns.testrun.dev": "0"}})
    shop.decides("Retrying", "push", payloads.push(shop.repo), "quota")
    (entry,) = shop.audit_log()
    assert (entry["decision"], bool(entry["retryTime"])) == ("Retrying", True)

    ns.delete("resourcequotas", "none")
    until(lambda: shop.runs, 60)
    (entry,) = shop.audit_log()
    assert (entry["decision"], entry["attempts"] > 1, entry["retryTime"]) == ("Started", True, None)
