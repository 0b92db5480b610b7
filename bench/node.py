"""A simulated node, for more runs than two cores can start pods for. The API server and the operator are real.

It takes over a namespace's Jobs through `managedBy`, as Kubernetes' own controller makes only 20 requests a second.
For each, it creates the pod, reads the Secret, serves the log, runs a `Runner`, and writes the statuses.
"""

import asyncio
import base64
import json
import ssl
import subprocess
import tempfile
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp
from aiohttp import web

from bench.contest import holds
from bench.runners import Load, Runner
from testrun.api.workloads import RUN_LABEL, RUNNER
from testrun.runner import protocol
from tests.cluster.harness import setting

MANAGER = "bench.testrun.dev/node"
COPY = "bench.testrun.dev/copy"  # labels what the node leaves alone
_WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"
_EPOCH = datetime(2020, 1, 1, tzinfo=UTC)
_LINE_BYTES, _LINES_A_SECOND = 200, 1000
_SECOND = b"".join(b"@.%09dZ " % n + b"x" * (_LINE_BYTES - 32) + b"\n" for n in range(_LINES_A_SECOND))


def _now():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _certificate(address):
    with tempfile.TemporaryDirectory() as folder:
        command = (
            "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -keyout key -out crt -subj /CN=node"
        )
        names = ["-addext", f"subjectAltName=IP:{address}"]
        subprocess.run([*command.split(), *names], cwd=folder, check=True, capture_output=True)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(Path(folder, "crt"), Path(folder, "key"))
        return context, base64.b64encode(Path(folder, "crt").read_bytes()).decode()


def owner(api, kind, metadata):
    return [{"apiVersion": api, "kind": kind, "name": metadata["name"], "uid": metadata["uid"], "controller": True}]


def pod_of(job, metadata, node):
    template, name = job["spec"]["template"], metadata["name"]
    ours = {"batch.kubernetes.io/job-name": name, "batch.kubernetes.io/job-completion-index": "0"}
    return {
        "metadata": {
            "name": f"{name}-0",
            "labels": template["metadata"]["labels"] | ours,
            "ownerReferences": owner("batch/v1", "Job", metadata),
        },
        "spec": template["spec"] | {"nodeName": node, "tolerations": [{"operator": "Exists"}]},
    }


class Node:
    def __init__(self, objects, operator_url, session, tasks):
        self._objects, self._operator_url, self._session, self._tasks = objects, operator_url, session, tasks
        self.name = f"simulated-{objects.namespace}"
        self._loads = {}  # by run
        self._logs = {}  # by pod: the size, and whether it has ended
        self._waiting = {}  # by run, the future of its status
        self._running = set()

    @classmethod
    @asynccontextmanager
    async def serving(cls, objects, operator_url):
        async with AsyncExitStack() as stack:
            connector = aiohttp.TCPConnector(force_close=True, limit=0)
            session = await stack.enter_async_context(aiohttp.ClientSession(connector=connector))
            node = cls(objects, operator_url, session, asyncio.TaskGroup())
            await node._register(stack)
            async with node._tasks:
                for work in (node._stay_ready(), node._take_jobs(), node._follow_runs()):
                    node._spawn(work)
                yield node
                for task in node._running:
                    task.cancel()

    async def run(self, name, load=Load(), **spec):  # noqa: B008
        """Returns the status once the run is stored, or, if it is endless, once it is testing."""
        self._loads[name], reached = load, asyncio.get_running_loop().create_future()
        self._waiting[name] = reached
        await self._objects.create_run(name, spec)
        status = await reached
        assert status["reason"] == ("Testing" if load.endless else "TestsPassed"), status
        assert load.endless or status["summary"]["passed"] == load.tests, status
        return status

    def _spawn(self, work):
        self._running.add(task := self._tasks.create_task(work))
        task.add_done_callback(self._running.discard)

    async def _register(self, stack):
        objects, address = self._objects, setting("HOST_ADDRESS")
        app = web.Application()
        app.router.add_post("/admit", self._admit)
        app.router.add_get("/containerLogs/{namespace}/{pod}/{container}", self._log)
        server, (context, authority) = web.AppRunner(app, access_log=None, shutdown_timeout=0.1), _certificate(address)
        await server.setup()
        stack.push_async_callback(server.cleanup)
        await web.TCPSite(server, address, 0, ssl_context=context, backlog=1024).start()
        port = server.addresses[0][1]

        # Both go with the namespace, however this ends.
        namespace = await objects.call("GET", f"/api/v1/namespaces/{objects.namespace}")
        metadata = {"name": self.name, "ownerReferences": owner("v1", "Namespace", namespace["metadata"])}
        status = {
            "addresses": [{"type": "InternalIP", "address": address}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
        }
        node = {"metadata": metadata, "spec": {"unschedulable": True}, "status": status}
        await objects.call("POST", "/api/v1/nodes", node)
        webhook = {
            "name": "node.bench.testrun.dev",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"url": f"https://{address}:{port}/admit", "caBundle": authority},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": objects.namespace}},
            "objectSelector": {"matchExpressions": [{"key": COPY, "operator": "DoesNotExist"}]},
            "rules": [{"operations": ["CREATE"], "apiGroups": ["batch"], "apiVersions": ["v1"], "resources": ["jobs"]}],
        }
        await objects.call("POST", _WEBHOOKS, {"metadata": metadata, "webhooks": [webhook]})
        pod = {"restartPolicy": "Never", "containers": [{"name": "probe", "image": "none"}]}
        probe = {"metadata": {"name": "probe"}, "spec": {"template": {"spec": pod}}}
        while "managedBy" not in (await objects.call("POST", objects.path("jobs"), probe, dryRun="All"))["spec"]:
            await asyncio.sleep(0.1)

    async def _admit(self, request):
        review, patch = await request.json(), [{"op": "add", "path": "/spec/managedBy", "value": MANAGER}]
        response = {"uid": review.pop("request")["uid"], "allowed": True, "patchType": "JSONPatch"}
        response["patch"] = base64.b64encode(json.dumps(patch).encode()).decode()
        return web.json_response(review | {"response": response})

    async def _log(self, request):
        size, ended = self._logs.get(request.match_info["pod"], (0, None))
        since = datetime.fromisoformat(request.query["sinceTime"]) if "sinceTime" in request.query else _EPOCH
        response, per_second = web.StreamResponse(), _LINE_BYTES * _LINES_A_SECOND
        try:
            await response.prepare(request)
            for second in range(int((since - _EPOCH).total_seconds()), -(-size // per_second)):
                stamp = (_EPOCH + timedelta(seconds=second)).strftime("%Y-%m-%dT%H:%M:%S").encode()
                lines = min(per_second, size - second * per_second) // _LINE_BYTES
                await response.write(_SECOND[: lines * len(_SECOND) // _LINES_A_SECOND].replace(b"@", stamp))
            if ended and request.query.get("follow") == "true":
                await ended.wait()
        except ConnectionError:
            pass  # the operator asks again
        return response

    async def _stay_ready(self):
        while True:
            ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": _now()}
            await self._objects.call("PATCH", f"/api/v1/nodes/{self.name}/status", {"status": {"conditions": [ready]}})
            await asyncio.sleep(10)

    async def _follow_runs(self):
        async for _, run in self._objects.watch("testruns", labelSelector=f"!{COPY}"):
            name, status = run["metadata"]["name"], run.get("status", {})
            if name not in self._waiting:
                continue
            testing = status.get("reason") == "Testing" and self._loads[name].endless
            if testing or holds(status, "ArtifactsStored"):
                del self._loads[name]
                self._waiting.pop(name).set_result(status)

    async def _take_jobs(self):
        async for change, job in self._objects.watch("jobs", labelSelector=f"{RUN_LABEL},!{COPY}"):
            if change == "ADDED":
                self._spawn(self._execute(job, self._loads[job["metadata"]["labels"][RUN_LABEL]]))

    async def _execute(self, job, load):
        objects, name, began = self._objects, job["metadata"]["name"], _now()
        pod = (await objects.create("pods", pod_of(job, job["metadata"], self.name)))["name"]
        await objects.set_status("jobs", name, {"startTime": began, "active": 1})
        files = (await objects.call("GET", objects.path("secrets", name)))["data"]
        told, token = (base64.b64decode(files[key]) for key in (protocol.ASSIGNMENT_FILE, protocol.TOKEN_FILE))

        async def show(phase, **state):
            container = {"name": RUNNER, "image": "none", "imageID": "", "ready": False, "restartCount": 0}
            status = {"phase": phase, "startTime": began, "containerStatuses": [container | {"state": state}]}
            await objects.set_status("pods", pod, status)

        self._logs[pod] = load.log_bytes, (ended := asyncio.Event())
        await show("Running", running={"startedAt": began})
        url = self._operator_url + urlsplit(json.loads(told)["url"]).path
        await Runner(self._session, url, token.decode(), pod).run(load)
        ended.set()
        await show("Succeeded", terminated={"exitCode": 0, "startedAt": began, "finishedAt": _now()})
        conditions = [{"type": kind, "status": "True"} for kind in ("SuccessCriteriaMet", "Complete")]
        complete = {"active": 0, "succeeded": 1, "completedIndexes": "0", "completionTime": _now()}
        await objects.set_status("jobs", name, complete | {"conditions": conditions})
