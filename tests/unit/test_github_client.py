"""The client against a host that is slow, or that answers without bound."""

import asyncio
import gzip

import pytest
from aiohttp import web

from testrun.adapters.github import bounds, client
from testrun.adapters.github.client import GitHub, GitHubError
from testrun.core.credentials import App, Token
from testrun.server.serving import serving
from tests.standins import github as standin
from tests.unit.builders import project

LARGE = b" " * bounds.MAX_BYTES + b"{}"


def settings(url):
    return project(github={"apiURL": url}).spec.github


def answering(**answer):
    async def handle(_):
        return web.Response(content_type="application/json", **answer)

    app = web.Application()
    app.router.add_get("/repos/{path:.*}", handle)
    return serving(app, 0, "127.0.0.1")


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        ({"body": LARGE}, "larger than"),
        ({"body": LARGE, "status": 500}, "larger than"),
        ({"body": LARGE, "status": 301, "headers": {"Location": "/healthz"}}, "larger than"),
        ({"body": gzip.compress(b"{}"), "headers": {"Content-Encoding": "gzip"}}, "compressed"),
    ],
)
async def test_an_answer_without_bound_is_refused(answer, said):
    async with answering(**answer) as port, GitHub.connect(guard=None) as github:
        with pytest.raises(GitHubError, match=said):
            await github.repository(settings(f"http://127.0.0.1:{port}"), Token("token")).call("GET", "")


async def test_an_archive_may_be_larger():
    async with answering(body=LARGE) as port, GitHub.connect(guard=None) as github:
        repository = github.repository(settings(f"http://127.0.0.1:{port}"), Token("token"))
        assert sum([len(chunk) async for chunk in repository.tarball("main")]) == len(LARGE)


async def test_nobody_waits_for_a_slow_clone_token_and_all_get_it_later(monkeypatch):
    monkeypatch.setattr(client, "_CLONE_TOKEN_WITHIN", 0.05)
    with standin.GitHub(latency=0.2) as host:
        host.create_repository("acme/shop", private=True)
        async with GitHub.connect(guard=None) as github, asyncio.timeout(30):
            repository = github.repository(settings(host.api_url), App(str(host.app_id), host.private_key))

            async def ask():
                return await asyncio.gather(*(repository.clone_token() for _ in range(40)), return_exceptions=True)

            tokens = await ask()
            assert all(isinstance(each, client.NotYetError) and each.passes for each in tokens)
            while not all(isinstance(each, str) for each in tokens):
                await asyncio.sleep(0.05)
                tokens = await ask()
        assert set(tokens) == host.tokens.keys()
        assert len(host.tokens) == 1
