"""The commands of docs/operations.md."""

import pytest

from tests.cluster.commands import call, document
from tests.cluster.harness import SYSTEM, Namespace, kubectl, until
from tests.cluster.suites import spec

pytestmark = pytest.mark.disruptive


def in_pod(command, **options):
    where = ("-n", SYSTEM, "exec", "-i", "deployment/testrun", "-c", "operator")
    return kubectl(*where, "--", "testrun", command, text=False, **options)


@pytest.fixture
def new_volume(cluster, ns):
    system = Namespace(cluster, SYSTEM)
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    system.create("persistentvolumeclaims", ns.name, spec=claim)
    yield ns.name
    cluster.install()
    system.delete("persistentvolumeclaims", ns.name)


def test_a_backup_brings_a_run_back_on_a_new_volume(cluster, ns, new_volume):
    run = ns.run({"a.spec.ts": spec(fine="console.log('kept');", broken="expect(1).toBe(2);")})
    files = run.artifacts()
    saved, before = in_pod("backup", stdin=b"").stdout, document(ns, "get", run.name, code=1)

    cluster.install("--set", f"storage.existingClaim={new_volume}")
    assert b"not a whole backup" in in_pod("restore", stdin=saved[:5000], check=False).stderr
    in_pod("restore", stdin=saved)
    kubectl("-n", SYSTEM, "rollout", "restart", "deployment/testrun")
    kubectl("-n", SYSTEM, "rollout", "status", "deployment/testrun")

    assert run.artifacts() == files
    ns.delete("testruns", run.name)
    until(lambda: "kept" in call(ns, "logs", run.name)[1], 30)
    assert document(ns, "get", run.name, code=1)["tests"] == before["tests"]
