"""The operator's side of the runner protocol, with the real database and store."""

import json
import shutil
from dataclasses import asdict, replace
from datetime import timedelta
from types import SimpleNamespace

import pytest
from aiohttp.test_utils import TestClient, TestServer
from hypothesis import given
from hypothesis import strategies as st
from yarl import URL

from testrun.adapters import reporting, volume
from testrun.adapters.database import results, runs
from testrun.controller import storing
from testrun.core import artifacts, names, progress, tokens
from testrun.runner.protocol import Batch, Ended, Failure, Planned, Prepared, Result, TestCase, Uploaded
from testrun.server.runners import RunnerEndpoint
from tests.unit.builders import SETTINGS, T0, run

KEY = b"key"
RUN = run(shards=2)
UID = RUN.metadata.uid


def plan(*ids):
    return Planned([TestCase(each, "", "a.spec.ts", 1, each) for each in ids])


@pytest.fixture
async def operator(database, store):
    await database.write(runs.save, RUN)
    server = TestServer(RunnerEndpoint(database, store, KEY, None, None, lambda _: None).application())
    async with TestClient(server, headers={"Authorization": f"Bearer {tokens.for_run(KEY, UID)}"}) as client:

        async def send(shard, first, *events, pod="pod", uid=UID):
            body = asdict(Batch(pod, first, list(events)))
            return await client.post(f"/runner/v1/runs/{uid}/shards/{shard}/events", json=body)

        async def put(path, content=b"x"):
            url = URL(f"/runner/v1/runs/{UID}/artifacts/{path}", encoded=True)
            return (await client.put(url, data=content)).status

        async def counts():
            return (await database.read(results.progress_of, RUN)).counts

        yield SimpleNamespace(database=database, store=store, client=client, send=send, put=put, counts=counts)


async def test_a_test_in_two_shards_counts_once_at_its_worst(operator):
    await operator.send(
        0, 0, plan("setup", "a"), Result("setup", "failed", failure=Failure("why")), Result("a", "passed")
    )
    await operator.send(1, 0, plan("setup", "b"), Result("setup", "passed"), Result("unplanned", "passed"))
    assert await operator.counts() == {"failed": 1, "passed": 1, "notRun": 1}
    (failed,) = await operator.database.read(results.with_outcomes, UID, ["failed"], 10)
    assert (failed.id, failed.failure) == ("setup", Failure("why"))


async def test_nothing_changes_a_result_after_its_shard_has_ended(operator):
    await operator.send(0, 0, plan("a"), Result("a", "failed"), Ended("failed"))
    await operator.send(0, 3, Result("a", "passed"), Ended("passed"))
    assert await operator.counts() == {"failed": 1}


async def test_only_the_last_shard_to_upload_merges_however_often_it_asks(operator):
    asked = [await operator.send(shard, 0, Prepared("1"), Ended("passed"), Uploaded([1])) for shard in (1, 0, 1, 0)]
    assert [(await answer.json())["merge"] for answer in asked] == [False, True, False, True]


async def test_requests_that_are_not_this_runs_own_are_refused(operator):
    await operator.database.write(runs.save, run("other"))
    assert (await operator.send(0, 0)).status == 200
    assert (await operator.send(0, 0, uid="uid-other")).status == 401
    assert (await operator.send(0, 0, pod="twin")).status == 409
    assert (await operator.send(0, 5)).status == 409
    assert (await operator.send(2, 0)).status == 400
    assert (await operator.send(0, 0, plan("a", "a"))).status == 400
    assert (await operator.send(0, 0, Result("a", "wonderful"))).status == 400
    await operator.database.write(runs.mark_stored, UID)
    assert ((await operator.send(0, 0)).status, await operator.put("report/index.html")) == (410, 410)


async def test_a_runner_writes_only_its_own_kinds_of_file(operator):
    for path in (
        "junit.xml",
        "logs/pod/runner.log",
        "report/..%2F..%2Fx",
        "report//x",
        "report/index.html/x",
        "report/a%00",
        "report",
    ):
        assert await operator.put(path) == 400
    assert await operator.put("blobs/shard-1.zip", b"zip" * 1_000_000) == 204
    blobs = f"/runner/v1/runs/{UID}/artifacts/blobs"
    assert await (await operator.client.get(f"{blobs}/shard-1.zip")).read() == b"zip" * 1_000_000
    assert (await operator.client.get(f"{blobs}/shard-0.zip")).status == 404


async def test_results_that_are_carried_over_cannot_hide_a_failure_that_never_ran_again(operator):
    earlier = run("earlier")
    await operator.database.write(runs.save, earlier)
    events = [
        plan("ok", "fixed", "dropped"),
        Result("ok", "passed"),
        Result("fixed", "failed"),
        Result("dropped", "failed"),
    ]
    await operator.database.write(results.record, earlier, 0, Batch("pod", 0, events), T0)
    await operator.database.write(results.carry_over, "uid-earlier", UID)

    await operator.send(0, 0, plan("fixed"), Result("fixed", "passed"))
    assert await operator.counts() == {"passed": 2, "notRun": 1}


async def test_retention_removes_only_what_has_been_gone_for_long(operator):
    context = SimpleNamespace(database=operator.database, store=operator.store, settings=SETTINGS)
    await operator.send(0, 0, plan("a"))
    await reporting.store_reports(operator.database, operator.store, RUN, merged=False)
    await storing.remove_expired(context)
    _, report = await operator.store.get(f"{names.artifacts(RUN)}/results.json")
    assert json.loads(await anext(report))["tests"][0]["outcome"] == "notRun"

    await operator.database.write(runs.archive, UID, T0 - timedelta(days=36500))
    await storing.remove_expired(context)
    assert (await operator.store.list(""), await operator.counts()) == ({}, {})


@given(st.lists(st.tuples(st.integers(0, 8), st.integers(0, 8)), max_size=20))
def test_each_event_counts_once_however_batches_repeat_and_overlap(spans):
    events, shard, accepted = [Result(str(n), "passed") for n in range(8)], None, []
    for first, size in [*spans, (0, 8)]:
        batch = Batch("pod", first, events[first : first + size])
        if first > len(accepted):
            with pytest.raises(progress.ConflictError):
                progress.accept(shard, batch, T0)
        else:
            shard, new = progress.accept(shard, batch, T0)
            accepted += new
    assert accepted == events


def test_a_shard_cannot_plan_without_bound():
    shard, _ = progress.accept(None, Batch("pod", 0, []), T0)
    with pytest.raises(progress.RefusedError):
        progress.accept(replace(shard, planned=progress.MAX_TESTS), Batch("pod", 0, [plan("a")]), T0)


@given(st.lists(st.sampled_from(["report", "..", ".", "", "a", "a\\..", "é"]) | st.text(max_size=3), max_size=5))
def test_an_accepted_artifact_path_stays_in_its_folder(parts):
    path = "/".join(parts)
    assert artifacts.refusal(path) or (path.startswith("report/") and not {"..", ".", ""} & set(path.split("/")))


@pytest.mark.parametrize("storage", ["volume"], indirect=True)
async def test_a_full_volume_refuses_files_but_still_takes_results(operator, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=volume.RESERVE_BYTES))
    assert await operator.put("attachments/trace.zip") == 413
    assert (await operator.send(0, 0, plan("a"))).status == 200
    assert "storage.size" in (await operator.database.read(results.progress_of, RUN)).loss
