"""The TestRun that a project asks for, given a trigger."""

from datetime import datetime

from testrun.api.base import API_VERSION, Json, duration
from testrun.api.resources import TestProject, TestRun
from testrun.api.spec import Trigger
from testrun.api.status import Phase
from testrun.api.workloads import PROJECT_LABEL
from testrun.core import names, podspec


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


def can_carry_over(earlier: TestRun, run: TestRun) -> bool:
    """Old results may count only if they are of the same tests, on the same code, and left something to run."""
    tested = {"project", "source", "working_dir", "image", "install", "args", "base_url", "env", "env_from"}
    tested |= {"framework", "command", "viewports", "session", "evidence"}
    same_commit = earlier.spec.trigger and run.spec.trigger and earlier.spec.trigger.commit == run.spec.trigger.commit
    summary = earlier.status.summary
    return (
        bool(same_commit and summary and (summary.failed or summary.not_run))
        and earlier.status.finished
        and earlier.spec.model_dump(include=tested) == run.spec.model_dump(include=tested)
    )
