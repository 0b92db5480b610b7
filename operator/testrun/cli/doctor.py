"""`testrun doctor`: what is wrong between this computer and a run, and how to fix it."""

import asyncio
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from testrun.adapters.api import Api
from testrun.adapters.kube import Kube, KubeError
from testrun.api.base import GROUP, Json
from testrun.api.exchange import ApiError, Identity
from testrun.api.resources import TestProject, TestRun
from testrun.cli import findings, output, running
from testrun.cli.display import Display
from testrun.cli.exits import CommandError
from testrun.cli.findings import Finding
from testrun.cli.options import Format

_REVIEWS = "/apis/authorization.k8s.io/v1"
_OURS = "app.kubernetes.io/name=testrun"
_USERS_RIGHTS = [(verb, GROUP, "testruns") for verb in ("get", "list", "create", "patch")]
_OPERATORS_RIGHTS = [
    ("watch", GROUP, "testruns"),
    ("patch", GROUP, "testruns/status"),
    ("watch", GROUP, "testprojects"),
    ("create", "batch", "jobs"),
    ("create", "", "secrets"),
    ("get", "", "secrets"),
    ("watch", "", "pods"),
    ("get", "", "pods/log"),
]
_MARKS = {
    "ok": ("ok", "green"),
    "warning": ("warn", "yellow"),
    "problem": ("FAIL", "bold red"),
    "skipped": ("skip", "dim"),
}


def examine(target: running.Target, form: Format) -> bool:
    """Whether there is no problem."""
    try:
        found = running.on_cluster(target, lambda kube, namespace: _Examination(kube, namespace).run())
    except CommandError as error:
        fix = "Make `kubectl get pods` work, or choose another --context or --kubeconfig."
        found = [Finding("cluster", "problem", str(error).partition("\n")[0], fix)]
    if form is not Format.TABLE:
        output.document([vars(finding) for finding in found], form)
    else:
        display = Display()
        for finding in found:
            mark, style = _MARKS[finding.state]
            display.say(f"{mark:6}{finding.check:10}{finding.message}", style)
            if finding.fix:
                display.say(f"{'':16}{finding.fix}")
    return all(finding.state != "problem" for finding in found)


class _Examination:
    def __init__(self, kube: Kube, namespace: str) -> None:
        self._kube, self._namespace = kube, namespace

    async def _ask(self, method: str, path: str, body: object = None, **query: object) -> Any:
        """None if the caller may not."""
        try:
            return await self._kube.call(method, path, body, **query)
        except KubeError as error:
            if error.status != 403:
                raise
            return None

    async def _exists(self, path: str) -> bool:
        try:
            await self._ask("GET", path)
        except KubeError as error:
            if error.status != 404:
                raise
            return False
        return True

    async def _list(self, api: str, plural: str, namespace: str | None, labels: str = "") -> list[Json] | None:
        path = f"{api}/namespaces/{namespace}/{plural}" if namespace else f"{api}/{plural}"
        found = await self._ask("GET", path, labelSelector=labels)
        return None if found is None else list(found["items"])

    async def run(self) -> list[Finding]:
        namespace, server = self._namespace, await self._kube.call("GET", "/version")
        found = [Finding("cluster", "ok", f"Kubernetes {server['gitVersion']} answers at {self._kube.server}.")]
        if not await self._exists(f"/apis/{TestRun.api}"):
            return [*found, Finding("install", "problem", "The cluster has no TestRun resource.", findings.INSTALL)]
        if not await self._exists(f"/api/v1/namespaces/{namespace}"):
            fix = f"Choose another with -n, or run `kubectl create namespace {namespace}`."
            return [*found, Finding("cluster", "problem", f"There is no namespace {namespace}.", fix)]

        home, identity = None, None
        try:
            async with Api.through(self._kube, namespace) as api:
                home = api.transport.operator.namespace
                identity = await api.whoami()
            found.append(findings.api(identity, version("testrun-operator")))
        except (ApiError, KubeError) as error:
            found.append(Finding("api", "problem", str(error)))
        deployments = await self._list("/apis/apps/v1", "deployments", home, _OURS)
        deployment = findings.serving(deployments or [], namespace)
        found[1:1] = await self._install(deployments, deployment)
        found.append(findings.users_rights(await self._lacking(_USERS_RIGHTS, None) or [], namespace))
        if deployment:
            account = f"{deployment['metadata']['namespace']}:{findings.pod_spec(deployment).get('serviceAccountName')}"
            found.append(findings.operators_rights(await self._lacking(_OPERATORS_RIGHTS, account), namespace))
        found += await self._storage(deployment, identity)
        projects = await self._list(f"/apis/{TestProject.api}", TestProject.plural, namespace)
        return found + findings.projects(projects, namespace)

    async def _install(self, deployments: list[Json] | None, deployment: Json | None) -> list[Finding]:
        if deployments is None:
            return [Finding("install", "skipped", "You may not read the operator's Deployment, nor need to.")]
        if deployment is None:
            return [findings.no_operator(deployments, self._namespace)]
        labels = ",".join(f"{key}={value}" for key, value in deployment["spec"]["selector"]["matchLabels"].items())
        pods = await self._list("/api/v1", "pods", deployment["metadata"]["namespace"], labels)
        return [findings.install(deployment, pods or [])]

    async def _lacking(self, rights: Sequence[tuple[str, str, str]], account: str | None) -> list[str] | None:
        """Of the caller, or of a ServiceAccount. None if the caller may not ask."""
        path, who = f"{_REVIEWS}/selfsubjectaccessreviews", {}
        if account:
            path = f"{_REVIEWS}/namespaces/{self._namespace}/localsubjectaccessreviews"
            groups = [
                "system:authenticated",
                "system:serviceaccounts",
                f"system:serviceaccounts:{account.split(':')[0]}",
            ]
            who = {"user": f"system:serviceaccount:{account}", "groups": groups}

        async def review(verb: str, group: str, what: str) -> Any:
            resource, _, subresource = what.partition("/")
            asked = {"verb": verb, "group": group, "resource": resource, "subresource": subresource}
            return await self._ask(
                "POST", path, {"spec": {"resourceAttributes": asked | {"namespace": self._namespace}} | who}
            )

        answers = await asyncio.gather(*(review(*right) for right in rights))
        if None in answers:
            return None
        return [
            f"{verb} {what}" for (verb, _, what), a in zip(rights, answers, strict=True) if not a["status"]["allowed"]
        ]

    async def _storage(self, deployment: Json | None, identity: Identity | None) -> list[Finding]:
        found = []
        if deployment:
            claims = await self._list("/api/v1", "persistentvolumeclaims", deployment["metadata"]["namespace"])
            found += findings.claims(deployment, claims) if claims is not None else []
        if identity:
            found.append(findings.room(identity.free_bytes, identity.total_bytes))
        return found or [Finding("storage", "skipped", "It can be checked once the operator answers.")]
