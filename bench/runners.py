"""A runner without Playwright: the requests of a real one, in their order, each on a connection of its own."""

import asyncio
from dataclasses import dataclass

import aiohttp
from pydantic_core import from_json, to_json

from testrun.runner import protocol

_BATCH = 200  # results
_REPORT_BYTES = 500_000  # about that of Playwright's HTML for one test


@dataclass(frozen=True)
class Load:
    """What one run produces."""

    tests: int = 1
    log_bytes: int = 2000
    attachments: tuple[int, ...] = ()  # their sizes
    endless: bool = False  # its last test never ends


async def _zeros(size, chunk=bytes(256 * 1024)):
    for start in range(0, size, len(chunk)):
        yield chunk[: size - start]


class Runner:
    def __init__(self, session, url, token, pod):
        self._session, self._url, self._pod = session, url, pod
        self._headers, self._sent = {"Authorization": f"Bearer {token}"}, 0

    async def _request(self, method, path, body=lambda: None, **headers):
        headers |= self._headers
        while True:  # the measurement has a limit
            try:
                async with self._session.request(method, self._url + path, data=body(), headers=headers) as answer:
                    assert answer.ok, f"{method} {path}: {answer.status} {await answer.text()}"
                    return await answer.read()
            except aiohttp.ClientConnectionError:
                await asyncio.sleep(0.5)

    async def _ask(self, what, message):
        return from_json(await self._request("POST", f"/shards/0/{what}", lambda: to_json(message)))

    async def _send(self, *events):
        reply = await self._ask("events", protocol.Batch(self._pod, self._sent, list(events)))
        self._sent += len(events)
        return protocol.Reply(**reply)

    async def _upload(self, path, size):
        await self._request("PUT", f"/artifacts/{path}", lambda: _zeros(size), **{"Content-Length": str(size)})

    async def run(self, load):
        await self._send()
        await self._send(protocol.Prepared("1.66.1"))
        assert (await self._ask("next", protocol.Idle(self._pod, 1)))["action"] == "run"
        await self._test(load)
        assert (await self._ask("next", protocol.Idle(self._pod, 2)))["action"] == "end"
        await self._send(protocol.Ended("passed"))
        await self._upload(protocol.blob_path(0, 1), 2000 * load.tests)
        assert (await self._send(protocol.Uploaded([1]))).merge
        await self._request("GET", "/ledger")
        await self._upload(protocol.PLAYWRIGHT_JSON, 1000 * load.tests)
        await self._upload(protocol.HTML_INDEX, _REPORT_BYTES + 200 * load.tests)

    async def _test(self, load):
        ids = [f"{n:020x}-{n:020x}" for n in range(load.tests)]  # as long as Playwright's
        listed = [
            protocol.Listed(test, "chromium", f"e2e/{n // 50}.spec.ts", n % 50, f"shop › test {n}", test, test)
            for n, test in enumerate(ids)
        ]
        share = (await self._ask("share", protocol.Listing(self._pod, 1, "", listed)))["tests"]
        assert len(share) == load.tests
        if load.endless:
            await self._send(protocol.Result(share[0], "running"))
            while not (await self._send()).stop:
                await asyncio.sleep(protocol.HEARTBEAT_SECONDS)
            raise AssertionError(f"{self._pod} was told to stop")
        attached = {share[n]: [f"{protocol.ATTACHMENTS}/0/{n}/trace.zip"] for n in range(len(load.attachments))}
        for (path,), size in zip(attached.values(), load.attachments, strict=True):
            await self._upload(path, size)
        results = [protocol.Result(test, "passed", 1, 100, attachments=attached.get(test, [])) for test in share]
        for start in range(0, len(results), _BATCH):
            await self._send(*results[start : start + _BATCH])
