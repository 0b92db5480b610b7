"""What a user of one namespace can get of another, and what the operator will do for them."""

import json

import pytest

from tests.cluster.harness import SYSTEM, kubectl, setting, until
from tests.cluster.suites import NEVER_SCHEDULED, runner
from tests.standins.github import payloads
from tests.standins.supabase import EMAIL, PASSWORD, Supabase


@pytest.fixture
def other(cluster):
    with cluster.namespace() as namespace:
        yield namespace


def uid_of(run):
    return run.namespace.get("testruns", run.name)["metadata"]["uid"]


def test_the_names_in_a_spec_mean_nothing_in_another_namespace(ns, other, project):
    shop = project()
    ns.create("secrets", "stage", stringData={"email": EMAIL, "password": PASSWORD})
    ns.create("configmaps", "suite", data={"a.spec.ts": ""})
    stage, trigger = {"name": "stage"}, {"event": "manual", "commit": payloads.push(shop.repo)["after"]}
    wanted = {
        "env": ("SecretNotFound", {"envFrom": [{"secretRef": stage}]}),
        "clone": ("SecretNotFound", {"source": {"git": {"url": shop.repo.clone_url, "secretRef": stage}}}),
        "session": ("SecretNotFound", {"session": {"url": "https://auth.invalid", "secretRef": stage}}),
        "moved": (
            "SecretNotFound",
            {"podTemplate": {"metadata": {"namespace": ns.name}} | runner(envFrom=[{"secretRef": stage}])},
        ),
        "files": ("ConfigMapNotFound", {"source": {"configMap": {"name": "suite"}}}),
        "check": ("ProjectNotFound", {"project": "shop", "trigger": trigger}),
        "key": ("ProjectNotFound", {"project": shop.key, "trigger": trigger}),
    }
    started = [(other.run(name=name, **spec), reason) for name, (reason, spec) in wanted.items()]
    for run, reason in started:
        run.ends("Error", reason, timeout=60)
    assert (other.list("jobs"), ns.list("jobs"), shop.repo.check_runs) == ([], [], [])


def test_a_copy_of_a_project_gets_neither_its_deliveries_nor_its_check(ns, other, project):
    shop = project()
    other.create("secrets", "shop-github", stringData={"webhookSecret": "guessed", "token": "guessed"})
    other.create("testprojects", "shop", spec=ns.get("testprojects", "shop")["spec"])
    run = shop.push()
    check = shop.check_of(run)
    copy = other.run(name=run.name, **run.spec | {"cancel": True})
    copy.ends("Cancelled", "Cancelled")
    until(lambda: copy.condition("Reported").get("reason") == "CredentialsRejected", 30, copy.describe)
    assert [each.external_id for each in shop.repo.check_runs] == [uid_of(run)]
    assert (check.conclusion, run.status["phase"], len(other.list("testruns"))) == (None, "Pending", 1)


def test_labels_and_groups_reach_no_run_of_another_namespace(ns, other):
    group = {"group": "shared", "cancelInProgress": True}
    run = ns.run(concurrency=group, **NEVER_SCHEDULED)
    (pod,) = until(lambda: run.pods)
    labels, unscheduled = pod["metadata"]["labels"], NEVER_SCHEDULED["podTemplate"]
    ours = {key: value for key, value in labels.items() if key.startswith("testrun.dev/")}
    twin = other.run(concurrency=group, podTemplate=unscheduled | {"metadata": {"labels": ours}})
    assert uid_of(twin) in until(lambda: twin.pods)[0]["metadata"]["labels"].values()

    # A pod that passes for the run's own, and fails.
    other.create("pods", pod["metadata"]["name"], {"labels": labels}, spec=pod["spec"])
    other.patch("pods", pod["metadata"]["name"], {"status": {"phase": "Failed", "reason": "Evicted"}}, "status")
    other.patch("testruns", twin.name, {"spec": {"cancel": True}})
    twin.wait_for("ArtifactsStored")
    assert (run.status["phase"], [each["metadata"]["uid"] for each in run.pods]) == (
        "Pending",
        [pod["metadata"]["uid"]],
    )


def test_a_pod_template_gets_nothing_that_the_namespace_forbids(ns):
    ns.create("resourcequotas", "cpu", spec={"hard": {"requests.cpu": "2"}})
    until(lambda: ns.get("resourcequotas", "cpu")["status"].get("used"))
    forbidden = {
        "capable": ("PodSecurityRefused", runner(securityContext={"capabilities": {"add": ["SYS_ADMIN"]}})),
        "root": ("PodSecurityRefused", {"spec": {"securityContext": {"runAsUser": 0, "runAsNonRoot": False}}}),
        "host": ("PodSecurityRefused", {"spec": {"volumes": [{"name": "host", "hostPath": {"path": "/srv"}}]}}),
        "elsewhere": ("PodSecurityRefused", {"metadata": {"namespace": SYSTEM}, "spec": {"hostNetwork": True}}),
        "large": ("QuotaExceeded", runner(resources={"requests": {"cpu": "3"}})),
    }
    started = [(ns.run(name=name, podTemplate=template), reason) for name, (reason, template) in forbidden.items()]
    as_operator = ns.run(name="account", podTemplate={"spec": {"serviceAccountName": "testrun"}}, startTimeout="15s")
    for run, reason in started:
        run.ends("Error", reason, timeout=60)
    status = as_operator.wait_for("Complete", 60)
    assert (status["phase"], f"{ns.name}/testrun" in status["message"]) == ("Error", True), status
    assert ns.list("pods") == []


def test_an_editor_cannot_write_a_verdict(ns):
    ns.kubectl("create", "rolebinding", "editor", "--clusterrole=edit", "--user=editor")
    passed = {"status": {"phase": "Passed", "reason": "TestsPassed", "message": "Trust me."}}
    manifest = {"apiVersion": "testrun.dev/v1alpha1", "kind": "TestRun", "metadata": {"name": "run"}}
    created = ns.kubectl(
        "--as=editor", "create", "-f-", "-ojson", stdin=json.dumps(manifest | passed | {"spec": NEVER_SCHEDULED})
    )
    assert "phase" not in json.loads(created.stdout).get("status", {})
    patch = ("patch", "testruns.testrun.dev", "run", "--subresource=status", "--type=merge", "-p", json.dumps(passed))
    assert "forbidden" in kubectl("-n", ns.name, "--as=editor", *patch, check=False).stderr


def test_plain_http_reaches_a_service_of_the_runs_own_namespace_and_no_other(ns, other):
    with Supabase(setting("HOST_ADDRESS")) as auth:
        port = int(auth.url.rpartition(":")[2])
        ns.create("services", "auth", spec={"ports": [{"port": 80}]})
        where = {"addressType": "IPv4", "endpoints": [{"addresses": [setting("HOST_ADDRESS")]}]}
        label = {"labels": {"kubernetes.io/service-name": "auth"}}
        ns.create("endpointslices", "auth", label, ports=[{"name": "", "port": port}], **where)
        other.create(
            "services", "alias", spec={"type": "ExternalName", "externalName": f"auth.{ns.name}.svc.cluster.local"}
        )
        for each in (ns, other):
            keys = {"email": EMAIL, "password": PASSWORD, "publishableKey": auth.publishable_key}
            each.create("secrets", "user", stringData=keys)

        def start(namespace, name, host):
            session = {"url": f"http://{host}", "secretRef": {"name": "user"}}
            return namespace.run(name=name, session=session, baseURL="http://shop", **NEVER_SCHEDULED)

        own = start(ns, "own", f"auth.{ns.name}.svc")
        until(lambda: own.pods, 60, own.describe)
        for name, host in {"foreign": f"auth.{ns.name}.svc", "alias": f"alias.{other.name}.svc"}.items():
            start(other, name, host).ends("Error", "SessionInvalid", "plainHTTPHosts", timeout=60)
        assert "session.json" not in other.get("secrets", "user")["data"]

        other.create("secrets", "github", stringData={"webhookSecret": "any", "token": "any"})
        github = {"repository": "acme/shop", "apiURL": f"http://auth.{ns.name}.svc", "secretRef": {"name": "github"}}
        other.create("testprojects", "shop", spec={"github": github})
        until(lambda: "plainHTTPHosts" in str(other.get("testprojects", "shop").get("status")), 30)
