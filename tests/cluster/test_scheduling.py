"""What a queue such as Kueue, and a namespace's policies, need of a run's Job."""

import time
from datetime import UTC, datetime, timedelta

from tests.cluster.harness import REPO, until

QUEUE = {"kueue.x-k8s.io/queue-name": "e2e"}


def test_a_suspended_job_waits_beyond_the_start_timeout_and_then_gets_all_of_it(ns):
    # Kueue suspends a Job as it is created. Here a missing account keeps pods away until the test has done so.
    pod = {"serviceAccountName": "later", "nodeSelector": {"no-such-label": "true"}}
    run = ns.run(startTimeout="10s", podTemplate={"metadata": {"labels": QUEUE}, "spec": pod})
    (job,) = until(lambda: ns.list("jobs"))
    ns.patch("jobs", job["metadata"]["name"], {"spec": {"suspend": True}})
    assert job["metadata"]["labels"].items() >= QUEUE.items()

    ns.create("serviceaccounts", "later")
    time.sleep(13)
    assert (run.status["phase"], run.status["reason"]) == ("Pending", "JobSuspended")
    resumed = datetime.now(UTC)
    ns.patch("jobs", job["metadata"]["name"], {"spec": {"suspend": False}})
    ended = datetime.fromisoformat(run.ends("Error", "Unschedulable")["completionTime"])
    assert ended - resumed > timedelta(seconds=8)


def test_the_example_policy_selects_a_runs_pods(ns):
    run = ns.run(podTemplate={"spec": {"nodeSelector": {"no-such-label": "true"}}})
    applied = ns.kubectl("apply", "-f", REPO / "manifests/network-policy.yaml", "-o=jsonpath={.spec.podSelector..key}")
    assert applied.stdout in until(lambda: run.pods)[0]["metadata"]["labels"]
