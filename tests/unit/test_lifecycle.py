from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testrun.api.status import TestRunStatus
from testrun.core import diagnosis, names, queue
from testrun.core.lifecycle import decide
from testrun.core.observation import Obstacle, Reporting
from testrun.core.progress import Loss, Progress
from testrun.core.wrapup import Action
from testrun.runner.protocol import Ended, Prepared, Problem, Uploaded, Wanted
from tests.unit.builders import SETTINGS, SHA, T0, at, exited, job, launched, pod, progress, run, seen, shard

TRIGGERED = {"project": "shop", "trigger": {"event": "push", "commit": SHA}}
UNSCHEDULED = {
    "phase": "Pending",
    "startTime": None,
    "containerStatuses": [],
    "conditions": [{"type": "PodScheduled", "status": "False", "message": "0/1 nodes"}],
}


def waiting(reason, message="not found"):
    return pod(0, {"waiting": {"reason": reason, "message": message}}, phase="Pending")


def standing(observation):
    status = decide(observation).status
    return status.phase, status.reason


def after(observation):
    """The same, once its status has been written."""
    status = TestRunStatus.model_validate(decide(observation).status.to_json())
    return replace(observation, run=observation.run.model_copy(update={"status": status}))


def finished(**spec):
    return after(seen(launched(cancel=True, **spec))).run


pods = st.sampled_from(
    [pod(), exited(), exited(code=1), pod(**UNSCHEDULED), waiting("ErrImagePull"), waiting("ContainerCreating")]
)
shards = st.builds(
    shard,
    ended=st.sampled_from([None, "passed", "failed", Ended("interrupted", "signal")]),
    heard=st.sampled_from([0, 100]),
    uploaded=st.sampled_from([None, Uploaded([1])]),
)
worlds = st.fixed_dictionaries(
    {
        "jobs": st.sampled_from([[], [job()], [job(failedIndexes="0")]]),
        "pods": st.lists(pods, max_size=1),
        "progress": st.builds(
            lambda heard, counts: progress(*heard, **counts),
            st.lists(shards, max_size=1),
            st.sampled_from([{}, {"passed": 1}, {"passed": 1, "running": 1}, {"failed": 1}]),
        ),
        "deleted": st.sampled_from([False] * 5 + [True]),
        "obstacle": st.sampled_from([None] * 3 + [Obstacle("GitHubUnavailable", "x")]),
    }
)


@given(st.lists(st.tuples(st.integers(0, 400), worlds), min_size=1, max_size=6))
def test_whatever_happens_a_verdict_comes_by_the_deadline_and_never_changes(steps):
    current, now, verdicts = run(timeout="10m"), 0, set()
    for seconds, world in [*steps, (601, steps[-1][1])]:
        now += seconds
        observation = seen(current, now, **world)
        decision = decide(observation)
        assert decide(after(observation)).status == decision.status, "a status that is written again never rests"
        assert decision.status.finished or decision.wake_after is not None
        assert decision.action is not Action.LAUNCH or not (decision.status.finished or decision.status.job)
        current = after(observation).run
        if current.status.finished:
            verdicts.add((current.status.phase, current.status.reason, current.status.completion_time))
    assert len(verdicts) == 1


@pytest.mark.parametrize(
    ("world", "seconds", "expected"),
    [
        ({"pods": [waiting("ErrImagePull")]}, 5, ("Pending", "ImagePullFailed")),
        ({"pods": [waiting("ErrImagePull")]}, 31, ("Error", "ImagePullFailed")),
        ({"pods": [waiting("ErrImagePull", "unexpected EOF")]}, 100, ("Pending", "ImagePullFailed")),
        ({"pods": [pod(**UNSCHEDULED)], "listening_since": at(900)}, 901, ("Pending", "Unschedulable")),
        ({"pods": [waiting("InvalidImageName")]}, 0, ("Error", "ImagePullFailed")),
        ({"pods": [waiting("CreateContainerConfigError")]}, 31, ("Error", "ContainerInvalid")),
        ({"pods": [waiting("ContainerCreating")]}, 299, ("Pending", "Starting")),
        ({"pods": [waiting("ContainerCreating")]}, 301, ("Error", "StartTimeout")),
        ({"pods": [pod(**UNSCHEDULED)]}, 299, ("Pending", "Unschedulable")),
        ({"jobs": [job(failedIndexes="0-2,5")]}, 1, ("Error", "PodLost")),
        ({"pods": [exited(code=1)]}, 1, ("Error", "RunnerCrashed")),
        ({"pods": [exited()], "progress": progress(shard(), passed=1)}, 1, ("Error", "RunnerCrashed")),
        ({"pods": [pod()], "progress": progress(shard(), running=1)}, 119, ("Running", "Testing")),
        ({"pods": [pod()], "progress": progress(shard(), running=1)}, 121, ("Error", "RunnerSilent")),
        ({"pods": [pod()]}, 31, ("Error", "OperatorUnreachable")),
        ({"pods": [pod()], "listening_since": at(20)}, 31, ("Pending", "Starting")),
        (
            {"refusal": "is forbidden: exceeded quota: q, requested: pods=1, used: pods=4"},
            9,
            ("Pending", "QuotaExceeded"),
        ),
        (
            {"refusal": "is forbidden: exceeded quota: q, requested: pods=1, used: pods=0"},
            0,
            ("Error", "QuotaExceeded"),
        ),
        ({"refusal": "admission webhook denied the request"}, 31, ("Error", "PodRefused")),
    ],
)
def test_the_cluster_explains_a_shard_without_results(world, seconds, expected):
    assert standing(seen(launched(podRetries=0), seconds, **world)) == expected


def test_a_shard_that_waits_for_its_siblings_room_is_not_stuck():
    world = {"pods": [pod(), pod(1, **UNSCHEDULED)], "progress": progress(shard(heard=900), running=1)}
    assert standing(seen(launched(shards=2), 901, **world)) == ("Running", "Unschedulable")


def test_the_time_that_a_job_is_suspended_does_not_count_against_its_start():
    def queued(seconds, suspended):
        condition = {"type": "Suspended", "status": suspended, "lastTransitionTime": at(600)}
        return standing(seen(launched(), seconds, jobs=[job(conditions=[condition])]))

    assert queued(1000, "True") == ("Pending", "JobSuspended")
    assert queued(1801, "True") == ("Error", "JobSuspended")
    assert queued(899, "False") == ("Pending", "Starting")
    assert queued(900, "False") == ("Error", "StartTimeout")


def test_a_run_outlasts_the_refusals_of_an_api_server_that_is_starting():
    obstacle = diagnosis.refused('jobs.batch is forbidden: User "system:serviceaccount:a:b" cannot create resource')
    waiting = run(status={"phase": "Pending", "startTime": T0})
    assert standing(seen(waiting, 60, obstacle=obstacle)) == ("Pending", "KubernetesUnavailable")


def test_a_deleted_run_keeps_the_verdict_of_its_results_if_they_are_whole():
    def deleted(ended, **spec):
        return standing(seen(launched(**spec), deleted=True, jobs=[], progress=progress(shard(0, ended), failed=1)))

    assert deleted("failed") == ("Failed", "TestsFailed")
    assert deleted(None) == deleted(Ended("interrupted", "signal")) == ("Cancelled", "Deleted")
    assert deleted("failed", cancel=True) == deleted("failed", shards=2) == ("Cancelled", "Deleted")


def test_after_a_restart_runners_may_deliver_before_the_deadline_counts():
    world = {"pods": [pod()], "listening_since": at(4000), "progress": progress(shard(), running=1)}
    assert standing(seen(launched(), 4001, **world))[0] == "Running"
    assert standing(seen(launched(), 4016, **world))[0] == "TimedOut"
    assert (
        standing(seen(launched(), 4001, **world | {"progress": progress(shard(0, "passed"), passed=1)}))[0] == "Passed"
    )


def test_a_job_that_exists_is_adopted():
    decision = decide(seen(run(), jobs=[job()]))
    assert (decision.action, decision.status.job) == (None, names.job(run()))


def test_a_second_pod_for_one_index_does_not_decide_anything():
    twin = exited(code=1, meta={"name": "twin", "creationTimestamp": at(1)})
    assert standing(seen(launched(), pods=[pod(), twin], progress=progress(shard(), running=1)))[0] == "Running"


UPLOADED = progress(shard(0, "passed", uploaded=Uploaded([1])))
MERGE_JOB = names.job(run(), "merge")


@pytest.mark.parametrize(
    ("world", "action"),
    [
        ({"pods": [pod()], "progress": progress(shard())}, None),
        ({"pods": [pod(**UNSCHEDULED)]}, Action.STOP),
        ({"pods": [pod(meta={"deletionTimestamp": at(30)})], "jobs": []}, None),
        ({"pods": [pod(meta={"deletionTimestamp": T0})], "jobs": []}, Action.STORE),
        ({"pods": [exited()], "progress": replace(UPLOADED, merged=True)}, Action.STORE),
        ({"pods": [exited()], "progress": UPLOADED}, Action.MERGE),
        ({"pods": [exited()], "progress": UPLOADED, "obstacle": Obstacle("KubernetesUnavailable", "x")}, Action.MERGE),
        ({"pods": [exited()], "progress": UPLOADED, "obstacle": diagnosis.refused("denied")}, Action.STORE),
        ({"pods": [exited()], "progress": UPLOADED, "jobs": [job(), job(MERGE_JOB)]}, None),
        ({"pods": [exited(of=MERGE_JOB)], "progress": UPLOADED, "jobs": [job(MERGE_JOB)]}, Action.STORE),
    ],
)
def test_nothing_is_stored_while_pods_can_still_add_to_it(world, action):
    assert decide(seen(finished(), 2, **world)).action is action


def test_ttl_waits_for_the_store_and_the_check_but_not_for_ever():
    away = Reporting(obstacle=Obstacle("GitHubUnavailable", "x"))

    def action(seconds, **world):
        return decide(seen(finished(ttl="1m", **TRIGGERED), seconds, jobs=[], **world)).action

    stored = progress(stored=True)
    assert action(30, progress=stored, reporting=Reporting(concluded=True)) is None
    assert action(90, progress=stored, reporting=Reporting(concluded=True)) is Action.REMOVE
    assert action(90, reporting=Reporting(concluded=True)) is Action.STORE
    assert action(90, progress=stored, reporting=away) is None
    assert action(4 * 86400, progress=stored, reporting=away) is Action.REMOVE


@given(st.text())
def test_any_refusal_gets_a_reason_and_a_short_message(message):
    assert len(diagnosis.refused(message).message) < 1000


@given(st.sets(st.integers(0, 20)))
def test_failed_indexes_are_read_as_kubernetes_writes_them(failed):
    firsts, lasts = sorted(n for n in failed if n - 1 not in failed), sorted(n for n in failed if n + 1 not in failed)
    text = ",".join(str(a) if a == b else f"{a}-{b}" for a, b in zip(firsts, lasts, strict=True))
    assert {n for n in range(22) if job(failedIndexes=text).gave_up_on(n)} == failed


def test_the_init_container_that_failed_is_named_rather_than_the_sidecar_killed_for_it():
    ended = [{"name": name, "state": {"terminated": {"exitCode": 1}}} for name in ("db", "migrate")]
    failed = pod(0, {"waiting": {}}, phase="Failed", initContainerStatuses=ended)
    assert "Container migrate" in decide(seen(launched(), pods=[failed])).status.message


def test_the_status_stays_small_whatever_a_runner_says():
    long = "x" * 1_000_000
    said = shard(0, Ended("none", problem=Problem("InstallFailed", long)), prepared=Prepared(long, long))
    assert len(decide(seen(launched(), progress=progress(said))).status.model_dump_json()) < 10_000


def test_a_run_that_lost_files_says_so_and_frees_its_slot():
    stored = after(seen(finished(), progress=replace(progress(stored=True), loss="the volume is full"))).run
    assert stored.status.condition("ArtifactsStored").status == "False"
    assert not queue.holds_slot(stored)


def test_a_lost_pod_gets_a_successor_until_the_retries_are_used():
    world = {"pods": [exited(code=137)], "progress": progress(shard(), running=1)}
    assert decide(seen(launched(), **world)).action is Action.REPLACE

    replaced = Progress.of({0: shard(loss=Loss(0, "pod-0", "RunnerCrashed", successor=1))})
    assert decide(seen(launched(), progress=replaced)).action is Action.LAUNCH
    successor = job(names.job(run(), 1), failedIndexes="0")
    world = {"jobs": [job(), successor], "progress": replaced}
    assert decide(seen(launched(), **world)).action is Action.REPLACE
    assert standing(seen(launched(podRetries=1), **world)) == ("Error", "PodLost")


def test_a_suite_that_has_caught_up_with_the_default_image_moves_back_to_it():
    templates = {"run_image": "mirror/pw:v1.66.1-noble", "image_templates": {"playwright": "pw:v{version}"}}
    wanted = Wanted("playwright", "1.66.1")
    mismatch = progress(shard(0, Ended("none", problem=Problem("VersionMismatch", "x", wanted))))
    observed = replace(seen(launched(), progress=mismatch), settings=SETTINGS.model_copy(update=templates))
    (loss,) = decide(observed).losses
    assert decide(replace(observed, progress=Progress.of({0: shard(loss=loss)}))).status.image == templates["run_image"]


def test_a_cleanup_that_is_refused_is_tried_for_a_while():
    world = {"pods": [exited()], "obstacle": diagnosis.refused("denied")}
    assert decide(seen(finished(cleanup="x"), 2, **world)).action is Action.CLEAN_UP
    assert decide(seen(finished(cleanup="x"), 40, **world)).status.condition("CleanedUp").status == "False"
