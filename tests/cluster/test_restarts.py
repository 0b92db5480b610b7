"""The operator is killed, cut off or reinstalled."""

import json
import subprocess
import time

import pytest

from tests.cluster.harness import SYSTEM, Namespace, kubectl, setting, until
from tests.cluster.relay import relay
from tests.cluster.suites import HANGING, NEVER_SCHEDULED, logs, sleep, spec, titles_in_html
from tests.standins.github import payloads

pytestmark = pytest.mark.disruptive

# Nothing listens there, and nothing but GitHub may be sought there.
GITHUB_PROXY = {"name": "HTTPS_PROXY", "value": "http://127.0.0.1:9"}


def test_a_restart_changes_no_verdict_and_adopts_the_job(project, ns, cluster):
    shop = project(files={"a.spec.ts": spec(before="console.log('early');", during=sleep(6), after="")}, template={})
    run = shop.push()
    unwritten = ns.run(name="unwritten", **NEVER_SCHEDULED)
    first = unwritten.wait(lambda status: "job" in status)
    run.wait_for_passes(1)
    with cluster.operator_away():
        # What a crash between creating the Job and writing the status leaves, with a first status and without.
        ns.patch("testruns", run.name, {"status": {"job": None}}, "status")
        ns.patch("testruns", unwritten.name, {"status": None}, "status")
        until(lambda: "3 passed" in ns.kubectl("logs", "-l", "testrun.dev/run").stdout, 60, every=1)

    assert run.passes()["summary"]["passed"] == 3
    stored = run.artifacts()
    assert titles_in_html(stored) == ["after", "before", "during"]
    assert (logs(stored).count("early"), logs(stored).count("3 passed")) == (1, 1)
    assert (len(ns.list("jobs")), len(run.pods)) == (2, 1)
    assert (unwritten.status["job"], unwritten.status["startTime"]) == (first["job"], first["startTime"])
    assert shop.repo.check_runs == [shop.concluded(run)]
    assert shop.repo.check_runs[0].conclusion == "success"


def test_what_happened_during_downtime_is_caught_up(project, github, ns, cluster):
    shop, slow = project(), project("slow", debounce="20s")
    by_token = project("token", secret={"token": github.personal_token()})
    hook = by_token.repo.add_hook(by_token.url)
    deleted, kept, debounced = shop.push(), shop.push(), slow.push()
    deleted_check, shared = shop.check_of(deleted), payloads.push(shop.repo)
    queue = [ns.run(name=name, concurrency={"group": "g"}, **NEVER_SCHEDULED) for name in "cab"]
    queue[-1].wait(lambda status: status.get("phase") == "Queued")

    with cluster.operator_away():
        ns.delete("testruns", deleted.name)
        ns.delete("testruns", "c")
        missed = shop.repo.commit({"missed": "yes"})
        assert github.deliver(shop.url, "push", payloads.push(shop.repo)).status_code >= 500
        assert github.deliver(hook.url, "push", payloads.push(by_token.repo), hook=hook).status_code >= 500

    assert shop.decides("Shared", "push", shared).name == kept.name
    assert until(lambda: deleted_check.conclusion, 30) == "cancelled"
    until(lambda: queue[1].pods, 30)
    assert queue[2].status["phase"] == "Queued"
    until(lambda: debounced.pods, 30)
    until(lambda: missed in [run.spec["trigger"]["commit"] for run in shop.runs], 60)
    until(lambda: by_token.runs, 30)


def test_with_listed_namespaces_and_silent_watches_deadlines_still_fire(ns, cluster):
    system, host = Namespace(cluster, SYSTEM), setting("HOST_ADDRESS")
    api = Namespace(cluster, "default").get("endpointslices", "kubernetes")
    with (
        relay(host, (api["endpoints"][0]["addresses"][0], api["ports"][0]["port"])) as between,
        cluster.namespace() as other,
    ):
        # Under this name, which the API server's certificate has, the operator's own namespace leads to the relay.
        system.create("services", "kubernetes", spec={"ports": [{"port": 443}]})
        labels = {"labels": {"kubernetes.io/service-name": "kubernetes"}}
        target = {"endpoints": [{"addresses": [host]}], "ports": [{"name": "", "port": between.server_address[1]}]}
        system.create("endpointslices", "kubernetes", labels, addressType="IPv4", **target)
        try:
            through_relay = json.dumps([{"name": "KUBERNETES_SERVICE_HOST", "value": "kubernetes"}, GITHUB_PROXY])
            cluster.install("--set", f"namespaces={{{ns.name}}}", "--set-json", f"extraEnv={through_relay}")
            bound = kubectl("get", "clusterrolebindings", "-o", "name").stdout.split()
            assert sorted(name.rpartition(":")[2] for name in bound if "testrun" in name) == ["reviews", "signpost"]
            unlisted = other.run(**NEVER_SCHEDULED)
            hung = ns.run(HANGING, timeout="25s")
            hung.wait_for_passes(1)

            between.silence()
            unheard = ns.run(name="unheard", **NEVER_SCHEDULED)
            time.sleep(3)
            assert unheard.status == {}
            hung.ends("TimedOut", "DeadlineExceeded", timeout=30)
            until(lambda: unheard.pods, 90)
            hung.wait_for("ArtifactsStored")
            assert unlisted.status == {}
        finally:
            system.delete("endpointslices", "kubernetes")
            system.delete("services", "kubernetes")
            cluster.install()


def test_runs_and_their_artifacts_outlive_an_uninstall(ns, cluster):
    run = ns.run(podTemplate={"spec": {"hostIPC": True}})
    before = run.artifacts()
    try:
        helm = ["helm", "--kubeconfig", setting("KUBECONFIG"), "-n", SYSTEM]
        subprocess.run([*helm, "uninstall", "testrun", "--wait"], check=True)
        assert run.status["reason"] == "PodSecurityRefused"
    finally:
        cluster.install()
    assert run.artifacts() == before
