"""The request to stop the process."""

import asyncio
import signal

_asked = asyncio.Event()


def listen() -> None:
    for each in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(each, _asked.set)


async def stopped() -> None:
    await _asked.wait()
