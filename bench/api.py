"""How quickly the HTTP API answers from a full database. It needs no cluster: `python -m bench.api [RUNS TESTS]`."""

import asyncio
import statistics
import sys
import tempfile
import time
from pathlib import Path

from bench.catalog import NAMESPACE, fill
from tests.unit.served import serve


async def main(runs=10_000, tests=100):
    with tempfile.TemporaryDirectory() as folder:
        async with serve(Path(folder), api_requests_per_minute=0) as served:
            await served.database.write(fill, runs, tests)
            served.add_project()
            api = await served.api("ann")  # she has one namespace, so her lists first find out which
            (failed,) = (await api.runs(project="web", phase="Failed", limit=1)).items
            run, project = f"/namespaces/{NAMESPACE}/runs/{failed.uid}", f"/namespaces/{NAMESPACE}/projects/web"
            paths = ["/runs", "/runs?limit=500", "/runs?branch=x&phase=Error", "/projects", "/deliveries"]
            paths += [run, f"{run}/tests", f"{project}/tests", f"{project}/tests?order=flakiest"]
            print(f"{runs} runs of {tests} tests")
            for path in [*paths, f"{project}/history?test=test-7"]:
                times = []
                for _ in range(11):
                    began = time.perf_counter()
                    answer = await served.http.get(f"/api/v1{path}", headers={"Authorization": "Bearer ann"})
                    await answer.read()
                    answer.raise_for_status()
                    times.append(1000 * (time.perf_counter() - began))
                print(f"{path}: median {statistics.median(times):.0f} ms, worst {max(times):.0f} ms")


if __name__ == "__main__":
    asyncio.run(main(*map(int, sys.argv[1:])))
