"""`spec.cleanup` runs once, after every shard, whatever the ending."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.cluster.harness import setting, until
from tests.cluster.suites import HANGING, NEVER_SCHEDULED, PASSING, config, logs, sleep, spec


def call(what):
    return f"await fetch(`${{process.env.BASE_URL}}/{what}/${{process.env.TESTRUN_ID}}`);"


CLEANUP = f"node --input-type=module -e '{call('clean')}'"


@pytest.fixture
def backend():
    """Remembers the paths that it was asked for."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.calls.append(self.path)
            self.send_response(204)
            self.end_headers()

    with HTTPServer((setting("HOST_ADDRESS"), 0), Handler) as server:
        server.calls, server.url = [], f"http://{setting('HOST_ADDRESS')}:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_it_follows_the_slowest_shard_with_the_runs_id(ns, backend):
    files = {"a.spec.ts": spec(quick=call("test") + "throw 1;"), "b.spec.ts": spec(slow=sleep(3) + call("test"))}
    run = ns.run(files, shards=2, baseURL=backend.url, cleanup=f"{CLEANUP} && echo all clean")
    run.ends("Failed", "TestsFailed")
    assert "all clean" in logs(run.artifacts())
    uid = ns.get("testruns", run.name)["metadata"]["uid"]
    assert backend.calls == [f"/test/{uid}", f"/test/{uid}", f"/clean/{uid}"]
    assert run.condition("CleanedUp")["status"] == "True"


def test_it_runs_even_when_the_run_is_deleted_and_leaves_nothing(ns, backend):
    run = ns.run(HANGING, baseURL=backend.url, cleanup=CLEANUP, gracePeriod="1s")
    run.wait_for_passes(1)
    ns.delete("testruns", run.name)
    until(lambda: backend.calls)
    until(lambda: not (ns.list("jobs") or ns.list("secrets") or ns.list("pods")))
    assert len(backend.calls) == 1


def test_its_failure_shows_in_the_status_and_the_check_but_leaves_the_verdict(project):
    shop = project(files=PASSING | config(""), template={"cleanup": "echo the backend said no; exit 7"})
    run = shop.push()
    check = shop.concluded(run)
    condition = run.condition("CleanedUp")
    assert (run.passes()["phase"], condition["status"], condition["reason"]) == ("Passed", "False", "CleanupFailed")
    assert (check.conclusion, check.title) == ("success", "1 passed; the cleanup failed")
    assert "the backend said no" in condition["message"]
    assert "the backend said no" in check.summary


def test_it_has_its_own_timeout_and_is_not_needed_without_pods(ns):
    hangs = ns.run(PASSING, command="true", install="none", cleanup="sleep 600", cleanupTimeout="3s")
    never = ns.run(name="never", cleanup="true", cancel=True, **NEVER_SCHEDULED)
    hangs.wait_for("ArtifactsStored")
    assert hangs.passes()["summary"]["total"] == 1
    assert "did not end in time" in hangs.condition("CleanedUp")["message"]
    assert never.condition("CleanedUp")["reason"] == "NotNeeded"
