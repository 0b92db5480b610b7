"""The TestRun that a project asks for, given a trigger, and the one that repeats another."""

import re
from datetime import datetime

from testrun.api.base import API_VERSION, CANCEL_REASON, Json, duration
from testrun.api.resources import TestProject, TestRun
from testrun.api.spec import Rerun, TestRunSpec, Trigger
from testrun.api.status import Phase
from testrun.api.workloads import PROJECT_LABEL
from testrun.core import names, podspec
from testrun.core.work import tested_commit


def run_name(project: TestProject, trigger: Trigger, *identity: object) -> str:
    """Two requests with one identity get one name, so the API server settles any race between them."""
    return names.hashed(f"{project.metadata.name[:30]}-{trigger.commit[:7]}", project.metadata.name, *identity)


def manifest(project: TestProject, trigger: Trigger, name: str) -> Json:
    spec = project.spec.template.to_json()
    source = spec.setdefault("source", {})
    if "configMap" not in source:
        source["git"] = {"url": project.spec.github.clone_url} | source.get("git", {}) | {"revision": trigger.commit}
    if trigger.url:
        spec["baseURL"] = trigger.url
    if trigger.fork:
        kept = (project.spec.forks and project.spec.forks.secrets) or []
        spec = podspec.without_secrets(spec, kept)
        git = spec["source"].get("git", {})
        if git.get("secretRef", {}).get("name") not in kept:
            git.pop("secretRef", None)
        # A renewal would run the fork's code with the refresh token.
        spec.get("session", {}).pop("renewCommand", None)
        if "session" in spec and spec["session"]["secretRef"]["name"] not in kept:
            del spec["session"]
    meta = project.metadata
    return {
        "apiVersion": API_VERSION,
        "kind": "TestRun",
        "metadata": {"name": name, "namespace": meta.namespace, "labels": {PROJECT_LABEL: meta.name}},
        "spec": spec | {"project": meta.name, "trigger": trigger.to_json()},
    }


def dedup_key(project: TestProject, trigger: Trigger) -> str:
    # A fork's run has fewer Secrets, so it cannot stand in for the repository's own.
    event = trigger.event if project.spec.dedup.separate_events else ""
    return " ".join([trigger.commit, event, "fork" if trigger.fork else "", trigger.url or ""])


def can_share(project: TestProject, run: TestRun, now: datetime) -> bool:
    cancelled = run.status.phase == Phase.CANCELLED if run.status.finished else run.spec.cancel
    return not cancelled and now - run.metadata.creation_timestamp < duration(project.spec.dedup.window)


def repeating(earlier: TestRun, *, failed_only: bool) -> Trigger:
    assert earlier.spec.trigger
    update = {"rerun_of": earlier.metadata.name, "failed_only": failed_only or None, "debounce": None}
    return earlier.spec.trigger.model_copy(update=update)


def _pinned(run: TestRun) -> TestRunSpec:
    """With the commit that it tested in place of a branch, which may have moved since."""
    spec, commit = run.spec.to_json(), tested_commit(run)
    if commit and "git" in spec.get("source", {}):
        spec["source"]["git"]["revision"] = commit
    return TestRunSpec.model_validate(spec)


def copy(earlier: TestRun, *identity: object, failed_only: bool) -> Json:
    """Repeats a run that has no trigger."""
    meta = earlier.metadata
    rerun = Rerun(of=meta.name, failed_only=failed_only or None)
    # Any other label could make a tool such as Argo CD take the copy for its own, and prune it.
    labels = {key: value for key, value in meta.labels.items() if key == PROJECT_LABEL}
    name = names.hashed(re.sub("-[0-9a-f]{10}$", "", meta.name), *identity)
    return {
        "apiVersion": API_VERSION,
        "kind": "TestRun",
        "metadata": {"name": name, "namespace": meta.namespace, "labels": labels},
        "spec": _pinned(earlier).model_copy(update={"rerun": rerun, "cancel": False}).to_json(),
    }


def cancellation(why: str) -> Json:
    return {"metadata": {"annotations": {CANCEL_REASON: why}}, "spec": {"cancel": True}}


def can_carry_over(earlier: TestRun, run: TestRun) -> bool:
    """Old results may count only if they are of the same tests, on the same code, and left something to run."""
    tested = {"project", "source", "working_dir", "image", "install", "args", "base_url", "env", "env_from"}
    tested |= {"framework", "command", "viewports", "session", "evidence", "quarantine", "pod_template", "leak_check"}
    before, now = (each.spec.trigger and each.spec.trigger.commit for each in (earlier, run))
    may_have_moved = earlier.spec.source and earlier.spec.source.git and not (before or tested_commit(earlier))
    summary = earlier.status.summary
    return (
        bool(before == now and not may_have_moved and summary and (summary.failed or summary.not_run))
        and earlier.status.finished
        and _pinned(earlier).model_dump(include=tested) == run.spec.model_dump(include=tested)
    )
