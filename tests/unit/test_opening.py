"""A process that starts while PostgreSQL is away."""

import asyncio
from contextlib import closing

import pytest

from testrun.adapters import signals
from testrun.adapters.database import runs
from testrun.adapters.database.opening import open_database


@pytest.fixture
def stop(monkeypatch):
    monkeypatch.setattr(signals, "_asked", asked := asyncio.Event())
    return asked.set


@pytest.mark.usefixtures("stop")
async def test_it_waits_for_the_database_and_says_so_without_the_password(postgres, caplog):
    url = postgres.new_database()
    with postgres.away():
        opening = asyncio.create_task(open_database(url))
        await asyncio.sleep(0)
        assert not opening.done()
    assert "Waiting for the database" in caplog.text
    assert postgres.password not in caplog.text
    with closing(await asyncio.wait_for(opening, 30)) as database:
        assert await database.read(runs.unarchived) == []


async def test_it_can_be_stopped_while_it_waits(tmp_path, stop):
    asyncio.get_running_loop().call_soon(stop)
    with pytest.raises(SystemExit):
        await open_database(tmp_path)  # a folder, which SQLite cannot open
