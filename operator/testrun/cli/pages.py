"""The dashboard and reports, served on this computer for a browser."""

import asyncio
import contextlib
import signal
import sys
import threading
import webbrowser
from collections.abc import AsyncIterator

from testrun.cli import files
from testrun.cli.running import Cluster
from testrun.server.forwarder import Forwarder, forwarding


@contextlib.asynccontextmanager
async def _until_interrupted(cluster: Cluster, port: int) -> AsyncIterator[Forwarder]:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with forwarding(cluster.api, port) as local:
        yield local
        print("It is served until you press Ctrl-C.", file=sys.stderr)
        await stop.wait()


def _offer(url: str, *, browser: bool) -> None:
    print(url, flush=True)
    if browser:  # some browsers do not return until they are closed
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()


async def dashboard(cluster: Cluster, run: str | None, port: int, *, browser: bool) -> None:
    path = f"/runs/{cluster.namespace}/{(await cluster.run(run)).uid}" if run else "/"
    async with _until_interrupted(cluster, port) as local:
        _offer(local.url(path), browser=browser)


async def report(cluster: Cluster, run: str | None, port: int, *, browser: bool) -> None:
    detail = await files.stored(cluster, run)
    async with _until_interrupted(cluster, port) as local:
        _offer(await local.report(detail.namespace, detail.uid), browser=browser)
