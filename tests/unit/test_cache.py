from testrun.controller.cache import Cache, Grouped
from tests.unit.builders import T0, exited, pod, run


def body(version, **status):
    return run(status=status, meta={"resourceVersion": version}).to_json()


def test_a_watch_that_lags_cannot_undo_a_status_or_bring_a_run_back():
    cache = Cache()
    tracked = cache.see_run(body(5, phase="Passed"))
    assert cache.see_run(body(4, phase="Running")) is None
    assert tracked.run.status.phase == "Passed"

    cache.forget(tracked.run)
    assert cache.see_run(body(4, phase="Running")) is None
    assert cache.runs == {}


def test_a_spec_that_cannot_be_read_is_tracked_with_its_fault():
    assert "spec.shards" in Cache().see_run(body(1) | {"spec": {"shards": "many"}}).invalid


def stored(version, **spec):
    conditions = [{"type": "ArtifactsStored", "status": "True", "reason": "Stored", "lastTransitionTime": T0}]
    status = {"phase": "Passed", "conditions": conditions}
    return run(status=status, meta={"resourceVersion": version}, **spec).to_json()


def test_a_settled_run_rests_without_its_pods_and_wakes_as_it_was():
    cache = Cache()
    tracked = cache.see_run(stored(5, ttl="1h", podTemplate={"spec": {"securityContext": {"runAsUser": None}}}))
    cache.pods.put(("ns", "uid-run"), exited())

    assert cache.rest(tracked)
    assert (cache.runs, cache.pods.all(), cache.existing_runs()) == ({}, [], {"uid-run": "ns"})
    assert cache.see_run(body(4, phase="Running")) is None
    assert cache.wake("uid-run").run == tracked.run
    assert not cache.is_over("uid-run")


def test_a_run_with_work_left_does_not_rest():
    cache = Cache()
    assert not cache.rest(cache.see_run(body(4, phase="Passed")))

    assert cache.rest(cache.see_run(stored(5)))
    deleted = cache.see_run(stored(5), gone=True)
    assert deleted.deleted
    assert not cache.rest(deleted)  # it is still to be archived
    assert cache.existing_runs() == {}


def test_only_a_change_that_a_decision_could_see_is_news():
    pods = Grouped()
    assert pods.put("run", pod(meta={"resourceVersion": 1}))
    assert not pods.put("run", pod(meta={"resourceVersion": 2}))
    assert pods.put("run", pod(meta={"resourceVersion": 3, "deletionTimestamp": T0}))
    assert pods.put("run", exited(meta={"resourceVersion": 4, "deletionTimestamp": T0}))
    assert not pods.put("run", pod(meta={"resourceVersion": 3}))
    assert pods.of("run")[0].stopped


def test_a_first_status_that_is_unwritten_outlasts_other_changes_until_one_is_written():
    cache = Cache()
    tracked = cache.see_run(body(1))
    cache.start_unwritten(tracked, run(status={"phase": "Pending", "shards": 7}).status)

    cache.see_run(body(2) | {"spec": {"cancel": True}})
    assert (tracked.unwritten, tracked.run.pods, tracked.run.spec.cancel) == (True, 7, True)

    cache.see_run(body(3, phase="Cancelled"))
    assert (tracked.unwritten, tracked.run.status.phase) == (False, "Cancelled")
