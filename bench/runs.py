"""How long a run takes through kubectl, small and large."""

import json
import statistics
import time

from tests.cluster.harness import Run, setting, until
from tests.cluster.suites import IMPORTS, config

ONE_TEST = ["--project=chromium", "--grep", "lists"]


def _timed(namespace, name, spec):
    """Seconds from `kubectl create` until the Job exists, the verdict is written, and the reports are stored."""
    body = {"apiVersion": "testrun.dev/v1alpha1", "kind": "TestRun", "metadata": {"name": name}, "spec": spec}
    namespace.kubectl("create", "--validate=false", "-f", "-", stdin=json.dumps(body))
    began, run, marks = time.monotonic(), Run(namespace, name), []
    for field in ("job", "completionTime", "artifacts"):
        until(lambda field=field: field in run.status, 1200, run.describe, every=0.05)
        marks.append(time.monotonic() - began)
    return run.passes(), marks


def _bare_job(namespace, name):
    """Seconds until a Job that runs the same test with Playwright alone is complete."""
    container = {
        "name": "test",
        "image": setting("SUITE_IMAGE"),
        "command": ["npx", "playwright", "test", "--output=/tmp/results", "--reporter=list", *ONE_TEST],
        "env": [{"name": "HOME", "value": "/tmp"}],
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    security = {"runAsNonRoot": True, "runAsUser": 1001, "seccompProfile": {"type": "RuntimeDefault"}}
    pod = {"containers": [container], "restartPolicy": "Never", "securityContext": security}
    namespace.create("jobs", name, spec={"template": {"spec": pod}, "backoffLimit": 0})
    began = time.monotonic()
    until(lambda: namespace.get("jobs", name)["status"].get("completionTime"), every=0.05)
    return time.monotonic() - began


def apply_to_verdict(namespace, count=5):
    rounds = []
    for number in range(count):
        _, marks = _timed(namespace, f"run-{number}", {"image": setting("SUITE_IMAGE"), "args": ONE_TEST})
        rounds.append([*marks, _bare_job(namespace, f"bare-{number}")])
    job, verdict, stored, bare = map(statistics.median, zip(*rounds, strict=True))
    print(
        f"one Chromium test, median of {count}: Job {job:.2f} s, verdict {verdict:.1f} s, stored {stored:.1f} s; "
        f"a bare Job is complete in {bare:.1f} s, {bare / verdict:.1f}x as long as the verdict"
    )


def large_suite(namespace):
    for tests in (500, 5000):
        files = {"a.spec.ts": f"{IMPORTS}for (let i = 0; i < {tests}; i++) test(`t${{i}}`, () => {{}});"}
        namespace.create("configmaps", f"of-{tests}", data=files | config("use: { trace: 'off' }"))
        status, (_, verdict, stored) = _timed(
            namespace, f"of-{tests}", {"source": {"configMap": {"name": f"of-{tests}"}}}
        )
        print(f"{status['summary']['passed']} empty tests: verdict {verdict:.1f} s, stored {stored:.1f} s")
