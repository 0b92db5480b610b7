import asyncio
import weakref
from contextlib import aclosing
from contextvars import ContextVar, copy_context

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


async def test_a_key_that_had_news_gives_up_its_turn():
    steps, served = asyncio.Queue(), [f"served-{n}" for n in range(1000)]

    async with aclosing(WorkQueue(steps.put, at_once=10, spacing=0.2)) as queue:
        for key in (*served, "last"):
            queue.add_after(key, 1)
        await asyncio.sleep(1)
        for key in served:
            queue.add(key)
        async with asyncio.timeout(30):  # their turns would take 200 s
            while await steps.get() != "last":
                pass


async def test_neither_a_step_nor_its_timer_keeps_the_context_of_whoever_asked():
    class Body:
        pass

    cause, steps = ContextVar("cause"), asyncio.Queue()

    async def step(key):
        await steps.put(key)
        return 3600

    def handler(body):
        cause.set(body)
        queue.add("now")
        queue.add_after("later", 3600)
        return weakref.ref(body)

    async with aclosing(WorkQueue(step, at_once=1)) as queue:
        body = copy_context().run(handler, Body())
        assert await steps.get() == "now"
        assert body() is None
