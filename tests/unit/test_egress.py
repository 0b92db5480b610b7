"""Where the operator sends requests for a tenant. Every server here is the test's own, on loopback."""

import asyncio
import socket
import ssl
from types import SimpleNamespace

import httpx
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from testrun.adapters import identity
from testrun.adapters.egress import NAMESPACE, ForbiddenError, Guard
from testrun.api.session import Session
from testrun.core import egress
from testrun.core.account import Account
from testrun.core.session import SessionError, Tokens


@pytest.mark.parametrize(
    ("host", "is_own"),
    [
        ("auth.shop", True),
        ("Auth.shop.svc", True),
        ("auth.shop.svc.k8s.example.", True),
        ("auth.blog.svc", False),
        ("auth", False),
        ("auth.shop.svc.other.example", False),
        ("auth.shop.example", False),
        ("10-0-0-1.shop.pod.k8s.example", False),
        ("blog.svc.auth.shop", False),
        (".shop.svc", False),
        ("192.0.2.1", False),
    ],
)
def test_a_namespaces_services_are_known_by_their_names(host, is_own):
    domain = egress.cluster_domain("search ops.svc.k8s.example svc.k8s.example k8s.example\noptions ndots:5\n")
    assert egress.own_service(host, "shop", domain) == ("auth.shop.svc.k8s.example" if is_own else None)


def test_only_https_and_listed_hosts_are_open_to_all():
    listed = ["Auth.example"]
    assert egress.is_open("https", "any.example", [])
    assert egress.is_open("http", "auth.example", listed)
    assert not any(egress.is_open("http", host, listed) for host in ("auth.example.org", "x.auth.example", "::1"))


@pytest.fixture
async def server(monkeypatch):
    """Every Service leads to it. One named `alias` is an ExternalName."""
    hosts = []

    async def answer(request):
        hosts.append(request.host.rpartition(":")[0])
        if "to" in request.query:
            raise web.HTTPFound(request.query["to"])
        return web.json_response({"access_token": "new"})

    async def resolve(name, *_, **__):
        canonical = "elsewhere.example" if name.startswith("alias.") else name.removesuffix(".")
        return [(socket.AF_INET, socket.SOCK_STREAM, 0, canonical, ("127.0.0.1", 0))]

    app = web.Application()
    app.router.add_route("*", "/", answer)
    async with TestServer(app) as listening:
        monkeypatch.setattr(asyncio.get_running_loop(), "getaddrinfo", resolve)
        yield SimpleNamespace(hosts=hosts, url=lambda host: f"http://{host}:{listening.port}/")


async def test_a_session_is_renewed_only_at_its_own_namespaces_service(server):
    async with identity.client(Guard([])) as http:

        async def renew(host, namespace="shop"):
            spec = Session(provider="oauth2", url=server.url(host), secret_ref={"name": "user"}, name="token")
            return await identity.Providers(http).tokens(spec, Account(Tokens()), {"grant_type": "password"}, namespace)

        assert (await renew("auth.shop.svc")).access_token == "new"
        for host in ("127.0.0.1", "localhost", "auth.blog.svc", "alias.shop.svc"):
            with pytest.raises(SessionError, match="plainHTTPHosts") as refusal:
                await renew(host)
            assert refusal.value.reason == "SessionInvalid"
    assert server.hosts == ["auth.shop.svc"]


async def test_a_redirect_is_held_to_the_same_rules(server):
    async with httpx.AsyncClient(transport=Guard(["127.0.0.1"]), follow_redirects=True) as http:
        listed = server.url("127.0.0.1")
        assert (await http.get(listed, params={"to": listed})).json() == {"access_token": "new"}
        with pytest.raises(ForbiddenError):
            await http.get(listed, params={"to": server.url("auth.blog.svc")}, extensions={NAMESPACE: "shop"})
    assert server.hosts == ["127.0.0.1"] * 3


async def test_https_reaches_no_server_without_a_trusted_certificate(tmp_path):
    pem = tmp_path / "own.pem"
    names = ["-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", pem, "-out", pem]
    made = await asyncio.create_subprocess_exec("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", *names)
    assert await made.wait() == 0
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    listening = TestServer(web.Application())
    await listening.start_server(ssl=tls)
    async with listening, httpx.AsyncClient(transport=Guard([])) as http:
        with pytest.raises(httpx.ConnectError, match="CERTIFICATE_VERIFY_FAILED"):
            await http.get(f"https://127.0.0.1:{listening.port}/")
