"""Starts the operator. Every replica serves runners and people, and one leads."""

import re
from contextlib import AsyncExitStack, aclosing
from functools import partial

from aiohttp import web
from prometheus_client import start_http_server

from testrun.adapters import signals
from testrun.adapters.access import Access
from testrun.adapters.artifacts import Artifacts
from testrun.adapters.caches import Caches
from testrun.adapters.database import keys
from testrun.adapters.replica import Replica
from testrun.adapters.sessions import RENEWAL_SECONDS, Keeper
from testrun.adapters.vaults import SecretVault
from testrun.adapters.workqueue import WorkQueue
from testrun.api.settings import Settings
from testrun.controller.cache import Cache
from testrun.controller.context import Context
from testrun.controller.leading import Leader
from testrun.controller.listing import Listing
from testrun.controller.news import News
from testrun.server import app, reports
from testrun.server.backend import Backend
from testrun.server.caches import CacheEndpoint
from testrun.server.gate import Gate
from testrun.server.relay import Relay
from testrun.server.runners import RUN_ROUTE, RunnerEndpoint
from testrun.server.serving import serving

PORT, API_PORT, REPORTS_PORT, METRICS_PORT = 8080, 8082, 8083, 9090
_SESSION_ROUTE = re.compile(re.escape(f"{RUN_ROUTE}/session"))
_LOG_OR_SIGN_IN_ROUTE = re.compile(r".*/\{run\}/logs?|/sign-in")


def _is_on(route: re.Pattern[str], request: web.Request) -> bool:
    resource = request.match_info.route.resource
    return bool(resource and route.fullmatch(resource.canonical))


async def _serve_runners(context: Context, caches: Caches, leader: Leader, relay: Relay, stack: AsyncExitStack) -> None:
    news = await stack.enter_async_context(aclosing(News(leader, relay, PORT, context.token_key)))
    endpoint = RunnerEndpoint(
        context.database,
        context.store,
        context.token_key,
        context.keeper,
        vault_of=lambda run, session: SecretVault(context.kube, run.metadata.namespace, session.secret_ref.name),
        on_news=news.tell,
    )
    application = CacheEndpoint(caches, endpoint.open_run).add_to(endpoint.application())
    news.add_to(application)
    relay.add_to(application, PORT, partial(_is_on, _SESSION_ROUTE))
    await stack.enter_async_context(serving(application, PORT, drain=10))


async def _serve_people(context: Context, leader: Leader, relay: Relay, stack: AsyncExitStack) -> None:
    backend = Backend(
        settings=context.settings,
        kube=context.kube,
        github=context.github,
        database=context.database,
        store=context.store,
        access=Access(context.kube),
        key=context.token_key,
        projects=Listing(context, leader).projects,
        analyses=context.analyses,
    )
    gate = Gate(backend)

    def needs_leader(request: web.Request) -> bool:
        """It has the logs that still grow, and the tokens that cookies stand for."""
        return gate.cookie in request.cookies or _is_on(_LOG_OR_SIGN_IN_ROUTE, request)

    application = app.application(gate)
    relay.add_to(application, API_PORT, needs_leader)
    await stack.enter_async_context(serving(application, API_PORT, drain=3))
    await stack.enter_async_context(serving(reports.application(gate), REPORTS_PORT, drain=3))


async def run(settings: Settings) -> None:
    async with Replica.start(settings) as replica, AsyncExitStack() as stack:
        election = replica.election
        may_renew = partial(election.undisputed_for, RENEWAL_SECONDS)
        context = Context(
            settings=settings,
            kube=replica.kube,
            github=replica.github,
            keeper=await stack.enter_async_context(Keeper.connect(replica.new_guard(), may_renew)),
            database=replica.database,
            store=Artifacts(settings.artifacts),
            cache=Cache(),
            token_key=await replica.database.write(keys.token_key),
        )
        caches = Caches(context.store, settings.cache_size)
        leader, relay = Leader(context, caches), await stack.enter_async_context(Relay.connect(election))
        await _serve_runners(context, caches, leader, relay, stack)
        if settings.api_enabled:
            await _serve_people(context, leader, relay, stack)
        start_http_server(METRICS_PORT)
        (await stack.enter_async_context(aclosing(WorkQueue(leader.drop_stale_spools, at_once=1)))).add("spools")

        async with election.standing():
            async with election.whenever_leading(leader.lead):
                await signals.stopped()
            await context.keeper.finish()  # or the next leader could spend a refresh token again
