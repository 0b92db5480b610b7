from testrun.controller.cache import Cache
from tests.unit.builders import run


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
