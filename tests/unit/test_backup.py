import io
import tarfile
from contextlib import closing

import pytest
from sqlalchemy import select

from bench.catalog import fill
from testrun.adapters import backup
from testrun.adapters.artifacts import Artifacts
from testrun.adapters.database import catalog, deliveries, keys, results, runs, tables
from testrun.adapters.database.engine import Database
from testrun.api.events import GitHubEvent, Noise
from testrun.core import names
from testrun.runner.protocol import Batch
from tests.unit.builders import T0, run

EVENT = GitHubEvent(name="push", repository="acme/shop", subject=Noise(why=""))
DONE, UNDER_WAY = run("done"), run("under-way")
FILES = {f"{names.artifacts(DONE)}/a b#1%/é.zip": b"x" * 3_000_000, names.upload("ns", "1" * 64): b""}


def everything(db):
    """Deliveries as they are listed, because a restore gives them other numbers."""
    kept = (tables.runs, tables.shards, tables.tests, tables.flakes, tables.history, tables.profiles)
    first = catalog.deliveries_of(db, None, None, limit=5)
    listed = first.items + catalog.deliveries_of(db, None, None, after=first.next).items
    return {table.name: sorted(map(repr, db.execute(select(table)))) for table in kept} | {"deliveries": listed}


async def backup_of(database, store):
    await backup.write(database, store, output := io.BytesIO())
    return output.getvalue()


@pytest.fixture
async def saved(tmp_path):
    """A backup of a default install, and the rows that it should hold."""
    store = Artifacts(tmp_path / "old/artifacts")
    with closing(Database(tmp_path / "old/testrun.db")) as database:
        await database.write(fill, runs=12, tests=10)
        await database.write(runs.save, DONE)
        await database.write(runs.mark_stored, DONE.metadata.uid)
        rows, key = await database.read(everything), await database.write(keys.token_key)
        await database.write(runs.save, UNDER_WAY)
        await database.write(results.record, UNDER_WAY, 0, Batch("pod", 0, []), T0)
        for path, content in (FILES | {"_cache/entry": b"x"}).items():
            await store.put(path, content, len(content))
        content = await backup_of(database, store)
    assert key.hex().encode() not in content
    return content, rows


async def test_a_backup_is_restored_whole_into_either_storage_and_out_of_it_again(saved, database, store, tmp_path):
    content, rows = saved
    await backup.restore(database, store, io.BytesIO(content))
    again = Artifacts(tmp_path / "new/artifacts")
    with closing(Database(tmp_path / "new/testrun.db")) as new:
        await backup.restore(new, again, io.BytesIO(await backup_of(database, store)))
        assert await new.read(everything) == await database.read(everything) == rows
    files = {path: b"".join([chunk async for chunk in (await again.get(path))[1]]) for path in await again.list("")}
    assert files == FILES
    await database.write(deliveries.add, "new", "ns.shop", EVENT, T0, T0)
    assert [each.guid for each in await database.read(deliveries.newest, 1)] == ["new"]


async def test_a_backup_that_was_cut_restores_no_run(saved, database, store):
    content, _ = saved
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        between_files = archive.getmembers()[-1].offset
    for size in (0, 5000, between_files - 100_000, between_files):
        with pytest.raises(backup.BackupError, match="not a whole backup"):
            await backup.restore(database, store, io.BytesIO(content[:size]))
    assert (await database.read(catalog.page, None)).items == []


async def test_a_restore_keeps_what_the_install_has_done_meanwhile_and_can_be_repeated(saved, database, store):
    content, rows = saved
    pending = await database.write(deliveries.add, "new", "ns.shop", EVENT, T0, T0)
    for each in (DONE, UNDER_WAY):
        await database.write(runs.save, each)
    await database.write(results.record, UNDER_WAY, 0, Batch("pod", 0, []), T0)
    for _ in range(2):
        await backup.restore(database, store, io.BytesIO(content))
        now = await database.read(everything)
        assert (now["deliveries"][1:], now["tests"]) == (rows["deliveries"], rows["tests"])
        assert [len(now[name]) - len(rows[name]) for name in ("runs", "shards")] == [1, 1]
        assert await database.read(deliveries.newest, 1) == [pending]
    assert [await database.read(runs.find_open, each.metadata.uid) for each in (DONE, UNDER_WAY)] == [None, UNDER_WAY]
