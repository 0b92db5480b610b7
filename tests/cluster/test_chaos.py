"""A short round of `make chaos`."""

import pytest

from tests.chaos.rounds import Plan, Round

FAULTS = ("kill-after-testrun", "kill-after-job", "kill-after-conclusion", "expired-watches", "volume-full")


@pytest.mark.disruptive
def test_a_short_round_of_faults_breaks_no_promise(cluster):
    # This seed gives every mishap, and nearly every kind of run.
    try:
        played = Round(cluster, Plan(15, "sqlite", 20, FAULTS, "github-failing", github_seconds=10)).play()
    finally:
        cluster.install()
    assert played.failures == []
    assert sorted(played.struck) == sorted([*FAULTS, "github-failing"])
    assert any(b" is REDACTED" in file for story in played.record.stories for file in story.files.values())
