"""The test cluster, as a user of kubectl would see it."""

import fcntl
import io
import json
import os
import re
import secrets
import subprocess
import tarfile
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx

REPO = Path(__file__).parents[2]
SYSTEM = "testrun-system"
NEWEST = "1.66.1"
APIS = {
    "testruns": "/apis/testrun.dev/v1alpha1",
    "testprojects": "/apis/testrun.dev/v1alpha1",
    "jobs": "/apis/batch/v1",
}
APIS |= {"endpointslices": "/apis/discovery.k8s.io/v1", "leases": "/apis/coordination.k8s.io/v1"}


def setting(name):
    assert f"E2E_{name}" in os.environ, "These tests need the test cluster: run them with `make test-cluster`."
    return os.environ[f"E2E_{name}"]


def playwright_image(version=NEWEST):
    return setting("PLAYWRIGHT_IMAGE").format(version=version)


def until(probe, timeout=120, what="", every=0.2):
    """The first true value of `probe`."""
    deadline = time.monotonic() + timeout
    while not (value := probe()):
        assert time.monotonic() < deadline, f"not within {timeout} s: {what() if callable(what) else what or probe}"
        time.sleep(every)
    return value


def kubectl(*args, stdin=None, check=True, text=True):
    command = ["kubectl", "--kubeconfig", setting("KUBECONFIG"), *args]
    done = subprocess.run(command, input=stdin, capture_output=True, text=text, timeout=300)
    assert not (check and done.returncode), done.stderr
    return done


def helm(*args):
    command = ["helm", "--kubeconfig", setting("KUBECONFIG"), "-n", SYSTEM, *args]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert not done.returncode, done.stderr
    return done.stdout


def in_operator(*command, **options):
    return kubectl("-n", SYSTEM, "exec", "deployment/testrun", "-c", "operator", "--", *command, **options)


class Cluster:
    """Polls through `kubectl proxy`, because starting kubectl each time would starve the pods of CPU."""

    def __init__(self, url):
        self.http = httpx.Client(base_url=url, timeout=30, trust_env=False)

    @classmethod
    @contextmanager
    def connect(cls):
        command = ["kubectl", "--kubeconfig", setting("KUBECONFIG"), "proxy", "--port=0"]
        # In a session of its own, so that after a Ctrl-C fixtures can still tidy up through it.
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, **streams, text=True, start_new_session=True) as proxy:
            try:
                yield cls("http://" + re.search(r"127\.0\.0\.1:\d+", proxy.stdout.readline())[0])
            finally:
                proxy.terminate()

    def install(self, *flags):
        """With Helm, from the image that the Dockerfile builds. Does nothing if the release is like that already."""
        with Path(tempfile.gettempdir(), "testrun-install.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            values = ["--set", "webhook.trustedProxies=1", "--set-literal", "reports.url=http://*.reports.localhost"]
            values += ["--set", f"plainHTTPHosts={{{setting('HOST_ADDRESS')}}}"]
            command = [REPO / "hack/cluster", "deploy", *values, *flags]
            done = subprocess.run(command, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr
            self.webhook_url = self._expose_webhook()
        self.wait_until_serving()

    def _expose_webhook(self):
        system = Namespace(self, SYSTEM)
        if not system.get("services", "webhook-from-outside"):
            inner = system.get("services", "testrun-webhook")["spec"]
            ports = [{"port": 80, "targetPort": inner["ports"][0]["targetPort"]}]
            spec = {"type": "NodePort", "selector": inner["selector"], "ports": ports}
            system.create("services", "webhook-from-outside", spec=spec)
        addresses = self.http.get("/api/v1/nodes").json()["items"][0]["status"]["addresses"]
        node = next(each["address"] for each in addresses if each["type"] == "InternalIP")
        return f"http://{node}:{system.get('services', 'webhook-from-outside')['spec']['ports'][0]['nodePort']}"

    def wait_until_serving(self):
        def answers():
            try:
                return httpx.get(f"{self.webhook_url}/healthz", timeout=1, trust_env=False, verify=False).is_success
            except httpx.TransportError:
                return False

        until(answers, what="the webhook answers")

    @contextmanager
    def operator_away(self):
        """It is killed, with no chance to tidy up."""
        selector = ("-n", SYSTEM, "pods", "-l", "app.kubernetes.io/name=testrun")
        kubectl("-n", SYSTEM, "scale", "deployment/testrun", "--replicas=0")
        kubectl("delete", *selector, "--grace-period=1")
        try:
            yield
        finally:
            kubectl("-n", SYSTEM, "scale", "deployment/testrun", "--replicas=1")
            self.wait_until_serving()

    @contextmanager
    def namespace(self):
        name = f"test-{secrets.token_hex(4)}"
        metadata = {"name": name, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
        self.http.post("/api/v1/namespaces", json={"metadata": metadata}).raise_for_status()
        namespace = Namespace(self, name)
        until(lambda: namespace.get("serviceaccounts", "default"), every=0.05)
        try:
            yield namespace
        finally:
            self.http.delete(f"/api/v1/namespaces/{name}")


class Namespace:
    def __init__(self, cluster, name):
        self.cluster, self.http, self.name = cluster, cluster.http, name

    def path(self, plural, *rest):
        return "/".join([APIS.get(plural, "/api/v1"), "namespaces", self.name, plural, *rest])

    def kubectl(self, *args, **options):
        return kubectl("-n", self.name, *args, **options)

    def create(self, plural, name, metadata=None, **body):
        kind = {"testruns": "TestRun", "testprojects": "TestProject"}.get(plural)
        body |= {"metadata": {"name": name} | (metadata or {})}
        body |= {"apiVersion": "testrun.dev/v1alpha1", "kind": kind} if kind else {}
        answer = self.http.post(self.path(plural), json=body, params={"fieldValidation": "Strict"})
        assert answer.is_success, answer.text
        return answer.json()

    def get(self, plural, name):
        answer = self.http.get(self.path(plural, name))
        return None if answer.status_code == 404 else answer.raise_for_status().json()

    def list(self, plural, **params):
        return self.http.get(self.path(plural), params=params).raise_for_status().json()["items"]

    def patch(self, plural, name, body, *subresource):
        headers = {"Content-Type": "application/merge-patch+json"}
        answer = self.http.patch(self.path(plural, name, *subresource), content=json.dumps(body), headers=headers)
        assert answer.is_success, answer.text

    def delete(self, plural, name, **options):
        self.http.request("DELETE", self.path(plural, name), json=options).raise_for_status()

    def run(self, files=None, name="run", **spec):
        """`files` go into a ConfigMap."""
        if files:
            self.create("configmaps", name, data=files)
            spec["source"] = {"configMap": {"name": name}}
        self.create("testruns", name, spec=spec)
        return Run(self, name)


class Run:
    def __init__(self, namespace, name):
        self.namespace, self.name = namespace, name

    @property
    def spec(self):
        return self.namespace.get("testruns", self.name)["spec"]

    @property
    def status(self):
        return self.namespace.get("testruns", self.name).get("status", {})

    @property
    def pods(self):
        return self.namespace.list("pods", labelSelector=f"testrun.dev/run={self.name}")

    def condition(self, kind):
        return next((each for each in self.status.get("conditions", []) if each["type"] == kind), {})

    def describe(self):
        logs = self.namespace.kubectl("logs", "-l", f"testrun.dev/run={self.name}", "--all-containers", "--tail=40")
        return f"{json.dumps(self.status, indent=1)}\n{logs.stdout}"

    def wait(self, holds, timeout=180):
        """The first status of which `holds` is true."""
        return until(lambda: holds(status := self.status) and status, timeout, self.describe)

    def wait_for(self, kind, timeout=180):
        until(lambda: self.condition(kind).get("status") == "True", timeout, self.describe)
        return self.status

    def wait_for_passes(self, number):
        self.wait(lambda status: status.get("summary", {}).get("passed") == number or "completionTime" in status)
        assert self.status["phase"] == "Running", self.describe()

    def ends(self, phase, reason, *said, timeout=180):
        status = self.wait_for("Complete", timeout)
        assert (status["phase"], status["reason"]) == (phase, reason), self.describe()
        for words in said:
            assert words in status["message"]
        return status

    def passes(self, timeout=180):
        return self.ends("Passed", "TestsPassed", timeout=timeout)

    def artifacts(self):
        """Each stored file's content, by path."""
        folder = self.wait_for("ArtifactsStored")["artifacts"]
        with tarfile.open(fileobj=io.BytesIO(in_operator("tar", "-cC", folder, ".", text=False).stdout)) as tar:
            return {each.name.removeprefix("./"): tar.extractfile(each).read() for each in tar if each.isfile()}
