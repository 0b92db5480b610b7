import asyncio
import json
import logging

from aiohttp import web

from testrun.adapters import jsonlog
from testrun.adapters.workqueue import WorkQueue
from testrun.server.serving import serving
from tests.unit.builders import run


async def test_a_failed_step_is_one_line_that_names_its_own_run(caplog):
    async def step(name):
        jsonlog.about(run(name))
        await asyncio.sleep(0)
        raise ValueError('two\n"lines"')

    caplog.handler.setFormatter(jsonlog.Formatter())
    queue = WorkQueue(step, at_once=2)
    queue.add("a")
    queue.add("b")
    await asyncio.sleep(0.05)
    await queue.aclose()
    logging.getLogger("testrun").warning("about nothing")

    lines = [json.loads(line) for line in caplog.text.splitlines()]
    assert [line.get("run") for line in lines] == ["a", "b", None]
    assert lines[0]["exception"].endswith('two\n"lines"')


async def test_a_malformed_header_is_not_quoted(caplog):
    caplog.handler.setFormatter(jsonlog.Formatter())
    async with serving(web.Application(), 0, "127.0.0.1") as port:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(b"GET /healthz HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer hunter2\r\r\n\r\n")
        await reader.read()
        writer.close()
    assert ("BadHttpMessage" in caplog.text, "hunter2" in caplog.text) == (True, False)
