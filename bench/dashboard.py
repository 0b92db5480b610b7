"""How quickly pages answer from a full database. It needs no cluster: `python -m bench.dashboard [RUNS TESTS]`."""

import asyncio
import statistics
import sys
import tempfile
import time
from pathlib import Path

from sqlalchemy import update

from bench.catalog import NAMESPACE, fill
from testrun.adapters.database import catalog, tables
from tests.unit.served import serve

RUN_PAGES = ("", "/tests", "/tests?q=cart", "/logs", "/artifacts")


def _break_a_quarter(db, uid):
    failure = {"message": "Error: expect(received).toBe(expected)", "file": "", "line": 0}
    chosen = (tables.tests.c.run == uid) & (tables.tests.c.shard == 0)
    db.execute(update(tables.tests).where(chosen).values(outcome="failed", failure=failure))


async def main(runs=10_000, tests=100):
    with tempfile.TemporaryDirectory() as folder:
        async with serve(Path(folder), api_requests_per_minute=0) as site:
            await site.database.write(fill, runs, tests)
            (newest,) = (await site.database.read(catalog.page, None, project="web", limit=1)).items
            await site.database.write(_break_a_quarter, newest.uid)
            for name in ("web", "admin"):
                site.add_project(name, NAMESPACE)

            paths = ["/", "/?project=web&branch=main&phase=Failed", "/?branch=none", "/projects"]
            paths += [f"/runs/{NAMESPACE}/{newest.uid}{page}" for page in RUN_PAGES]
            paths += [f"/projects/{NAMESPACE}/web{page}" for page in ("", "/runs", "/deliveries", "/test?id=test-7")]
            print(f"{runs} runs of {tests} tests")
            for path in paths:
                times = []
                for _ in range(11):
                    began = time.perf_counter()
                    answer = await site.http.get(path, headers={"Authorization": "Bearer admin"})
                    answer.raise_for_status()
                    await answer.read()
                    times.append(1000 * (time.perf_counter() - began))
                print(f"{path}: median {statistics.median(times):.0f} ms, worst {max(times):.0f} ms")


if __name__ == "__main__":
    asyncio.run(main(*map(int, sys.argv[1:])))
