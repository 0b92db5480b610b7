import asyncio

from testrun.adapters.database import results, runs
from testrun.core.progress import ConflictError, RefusedError
from testrun.runner.protocol import Batch
from testrun.server.heartbeats import Heartbeats
from tests.unit.builders import run


async def test_heartbeats_that_share_a_transaction_each_get_their_own_answer(database):
    many = [run(f"run-{n}") for n in range(60)]
    for each in many:
        await database.write(runs.save, each)
    heartbeats = Heartbeats(database)
    beats = [("uid-run-0", 0, "pod"), ("uid-run-0", 0, "twin"), ("uid-run-0", 7, "pod"), ("uid-closed", 0, "pod")]
    beats += [(each.metadata.uid, 0, "pod") for each in many]

    sent = (heartbeats.record(uid, shard, Batch(pod, 0, [])) for uid, shard, pod in beats)
    _, twin, stray, closed, *heard = await asyncio.gather(*sent, return_exceptions=True)

    assert (type(twin), type(stray), closed) == (ConflictError, RefusedError, None)
    assert [each for each, _ in heard] == many
    assert (await database.read(results.progress_of, many[-1])).shards == {0: heard[-1][1]}
