import asyncio
from contextlib import aclosing

from testrun.adapters.workqueue import WorkQueue


async def test_keys_that_poll_take_turns_and_news_does_not_wait_for_one():
    steps = asyncio.Queue()

    async with aclosing(WorkQueue(steps.put, at_once=10, spacing=3600)) as queue:
        for key in ("first", "second", "third"):
            queue.add_after(key, 1)
        assert await steps.get() == "first"
        queue.add("third")
        assert await steps.get() == "third"
        assert steps.empty()
