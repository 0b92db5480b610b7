"""Runs one suite as a TestRun, or as teams do today: an Indexed Job with `--shard`, and then a merge Job."""

import json
import re
import statistics
import threading
import time
from dataclasses import dataclass, field
from itertools import pairwise

from tests.cluster.harness import playwright_image, setting

RESOURCES = {"requests": {"cpu": "100m", "memory": "512Mi"}}  # the chart's default
INSTALLED = "/suite/node_modules"  # in the suite image
PHASES = ("pods and install", "Playwright starts", "tests", "to the verdict", "to the report")

# Both sides run this reporter. Each line is an event and its time.
MARKS = """const mark = what => console.log(`@@ ${what} ${Date.now()}`);
module.exports = class {
  constructor() { mark('loaded'); }
  onTestBegin() { this.begun ??= (mark('begun'), true); }
  onTestEnd(test, { status }) {
    if (status === 'failed') mark('failed');
    if (status !== 'skipped') this.last = Date.now();
  }
  onEnd() { if (this.last) console.log(`@@ done ${this.last}`); }
};"""


@dataclass(frozen=True)
class Suite:
    name: str  # of its ConfigMap
    shards: int
    installs: bool = False
    image_name: str | None = None
    env: dict = field(default_factory=dict)
    evict_after: float | None = None  # seconds from the first shard's first test

    @property
    def image(self):
        return self.image_name or (playwright_image() if self.installs else setting("SUITE_IMAGE"))

    @property
    def variables(self):
        values = self.env | ({} if self.installs else {"NODE_PATH": INSTALLED})
        return [{"name": name, "value": str(value)} for name, value in values.items()]


@dataclass(frozen=True)
class Times:
    """Seconds from the apply."""

    loaded: float  # these two are means over the pods
    begun: float
    done: float
    verdict: float
    report: float
    first_failure: float | None

    @property
    def phases(self):
        marks = [0, self.loaded, self.begun, self.done, self.verdict, self.report]
        return [later - earlier for earlier, later in pairwise(marks)]


def statuses(namespace, plural, name):
    """Each status as it comes. A watch costs the two cores less than polling."""
    params = {"watch": "true", "fieldSelector": f"metadata.name={name}"}
    with namespace.http.stream("GET", namespace.path(plural), params=params, timeout=1800) as events:
        for line in events.iter_lines():
            yield json.loads(line)["object"].get("status", {})


def holds(status, *kinds):
    return any(each["type"] in kinds and each["status"] == "True" for each in status.get("conditions", []))


def logs(namespace, selector):
    pods = [pod["metadata"]["name"] for pod in namespace.list("pods", labelSelector=selector)]
    return [namespace.http.get(namespace.path("pods", pod, "log")).text for pod in pods]


def _times(namespace, selector, applied, verdict, report, first_failure=None):
    texts = logs(namespace, selector)

    def marks(what):
        return [[int(ms) / 1000 - applied for ms in re.findall(rf"@@ {what} (\d+)", text)] for text in texts]

    loaded, begun = (statistics.fmean(each[0] for each in marks(what) if each) for what in ("loaded", "begun"))
    in_log = min((each[0] for each in marks("failed") if each), default=None)
    done = max(each[-1] for each in marks("done") if each)
    return Times(loaded, begun, done, verdict - applied, report - applied, first_failure or in_log)


def _evict(namespace, selector, seconds):
    first = f"{selector},batch.kubernetes.io/job-completion-index=0"
    while not (begun := re.search(r"@@ begun (\d+)", "".join(logs(namespace, first)))):
        time.sleep(1)
    time.sleep(max(0, int(begun[1]) / 1000 + seconds - time.time()))
    pod = namespace.list("pods", labelSelector=first)[0]["metadata"]["name"]
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    namespace.http.post(namespace.path("pods", pod, "eviction"), json=eviction).raise_for_status()


def _disturb(namespace, selector, suite):
    if suite.evict_after:
        threading.Thread(target=_evict, args=(namespace, selector, suite.evict_after), daemon=True).start()


def ours(namespace, name, suite):
    spec = {"source": {"configMap": {"name": suite.name}}, "image": suite.image, "env": suite.variables}
    spec |= {"shards": suite.shards, "workers": 1, "install": "auto" if suite.installs else "none"}
    applied, selector, verdict, failure = time.time(), f"testrun.dev/run={name}", None, None
    namespace.create("testruns", name, spec=spec)
    _disturb(namespace, selector, suite)
    for status in statuses(namespace, "testruns", name):
        failure = failure or (status.get("failures") and time.time() - applied)
        verdict = verdict or (holds(status, "Complete") and time.time())
        if holds(status, "ArtifactsStored"):
            assert status["reason"] in ("TestsPassed", "TestsFailed"), status
            assert not status["summary"]["notRun"], status
            return _times(namespace, selector, applied, verdict, time.time(), failure)
    raise AssertionError("the watch ended")


def job(namespace, name, suite, script, pods=1, **more):
    """Returns when Kubernetes calls it complete or failed."""
    mounts = {"source": "/source", "work": "/work", "blobs": "/blobs", "shm": "/dev/shm"}
    container = {
        "name": "test",
        "image": suite.image,
        "command": ["sh", "-ec", script],
        "workingDir": "/work",
        "env": [{"name": "HOME", "value": "/tmp"}, {"name": "CI", "value": "true"}, *suite.variables],
        "resources": RESOURCES,
        "volumeMounts": [{"name": volume, "mountPath": path} for volume, path in mounts.items()],
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    pod = {
        "containers": [container],
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 1,
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": 1001,
            "fsGroup": 1001,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "volumes": [
            {"name": "source", "configMap": {"name": suite.name}},
            {"name": "work", "emptyDir": {}},
            {"name": "shm", "emptyDir": {"medium": "Memory"}},
            {"name": "blobs", "persistentVolumeClaim": {"claimName": "blobs"}},
        ],
    }
    spec = {"completionMode": "Indexed", "completions": pods, "parallelism": pods, "backoffLimitPerIndex": 0}
    namespace.create("jobs", name, spec=spec | more | {"template": {"spec": pod}})
    next(status for status in statuses(namespace, "jobs", name) if holds(status, "Complete", "Failed"))
    return time.time()


def baseline(namespace, name, suite):
    playwright = f"{'node_modules' if suite.installs else INSTALLED}/.bin/playwright"  # quicker than npx
    prepare = "cp -L /source/* .; " + ("npm ci --no-audit --no-fund; " if suite.installs else "")
    test = (
        f"export PLAYWRIGHT_BLOB_OUTPUT_FILE=/blobs/{name}/$JOB_COMPLETION_INDEX.zip; {playwright} test --workers=1 "
        f"--reporter=list,blob,./marks.js --shard=$((JOB_COMPLETION_INDEX + 1))/{suite.shards}"
    )
    applied, selector = time.time(), f"batch.kubernetes.io/job-name={name}"
    _disturb(namespace, selector, suite)
    verdict = job(
        namespace, name, suite, prepare + test, suite.shards, backoffLimitPerIndex=int(bool(suite.evict_after))
    )
    merge = f"{playwright} merge-reports --reporter=html /blobs/{name}"
    return _times(namespace, selector, applied, verdict, job(namespace, f"{name}-merge", suite, prepare + merge))


def provide_volume(namespace):
    """For the baseline's blobs. It is bound before anything is timed."""
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    namespace.create("persistentvolumeclaims", "blobs", spec=claim)
    namespace.create("configmaps", "empty")
    job(namespace, "bind", Suite("empty", 1), "true")
