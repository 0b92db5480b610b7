"""Two replicas, on PostgreSQL and S3."""

import json
import time
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from testrun.api.exchange import ROOT, TOKEN_HEADER
from tests.cluster import commands
from tests.cluster.harness import Run, setting, until
from tests.cluster.holding import HELD, let_go
from tests.cluster.scaling import scaled_out
from tests.cluster.suites import NEVER_SCHEDULED, PASSING
from tests.cluster.test_api import account
from tests.cluster.test_sessions import signed_in, store
from tests.standins.github import payloads
from tests.standins.supabase import Supabase

pytestmark = pytest.mark.disruptive


@pytest.fixture(scope="module")
def release(cluster):
    with scaled_out(cluster) as release:
        yield release


def at(release, pod, port):
    return release.system.path("pods", f"{pod}:{port}", "proxy")


def test_a_follower_answers_as_the_leader_does(release, project, ns):
    http, reader = release.cluster.http, {TOKEN_HEADER: account(ns, "reader", "view")}
    project()
    with Supabase(setting("HOST_ADDRESS")) as auth:
        store(ns, auth, auth.session())
        run = ns.run(HELD, **signed_in(auth))
        run.wait_for_passes(1)

        for pod in release.pods:
            api = f"{at(release, pod, 8082)}{ROOT}"
            until(
                lambda api=api: "early" in http.get(f"{api}/namespaces/{ns.name}/runs/run/log", headers=reader).text, 20
            )
            until(lambda api=api: '"shop"' in http.get(f"{api}/projects", headers=reader).text, 20)

        form = {"token": reader[TOKEN_HEADER]}
        answer = http.post(f"{at(release, release.follower(), 8082)}/sign-in", data=form)
        cookie = {"Cookie": answer.headers["Set-Cookie"].partition(";")[0]}
        http.cookies.clear()
        for pod in release.pods:
            assert http.get(f"{at(release, pod, 8082)}{ROOT}/projects", headers=cookie).status_code == 200

        # The API server's proxy drops Authorization, so the test pod asks, with its own token.
        ns.patch("secrets", "stage-user", {"stringData": {"session.json": json.dumps(auth.session(4000))}})
        auth.latency, uid = 0.5, ns.get("testruns", run.name)["metadata"]["uid"]
        token = b64decode(ns.get("secrets", run.status["job"])["data"]["token"]).decode()
        addresses = [release.system.get("pods", pod)["status"]["podIP"] for pod in release.pods]
        urls = json.dumps([f"http://{address}:8080/runner/v1/runs/{uid}/session" for address in addresses * 4])
        ask = f"url => fetch(url, {{headers: {{authorization: 'Bearer {token}'}}}}).then(r => console.log(r.status))"
        asked = ns.kubectl("exec", run.pods[0]["metadata"]["name"], "--", "node", "-e", f"{urls}.map({ask})")
        assert (asked.stdout.split(), auth.grants, auth.revoked) == (["200"] * 8, ["refresh_token"], [])

        let_go(run)
        run.passes()
        run.wait_for("ArtifactsStored")


def test_a_rolling_upgrade_loses_no_delivery_and_no_run(release, project, github, ns):
    shop = project(template=NEVER_SCHEDULED | {"concurrency": {"group": "all", "limit": 1, "cancelInProgress": False}})
    stored = ns.run(PASSING, name="stored", command="echo kept", install="none")
    held = [ns.run(HELD, name=name) for name in ("one", "two")]
    stored.wait_for("ArtifactsStored")
    for run in held:
        run.wait_for_passes(1)

    before, commits, answers = release.pods, [], []
    with ThreadPoolExecutor() as threads:
        upgrade = threads.submit(release.upgrade, "--set", "storage.retention=721h")
        while not upgrade.done():
            commits.append(shop.repo.commit({"number": str(len(commits))}))
            push = payloads.push(shop.repo)
            # Several at once, which reach both replicas and must still start one run.
            answers += [threads.submit(github.deliver, shop.url, "push", push) for _ in range(3)]
            time.sleep(1.5)
        upgrade.result()
    assert not set(before) & set(release.pods)
    assert [each.result().status_code for each in answers] == [202] * len(answers)

    def decisions():
        logged = commands.document(ns, "deliveries", "--project", shop.name, "--limit", "500")
        found = sorted(each["decision"] for each in logged)
        return not {"Pending", "Retrying"} & set(found) and found

    assert until(decisions, 30) == ["Shared"] * 2 * len(commits) + ["Started"] * len(commits)
    assert sorted(run.spec["trigger"]["commit"] for run in shop.runs) == sorted(commits)
    for run in held:
        let_go(run)
    for run in held:
        assert (run.passes()["summary"]["passed"], len(run.pods)) == (2, 1)
        run.wait_for("ArtifactsStored")
        assert commands.call(ns, "logs", run.name)[1].count("early") == 1
    assert "kept" in commands.call(ns, "logs", stored.name)[1]
    assert release.restarts == 0


def test_when_the_leader_is_killed_another_replica_goes_on(release, ns):
    held = ns.run(HELD)
    held.wait_for_passes(1)
    leader, renewals = release.leader(), []
    release.kill(leader)

    def has_passed_on():
        lease = release.system.get("leases", "testrun-operator")["spec"]
        renewals.append(lease)
        return not lease["holderIdentity"].startswith(leader)

    until(has_passed_on, 60)
    last, first = renewals[-2]["renewTime"], renewals[-1]["acquireTime"]
    waited = datetime.fromisoformat(first) - datetime.fromisoformat(last)
    assert waited.total_seconds() >= renewals[-1]["leaseDurationSeconds"], "it was not killed, or not waited for"

    ns.run(name="later", **NEVER_SCHEDULED)
    until(lambda: Run(ns, "later").pods, 30)
    let_go(held)
    assert (held.passes()["summary"]["passed"], len(held.pods)) == (2, 1)
