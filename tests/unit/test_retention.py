import shutil
from contextlib import closing
from datetime import timedelta
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.catalog import NAMESPACE, fill
from testrun.adapters.artifacts import Artifacts
from testrun.adapters.database import catalog, results, runs, trends, upkeep
from testrun.adapters.database.engine import Database
from testrun.controller import storing
from testrun.core import names, retention
from testrun.runner.protocol import Batch, Planned, TestCase
from tests.unit.builders import SETTINGS, T0, run

MB = 10**6


@pytest.fixture
def context(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=10**12, free=10**11))
    with closing(Database(tmp_path / "testrun.db")) as database:
        settings = SETTINGS.model_copy(update={"data_dir": tmp_path, "storage_size": 12 * MB})
        yield SimpleNamespace(database=database, store=Artifacts(settings.artifacts), settings=settings)


async def add(context, name, size, *, stored=True, tests=0, ended=None, **spec):
    each, write = run(name, **spec), context.database.write
    each = each.model_copy(update={"status": each.status.model_copy(update={"completion_time": ended})})
    await write(runs.save, each)
    planned = Planned([TestCase(str(number), "", "a.ts", 1, "x" * 500) for number in range(tests)])
    await write(results.record, each, 0, Batch("pod", 0, [planned]), T0)
    await context.store.put(f"{names.artifacts(each)}/report/index.html", b"x" * size, size)
    if stored:
        await write(runs.mark_stored, each.metadata.uid)


async def left(context):
    """The runs that still have files, which must be those that do not say that they have expired."""
    on_disk = {folder.name for folder in context.settings.artifacts.glob("ns/*")}
    assert on_disk == {
        each.name for each in (await context.database.read(catalog.page, ["ns"])).items if not each.expired
    }
    return on_disk


async def test_the_oldest_files_go_first_but_never_a_running_runs_or_the_cache(context, monkeypatch):
    await context.store.put("_cache/entry", b"x", 1)
    await add(context, "running", 3 * MB, stored=False)
    for name in "abcd":
        await add(context, name, 3 * MB)
    await storing.make_room(context)
    assert await left(context) == {"running", "b", "c", "d"}

    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=10**12, free=0))
    await storing.make_room(context)
    assert (await left(context), await context.store.size("_cache")) == ({"running", "d"}, 1)


async def test_the_run_that_ended_last_stays_however_early_it_began(context):
    await add(context, "long", 6 * MB, ended=T0 + timedelta(hours=1))
    await add(context, "short", 6 * MB, ended=T0)
    await storing.make_room(context)
    assert await left(context) == {"long"}


async def test_an_upload_counts_once_and_goes_with_its_last_run(context):
    for digit in "123":
        await context.store.put(names.upload("ns", digit * 64), b"x" * 3 * MB, 3 * MB)
    for name, digit in zip("abcd", "1223", strict=True):
        await add(context, name, 0, source={"upload": {"id": digit * 64}})
    await storing.make_room(context)
    assert await left(context) == {"a", "b", "c", "d"}

    await context.store.put(names.upload("ns", "4" * 64), b"x" * 3 * MB, 3 * MB)  # its run is yet to come
    for _ in range(2):
        await storing.make_room(context)
        assert await left(context) == {"b", "c", "d"}
        assert {path[-1] for path in await context.store.list(names.UPLOADS)} == {"2", "3", "4"}


async def test_the_database_stays_within_its_share(context):
    read = context.database.read
    await context.database.write(fill, runs=30, tests=20)
    await add(context, "running", 1, stored=False, tests=100)
    for name in "abc":
        await add(context, name, 1, tests=1500)
    await storing.make_room(context)

    assert await read(upkeep.size) <= retention.database_limit(12 * MB)
    assert (await read(catalog.page, [NAMESPACE])).items == await read(trends.flakiest, NAMESPACE, "web") == []
    assert await left(context) == {"running", "b", "c"}
    # Its TestRun is still there, and would otherwise be taken for a new run.
    assert (await read(catalog.find, "ns", "a")).stored


async def test_sizes_do_not_bound_what_is_in_postgresql_and_s3(postgres, s3, tmp_path):
    urls = {"database_url": postgres.new_database(), "artifacts_url": s3.new_bucket()}
    settings = SETTINGS.model_copy(update={"data_dir": tmp_path, "storage_size": 1000} | urls)
    with closing(Database(settings.database)) as database:
        context = SimpleNamespace(database=database, store=Artifacts(settings.artifacts), settings=settings)
        for name in "abc":
            await add(context, name, 1000, tests=10)
        await storing.make_room(context)
        assert [each.size for each in await database.read(upkeep.with_files)] == [1000] * 3


amounts = st.integers(0, 10**11)


@given(st.builds(retention.Volume, *[amounts] * 5), st.lists(st.integers(1, 10**10), max_size=9))
def test_what_stays_fits_and_nothing_goes_while_there_is_plenty_of_room(volume, sizes):
    gone = retention.runs_to_expire(volume, sizes)
    assert len(sizes[gone:]) == min(1, len(sizes)) or sum(sizes[gone:]) <= volume.capacity
    if sum(sizes) <= volume.capacity // 4 and volume.free >= volume.capacity // 6:
        assert gone == 0
