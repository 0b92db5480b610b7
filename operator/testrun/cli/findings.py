"""What `testrun doctor` concludes from what it read."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from testrun.adapters.volume import RESERVE_BYTES
from testrun.api.base import Json
from testrun.api.exchange import Identity
from testrun.api.resources import TestProject
from testrun.cli.output import size

INSTALL = "Install the chart: `helm install testrun charts/testrun -n testrun-system --create-namespace`."
_UPGRADE = "`helm upgrade --reuse-values`"


@dataclass(frozen=True)
class Finding:
    check: str
    state: Literal["ok", "warning", "problem", "skipped"]
    message: str
    fix: str = ""


def pod_spec(deployment: Json) -> Json:
    spec: Json = deployment["spec"]["template"]["spec"]
    return spec


def serving(deployments: Sequence[Json], namespace: str) -> Json | None:
    """The operator that watches a namespace."""

    def covers(deployment: Json) -> bool:
        env = {each["name"]: each.get("value") for each in pod_spec(deployment)["containers"][0].get("env", [])}
        watched = json.loads(env.get("TESTRUN_NAMESPACES") or "[]")
        return not watched or namespace in watched

    return next(filter(covers, deployments), None)


def no_operator(deployments: Sequence[Json], namespace: str) -> Finding:
    if not deployments:
        return Finding("install", "problem", "The cluster has no operator.", INSTALL)
    fix = f"Add it to the chart's `namespaces` with {_UPGRADE}, or choose another with -n."
    return Finding("install", "problem", f"No operator watches namespace {namespace}.", fix)


def install(deployment: Json, pods: Sequence[Json]) -> Finding:
    home, name, status = deployment["metadata"]["namespace"], deployment["metadata"]["name"], deployment["status"]
    if status.get("readyReplicas"):
        return Finding("install", "ok", f"The operator {home}/{name} is ready.")
    if not deployment["spec"].get("replicas"):
        fix = f"Run `kubectl -n {home} scale deployment/{name} --replicas=1`."
        return Finding("install", "problem", f"The operator {home}/{name} is scaled to 0.", fix)
    states = [container["state"] for pod in pods for container in pod["status"].get("containerStatuses", [])]
    causes = [
        *(state["waiting"] for state in states if "waiting" in state),
        *(each for pod in pods for each in pod["status"].get("conditions", []) if each["status"] == "False"),
        *(each for each in status.get("conditions", []) if each["type"] == "ReplicaFailure"),
    ]
    reason, detail = (causes[0].get("reason", ""), causes[0].get("message", "")) if causes else ("Starting", "")
    fix = f"See `kubectl -n {home} describe pods -l app.kubernetes.io/name=testrun`."
    if "Image" in reason:
        fix = f"Set image.repository, image.tag and imagePullSecrets to an image that nodes can pull, with {_UPGRADE}."
    elif reason == "CrashLoopBackOff":
        fix = f"See `kubectl -n {home} logs deployment/{name} --all-containers --previous`."
    return Finding("install", "problem", f"The operator {home}/{name} is not ready ({reason}). {detail}".strip(), fix)


def api(identity: Identity, own_version: str) -> Finding:
    if identity.version != own_version:
        message = f"The operator is version {identity.version}, and this command is {own_version}."
        return Finding("api", "warning", message, "Install the same version of both.")
    return Finding("api", "ok", f"Version {identity.version} answers, and knows you as {identity.user}.")


def users_rights(lacking: Sequence[str], namespace: str) -> Finding:
    if not lacking:
        return Finding("rbac", "ok", f"You may read, start and cancel runs in {namespace}.")
    fix = f"An admin can run `kubectl -n {namespace} create rolebinding NAME --clusterrole=edit --user=YOU`"
    return Finding(
        "rbac", "problem", f"In {namespace}, you may not {', '.join(lacking)}.", f"{fix}, or give a Role just these."
    )


def operators_rights(lacking: Sequence[str] | None, namespace: str) -> Finding:
    if lacking is None:
        return Finding("rbac", "skipped", "You may not ask about the operator's rights.")
    if not lacking:
        return Finding("rbac", "ok", f"The operator may run tests in {namespace}.")
    fix = f"Run {_UPGRADE}, which puts its roles back."
    return Finding("rbac", "problem", f"In {namespace}, the operator may not {', '.join(lacking)}.", fix)


def claims(deployment: Json, existing: Sequence[Json]) -> list[Finding]:
    phases = {claim["metadata"]["name"]: claim["status"].get("phase") for claim in existing}
    wanted = [
        v["persistentVolumeClaim"]["claimName"] for v in pod_spec(deployment)["volumes"] if "persistentVolumeClaim" in v
    ]
    fix = "Set storage.storageClass to one of `kubectl get storageclass`, or storage.existingClaim to a bound claim."
    return [
        Finding("storage", "problem", f"The operator's claim {name} is {phases.get(name) or 'missing'}.", fix)
        for name in wanted
        if phases.get(name) != "Bound"
    ]


def room(free: int, total: int) -> Finding:
    message = f"The operator's volume has {size(free)} free, of {size(total)}."
    if free >= 2 * RESERVE_BYTES:
        return Finding("storage", "ok", message)
    fix = f"Below {size(RESERVE_BYTES)}, reports are not kept. Raise storage.size, or lower storage.retention."
    return Finding("storage", "problem" if free < RESERVE_BYTES else "warning", message, fix)


def projects(found: Sequence[Json] | None, namespace: str) -> list[Finding]:
    if found is None:
        return [Finding("github", "skipped", f"You may not list TestProjects in {namespace}.")]
    none = Finding("github", "skipped", f"There is no TestProject in {namespace}.", "`testrun init` writes one.")
    return [_project(TestProject.model_validate(each)) for each in found] or [none]


def _project(project: TestProject) -> Finding:
    name, namespace, github = project.metadata.name, project.metadata.namespace, project.spec.github
    ready = next((each for each in project.status.conditions if each.type == "Ready"), None)
    if ready is None:
        return Finding("github", "warning", f"{name}: the operator has not tried its credentials yet.")
    if ready.status != "True":
        secret = f"Secret {github.secret_ref.name} needs webhookSecret, and appId with privateKey or a token"
        fix = f"{secret}, for {github.repository}. The operator tries again every 15 s."
        return Finding("github", "problem", f"{name}: {ready.message}", fix if ready.status == "False" else "")
    if project.spec.suspend:
        fix = f"Set spec.suspend to false with `kubectl -n {namespace} edit testproject {name}`."
        return Finding("github", "warning", f"{name}: it is suspended, so no event starts a run.", fix)
    return Finding("github", "ok", f"{name}: {ready.message}")
