"""The release is upgraded, loses a namespace, and is uninstalled."""

import io
import json
import subprocess
import tarfile

import pytest

from tests.cluster.harness import REPO, SYSTEM, Namespace, helm, until
from tests.cluster.holding import HELD, let_go
from tests.cluster.suites import NEVER_SCHEDULED, PASSING, logs

pytestmark = pytest.mark.disruptive


def git(*args):
    return subprocess.run(["git", "-C", REPO, *args], capture_output=True, check=True).stdout


def previous_chart(folder):
    """That of the last commit whose chart differs from the working tree's."""
    for commit in git("rev-list", "HEAD", "--", "charts").decode().split():
        if git("diff", "--name-only", commit, "--", "charts"):
            with tarfile.open(fileobj=io.BytesIO(git("archive", commit, "charts"))) as archive:
                archive.extractall(folder, filter="data")
            return folder / "charts/testrun"
    pytest.fail("This clone has no earlier chart. Fetch its history, with `git fetch --unshallow`.")


def operator_pods(cluster):
    return Namespace(cluster, SYSTEM).list("pods", labelSelector="app.kubernetes.io/name=testrun")


def is_gone(namespace):
    return namespace.http.get(f"/api/v1/namespaces/{namespace.name}").status_code == 404


def test_an_upgrade_from_the_previous_chart_keeps_stored_and_running_runs(cluster, ns, tmp_path):
    chart, given = previous_chart(tmp_path), json.loads(helm("get", "values", "testrun", "-o", "json"))
    # The retention differs, so that the pod is replaced whatever the charts differ in.
    values = {"image": given["image"], "runs": given["runs"], "storage": {"retention": "721h"}}
    (tmp_path / "values.json").write_text(json.dumps(values))
    try:
        helm("upgrade", "testrun", chart, "--values", tmp_path / "values.json", "--force-conflicts", "--wait")
        stored, running = (
            ns.run(PASSING, name="stored", command="echo kept", install="none"),
            ns.run(HELD, name="running"),
        )
        before, (old,) = stored.artifacts(), operator_pods(cluster)
        running.wait_for_passes(1)
    finally:
        cluster.install()

    assert old["metadata"]["uid"] not in [pod["metadata"]["uid"] for pod in operator_pods(cluster)]
    assert ("kept" in logs(before), stored.artifacts()) == (True, before)
    let_go(running)
    assert (running.passes()["summary"]["passed"], len(running.pods)) == (2, 1)
    assert logs(running.artifacts()).count("early") == 1


def test_a_listed_namespace_can_be_deleted_and_an_uninstall_leaves_none_stuck(cluster, project, ns):
    try:
        with cluster.namespace() as doomed:
            cluster.install("--set", f"namespaces={{{doomed.name},{ns.name}}}")
            waiting = doomed.run(**NEVER_SCHEDULED)
            until(lambda: waiting.pods)
        until(lambda: is_gone(doomed), 60)

        shop = project()
        pushed = shop.push()
        until(lambda: pushed.pods, 30)
        (pod,) = operator_pods(cluster)
        assert [each["restartCount"] for each in pod["status"]["containerStatuses"]] == [0, 0]
        with cluster.operator_away():
            later = ns.run(name="later", **NEVER_SCHEDULED)
        until(lambda: later.pods, 30)

        helm("uninstall", "testrun", "--wait")
        cluster.http.delete(f"/api/v1/namespaces/{ns.name}").raise_for_status()
        until(lambda: is_gone(ns), 60)
    finally:
        cluster.install()
