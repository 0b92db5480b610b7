"""The Secret, Jobs and Events of a run."""

import base64
import json
from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime, timedelta
from typing import Literal

from testrun.api.base import API_VERSION, GROUP, Json, duration
from testrun.api.resources import TestRun
from testrun.api.settings import Settings
from testrun.api.spec import GitSource, Source
from testrun.api.status import Phase
from testrun.api.workloads import CLONE, RUN_LABEL, RUN_UID_LABEL, RUNNER, Secret
from testrun.core import exposure, names, podspec, wrapup
from testrun.core.text import clip
from testrun.runner import protocol

SECRET_TYPE = f"{GROUP}/run"
_CLONE_TOKEN = "clone-token"
_USER = 1001  # pwuser, in the official images
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
_ANNOTATIONS = {
    "kubectl.kubernetes.io/default-container": RUNNER,
    # An eviction ends the run, so autoscalers should not cause one just to pack their nodes.
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
    "karpenter.sh/do-not-disrupt": "true",
}

Role = Literal["test", "merge"]


def _labels(run: TestRun) -> Json:
    return {RUN_LABEL: run.metadata.name, RUN_UID_LABEL: run.metadata.uid}


def _reference(run: TestRun) -> Json:
    return {"apiVersion": API_VERSION, "kind": "TestRun", "name": run.metadata.name, "uid": run.metadata.uid}


def _metadata(run: TestRun, name: str) -> Json:
    return {
        "name": name,
        "namespace": run.metadata.namespace,
        "labels": _labels(run),
        "ownerReferences": [_reference(run) | {"controller": True, "blockOwnerDeletion": True}],
    }


def assignment(
    run: TestRun, settings: Settings, pod: Json, secrets: Sequence[Secret], git_url: str, *, failed_only: bool
) -> protocol.Assignment:
    runner, keys = pod["containers"][0], {each.metadata.name: each.keys for each in secrets}
    spec, source = run.spec, run.spec.source or Source()
    assert run.status.start_time
    return protocol.Assignment(
        url=f"{settings.url.rstrip('/')}/runner/v1/runs/{run.metadata.uid}",
        source="git" if source.git else "configMap" if source.config_map else "image",
        image=spec.image or settings.run_image,
        shards=spec.shards,
        deadline=(run.status.start_time + duration(spec.timeout)).timestamp(),
        grace_seconds=duration(spec.grace_period).total_seconds(),
        git_url=git_url,
        git_revision=(source.git or GitSource()).revision or "",
        working_dir=spec.working_dir or "",
        install=spec.install,
        args=spec.args or [],
        base_url=spec.base_url,
        workers=spec.workers,
        forbid_only=spec.trigger is not None,  # a stray test.only must not turn a check green
        failed_only=failed_only,
        secret_variables=exposure.variables(runner, keys),
        secret_paths=exposure.mounts(pod, runner, keys),
        find_leftovers=spec.leak_check != "none",
        # A Secret that is still named in a fork's run is one that the project lets forks have.
        fork=bool(spec.trigger and spec.trigger.fork and source.git and source.git.secret_ref is None),
    )


def secret(run: TestRun, work: protocol.Assignment, runner: bytes, token: str, clone_token: str | None) -> Json:
    """Carries the runner itself too, which spares the pod an init container."""
    files = {
        protocol.ARCHIVE_FILE: runner,
        protocol.ASSIGNMENT_FILE: json.dumps(asdict(work)).encode(),
        protocol.TOKEN_FILE: token.encode(),
    } | ({_CLONE_TOKEN: clone_token.encode()} if clone_token else {})
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": _metadata(run, names.job(run)),
        "type": SECRET_TYPE,
        "immutable": True,
        "data": {name: base64.b64encode(content).decode() for name, content in files.items()},
    }


def job(run: TestRun, settings: Settings, role: Role) -> Json:
    # Kubernetes' deadlines are only a backstop for when the operator is away: they destroy pods and their logs.
    limit = duration(run.spec.timeout) + wrapup.UPLOAD_LIMIT if role == "test" else wrapup.MERGE_LIMIT
    pods = run.spec.shards if role == "test" else 1
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": _metadata(run, names.job(run) if role == "test" else names.merge_job(run)),
        "spec": {
            "completionMode": "Indexed",
            "completions": pods,
            "parallelism": pods,
            "backoffLimitPerIndex": 0,  # unlike backoffLimit, a failed shard does not kill the others
            "activeDeadlineSeconds": int((limit + timedelta(minutes=1)).total_seconds()),
            "template": _pod_template(run, settings, role, limit),
        },
    }


def _pod_template(run: TestRun, settings: Settings, role: Role, limit: timedelta) -> Json:
    spec, source = run.spec, run.spec.source or Source()
    files = [protocol.ARCHIVE_FILE, protocol.ASSIGNMENT_FILE, protocol.TOKEN_FILE]
    own_secret = {"secretName": names.job(run)}
    volumes: dict[str, Json] = {
        "testrun": {"secret": own_secret | {"items": [{"key": file, "path": file} for file in files]}},
        "work": {"emptyDir": {}},
        "tmp": {"emptyDir": {}},
        "shm": {"emptyDir": {"medium": "Memory"}},
    }
    mounts = {"shm": "/dev/shm"}
    if source.config_map:
        volumes["source"] = {"configMap": source.config_map.to_json()}
        mounts["source"] = protocol.CONFIG_MAP_DIR

    runner = _container(run, settings, RUNNER, role, mounts)
    runner["env"] += [{"name": "CI", "value": "true"}] if "CI" not in {v.name for v in spec.env or []} else []
    runner["env"] += [variable.to_json() for variable in spec.env or []]
    runner["envFrom"] = [each.to_json() for each in spec.env_from or []]

    init_containers = []
    if source.git:
        clone = _container(run, settings, CLONE, "clone", {"credential": protocol.CREDENTIAL_DIR})
        clone["env"] += [variable.to_json() for variable in spec.env or [] if variable.name.lower() in _PROXY_VARIABLES]
        init_containers.append(clone)
        minted = own_secret | {"optional": True, "items": [{"key": _CLONE_TOKEN, "path": "token"}]}
        volumes["credential"] = {"secret": {"secretName": ref.name} if (ref := source.git.secret_ref) else minted}

    generated = {
        "metadata": {"labels": {}, "annotations": _ANNOTATIONS},
        "spec": {
            "activeDeadlineSeconds": int(limit.total_seconds()),
            "terminationGracePeriodSeconds": int(duration(spec.grace_period).total_seconds()) + 30,
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "securityContext": {
                "runAsNonRoot": True,
                "runAsUser": _USER,
                "runAsGroup": _USER,
                "fsGroup": _USER,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "initContainers": init_containers,
            "containers": [runner],
            "volumes": [{"name": name} | volume for name, volume in volumes.items()],
        },
    }
    template: Json = podspec.merge(generated, spec.pod_template or {})
    template["metadata"]["labels"] |= _labels(run)
    template["spec"]["restartPolicy"] = "Never"
    _tell_cpus(template["spec"]["containers"][0])
    return template


def _container(run: TestRun, settings: Settings, name: str, command: str, mounts: dict[str, str]) -> Json:
    mounts = {"testrun": protocol.RUN_DIR, "work": protocol.WORK_DIR, "tmp": "/tmp"} | mounts
    return {
        "name": name,
        "image": run.spec.image or settings.run_image,
        "imagePullPolicy": "IfNotPresent",
        "command": ["python3", "-I", f"{protocol.RUN_DIR}/{protocol.ARCHIVE_FILE}", command],
        "env": [
            {"name": "HOME", "value": "/tmp/home"},
            {"name": "TESTRUN_POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
        ],
        "resources": settings.run_resources,
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
        "volumeMounts": [
            {"name": volume, "mountPath": path, "readOnly": volume in ("testrun", "source", "credential")}
            for volume, path in mounts.items()
        ],
    }


def _tell_cpus(runner: Json) -> None:
    """Without a limit, the downward API would give the node's CPUs."""
    limits = runner["resources"].get("limits")
    resource = "limits.cpu" if isinstance(limits, dict) and "cpu" in limits else "requests.cpu"
    runner["env"].append({"name": protocol.CPUS_VARIABLE, "valueFrom": {"resourceFieldRef": {"resource": resource}}})


def event(run: TestRun, now: datetime) -> Json:
    meta, status = run.metadata, run.status
    at = now.strftime("%Y-%m-%dT%H:%M:%SZ")
    return {
        "metadata": {"generateName": f"{meta.name}-", "namespace": meta.namespace},
        "involvedObject": _reference(run) | {"namespace": meta.namespace},
        "type": "Warning" if status.phase in (Phase.FAILED, Phase.ERROR, Phase.TIMED_OUT) else "Normal",
        "reason": status.reason,
        "message": clip(status.message or "", 1024),
        "source": {"component": "testrun"},
        "firstTimestamp": at,
        "lastTimestamp": at,
        "count": 1,
    }
