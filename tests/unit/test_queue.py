from hypothesis import given
from hypothesis import strategies as st

from testrun.core import queue
from testrun.core.lifecycle import decide
from tests.unit.builders import progress, run, seen


def member(number, limit=1, **concurrency):
    return run(
        f"r{number}", meta={"resourceVersion": number + 1}, concurrency={"group": "g", "limit": limit} | concurrency
    )


@given(st.integers(1, 3), st.lists(st.tuples(st.integers(0, 5), st.sampled_from(["look", "look", "end"])), max_size=60))
def test_runs_start_in_order_and_within_the_limit_whenever_each_is_looked_at(limit, steps):
    runs = [member(number, limit) for number in range(6)]
    for version, (number, step) in enumerate(steps, start=100):
        current, ends = runs[number], step == "end" and runs[number].status.start_time is not None
        if ends:
            current = current.model_copy(update={"spec": current.spec.model_copy(update={"cancel": True})})
        status = decide(seen(current, group=runs, progress=progress(stored=ends))).status
        meta = current.metadata.model_copy(update={"resource_version": version})
        runs[number] = current.model_copy(update={"status": status, "metadata": meta})

        assert sum(map(queue.holds_slot, runs)) <= limit
        if queue.holds_slot(runs[number]):
            assert sum(not earlier.status.finished for earlier in runs[:number]) < limit
        free = [each for each in runs if not each.status.start_time and not queue.waiting(each, runs, seen(each).now)]
        assert all(each in queue.affected_by(runs[number], runs) for each in free), "a run would be left waiting"


def test_cancel_in_progress_cancels_only_what_exceeds_the_limit():
    runs = [member(number, 2, cancelInProgress=True) for number in range(4)]
    assert [queue.superseded(each, runs) is not None for each in runs] == [True, True, False, False]
