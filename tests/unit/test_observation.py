import pytest

from testrun.runner.protocol import Uploaded
from tests.unit.builders import exited, job, launched, pod, progress, seen, shard

UPLOADED = [shard(index, "passed", uploaded=Uploaded([1])) for index in (0, 1)]
PLAIN = {"pods": [exited(0), exited(1)], "progress": progress(*UPLOADED, merged=True)}


def test_a_run_whose_pods_all_uploaded_and_stopped_ended_plainly():
    assert seen(launched(shards=2), **PLAIN).ended_plainly
    assert not seen(launched(shards=2, cleanup="true"), **PLAIN).ended_plainly


@pytest.mark.parametrize(
    "doubt",
    [
        {"pods": [exited(0)]},
        {"pods": [exited(0), pod(1)]},
        {"jobs": []},
        {"jobs": [job(), job("merge")]},
        {"progress": progress(*UPLOADED)},
        {"progress": progress(UPLOADED[0], shard(1, "passed"), merged=True)},
    ],
)
def test_an_ending_that_a_watch_may_have_shown_only_in_part_is_not_plain(doubt):
    assert not seen(launched(shards=2), **PLAIN | doubt).ended_plainly
