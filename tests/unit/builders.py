"""Resources and observations with everything that a test does not care about filled in."""

from datetime import UTC, datetime, timedelta

from testrun.api.resources import TestProject, TestRun
from testrun.api.settings import Settings
from testrun.api.workloads import Job, Pod
from testrun.core import names
from testrun.core.observation import Observation
from testrun.core.progress import Progress, Shard, TestRecord
from testrun.runner.protocol import Ended

T0 = datetime(2030, 1, 1, tzinfo=UTC)
SHA = "a" * 40
SETTINGS = Settings(
    url="http://testrun.testrun-system.svc",
    run_image="playwright",
    run_resources={"requests": {"cpu": "100m", "memory": "512Mi"}},
    data_dir="/data",
    contact_timeout="30s",
    silence_timeout="2m",
    retention="720h",
)


def at(seconds):
    return T0 + timedelta(seconds=seconds)


def metadata(name, /, **more):
    return {"name": name, "namespace": "ns", "uid": f"uid-{name}", "creationTimestamp": T0, "resourceVersion": 1} | more


def run(name="run", status=None, meta=None, **spec):
    return TestRun.model_validate({"metadata": metadata(name, **(meta or {})), "spec": spec, "status": status or {}})


def launched(**spec):
    status = {"phase": "Pending", "reason": "Starting", "message": "x", "startTime": T0, "job": names.job(run())}
    return run(status=status, **spec)


def project(**spec):
    github = {"repository": "acme/shop", "secretRef": {"name": "github"}} | spec.pop("github", {})
    return TestProject.model_validate({"metadata": metadata("shop"), "spec": {"github": github} | spec})


def job(name=None, **status):
    return Job.model_validate({"metadata": metadata(name or names.job(run())), "status": status})


def pod(shard=0, state=None, meta=None, of=None, **status):
    labels = {
        "batch.kubernetes.io/job-name": of or names.job(run()),
        "batch.kubernetes.io/job-completion-index": str(shard),
    }
    runner = {"name": "runner", "image": "playwright", "state": state or {"running": {"startedAt": T0}}}
    status = {"phase": "Running", "startTime": T0, "containerStatuses": [runner]} | status
    return Pod.model_validate({"metadata": metadata(f"pod-{shard}", labels=labels, **(meta or {})), "status": status})


def exited(shard=0, code=0, **more):
    return pod(shard, {"terminated": {"exitCode": code, "startedAt": T0}}, **more)


def shard(index=0, ended=None, heard=0, **more):
    return Shard(f"pod-{index}", at(heard), ended=Ended(ended) if isinstance(ended, str) else ended, **more)


def progress(*shards, merged=False, stored=False, **counts):
    samples = [record(outcome, outcome) for outcome in counts]
    return Progress(dict(enumerate(shards)), counts, samples, merged, stored)


def record(title, outcome="failed", **more):
    return TestRecord(
        **{"id": title, "project": "", "file": "a.spec.ts", "line": 2} | more, title=title, outcome=outcome
    )


def seen(of, seconds=1, **more):
    defaults = {"listening_since": at(-3600), "jobs": [job()] if of.status.job else []}
    return Observation(now=at(seconds), settings=SETTINGS, run=of, **defaults | more)
