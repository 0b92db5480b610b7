"""Every run ends, with a reason of its own and a message that says what to do."""

import json

from tests.cluster import suites
from tests.cluster.harness import NEWEST, playwright_image, setting, until
from tests.cluster.suites import HANG, HANGING, IMPORTS, PASSING, logs, outcomes, spec, titles_in_html


def test_an_image_that_cannot_be_pulled(ns):
    run = ns.run(PASSING, image="localhost/no-such-image:1")
    run.ends("Error", "ImagePullFailed", "localhost/no-such-image:1", "imagePullSecrets", timeout=60)
    assert {"report/index.html", "junit.xml", "results.json", "report.txt"} <= run.artifacts().keys()
    until(lambda: not run.pods)


def test_an_image_without_python(ns):
    ns.run(PASSING, image=setting("NO_PYTHON_IMAGE")).ends("Error", "ImageUnsupported", "python3", timeout=60)


def test_an_image_without_git(ns):
    run = ns.run(source={"git": {"url": "git://localhost/shop"}}, image=setting("BASE_IMAGE"))
    run.ends("Error", "ImageUnsupported", "git", timeout=60)


def test_an_unschedulable_pod(ns):
    run = ns.run(PASSING, startTimeout="8s", podTemplate=suites.runner(resources={"requests": {"cpu": "999"}}))
    assert run.wait(lambda status: status.get("reason") == "Unschedulable")["phase"] == "Pending"
    run.ends("Error", "Unschedulable", "Insufficient cpu", "add nodes", timeout=20)


def test_a_missing_secret_key_config_map_or_project(ns):
    ns.create("secrets", "present", stringData={"user": "someone"})
    key = {"name": "A", "valueFrom": {"secretKeyRef": {"name": "present", "key": "password"}}}
    expected = [
        (ns.run(name="a", envFrom=[{"secretRef": {"name": "stage"}}]), "SecretNotFound", "Secret stage"),
        (ns.run(name="b", env=[key]), "SecretNotFound", "has no key password"),
        (ns.run(name="c", source={"git": {"url": "x", "secretRef": {"name": "git"}}}), "SecretNotFound", "Secret git"),
        (ns.run(name="d", source={"configMap": {"name": "specs"}}), "ConfigMapNotFound", "ConfigMap specs"),
        (ns.run(name="e", project="shop"), "ProjectNotFound", "TestProject shop"),
    ]
    for run, reason, words in expected:
        run.ends("Error", reason, words, timeout=20)
    assert ns.list("jobs") == []


def test_a_secret_that_is_applied_just_after_its_run_is_found(ns):
    run = ns.run(envFrom=[{"secretRef": {"name": "late"}}], **suites.NEVER_SCHEDULED)
    run.wait(lambda status: status.get("reason") == "SecretNotFound")
    ns.create("secrets", "late")
    until(lambda: run.pods, 20, run.describe)


def test_a_run_cannot_have_the_github_credentials(ns, project):
    project()
    volume = {"name": "key", "projected": {"sources": [{"secret": {"name": "shop-github"}}]}}
    ns.run(name="a", envFrom=[{"secretRef": {"name": "shop-github"}}]).ends("Error", "SecretForbidden", "shop-github")
    ns.run(name="b", podTemplate={"spec": {"volumes": [volume]}}).ends("Error", "SecretForbidden")


def test_a_quota_that_can_never_fit_the_pod(ns):
    ns.create("resourcequotas", "small", spec={"hard": {"requests.memory": "1Mi"}})
    until(lambda: ns.get("resourcequotas", "small")["status"].get("used"))
    ns.run(PASSING).ends("Error", "QuotaExceeded", "small", "requests.memory", "Raise the ResourceQuota", timeout=20)


def test_shards_take_turns_under_a_quota_of_one_pod(ns):
    ns.create("resourcequotas", "one", spec={"hard": {"pods": "1"}})
    until(lambda: ns.get("resourcequotas", "one")["status"].get("used"))
    run = ns.run({"a.spec.ts": spec(a=""), "b.spec.ts": spec(b="")}, shards=2)
    run.passes()
    assert titles_in_html(run.artifacts()) == ["a", "b"]


def test_runs_take_turns_under_a_quota_of_the_runners_secret_and_one_more(ns):
    ns.create("resourcequotas", "two", spec={"hard": {"secrets": "2"}})
    until(lambda: ns.get("resourcequotas", "two")["status"].get("used"))
    for run in [ns.run(PASSING, name=name, command="true", install="none") for name in "abc"]:
        assert run.wait_for("Complete")["phase"] == "Passed", run.status
    until(lambda: not ns.list("secrets"), 30)


def test_a_pod_security_refusal(ns):
    run = ns.run(PASSING, podTemplate={"spec": {"hostIPC": True}})
    run.ends("Error", "PodSecurityRefused", "hostIPC", "spec.podTemplate", timeout=20)


def test_a_pod_template_that_is_not_one(ns):
    ns.run(name="a", podTemplate={"spec": {"containers": "runner"}}).ends("Error", "InvalidPodTemplate", "containers")
    misnamed = {"spec": {"containers": [{"name": "playwright"}]}}
    ns.run(name="b", podTemplate=misnamed).ends("Error", "InvalidPodTemplate", "container named runner")
    ns.run(name="c", podTemplate={"spec": {"nodeSelecter": {}}}).ends("Error", "InvalidPodTemplate", "nodeSelecter")


def test_a_failed_clone(ns, github):
    repo = github.create_repository("acme/shop", private=True)
    repo.commit(PASSING)
    run = ns.run(source={"git": {"url": repo.clone_url}})
    run.ends("Error", "CloneFailed", "secretRef", timeout=60)
    assert "fatal" in logs(run.artifacts(), "clone")


def test_a_failed_install(ns):
    package = json.dumps({"devDependencies": {"@playwright/test": NEWEST}})
    run = ns.run(PASSING | {"package.json": package, "package-lock.json": '{"lockfileVersion": 3, "packages": {}}'})
    run.ends("Error", "InstallFailed", "npm ci")
    assert "npm error" in logs(run.artifacts())


def test_a_spec_that_does_not_load(ns):
    run = ns.run(PASSING | {"broken.spec.ts": f"{IMPORTS}\ntest('a', () => {{ const = 1; }});\n"})
    run.ends("Error", "LoadFailed", "broken.spec.ts:3")


def test_no_tests_found_in_any_shard(ns):
    ns.run(PASSING, args=["--grep=nothing"], shards=2).ends("Error", "NoTests", "spec.args")


def test_a_playwright_newer_than_the_image(ns):
    run = ns.run(suites.shop(), image=playwright_image("1.56.1"))
    run.ends("Error", "VersionMismatch", NEWEST, "1.56.1")


def test_a_runner_that_cannot_reach_the_operator(ns):
    no_dns = {"spec": {"dnsPolicy": "None", "dnsConfig": {"nameservers": ["127.0.0.1"]}}}
    run = ns.run(PASSING, install="sleep 600", podTemplate=no_dns)
    run.ends("Error", "OperatorUnreachable", "http://testrun.testrun-system.svc", "NetworkPolicies", timeout=60)
    assert "operator" in logs(run.artifacts())


def test_an_oom_kill(ns):
    greedy = spec(passes="", eats="test.setTimeout(0); const all = []; for (;;) all.push(Buffer.alloc(5e7, 1));")
    run = ns.run({"a.spec.ts": greedy}, podTemplate=suites.runner(resources={"limits": {"memory": "700Mi"}}))
    assert run.ends("Error", "OOMKilled", "spec.podTemplate")["summary"]["passed"] == 1


def test_an_evicted_pod_leaves_its_log_and_results(ns):
    run = ns.run(HANGING, podRetries=0)
    run.wait_for_passes(1)
    pod = run.pods[0]["metadata"]["name"]
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    ns.http.post(ns.path("pods", pod, "eviction"), json=eviction).raise_for_status()

    run.ends("Error", "Evicted", pod, timeout=20)
    stored = run.artifacts()
    assert outcomes(stored)["passes"] == "passed"
    assert "Running 3 tests" in logs(stored)


def test_a_lost_shard_is_never_a_pass_and_the_others_are_still_merged(ns):
    run = ns.run({"a.spec.ts": spec(a="", a2=""), "b.spec.ts": spec(b="", hangs=HANG)}, shards=2, podRetries=0)
    run.wait_for_passes(3)

    def running():
        return [pod["metadata"]["name"] for pod in run.pods if pod["status"]["phase"] == "Running"]

    until(lambda: len(running()) == 1)
    # Stopped, Playwright cannot write its report in the moment that the pod has left.
    ns.kubectl("exec", running()[0], "--", "sh", "-c", "kill -STOP -1")
    ns.delete("pods", running()[0], gracePeriodSeconds=0)

    run.ends("Error", "PodLost", timeout=20)
    stored = run.artifacts()
    assert titles_in_html(stored) == ["a", "a2", "b", "hangs"]
    assert "Running 2 tests" in logs(stored)
    assert any("-merge-" in path for path in stored)


def test_a_deleted_job(ns):
    run = ns.run(**suites.NEVER_SCHEDULED)
    ns.delete("jobs", run.wait(lambda status: "job" in status)["job"], propagationPolicy="Background")
    run.ends("Error", "JobDeleted", timeout=20)
