"""What those who cannot sign a delivery can cost the webhook."""

import asyncio
import base64
import json
from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from testrun.api.project import WEBHOOK_ROUTE
from testrun.webhook import signers
from testrun.webhook.context import Context
from testrun.webhook.dispatcher import Dispatcher
from testrun.webhook.receiver import Receiver
from testrun.webhook.unproven import Unproven
from tests.standins.github import signed
from tests.unit.served import serve

PROJECTS = 20


class Objects(dict):
    def __init__(self):
        self.secrets_read, self.forbidden = [], set()

    def _require(self, plural):
        if plural in self.forbidden:
            raise web.HTTPForbidden

    def items(self):
        self._require("testprojects")
        return super().items()

    def get(self, key):
        self._require(key[0])
        self.secrets_read += [key[2]] if key[0] == "secrets" else []
        return super().get(key)


@pytest.fixture
async def webhook(tmp_path, monkeypatch):
    monkeypatch.setattr(signers, "_SURVEY_EVERY", 1.0)
    async with serve(tmp_path, namespaces=["shop"], bad_signatures_per_minute=1000) as served:
        served.kubernetes.objects = objects = Objects()

        def add(name, secret, repository=None):
            served.add_project(name, github={"repository": f"acme/{repository or name}", "secretRef": {"name": name}})
            data = {"webhookSecret": base64.b64encode(secret.encode()).decode()}
            served.kubernetes.add("secrets", "shop", name, data=data)

        for number in range(PROJECTS):
            add(f"p{number}", f"secret {number}")
        context = Context(
            settings=served.settings, kube=await served.kube_with(), github=None, database=served.database
        )
        deciding = asyncio.create_task((dispatcher := Dispatcher(context)).decide())
        async with TestClient(TestServer(Receiver(context, dispatcher).application())) as http:

            async def send(repository, secret):
                """The projects that got it, or the status of a refusal."""
                headers, body = signed("star", {"repository": {"full_name": f"acme/{repository}"}}, secret)
                answer = await http.post(WEBHOOK_ROUTE, headers=headers, data=body)
                return (
                    [each["project"] for each in json.loads(await answer.read())["results"]]
                    if answer.ok
                    else answer.status
                )

            yield SimpleNamespace(add=add, send=send, secrets_read=objects.secrets_read, forbidden=objects.forbidden)
        deciding.cancel()
        await asyncio.wait([deciding])


async def test_a_delivery_to_the_app_wide_route_reads_only_its_repositorys_secrets(webhook):
    assert await webhook.send("p1", "secret 1") == ["shop.p1"]
    webhook.add("twin", "secret 2", "p2")
    webhook.add("intruder", "guessed", "p2")
    await asyncio.sleep(0.15)
    webhook.secrets_read.clear()
    assert await webhook.send("p2", "secret 2") == ["shop.p2", "shop.twin"]
    assert sorted(webhook.secrets_read) == ["intruder", "p2", "twin"]
    assert await webhook.send("p2", "secret 3") == [None]


async def test_bad_signatures_share_their_reads_and_a_changed_secret_counts_at_once(webhook):
    assert await webhook.send("p1", "wrong") == 401
    webhook.add("p1", "new")
    flood = []
    for number in range(10):
        flood.append(asyncio.create_task(webhook.send("p1", f"wrong {number}")))
        await asyncio.sleep(0.05)
    assert await webhook.send("p1", "secret 1") in ([None], 401)
    assert await webhook.send("p1", "new") == ["shop.p1"]
    assert await asyncio.gather(*flood) == [401] * 10
    assert webhook.secrets_read.count("p7") <= 3


@pytest.mark.parametrize("plural", ["secrets", "testprojects"])
async def test_a_signed_delivery_is_not_ignored_while_kubernetes_forbids_reading(webhook, plural):
    assert await webhook.send("p1", "secret 1") == ["shop.p1"]
    webhook.forbidden.add(plural)
    await asyncio.sleep(0.15)
    assert await webhook.send("p1", "secret 1") == 503
    webhook.forbidden.clear()
    await asyncio.sleep(0.15)
    assert await webhook.send("p1", "secret 1") == ["shop.p1"]


async def test_the_largest_unproven_body_makes_room_and_room_comes_back():
    unproven, arrived, done = Unproven(room=1000), asyncio.Queue(), asyncio.Event()

    async def handle(request):
        async with unproven.holding(request) as body:
            arrived.put_nowait(None)
            await done.wait()
            return web.Response(body=body.read())

    app = web.Application()
    app.router.add_post("/", handle)
    async with TestClient(TestServer(app)) as http:
        waiting = []
        for size in (300, 600, 200):
            waiting.append(asyncio.ensure_future(http.post("/", data=b"x" * size)))
            await arrived.get()
        assert (await waiting.pop(1)).status == 503
        done.set()
        assert [len(await answer.read()) for answer in await asyncio.gather(*waiting)] == [300, 200]
        assert [(await http.post("/", data=b"x" * size)).status for size in (1001, 1000)] == [503, 200]
