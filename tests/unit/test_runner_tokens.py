"""A runner's token, on every route that runners have."""

import re

from aiohttp.test_utils import TestClient, TestServer

from testrun.adapters.caches import Caches
from testrun.adapters.database import runs
from testrun.core import tokens
from testrun.server.caches import CacheEndpoint
from testrun.server.runners import RunnerEndpoint
from tests.unit.served import serve

KEY = b"key"


async def test_it_opens_only_its_own_run_and_only_until_that_is_stored(tmp_path):
    async with serve(tmp_path) as served:
        endpoint = RunnerEndpoint(served.database, served.store, KEY, None, None, lambda _: None)
        app = CacheEndpoint(Caches(served.store, 100), endpoint.open_run).add_to(endpoint.application())
        own, sibling, foreign = [
            (await served.add_run(name, namespace, status={"phase": "Running"})).metadata.uid
            for name, namespace in (("run", "shop"), ("sibling", "shop"), ("run", "blog"))
        ]
        parts = {"uid": own, "index": "0", "path": "report/index.html", "key": "a" * 64}
        async with TestClient(TestServer(app)) as http:

            async def statuses(token):
                found = set()
                for route in app.router.routes():
                    path = re.sub(r"\{(\w+)\}", lambda name: parts[name[1]], route.resource.canonical)
                    found.add(
                        (await http.request(route.method, path, headers={"Authorization": f"Bearer {token}"})).status
                    )
                return found

            for token in (
                "",
                own,
                tokens.for_run(KEY, sibling),
                tokens.for_run(KEY, foreign),
                tokens.for_run(b"", own),
            ):
                assert await statuses(token) == {401}
            assert await statuses(token := tokens.for_run(KEY, own)) <= {200, 204, 400, 404}
            assert (await served.http.get("/api/v1/runs", headers={"Authorization": f"Bearer {token}"})).status == 401
            await served.database.write(runs.mark_stored, own)
            assert await statuses(token) == {410}
