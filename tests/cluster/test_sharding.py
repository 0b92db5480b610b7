"""Plans, takeovers, lost pods and the image, on the cluster."""

import json
from collections import Counter

from tests.cluster.harness import playwright_image, until
from tests.cluster.suites import HANG, IMPORTS, config, logs, outcomes, sleep, spec, titles_in_html

PARALLEL = config("fullyParallel: true, use: { trace: 'off' }")


def again(ns, name, **spec):
    """Another run of the ConfigMap `run`, with its history."""
    return ns.run(name=name, source={"configMap": {"name": "run"}}, **spec)


def shards_of(run):
    return {test["title"]: test["shard"] for test in json.loads(run.artifacts()["results.json"])["tests"]}


def evict(ns, pod):
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    ns.http.post(ns.path("pods", pod, "eviction"), json=eviction).raise_for_status()


def test_history_sizes_and_orders_the_next_run_and_max_failures_stops_every_shard(ns):
    slow = f"if (process.env.HANG) {{ {HANG} }} {sleep(1.5)}"
    files = PARALLEL | {"a.spec.ts": spec(slow1=slow, quick1="", slow2=slow, quick2="", last="throw 1;")}
    auto = {"shards": "auto", "autoShards": {"target": "1s", "max": 2}}
    assert ns.run(files, **auto).ends("Failed", "TestsFailed")["shards"] == 1

    second = again(ns, "second", maxFailures=1, env=[{"name": "HANG", "value": "1"}], gracePeriod="2s", **auto)
    status = second.ends("Failed", "TestsFailed", "stopped the rest", "last")
    assert status["summary"]["passed"] < 3


def test_an_idle_pod_takes_over_from_a_slow_one(ns):
    body = f"console.log('ran', i); if (process.env.JOB_COMPLETION_INDEX == 1) {{ {sleep(6)} }}"
    files = {"a.spec.ts": f"{IMPORTS}for (let i = 0; i < 24; i++) test(`t${{i}}`, async () => {{ {body} }});"}
    run = ns.run(PARALLEL | files, shards=2)
    assert run.passes()["summary"]["total"] == 24

    stored = run.artifacts()
    assert Counter(shards_of(run).values())[1] < 8
    assert sorted(titles_in_html(stored)) == sorted(f"t{n}" for n in range(24))
    assert logs(stored).count(" ran ") == 24


def test_setup_runs_in_each_pod_and_counts_once(ns):
    projects = "projects: [{ name: 'setup', testMatch: /setup.ts/ }, { name: 'main', dependencies: ['setup'] }]"
    files = {"setup.ts": spec(login="console.log('signing in');"), "a.spec.ts": spec(a=sleep(3))}
    run = ns.run(config(projects) | files | {"b.spec.ts": spec(b=sleep(3))}, shards=3)
    assert run.passes()["summary"]["total"] == 3
    stored = run.artifacts()
    assert titles_in_html(stored) == ["a", "b", "login"]
    assert logs(stored).count("signing in") == 2


def test_shards_that_list_different_tests_are_an_error(ns):
    files = {"a.spec.ts": spec(a=sleep(20), b=sleep(20)) + "test('in ' + process.env.JOB_COMPLETION_INDEX, () => {});"}
    ns.run(PARALLEL | files, shards=2).ends("Error", "TestsDiffer", "in 0", "in 1")


def test_only_the_unfinished_tests_of_lost_pods_run_again_and_the_report_is_whole(ns):
    def hangs_in(shard):
        return f"console.log('ran', test.info().title); if ((process.env.TESTRUN_SHARD ?? 0) == {shard}) {{ {HANG} }}"

    tests = spec(first=hangs_in(9), second=hangs_in(0), third=hangs_in(1), fourth=hangs_in(9))
    run = ns.run(PARALLEL | {"a.spec.ts": tests})
    run.wait_for_passes(1)
    evicted = run.pods[0]["metadata"]["name"]
    evict(ns, evicted)
    run.wait_for_passes(2)
    (killed,) = (pod["metadata"]["name"] for pod in run.pods if pod["metadata"]["name"] != evicted)
    # Stopped, Playwright cannot write its report in the moment that the pod has left.
    ns.kubectl("exec", killed, "--", "sh", "-c", "kill -STOP -1")
    ns.delete("pods", killed, gracePeriodSeconds=0)

    status = run.passes()
    assert status["replacedPods"] == [{"pod": evicted, "reason": "Evicted"}, {"pod": killed, "reason": "PodLost"}]
    assert (status["summary"]["passed"], status["summary"]["total"]) == (4, 4)
    stored = run.artifacts()
    assert shards_of(run) == {"first": 0, "second": 1, "third": 2, "fourth": 2}
    assert logs(stored).count("ran first") == 1
    assert titles_in_html(stored) == ["first", "fourth", "second", "third"]
    assert json.loads(stored["playwright.json"])["stats"]["expected"] == 4


def test_a_pod_is_replaced_only_so_often(ns):
    run = ns.run(PARALLEL | {"a.spec.ts": spec(passes="", hangs=HANG)}, podRetries=1)
    run.wait_for_passes(1)
    first = run.pods[0]["metadata"]["name"]
    evict(ns, first)
    (second,) = until(lambda: [pod["metadata"]["name"] for pod in run.pods if pod["metadata"]["name"] != first])
    evict(ns, second)
    run.wait_for("Complete")
    assert (run.status["phase"], run.status["reason"]) in [("Error", "Evicted"), ("Error", "PodLost")]
    assert outcomes(run.artifacts()) == {"passes": "passed", "hangs": "notRun"}


def test_the_image_follows_the_suites_playwright_and_is_remembered(ns):
    package = json.dumps({"devDependencies": {"@playwright/test": "1.56.1"}})
    first = ns.run({"package.json": package, "a.spec.ts": spec(a=""), "b.spec.ts": spec(b="")}, shards=2)
    status = first.passes()
    assert (status["image"], status["playwrightVersion"]) == (playwright_image("1.56.1"), "1.56.1")
    assert titles_in_html(first.artifacts()) == ["a", "b"]

    second = again(ns, "second")
    second.passes()
    assert [pod["spec"]["containers"][0]["image"] for pod in second.pods] == [playwright_image("1.56.1")]
