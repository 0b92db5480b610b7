"""What every database and every artifact store must do alike."""

import asyncio
import random
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from obstore.exceptions import GenericError
from sqlalchemy.exc import OperationalError

from testrun.adapters.artifacts import Artifacts
from testrun.adapters.database import catalog, deliveries, keys, runs, tables, upkeep
from testrun.adapters.database.engine import Database
from testrun.api.events import GitHubEvent, Noise
from testrun.api.settings import Settings
from testrun.core.ordering import Claim
from tests.unit.builders import SETTINGS, SHA, T0, run

LARGE = random.Random(1).randbytes(11 * 1024**2)


async def pieces(content, then=None):
    for start in range(0, len(content), 300_000):
        yield content[start : start + 300_000]
    if then:
        raise then


async def whole(chunks):
    return b"".join([chunk async for chunk in chunks])


def count(db):
    keys.put(db, "count", str(int(keys.get(db, "count") or 0) + 1))


async def test_the_migrations_give_the_schema(database):
    differences = await database.read(
        lambda db: compare_metadata(MigrationContext.configure(db, opts={"compare_type": False}), tables.metadata)
    )
    assert differences == []


async def test_two_processes_that_start_and_write_at_once_lose_no_write(storage, tmp_path):
    where = storage.get("database_url", tmp_path / "testrun.db")
    with closing(Database(where)) as one, closing(Database(where)) as other:
        await asyncio.gather(*(each.write(count) for each in (one, other) for _ in range(50)))
        assert await one.read(keys.get, "count") == "100"


async def test_a_read_sees_one_moment_and_a_failed_write_leaves_nothing(database):
    def around_a_write(db):
        before = keys.get(db, "count")
        asyncio.run(database.write(count))
        return before, keys.get(db, "count")

    assert await database.read(around_a_write) == (None, None)
    with pytest.raises(ZeroDivisionError):
        await database.write(lambda db: (count(db), 1 / 0))
    assert await database.read(keys.get, "count") == "1"


async def test_odd_text_and_large_numbers_are_stored(database):
    ref = "a\0" + random.Random(1).randbytes(400).hex()
    odd = run("odd", args=["\0"], trigger={"event": "push", "commit": SHA, "ref": ref})
    await database.write(runs.save, odd)
    await database.write(upkeep.note_size, odd.metadata.uid, 5 * 1024**3)
    assert await database.read(runs.load, odd.metadata.uid) == odd
    assert [each.size for each in await database.read(upkeep.with_files)] == [5 * 1024**3]
    assert await database.read(catalog.find, "ns", "odd\0") is None
    assert (await database.read(catalog.results_of, odd, search="\0")).items == []


async def test_a_successor_is_claimed_after_the_run_that_it_repeats(database):
    event = GitHubEvent(name="push", repository="acme/shop", subject=Noise(why=""))
    delivery = await database.write(deliveries.add, "guid", "ns.shop", event, T0, T0)
    await database.write(deliveries.claim, delivery, [Claim("z", SHA, None, 2**40, "key")])
    for before, after in ("zb", "bm"):
        await database.write(deliveries.pass_claims, "ns.shop", SHA, before, after)
    assert [claim.run for claim in await database.read(deliveries.claims_on, "ns.shop", [SHA])] == ["z", "b", "m"]


@pytest.mark.parametrize("content", [b"", b"small", LARGE], ids=len)
async def test_a_file_is_stored_read_listed_and_removed(store, content):
    path = "ns/run/a b+é/100%#.zip"
    await store.put(path, pieces(content), len(content))
    await store.put("ns/run2/other", b"x", 1)
    size, chunks = await store.get(path)
    assert (size, await whole(chunks)) == (len(content), content)
    assert await whole(store.part(path, range(size // 3, size))) == content[size // 3 :]
    assert (await store.file_size(path), await store.file_size(f"{path}/below")) == (size, None)
    assert list(await store.list("ns/run")) == [path]
    await store.remove("ns/run")
    await store.delete([path])
    assert list(await store.list("ns")) == ["ns/run2/other"]
    with pytest.raises(FileNotFoundError):
        await store.get(path)


@pytest.mark.parametrize("content", [b"small", LARGE], ids=len)
async def test_an_upload_that_breaks_off_leaves_no_file(store, content):
    with pytest.raises(ConnectionResetError):
        await store.put("ns/run/file", pieces(content, ConnectionResetError()), len(content) + 1)
    assert await store.list("ns") == {}


async def test_postgresql_is_used_again_after_a_crash(postgres):
    with closing(Database(postgres.new_database())) as database:
        await database.write(count)
        with postgres.away(), pytest.raises(OperationalError) as caught:
            await database.write(count)
        assert postgres.password not in str(caught.value)
        assert database.away_at.year > 1
        assert await database.read(keys.get, "count") == "1"


async def test_a_key_that_postgresql_cannot_index_is_not_taken_for_an_outage(postgres):
    with closing(Database(postgres.new_database())) as database:
        with pytest.raises(OverflowError):
            await database.write(keys.put, LARGE[:5000].hex(), "")
        assert database.away_at.year == 1


async def test_a_bucket_that_is_away_is_not_taken_for_a_missing_file(s3, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", s3.password + "\n")
    store = Artifacts(s3.new_bucket())
    await store.put("ns/file", b"x", 1)
    with s3.away(), pytest.raises(GenericError):
        await store.file_size("ns/file")
    assert await whole((await store.get("ns/file"))[1]) == b"x"


@pytest.mark.parametrize("password", ["ab@hunter2", "ab@cd:hunter2", "ab@cd/hunter2"])
def test_a_password_that_is_not_encoded_is_refused_unseen(password):
    with pytest.raises(ValueError, match="Percent-encode") as caught:
        Database(f"postgresql://testrun:{password}@127.0.0.1:9/testrun")
    assert "hunter2" not in f"{caught.value} {caught.value.__context__}"


async def test_a_finished_run_that_the_database_does_not_know_is_closed(database):
    stored = {"type": "ArtifactsStored", "status": "True", "reason": "Stored", "message": "", "lastTransitionTime": T0}
    await database.write(runs.save, old := run("old", {"phase": "Passed", "conditions": [stored]}))
    assert await database.read(runs.find_open, old.metadata.uid) is None


def test_a_url_may_end_in_a_newline_and_a_wrong_one_is_not_shown():
    given = SETTINGS.model_dump() | dict.fromkeys(("contact_timeout", "silence_timeout", "retention"), "1m")
    assert Settings(**given | {"database_url": "postgres://u:p@db/x\n"}).database == "postgres://u:p@db/x"
    with pytest.raises(ValueError, match="database_url") as caught:
        Settings(**given | {"database_url": "mysql://u:hunter2@db/x"})
    assert "hunter2" not in str(caught.value)
