"""What a replica that does not lead asks of the leader, and of Kubernetes."""

import asyncio
from contextlib import AsyncExitStack, aclosing
from types import SimpleNamespace

import aiohttp
import pytest
from aiohttp import web

from testrun.adapters.kube import KubeError
from testrun.api.exchange import ApiError
from testrun.controller.cache import Cache
from testrun.controller.listing import Listing
from testrun.controller.news import News
from testrun.core import tokens
from testrun.server.relay import Relay
from testrun.server.serving import serving
from tests.unit.builders import SETTINGS, project

FOLLOWER = SimpleNamespace(cache=None)


async def test_a_follower_wakes_the_leader_and_a_runner_cannot():
    woken, app = asyncio.Queue(), web.Application()
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        leaders = News(SimpleNamespace(cache=Cache(), wake=woken.put_nowait), None, 0, b"key")
        leaders.add_to(app)
        port = await enter(serving(app, 0, "127.0.0.1"))
        relay = await enter(Relay.connect(SimpleNamespace(leader="127.0.0.1")))
        followers = await enter(aclosing(News(FOLLOWER, relay, port, b"key")))

        http, runners = await enter(aiohttp.ClientSession()), f"Bearer {tokens.for_run(b'key', 'own')}"
        refused = await http.post(f"http://127.0.0.1:{port}/replicas/v1/news/own", headers={"Authorization": runners})
        assert refused.status == 401
        for news, uid in ((followers, "there"), (leaders, "here")):
            news.tell(uid)
            assert await asyncio.wait_for(woken.get(), 30) == uid


class Projects:
    def __init__(self):
        self.listings, self.away = 0, False

    async def readable(self, *_):
        if self.away:
            raise KubeError(0, "no answer")
        return [None]

    async def find(self, *_):
        self.listings += 1
        return [project()]


async def test_a_follower_lists_projects_only_when_asked_and_once_for_many():
    listing = Listing(SimpleNamespace(kube=(kube := Projects()), settings=SETTINGS), FOLLOWER, seconds=600)
    await asyncio.sleep(0)
    assert kube.listings == 0
    answers = [*await asyncio.gather(listing.projects(), listing.projects()), await listing.projects()]
    assert (answers, kube.listings) == ([[project()]] * 3, 1)


async def test_a_list_that_has_expired_is_not_served_while_kubernetes_is_away():
    listing = Listing(SimpleNamespace(kube=(kube := Projects()), settings=SETTINGS), FOLLOWER, seconds=0)
    assert await listing.projects() == [project()]
    kube.away = True
    with pytest.raises(ApiError, match="did not list"):
        await listing.projects()
    kube.away = False
    assert await listing.projects() == [project()]
