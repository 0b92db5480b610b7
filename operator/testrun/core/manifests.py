"""The Secrets, Jobs and Events of a run."""

import base64
import json
from collections.abc import Mapping
from dataclasses import asdict
from datetime import datetime, timedelta

from testrun.api.base import API_VERSION, GROUP, Json, duration
from testrun.api.resources import TestRun
from testrun.api.settings import Settings
from testrun.api.spec import Source
from testrun.api.status import Phase
from testrun.api.workloads import CLONE, ROLE_LABEL, RUN_LABEL, RUN_UID_LABEL, RUNNER, SHARD_LABEL
from testrun.core import podspec
from testrun.core.observation import UPLOAD_LIMIT
from testrun.core.text import clip
from testrun.core.work import SERVICE_KEY_VARIABLE, Work
from testrun.runner import protocol

SECRET_TYPE = f"{GROUP}/run"
RUN_TOKEN, CLONE_TOKEN, SERVICE_KEY = protocol.TOKEN_FILE, "clone-token", "service-key"  # keys of a Job's Secret
_USER = 1001  # pwuser, in the official images
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
_ANNOTATIONS = {
    "kubectl.kubernetes.io/default-container": RUNNER,
    # An eviction costs a run time, so autoscalers should not cause one just to pack their nodes.
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
    "karpenter.sh/do-not-disrupt": "true",
}


def _labels(work: Work) -> Json:
    labels = {RUN_LABEL: work.run.metadata.name, RUN_UID_LABEL: work.run.metadata.uid, ROLE_LABEL: work.role}
    return labels | ({} if work.shard is None else {SHARD_LABEL: str(work.shard)})


def _reference(run: TestRun) -> Json:
    return {"apiVersion": API_VERSION, "kind": "TestRun", "name": run.metadata.name, "uid": run.metadata.uid}


def _metadata(work: Work) -> Json:
    owner = _reference(work.run) | {"controller": True, "blockOwnerDeletion": True}
    return {
        "name": work.name,
        "namespace": work.run.metadata.namespace,
        "labels": _labels(work),
        # A cleanup has to run, and to finish, even if its TestRun is deleted.
        "ownerReferences": [] if work.role == "cleanup" else [owner],
    }


def _secret(metadata: Json, kind: str, files: Mapping[str, bytes]) -> Json:
    data = {name: base64.b64encode(content).decode() for name, content in files.items() if content}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": kind, "immutable": True, "data": data}


def secret(work: Work, told: protocol.Assignment, values: Mapping[str, str]) -> Json:
    files = {protocol.ASSIGNMENT_FILE: json.dumps(asdict(told)), **values}
    return _secret(_metadata(work), SECRET_TYPE, {name: text.encode() for name, text in files.items()})


def runner_secret(namespace: str, name: str, archive: bytes) -> Json:
    """It spares the pod an init container. Whoever may write ConfigMaps must not choose what pods run."""
    return _secret({"name": name, "namespace": namespace}, f"{GROUP}/runner", {protocol.ARCHIVE_FILE: archive})


def job(work: Work, settings: Settings, runner_name: str) -> Json:
    # Kubernetes' deadlines are only a backstop for when the operator is away: they destroy pods and their logs.
    limit = work.limit + (UPLOAD_LIMIT if work.role == "test" else timedelta(minutes=1))
    template = _pod_template(work, settings, runner_name, limit)
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": _metadata(work) | {"labels": template["metadata"]["labels"]},  # Kueue reads the Job's
        "spec": {
            "completionMode": "Indexed",
            "completions": work.pods,
            "parallelism": work.pods,
            "backoffLimitPerIndex": 0,  # unlike backoffLimit, a failed shard does not kill the others
            "activeDeadlineSeconds": int((limit + timedelta(minutes=1)).total_seconds()),
            "template": template,
        },
    }


def _pod_template(work: Work, settings: Settings, runner_name: str, limit: timedelta) -> Json:
    spec, source = work.run.spec, work.run.spec.source or Source()
    own_files = [{"key": file, "path": file} for file in (protocol.ASSIGNMENT_FILE, protocol.TOKEN_FILE)]
    sources = [{"secret": {"name": runner_name}}, {"secret": {"name": work.name, "items": own_files}}]
    volumes: dict[str, Json] = {
        "testrun": {"projected": {"sources": sources}},
        "work": {"emptyDir": {}},
        "tmp": {"emptyDir": {}},
        "shm": {"emptyDir": {"medium": "Memory"}},
    }
    mounts = {"shm": "/dev/shm"}
    if source.config_map:
        volumes["source"] = {"configMap": source.config_map.to_json()}
        mounts["source"] = protocol.CONFIG_MAP_DIR

    runner = _container(work, settings, RUNNER, work.role, mounts)
    runner["env"] += [{"name": "CI", "value": "true"}] if "CI" not in {v.name for v in spec.env or []} else []
    runner["env"] += [variable.to_json() for variable in spec.env or []]
    runner["envFrom"] = [each.to_json() for each in spec.env_from or []]
    if work.shard is not None:
        runner["env"].append({"name": protocol.SHARD_VARIABLE, "value": str(work.shard)})
    if spec.session and work.role == "renew":
        runner["envFrom"].append({"secretRef": spec.session.secret_ref.to_json()})
    if spec.session and work.role == "cleanup":
        key = {"name": work.name, "key": SERVICE_KEY, "optional": True}
        runner["env"].insert(0, {"name": SERVICE_KEY_VARIABLE, "valueFrom": {"secretKeyRef": key}})

    init_containers = []
    if source.git:
        clone = _container(work, settings, CLONE, "clone", {"credential": protocol.CREDENTIAL_DIR})
        clone["env"] += [variable.to_json() for variable in spec.env or [] if variable.name.lower() in _PROXY_VARIABLES]
        init_containers.append(clone)
        minted = {"secretName": work.name, "optional": True, "items": [{"key": CLONE_TOKEN, "path": "token"}]}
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
    template["metadata"]["labels"] |= _labels(work)
    template["spec"]["restartPolicy"] = "Never"
    _tell_cpus(template["spec"]["containers"][0])
    return template


def _container(work: Work, settings: Settings, name: str, command: str, mounts: dict[str, str]) -> Json:
    mounts = {"testrun": protocol.RUN_DIR, "work": protocol.WORK_DIR, "tmp": "/tmp"} | mounts
    return {
        "name": name,
        "image": work.image(settings),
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
