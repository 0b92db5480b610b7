"""The installation that a round disturbs: on a small volume of its own, and with the proxy as its API server."""

import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime

import httpx
import psycopg

from testrun.api.exchange import AUDIENCE, TOKEN_HEADER
from testrun.core.operators import Operator
from tests.chaos.proxy import Proxy
from tests.cluster.harness import REPO, SYSTEM, Cluster, Namespace, kubectl, setting, until
from tests.servers import S3, Postgres

_VOLUME, _VOLUME_MIB = "/run/testrun-chaos", 1024
_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
_CONTAINERS = ("operator", "webhook")
_API = Operator(SYSTEM, "testrun").proxy("api") + "/api/v1"


def hack(*args, check=True):
    done = subprocess.run([REPO / "hack/cluster", *args], capture_output=True, timeout=180)
    assert not (check and done.returncode), done.stderr.decode()
    return done


class _Patient(httpx.HTTPTransport):
    """The round's own requests wait for whatever it has taken away."""

    def handle_request(self, request):
        deadline, repeated = time.monotonic() + 90, False
        while time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                (response := super().handle_request(request)).read()
                if repeated and (request.method, response.status_code) in (("POST", 409), ("DELETE", 404)):
                    response.status_code = 200  # an earlier attempt took effect
                if response.status_code < 500 and response.status_code != 429:
                    return response
            repeated = True
            time.sleep(1)
        return super().handle_request(request)


def patient(cluster):
    waiting = Cluster(cluster.http.base_url)
    transport = _Patient(limits=httpx.Limits(max_connections=None, max_keepalive_connections=20))
    waiting.http = httpx.Client(base_url=cluster.http.base_url, transport=transport, timeout=90, trust_env=False)
    return waiting


def container_of(pod, name):
    return next((each for each in pod["status"].get("containerStatuses", []) if each["name"] == name), {})


def kill(container):
    """False if it was not running."""
    is_running = "running" in container.get("state", {})
    return is_running and hack("kill", container["containerID"].rpartition("/")[2], check=False).returncode == 0


class Stage:
    def __init__(self, cluster, stores):
        self.cluster, self.stores, self.host = cluster, stores, setting("HOST_ADDRESS")
        self.system, self.replicas = Namespace(cluster, SYSTEM), 1 if stores == "sqlite" else 2
        self.logs = {}  # by container id
        self.exits = {}  # of containers that nobody killed
        self._killed = set()

    def __enter__(self):
        with ExitStack() as stack:
            self._set_up(stack)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def _set_up(self, stack):
        default = Namespace(self.cluster, "default")
        api = default.get("endpointslices", "kubernetes")
        upstream = f"https://{api['endpoints'][0]['addresses'][0]}:{api['ports'][0]['port']}"
        authority = default.get("configmaps", "kube-root-ca.crt")["data"]["ca.crt"]
        self.proxy = stack.enter_context(Proxy(self.host, upstream, authority))

        self._remove()
        values = self._volume() if self.stores == "sqlite" else self._servers(stack)
        stack.callback(self._remove)
        # An expired watch can hide a pod's end until its runner is missed.
        values |= {"replicas": self.replicas, "api.requestsPerMinute": 0, "runs.silenceTimeout": "45s"}
        with ThreadPoolExecutor(1) as thread:  # so that Helm does not wait for pods that the patch replaces
            installing = thread.submit(self.cluster.install, *(f"--set={key}={each}" for key, each in values.items()))
            until(lambda: self._all_pods() or (installing.done() and installing.result()))
            self._put_behind_proxy()
            installing.result()
        token = kubectl("-n", SYSTEM, "create", "token", "testrun-user", "--audience", AUDIENCE, "--duration=3h")
        self._signed_in = {TOKEN_HEADER: token.stdout.strip()}

    def _remove(self):
        """Also what an interrupted round left. Helm would keep the patches, so the Deployment goes too."""
        kubectl("-n", SYSTEM, "delete", "deployment/testrun", "--ignore-not-found")
        self._delete_pods()
        until(lambda: not self._all_pods())
        own = [f"{kind}/chaos" for kind in ("configmap", "secret", "pvc", "pv")]
        kubectl("-n", SYSTEM, "delete", *own, "--ignore-not-found")
        hack("node", "umount", _VOLUME, check=False)

    def _volume(self):
        mount = f"mkdir -p {_VOLUME} && mount -t tmpfs -o size={_VOLUME_MIB}m tmpfs {_VOLUME}"
        hack("node", "sh", "-c", mount)
        size, shared = {"storage": f"{_VOLUME_MIB}Mi"}, {"accessModes": ["ReadWriteOnce"], "storageClassName": "chaos"}
        anywhere = [{"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "Exists"}]}]
        local = {"local": {"path": _VOLUME}, "nodeAffinity": {"required": {"nodeSelectorTerms": anywhere}}}
        volume = {"metadata": {"name": "chaos"}, "spec": shared | local | {"capacity": size}}
        self.cluster.http.post("/api/v1/persistentvolumes", json=volume).raise_for_status()
        self.system.create("persistentvolumeclaims", "chaos", spec=shared | {"resources": {"requests": size}})
        return {"storage.existingClaim": "chaos", "storage.cacheSize": "0"}

    def _servers(self, stack):
        self.postgres, self.s3 = stack.enter_context(Postgres(self.host)), stack.enter_context(S3(self.host))
        self._database = self.postgres.new_database()
        self.system.create("secrets", "chaos", stringData={"url": self._database, **self.s3.environment})
        return {"database.secretName": "chaos", "artifacts.secretName": "chaos", "artifacts.url": self.s3.new_bucket()}

    def _put_behind_proxy(self):
        """The pods keep their own token, and trust the proxy in place of the cluster's authority."""
        self.system.create("configmaps", "chaos", data={"ca.crt": self.proxy.certificate, "namespace": SYSTEM})
        sources = [{"serviceAccountToken": {"path": "token"}}, {"configMap": {"name": "chaos"}}]
        address = {"HOST": self.proxy.host, "PORT": str(self.proxy.port)}
        container = {
            "env": [{"name": f"KUBERNETES_SERVICE_{name}", "value": value} for name, value in address.items()],
            "volumeMounts": [{"name": "chaos", "mountPath": _ACCOUNT}],
        }
        pod = {
            "volumes": [{"name": "chaos", "projected": {"sources": sources}}],
            "containers": [container | {"name": name} for name in _CONTAINERS],
        }
        patch = {"strategy": {"type": "Recreate", "rollingUpdate": None}, "template": {"spec": pod}}
        kubectl("-n", SYSTEM, "patch", "deployment/testrun", "--patch", json.dumps({"spec": patch}))
        self._delete_pods()
        until(lambda: all("chaos" in [each["name"] for each in pod["spec"]["volumes"]] for pod in self._all_pods()))
        self.wait_until_whole()

    def _all_pods(self):
        return self.system.list("pods", labelSelector="app.kubernetes.io/name=testrun")

    def _delete_pods(self):
        for pod in self._all_pods():
            self.system.http.request("DELETE", self._path(pod), json={"gracePeriodSeconds": 1})

    def _path(self, pod, *rest):
        return self.system.path("pods", pod["metadata"]["name"], *rest)

    @property
    def pods(self):
        return [pod for pod in self._all_pods() if "deletionTimestamp" not in pod["metadata"]]

    def wait_until_whole(self):
        def is_whole():
            containers = [container_of(pod, name) for pod in self.pods for name in _CONTAINERS]
            ready = [each for each in containers if each.get("ready") and each["containerID"] not in self._killed]
            return len(ready) == len(containers) == self.replicas * len(_CONTAINERS)

        until(is_whole, 150, lambda: json.dumps([pod["status"] for pod in self.pods]), every=0.5)

    def kill(self, name, pod_name=None):
        """With SIGKILL, and by default in the pod that leads. Returns when that was."""
        if pod_name is None and self.replicas > 1:
            lease = self.cluster.http.get(f"/apis/coordination.k8s.io/v1/namespaces/{SYSTEM}/leases/testrun-{name}")
            pod_name = lease.json()["spec"].get("holderIdentity", "").partition("_")[0]
        pod = min(self.pods, key=lambda pod: pod["metadata"]["name"] != pod_name)
        container = container_of(pod, name)
        self._killed.add(container.get("containerID"))
        kill(container)
        killed_at = time.monotonic()
        self.keep_logs([pod])
        # The kubelet restarts a container at once only the first time, and then waits 10 s, 20 s and so on.
        if container.get("restartCount"):
            self.system.delete("pods", pod["metadata"]["name"], gracePeriodSeconds=1)
        return killed_at

    def keep_logs(self, pods):
        for pod in pods:
            for container in pod["status"].get("containerStatuses", []):
                last = container["lastState"].get("terminated", {})
                if last and last["containerID"] not in self._killed:
                    self.exits[last["containerID"]] = f"{container['name']} exited with {last['exitCode']}"
                for previous, instance in (("false", container), ("true", last)):
                    query = {"container": container["name"], "previous": previous}
                    if instance.get("containerID"):
                        answer = self.system.http.get(self._path(pod, "log"), params=query)
                        name = f"the log of {container['name']} {instance['containerID'][-8:]}"
                        self.logs[name] = max(self.logs.get(name, b""), answer.content, key=len)

    def terms(self):
        """When each operator began to lead, by the logs that were kept."""
        lines = [line for name, log in self.logs.items() if " operator " in name for line in log.splitlines()]
        said = [json.loads(line) for line in lines if b'"message": "Leading"' in line]
        return [datetime.fromisoformat(each["time"]).timestamp() for each in said]

    @contextmanager
    def volume_full(self, free_mib):
        """The count bounds it, even if it were not the small volume that it fills."""
        fill = f"dd if=/dev/zero of=filler bs=1M count={_VOLUME_MIB}; truncate --size=-{free_mib}M filler"
        try:
            hack("node", "sh", "-c", f"mountpoint {_VOLUME} && cd {_VOLUME} && {{ {fill}; }}")
            yield
        finally:
            hack("node", "rm", "-f", f"{_VOLUME}/filler")

    def api(self, path, **query):
        return self.cluster.http.get(_API + path, params=query, headers=self._signed_in)

    def database(self):
        """All that it holds."""
        if self.stores == "sqlite":
            return hack("node", "sh", "-c", f"cat {_VOLUME}/*.db*").stdout
        with psycopg.connect(self._database) as db:
            tables = db.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").fetchall()
            return repr([db.execute(f'TABLE "{table}"').fetchall() for (table,) in tables]).encode()

    def spooled(self):
        """The uids of the runs that have logs waiting on a pod's volume."""
        listing = ("-c", "operator", "--", "sh", "-c", "test ! -d /data/spool || ls /data/spool")
        pods = [pod["metadata"]["name"] for pod in self.pods]
        return {uid for pod in pods for uid in self.system.kubectl("exec", pod, *listing).stdout.split()}
