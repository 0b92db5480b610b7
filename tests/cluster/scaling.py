"""The release on PostgreSQL and S3."""

from contextlib import contextmanager

from tests.cluster.harness import SYSTEM, Namespace, kubectl, setting, until
from tests.servers import S3, Postgres

# No signal from inside a container kills its first process, but the kernel does once that is over its CPU time.
_KILL = "import resource; resource.prlimit(1, resource.RLIMIT_CPU, (1, 1))"


class ScaledOut:
    def __init__(self, cluster, postgres, s3, flags):
        self.cluster, self.postgres, self.s3 = cluster, postgres, s3
        self.system = Namespace(cluster, SYSTEM)
        stores = f"database.secretName=postgres,artifacts.secretName=s3,artifacts.url={s3.new_bucket()}"
        self.flags = ["--set", f"replicas=2,{stores}", *flags]

    def upgrade(self, *flags):
        """Returns once the old pods are gone."""
        self.cluster.install(*self.flags, *flags)
        until(lambda: not any("deletionTimestamp" in pod["metadata"] for pod in _pods(self.system)))
        until(lambda: {self.leader(), self.leader("webhook")} <= set(self.pods), what="both Leases are held")

    @property
    def pods(self):
        return [pod["metadata"]["name"] for pod in _pods(self.system)]

    @property
    def restarts(self):
        return sum(each["restartCount"] for pod in _pods(self.system) for each in pod["status"]["containerStatuses"])

    def leader(self, container="operator"):
        lease = self.system.get("leases", f"testrun-{container}")
        return lease.get("spec", {}).get("holderIdentity", "").partition("_")[0]

    def follower(self, container="operator"):
        return next(pod for pod in self.pods if pod != self.leader(container))

    def kill(self, pod, container="operator"):
        """For good: the kubelet restarts nothing in a pod that is being deleted."""
        self.system.delete("pods", pod)
        self.system.kubectl("exec", pod, "-c", container, "--", "python3", "-c", _KILL, check=False)


def _pods(system):
    return system.list("pods", labelSelector="app.kubernetes.io/name=testrun")


def _stop(system):
    """An operator on SQLite knows no Lease, so it must not overlap with the others."""
    kubectl("-n", SYSTEM, "scale", "deployment/testrun", "--replicas=0")
    for pod in _pods(system):
        system.http.request("DELETE", system.path("pods", pod["metadata"]["name"]), json={"gracePeriodSeconds": 1})
    until(lambda: not _pods(system))


@contextmanager
def scaled_out(cluster, *flags):
    """Two replicas on new, empty stores; the flags go to Helm. The default release comes back afterwards."""
    system, host = Namespace(cluster, SYSTEM), setting("HOST_ADDRESS")
    with Postgres(host) as postgres, S3(host) as s3:
        try:
            system.kubectl("delete", "secrets", "postgres", "s3", "--ignore-not-found")
            system.create("secrets", "postgres", stringData={"url": postgres.new_database()})
            system.create("secrets", "s3", stringData=s3.environment)
            _stop(system)
            release = ScaledOut(cluster, postgres, s3, flags)
            release.upgrade()
            yield release
        finally:
            _stop(system)
            system.kubectl("delete", "secrets", "postgres", "s3", "--ignore-not-found")
            cluster.install()
