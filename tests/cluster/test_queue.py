"""Concurrency groups."""

from tests.cluster.harness import until
from tests.cluster.suites import NEVER_SCHEDULED


def phases(ns):
    return {run["metadata"]["name"]: run.get("status", {}).get("phase") for run in ns.list("testruns")}


def test_runs_leave_the_queue_in_the_order_they_came_and_never_exceed_the_limit(ns):
    names = ["f", "a", "e", "b", "d", "c"]  # all within a second or so, and not in the order of their names
    runs = [ns.run(name=name, concurrency={"group": "g", "limit": 2}, **NEVER_SCHEDULED) for name in names]
    ns.run(name="other", concurrency={"group": "h"}, **NEVER_SCHEDULED).wait(lambda status: "job" in status)

    def under_way():
        now = phases(ns)
        assert len(ns.list("jobs", labelSelector="testrun.dev/run!=other")) <= 2
        return [name for name in names if now[name] == "Pending"]

    for position, run in enumerate(runs[:-1]):
        until(lambda expected=names[position : position + 2]: under_way() == expected, 30, lambda: phases(ns), 0.02)
        assert {phases(ns)[name] for name in names[position + 2 :]} <= {"Queued"}
        ns.patch("testruns", run.name, {"spec": {"cancel": True}})


def test_a_queued_run_has_no_deadline_and_a_deleted_one_frees_its_slot(ns):
    ns.run(name="first", concurrency={"group": "g"}, **NEVER_SCHEDULED)
    second = ns.run(name="second", concurrency={"group": "g"}, timeout="1s", **NEVER_SCHEDULED)
    assert "startTime" not in second.wait(lambda status: status.get("reason") == "ConcurrencyLimit")
    ns.delete("testruns", "first")
    second.wait(lambda status: "startTime" in status, 20)


def test_cancel_in_progress_makes_room(ns):
    concurrency = {"group": "g", "cancelInProgress": True}
    old = ns.run(name="old", concurrency=concurrency, **NEVER_SCHEDULED)
    until(lambda: old.pods)
    new = ns.run(name="new", concurrency=concurrency, **NEVER_SCHEDULED)
    old.ends("Cancelled", "Superseded", "new")
    until(lambda: new.pods)
    assert old.pods == []
