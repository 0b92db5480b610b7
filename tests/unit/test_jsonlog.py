import asyncio
import json
import logging

from testrun.adapters import jsonlog
from testrun.adapters.workqueue import WorkQueue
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
