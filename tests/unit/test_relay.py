"""A follower's requests to the leader, and a server that is told to stop."""

import asyncio
from contextlib import AsyncExitStack
from types import SimpleNamespace

import aiohttp
import pytest
from aiohttp import web

from testrun.server import proxied
from testrun.server.relay import Relay
from testrun.server.serving import serving


def application(name):
    async def echo(request):
        said = f"{name} {request.raw_path} {request.host} {request.cookies.get('key')} {await request.text()}"
        response = web.Response(status=303, text=said, content_type="text/html", headers={"Location": "/next"})
        response.set_cookie("a", "1")
        response.set_cookie("b", "2")
        return response

    async def break_off(request):
        response = web.StreamResponse()
        await response.prepare(request)
        await response.write(b"half")
        request.transport.close()
        return response

    async def follow(request):
        response = web.StreamResponse()
        await response.prepare(request)
        while request.transport:
            await asyncio.sleep(0.05)
        return response

    app = web.Application()
    app.router.add_get("/leader/log", follow)
    app.router.add_get("/leader/broken", break_off)
    app.router.add_post("/{path:.*}", echo)
    app.on_response_prepare.append(proxied.disguise)
    return app


@pytest.fixture
async def pair():
    async with AsyncExitStack() as stack:
        port = await stack.enter_async_context(serving(application("leader"), 0, "127.0.0.1"))
        election, app = SimpleNamespace(leading=False, leader="127.0.0.1"), application("follower")
        relay = await stack.enter_async_context(Relay.connect(election))
        relay.add_to(app, port, lambda request: request.path.startswith("/leader"))
        follower = await stack.enter_async_context(serving(app, 0, "127.0.0.1"))
        http = await stack.enter_async_context(aiohttp.ClientSession())

        async def post(path, port=follower, **headers):
            headers |= {"Host": "ci.example", "Cookie": "key=k"}
            url = f"http://127.0.0.1:{port}{path}"
            answer = await http.post(url, data="body", headers=headers, allow_redirects=False)
            return (
                answer.status,
                await answer.text(),
                sorted(each for each in answer.headers.items() if each[0] != "Date"),
            )

        yield SimpleNamespace(election=election, post=post, leader=port, http=http, url=f"http://127.0.0.1:{follower}")


@pytest.mark.parametrize("headers", [{}, {"X-Forwarded-Uri": "/api/v1/namespaces/ops/services/api/proxy"}])
async def test_a_relayed_answer_is_the_leaders_own(pair, headers):
    answer = await pair.post("/leader/a%2Fb?q=%26", **headers)
    assert answer[:2] == (303, "leader /leader/a%2Fb?q=%26 ci.example k body")
    assert answer == await pair.post("/leader/a%2Fb?q=%26", pair.leader, **headers)
    assert (await pair.post("/anyone"))[1].startswith("follower")


async def test_a_request_waits_for_an_election(pair):
    pair.election.leader = None
    asking = asyncio.create_task(pair.post("/leader"))
    await asyncio.sleep(0.2)
    assert not asking.done()
    pair.election.leading = True
    assert (await asking)[1] == "follower /leader ci.example k body"


async def test_an_answer_that_broke_off_does_not_look_whole(pair):
    with pytest.raises(aiohttp.ClientPayloadError):
        await (await pair.http.get(f"{pair.url}/leader/broken")).read()


async def test_a_stream_is_cut_off_when_its_replica_stops_leading(pair):
    pair.election.leading = True
    answer = await pair.http.get(f"{pair.url}/leader/log")
    pair.election.leading = False
    with pytest.raises(aiohttp.ClientPayloadError):
        await asyncio.wait_for(answer.read(), 30)


async def test_a_server_that_stops_reads_the_rest_of_a_request():
    stack = AsyncExitStack()
    port = await stack.enter_async_context(serving(application("server"), 0, "127.0.0.1", drain=30))
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(b"POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 10\r\nExpect: 100-continue\r\n\r\nfirst")
    await reader.readuntil(b"\r\n\r\n")
    stopping = asyncio.create_task(stack.aclose())
    await asyncio.sleep(0.2)
    writer.write(b" last")
    answer = await reader.read()
    await stopping
    writer.close()
    assert b"Connection: close" in answer
    assert answer.endswith(b"first last")
