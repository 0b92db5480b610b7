import ssl

import httpx
import pytest

from tests.standins.github import GitHub, RateLimits, spec

NO_CAS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # the stand-in speaks plain HTTP, and loading CAs is slow


@pytest.fixture
def github(request):
    with GitHub(**getattr(request, "param", {"rate_limits": RateLimits.off()})) as github:
        yield github
    assert github.violations == []


@pytest.fixture
def repo(github):
    repo = github.create_repository("acme/shop", private=True)
    repo.commit({"README.md": "A shop\n", "src/cart.ts": "export const cart = [];\n"})
    return repo


@pytest.fixture
def sha(repo):
    return repo.find("main").sha


@pytest.fixture
def connect(github):
    """Makes clients that hold every successful answer against GitHub's description."""

    def check(response):
        if response.is_success:
            response.read()
            operation, _ = spec.route(response.request.method, response.url.path.removeprefix("/api/v3"))
            assert spec.answer_errors(operation, response.json()) == []

    clients = []

    def connect(token=None, path=""):
        headers = {"X-GitHub-Api-Version": "2022-11-28"} | ({"Authorization": f"Bearer {token}"} if token else {})
        options = {"event_hooks": {"response": [check]}, "transport": httpx.HTTPTransport(verify=NO_CAS)}
        clients.append(httpx.Client(base_url=github.api_url + path, headers=headers, **options))
        return clients[-1]

    yield connect
    for client in clients:
        client.close()


@pytest.fixture
def as_app(github, connect):
    return connect(github.app.jwt())


@pytest.fixture
def mint(as_app, repo):
    url = as_app.get("/repos/acme/shop/installation").json()["access_tokens_url"]
    return lambda **body: as_app.post(url, json=body)


@pytest.fixture
def api(connect, mint):
    return connect(mint().json()["token"], "/repos/acme/shop")


@pytest.fixture
def violation(github):
    """Asserts that a response is a refusal, recorded as the client's fault."""

    def violation(response, status, text):
        assert response.status_code == status
        assert text in github.violations.pop()

    return violation
