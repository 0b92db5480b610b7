"""What a check knows from earlier runs, and what the operator tells of itself."""

import json

import httpx
from prometheus_client.parser import text_string_to_metric_families

from tests.cluster.harness import SYSTEM, Namespace, kubectl
from tests.cluster.suites import config, spec
from tests.standins.github import payloads

FAILS = "expect(1).toBe(2);"


def scrape(cluster, port):
    system = Namespace(cluster, SYSTEM)
    (pod,) = system.list("pods", labelSelector="app.kubernetes.io/name=testrun")
    text = cluster.http.get(system.path("pods", f"{pod['metadata']['name']}:{port}", "proxy/metrics")).text
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def values(samples, name, **labels):
    return [each.value for each in samples if each.name == name and labels.items() <= each.labels.items()]


def test_checks_know_flaky_broken_and_quarantined_tests_and_metrics_and_logs_tell_of_the_runs(project, ns, cluster):
    on_main = {"a.spec.ts": spec(unsteady="expect(test.info().retry).toBe(1);", broken=FAILS, fine="", jailed=FAILS)}
    template = {"quarantine": [{"file": "a.spec.ts", "title": "jailed"}]}
    shop = project(files=on_main | config("retries: 1, use: { trace: 'off' }"), template=template)
    assert shop.concluded(shop.push()).title == "1 failed, 1 flaky, 1 passed, 1 quarantined"

    pull = shop.open_pull({"a.spec.ts": spec(unsteady=FAILS, broken=FAILS, fine=FAILS, jailed=FAILS)})
    red = shop.decides("Started", "pull_request", payloads.pull_request(pull))
    green = shop.push({"a.spec.ts": spec(fine="", jailed=FAILS)}, "fix")
    summary = shop.concluded(red).summary
    order = ["› unsteady", "Known to be flaky", "› broken", "default branch too", "› fine", "New failure", "› jailed"]
    assert sorted(order, key=summary.index) == order
    check = shop.concluded(green)
    assert (check.conclusion, check.title, check.annotations) == ("success", "1 passed, 1 quarantined", [])
    assert b'<skipped type="quarantined"' in green.artifacts()["junit.xml"]

    operator, webhook, own = scrape(cluster, 9090), scrape(cluster, 9091), {"run_namespace": ns.name}
    assert values(operator, "testrun_runs_total", phase="Failed", **own) == [2]
    assert values(operator, "testrun_queue_seconds_count", **own) == [3]
    assert values(operator, "testrun_shard_stage_seconds_sum", stage="testing", **own)[0] > 0
    assert values(operator, "testrun_github_quota_remaining", repository="acme/shop")[0] > 0
    assert values(operator, "testrun_storage_bytes", kind="database")[0] > 0
    assert values(webhook, "testrun_deliveries_total", decision="Started", **own) == [3]
    assert httpx.get(f"{cluster.webhook_url}/metrics", trust_env=False).status_code == 404

    for container, said in {"operator": "is Passed", "webhook": "Started"}.items():
        lines = map(
            json.loads, kubectl("-n", SYSTEM, "logs", "deployment/testrun", "-c", container).stdout.splitlines()
        )
        assert [line for line in lines if line.get("run") == green.name and said in line["message"]]
