"""The operator's side of the dependency cache, with the real database and store."""

import asyncio
import shutil
from types import SimpleNamespace

import pytest
from aiohttp.test_utils import TestClient, TestServer
from hypothesis import given
from hypothesis import strategies as st

from testrun.adapters import volume
from testrun.adapters.artifacts import EXPENDABLE
from testrun.adapters.caches import Caches, TooLargeError
from testrun.adapters.database import runs
from testrun.core import caching, tokens
from testrun.server.caches import CacheEndpoint
from testrun.server.runners import RunnerEndpoint
from tests.unit.builders import SHA, at, run

KEY, LIMIT = b"key", 100
SHOP = run("first", project="shop")
FORK = {"trigger": {"event": "pull_request", "commit": SHA, "fork": True}}
TOKEN = {"env": [{"name": "NPM_TOKEN", "valueFrom": {"secretKeyRef": {"name": "npm", "key": "token"}}}]}
ACCOUNT = {"podTemplate": {"spec": {"serviceAccountName": "registry-reader"}}}


@pytest.fixture
async def operator(database, store):
    endpoint = RunnerEndpoint(database, store, KEY, None, None, lambda _: None)
    app = CacheEndpoint(Caches(store, LIMIT), endpoint.open_run).add_to(endpoint.application())
    async with TestClient(TestServer(app)) as client:

        async def ask(method, of, key="a", content=None, token_of=None):
            await database.write(runs.save, of)
            headers = {"Authorization": f"Bearer {tokens.for_run(KEY, (token_of or of).metadata.uid)}"}
            url = f"/runner/v1/runs/{of.metadata.uid}/cache/{key * 64}"
            answer = await client.request(method, url, data=content, headers=headers)
            await asyncio.sleep(0.01)  # files have coarse times
            return await answer.read() if answer.status == 200 else answer.status

        yield SimpleNamespace(ask=ask, store=store)


@pytest.mark.parametrize(
    ("saver", "reader", "shared"),
    [
        ({"project": "shop"}, {"project": "shop", "env": [{"name": "A", "value": "b"}]}, True),
        ({"project": "shop"}, {"project": "blog"}, False),
        ({"project": "shop"}, {"project": "shop", "meta": {"namespace": "other"}}, False),
        ({"source": {"configMap": {"name": "a"}}}, {"source": {"configMap": {"name": "b"}}}, False),
        ({"project": "shop"}, {"project": "shop", **FORK}, True),
        ({"project": "shop", **TOKEN}, {"project": "shop", **TOKEN}, True),
        ({"project": "shop", **TOKEN}, {"project": "shop", **FORK}, False),
        ({"project": "shop", **ACCOUNT}, {"project": "shop", **FORK}, False),
    ],
)
async def test_runs_share_entries_only_within_a_scope_and_with_the_same_credentials(operator, saver, reader, shared):
    assert await operator.ask("PUT", run("saver", **saver), content=b"tree") == 204
    assert await operator.ask("GET", run("reader", **reader)) == (b"tree" if shared else 404)


async def test_a_fork_writes_nothing(operator):
    fork = run("fork", project="shop", **FORK)
    await operator.ask("PUT", SHOP, content=b"tree")
    assert await operator.ask("POST", fork) == b'{"granted": false}'
    assert await operator.ask("PUT", fork, content=b"other") == 403
    assert await operator.ask("PUT", SHOP, content=b"other", token_of=fork) == 401
    assert await operator.ask("GET", SHOP) == b"tree"


async def test_a_run_with_the_cache_off_neither_reads_nor_writes(operator):
    off = run("off", project="shop", cache=False)
    assert [await operator.ask(method, off, content=b"x") for method in ("GET", "POST", "PUT")] == [403] * 3


async def test_one_pod_of_each_run_is_told_to_save(operator):
    answers = [await operator.ask("POST", each) for each in (SHOP, SHOP, run("second", project="shop"))]
    assert [b"true" in answer for answer in answers] == [True, False, True]


async def test_the_least_recently_used_entry_makes_room_and_one_too_large_evicts_nothing(operator, storage):
    for key in "ab":
        await operator.ask("PUT", SHOP, key, bytes(40))
    await asyncio.sleep(1.1 if storage else 0)  # a bucket's times are in whole seconds
    await operator.ask("GET", SHOP, "a")
    for _ in range(2):  # replacing an entry needs no more room
        assert await operator.ask("PUT", SHOP, "c", bytes(40)) == 204
    assert await operator.ask("PUT", SHOP, "d", bytes(LIMIT + 1)) == 413
    assert [await operator.ask("GET", SHOP, key) for key in "abcd"] == [bytes(40), 404, bytes(40), 404]

    await Caches(operator.store, 0).trim()
    assert await operator.store.list(EXPENDABLE) == {}


async def test_uploads_under_way_count_and_one_that_is_cut_off_leaves_nothing(operator):
    caches, cut = Caches(operator.store, LIMIT), asyncio.Event()

    async def content():
        yield bytes(30)
        await cut.wait()
        raise ConnectionResetError

    first = asyncio.create_task(caches.put("a", content(), 60))
    await asyncio.sleep(0)
    with pytest.raises(TooLargeError):
        await caches.put("b", content(), 60)
    cut.set()
    with pytest.raises(ConnectionResetError):
        await first
    assert await operator.store.list(EXPENDABLE) == {}
    assert await operator.ask("PUT", SHOP, content=bytes(LIMIT)) == 204


@pytest.mark.parametrize("storage", ["volume"], indirect=True)
async def test_entries_give_way_to_reports(operator, tmp_path, monkeypatch):
    await operator.ask("PUT", SHOP, content=bytes(80))

    def usage(_):
        taken = sum(file.stat().st_size for file in (tmp_path / "artifacts").rglob("*") if file.is_file())
        return SimpleNamespace(free=volume.RESERVE_BYTES + 100 - taken)

    monkeypatch.setattr(shutil, "disk_usage", usage)
    assert await operator.ask("PUT", SHOP, "b", bytes(1)) == 413
    assert await operator.ask("GET", SHOP) == bytes(80)
    await operator.store.put("ns/run/uid/report", bytes(50), 50)
    assert await operator.ask("GET", SHOP) == 404


@given(st.lists(st.tuples(st.integers(1, 50), st.integers(0, 9))), st.integers(0, 200))
def test_eviction_keeps_the_newest_that_fit(pairs, room):
    entries = [caching.Stored(str(index), size, at(used)) for index, (size, used) in enumerate(pairs)]
    paths = caching.to_evict(entries, room)
    kept, evicted = ([each for each in entries if (each.path in paths) is gone] for gone in (False, True))
    size = sum(each.size for each in kept)
    assert size <= room
    assert all(old.used <= new.used for old in evicted for new in kept)
    assert not evicted or size + max(each.size for each in evicted) > room
