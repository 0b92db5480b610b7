"""The HTTP API through the API server's proxy, with real tokens and real RBAC."""

import asyncio
from contextlib import asynccontextmanager
from datetime import timedelta

import httpx
import pytest
from kubernetes.aio import client, config

from testrun.adapters import signin
from testrun.adapters.api import Api
from testrun.adapters.kube import Kube
from testrun.api.exchange import TOKEN_HEADER, ApiError
from testrun.core.operators import Operator
from testrun.server.forwarder import forwarding
from tests.cluster.harness import SYSTEM, Run, setting, until
from tests.cluster.suites import IMPORTS, NEVER_SCHEDULED
from tests.unit.test_uploads import archive

API = Operator(SYSTEM, "testrun").proxy("api") + "/api/v1"


@asynccontextmanager
async def kube_of(token=None):
    """The cluster's own kubeconfig has a client certificate and no token."""
    configuration = client.Configuration()
    await config.load_kube_config(setting("KUBECONFIG"), client_configuration=configuration)
    if token:
        configuration.cert_file, configuration.api_key = None, {"BearerToken": f"Bearer {token}"}
    async with client.ApiClient(configuration) as api:
        yield Kube(api)


def account(ns, name, role):
    ns.create("serviceaccounts", name)
    ns.kubectl("create", "rolebinding", name, f"--clusterrole={role}", f"--serviceaccount={ns.name}:{name}")
    return ns.kubectl("create", "token", name).stdout.strip()


async def cancel(api, namespace, run):
    async with api._open("POST", f"/namespaces/{namespace}/runs/{run}/cancel"):
        pass


async def status_of(call):
    with pytest.raises(ApiError) as refusal:
        await call
    return refusal.value.status


async def test_a_user_sees_and_does_only_what_their_role_allows(cluster, ns):
    with cluster.namespace() as other:
        ns.run(name="mine", **NEVER_SCHEDULED), other.run(name="theirs", **NEVER_SCHEDULED)
        async with kube_of() as kube, Api.through(kube, other.name) as admin:
            theirs = await admin.run(other.name, "theirs")
        async with kube_of(account(ns, "reader", "view")) as kube, Api.through(kube, ns.name) as api:
            assert (await api.whoami()).user == f"system:serviceaccount:{ns.name}:reader"
            await api.run(ns.name, "mine")
            assert [(run.namespace, run.name) for run in (await api.runs()).items] == [(ns.name, "mine")]
            refused = [api.run(other.name, "theirs"), cancel(api, ns.name, "mine"), api.rerun(ns.name, "mine")]
            refused += [signin.issue(kube, ns.name, timedelta(hours=1)), api.run(ns.name, theirs.uid)]
            assert [await status_of(call) for call in refused] == [403, 403, 403, 403, 404]
        async with kube_of(account(ns, "editor", "edit")) as kube, Api.through(kube, ns.name) as api:
            await cancel(api, ns.name, "mine")
        Run(ns, "mine").ends("Cancelled", "Cancelled", f"{ns.name}:editor")


async def test_an_issued_token_is_for_the_api_alone_is_limited_and_ends(cluster, ns):
    ns.create("serviceaccounts", "person")
    async with kube_of() as kube:
        token = await signin.issue(kube, ns.name, signin.SHORTEST, "person")
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": {"token": token.value}}
    answer = cluster.http.post("/apis/authentication.k8s.io/v1/tokenreviews", json=review)
    assert not answer.json()["status"].get("authenticated")

    def ask():
        return cluster.http.get(f"{API}/whoami", headers={TOKEN_HEADER: token.value})

    assert [ask().status_code for _ in range(61)] == [200] * 60 + [429]
    assert 0 < int(ask().headers["Retry-After"]) <= 60
    # Kubernetes issues none for under ten minutes. Its review refuses an expired token as it does this one.
    ns.delete("serviceaccounts", "person")
    until(lambda: ask().status_code == 401, timeout=40, every=1)


SUITE = {
    "playwright.config.js": b"module.exports = { use: { trace: 'on' } };",
    "e2e/one.spec.ts": IMPORTS.encode()
    + b"""
test('passes', () => console.log('first of all'));
test('fails', async ({ page }) => { await page.setContent('<h1>Shop</h1>'); expect(1).toBe(2); });
""",
}


async def test_an_upload_runs_is_followed_and_is_repeated_after_its_testrun_is_gone(ns, tmp_path):
    async with kube_of() as kube, Api.through(kube, ns.name) as api:
        uploaded = await api.upload(ns.name, archive(tmp_path / "upload", SUITE))
        run = ns.run(source={"upload": {"id": uploaded.id, "folder": "shop"}})

        async def watched():
            return [test.title async for update in api.watch(ns.name, "run") for test in update.failures]

        failures, live, was_running = asyncio.create_task(watched()), "", False
        async for part in api.log(ns.name, "run", follow=True):
            live += part.text
            was_running |= "first of all" in part.text and run.condition("ArtifactsStored").get("status") != "True"
        assert (await failures, was_running) == (["fails"], True), live

        ns.delete("testruns", "run")
        until(lambda: not run.pods)
        assert "".join([part.text async for part in api.log(ns.name, "run")]) == live
        async with forwarding(api) as local, httpx.AsyncClient(trust_env=False) as browser:
            page = await browser.get(await local.report(ns.name, "run"))
        assert page.headers["Content-Type"].startswith("text/html")
        assert page.content == b"".join([chunk async for chunk in api.artifact(ns.name, "run", "report/index.html")])

        again = await api.rerun(ns.name, "run", failed_only=True)
        Run(ns, again.name).ends("Failed", "TestsFailed")
        kept = {test.title: test.shard == -1 for test in (await api.tests(ns.name, again.uid)).items}
        assert kept == {"passes": True, "fails": False}


def test_an_upload_cannot_report_a_check(ns):
    spec = {
        "project": "shop",
        "trigger": {"event": "manual", "commit": "a" * 40},
        "source": {"upload": {"id": "0" * 64}},
    }
    with pytest.raises(AssertionError, match="reports no check"):
        ns.create("testruns", "run", spec=spec)
