"""Starts the sidecar."""

import asyncio
from contextlib import AsyncExitStack, aclosing
from datetime import UTC, datetime

from prometheus_client import start_http_server

from testrun.adapters import signals
from testrun.adapters.database import deliveries
from testrun.adapters.replica import Replica
from testrun.adapters.workqueue import WorkQueue
from testrun.api.settings import Settings
from testrun.core import redelivery
from testrun.server.serving import serving
from testrun.webhook.catchup import catch_up
from testrun.webhook.context import Context
from testrun.webhook.dispatcher import Dispatcher
from testrun.webhook.receiver import Receiver

PORT = 8081
METRICS_PORT = 9091
_UNTIL_ROUTABLE = 10.0  # what GitHub redelivers before the Service leads here is lost again


async def run(settings: Settings) -> None:
    async with Replica.start(settings) as replica, AsyncExitStack() as stack:
        context = Context(settings, replica.kube, replica.github, replica.database)

        async def look_back(_: str) -> float:
            await catch_up(context)
            # The log outlasts GitHub's own, or a delivery that was refused would look missed.
            kept = max(settings.retention, redelivery.REACH)
            await context.database.write(deliveries.remove_before, datetime.now(UTC) - kept)
            return redelivery.INTERVAL.total_seconds()

        async def lead() -> None:
            async with aclosing(WorkQueue(look_back, at_once=1)) as upkeep:
                asyncio.get_running_loop().call_later(_UNTIL_ROUTABLE, upkeep.add, "missed deliveries")
                await dispatcher.decide()

        dispatcher = Dispatcher(context)
        await stack.enter_async_context(replica.election.standing())
        await stack.enter_async_context(replica.election.whenever_leading(lead))
        # It stops first, so that the deliveries under way are decided before the Lease is given back.
        await stack.enter_async_context(serving(Receiver(context, dispatcher).application(), PORT, drain=10))
        start_http_server(METRICS_PORT)
        await signals.stopped()
