"""The keeper and its vaults, against the stand-ins."""

import asyncio
import base64
import json
import time
from datetime import UTC, datetime, timedelta

import pytest

from testrun.adapters.kube import KubeError
from testrun.adapters.sessions import Keeper
from testrun.adapters.vaults import FileVault, SecretVault
from testrun.api.session import Session
from testrun.api.workloads import Secret
from testrun.core.session import SessionError
from tests.standins.supabase import EMAIL, PASSWORD, OAuth2, Supabase
from tests.standins.supabase.server import Answer

EXPIRED, AGEING = 4000, 3000  # the ages of tokens that last an hour
CREDENTIALS = {"email": EMAIL, "password": PASSWORD}


class OneSecret:
    """As much of the Kubernetes API as a SecretVault uses."""

    def __init__(self):
        self.data, self.version, self.immutable = None, 0, False
        self.before_write = []  # each is called once, and may raise

    def put(self, session=None, **keys):
        keys |= {"session.json": json.dumps(session)} if session else {}
        self.data = {key: base64.b64encode(value.encode()).decode() for key, value in keys.items()}
        self.version += 1

    @property
    def session(self):
        return json.loads(base64.b64decode(self.data["session.json"]))

    async def get(self, _, namespace, name):
        meta = {"name": name, "namespace": namespace, "uid": "1", "creationTimestamp": datetime.now(UTC)}
        if self.data is not None:
            return Secret.model_validate({"metadata": meta | {"resourceVersion": self.version}, "data": self.data})
        return None

    async def patch_named(self, _kind, _namespace, _name, patch, *, dry_run):
        if self.immutable and self.data | patch["data"] != self.data:
            raise KubeError(422, f"field is immutable: {patch}")
        if not dry_run:
            if self.before_write:
                self.before_write.pop(0)()
            if patch["metadata"]["resourceVersion"] != str(self.version):
                raise KubeError(409, "the object has been modified")
            self.data, self.version = self.data | patch["data"], self.version + 1


def away():
    raise KubeError(0, "no answer")


@pytest.fixture
def auth():
    with Supabase() as auth:
        yield auth
    assert auth.revoked == []


@pytest.fixture
def secret():
    return OneSecret()


@pytest.fixture
def store(auth, secret):
    return lambda session=None, **keys: secret.put(session, publishableKey=auth.publishable_key, **keys)


@pytest.fixture
async def keeper():
    async with Keeper.connect(guard=None) as keeper:
        yield keeper


def spec(url, **fields):
    return Session.model_validate({"url": url, "secretRef": {"name": "user"}} | fields)


def ask(keeper, session, vault, verify=True):
    return keeper.grant(session, vault, "https://app.test", datetime.now(UTC) + timedelta(minutes=30), verify=verify)


@pytest.fixture
def grant(keeper, auth, secret):
    def grant(verify=True, **fields):
        return ask(keeper, spec(**{"url": auth.url} | fields), SecretVault(secret, "ns", "user"), verify)

    return grant


async def failure(granting, reason, *said):
    with pytest.raises(SessionError) as caught:
        await granting
    assert caught.value.reason == reason, caught.value
    for words in said:
        assert words in str(caught.value)
    return caught.value


async def test_many_runs_at_once_share_one_refresh_which_is_saved(auth, secret, store, grant):
    store(auth.session(EXPIRED) | {"note": "kept"})
    grants = await asyncio.gather(*(grant() for _ in range(20)))
    assert {each.access_token for each in grants} == {secret.session["access_token"]} == {auth.access_tokens[1]}
    assert (auth.grants, secret.session["note"]) == (["refresh_token"], "kept")
    assert auth.refresh_tokens[secret.session["refresh_token"]].spent_at is None


async def test_a_token_that_outlasts_the_run_is_only_checked(auth, store, grant):
    store(session := auth.session(1000))
    assert (await grant(url=f"{auth.url}/auth/v1/")).access_token == session["access_token"]
    await grant(verify=False)
    assert [request.path for request in auth.requests] == ["/auth/v1/user"]


async def test_after_a_sign_out_or_with_no_session_it_signs_in(auth, secret, store, grant):
    store(**CREDENTIALS)
    first = await grant()
    auth.sign_out()
    assert first.access_token != (await grant()).access_token == secret.session["access_token"]
    assert auth.grants == ["password", "refresh_token", "password"]


async def test_a_dead_session_is_expired_and_asking_again_costs_no_request(auth, store, grant):
    store(session := auth.session(), email=EMAIL, password="wrong")
    auth.sign_out()
    causes = ("Secret user", "session_not_found", "refresh_token_not_found", "invalid_credentials")
    for _ in range(5):
        await failure(grant(), "SessionExpired", *causes)
    assert len(auth.requests) == 3
    store(session, **CREDENTIALS)
    assert (await grant()).access_token == auth.access_tokens[-1] != session["access_token"]


async def test_a_token_that_cannot_be_renewed_is_used_while_it_lives(auth, store, grant):
    store({"access_token": auth.session(AGEING)["access_token"]})
    assert "no refresh token" in (await grant()).warning
    await failure(grant(renewCommand="./sign-in"), "SessionExpired")
    store({"access_token": auth.session(3550)["access_token"]})
    await failure(grant(), "SessionExpired")
    assert (await grant(verify=False)).access_token == auth.access_tokens[-1]


async def test_a_commands_session_replaces_the_dead_one(auth, keeper, secret, store, grant):
    store(auth.session(EXPIRED) | {"note": "kept"})
    auth.sign_out()
    await failure(grant(renewCommand="./sign-in"), "SessionExpired")
    vault, new = SecretVault(secret, "ns", "user"), auth.session(AGEING)["access_token"]
    for useless in (b"", b"Done.", json.dumps({"access_token": auth.access_tokens[0]}).encode()):
        await failure(keeper.replace(spec(auth.url), vault, useless), "SessionInvalid", "renewCommand")
    await keeper.replace(spec(auth.url), vault, json.dumps({"access_token": new}).encode())
    assert (await grant(renewCommand="./sign-in")).access_token == new
    assert ("refresh_token" in secret.session, secret.session["note"]) == (False, "kept")


async def test_faults_of_the_set_up_are_named_and_cost_no_token(auth, secret, store, grant):
    await failure(grant(), "SecretNotFound")
    store()
    await failure(grant(), "SessionInvalid", "holds no session")
    store(**{"session.json": "{"})
    await failure(grant(), "SessionInvalid", "Secret user has a session that is neither JSON")
    secret.put(session := auth.session(EXPIRED))
    await failure(grant(), "SessionExpired", "no publishableKey")
    secret.put(session, anonKey="another")
    await failure(grant(), "SessionInvalid", "answered 401", "publishable key")
    store(session)
    await failure(grant(url=f"{auth.url}/rest"), "SessionInvalid", "answered 404")
    await failure(grant(provider="oauth2"), "SessionInvalid", "session.name")
    secret.immutable = True
    error = await failure(grant(), "SessionInvalid", "immutable")
    assert secret.data["session.json"][:40] not in str(error)
    assert auth.refresh_tokens[session["refresh_token"]].spent_at is None


async def test_a_token_that_could_not_be_saved_is_saved_later_and_not_used_before(auth, secret, store, grant):
    store(auth.session(EXPIRED))
    secret.before_write = [away, away]
    for _ in range(2):
        await failure(grant(), "IdentityUnavailable", "cannot be written")
    assert (await grant()).access_token == secret.session["access_token"] == auth.access_tokens[1]
    assert auth.grants == ["refresh_token"]


async def test_a_token_that_could_not_be_saved_is_saved_though_nobody_asks_again(auth, secret, store, grant):
    store(auth.session(EXPIRED))
    secret.before_write = [away]
    await failure(grant(), "IdentityUnavailable", "cannot be written")
    async with asyncio.timeout(30):
        while secret.session["access_token"] != auth.access_tokens[1]:
            await asyncio.sleep(0.05)


async def test_a_replica_that_may_not_renew_spends_no_token_but_grants_a_living_one(auth, secret, store):
    async with Keeper.connect(guard=None, may_renew=lambda: False) as keeper:
        vault = SecretVault(secret, "ns", "user")
        store(auth.session(EXPIRED))
        await failure(ask(keeper, spec(auth.url), vault), "IdentityUnavailable", "Another replica")
        store(ageing := auth.session(AGEING))
        assert (await ask(keeper, spec(auth.url), vault, verify=False)).access_token == ageing["access_token"]
    assert auth.grants == []


async def test_a_cancelled_caller_and_a_shutdown_lose_no_token(auth, secret, store):
    store(auth.session(EXPIRED))
    auth.latency, secret.before_write = 0.2, [away]
    async with Keeper.connect(guard=None) as keeper:
        asking = asyncio.create_task(ask(keeper, spec(auth.url), SecretVault(secret, "ns", "user")))
        while not auth.requests:
            await asyncio.sleep(0.01)
        asking.cancel()
    assert secret.session["access_token"] == auth.access_tokens[1]


async def test_a_session_that_the_user_put_there_meanwhile_wins_but_another_edit_does_not(auth, secret, store, grant):
    old, theirs = auth.session(EXPIRED), auth.session()
    store(old)
    secret.before_write = [lambda: store(theirs)]
    assert ((await grant()).access_token, secret.session) == (theirs["access_token"], theirs)
    store(old := auth.session(EXPIRED))
    secret.before_write = [lambda: store(old, added="key")]
    assert (await grant()).access_token == secret.session["access_token"] == auth.access_tokens[-1]
    assert "added" in secret.data


@pytest.mark.parametrize("status", [409, 429, 503])
async def test_a_provider_in_trouble_is_left_alone_and_a_running_shard_goes_on(auth, store, grant, status):
    store(auth.session(AGEING), **CREDENTIALS)
    auth.faults = [Answer(status, {"error": auth.access_tokens[0], "msg": "canary"})]
    during = await grant(verify=False)
    error = await failure(grant(), "IdentityUnavailable", f"answered {status}. If")
    assert (during.access_token, during.warning) == (auth.access_tokens[0], str(error))
    assert auth.grants == ["refresh_token"]


async def test_it_tries_again_after_the_pause_that_the_provider_asks_for(auth, store, grant):
    store(auth.session(EXPIRED))
    auth.faults = [Answer(429, {}, {"Retry-After": "2"})]
    await failure(grant(), "IdentityUnavailable")
    await asyncio.sleep(1.1)
    await failure(grant(), "IdentityUnavailable")
    await asyncio.sleep(1)
    assert (await grant()).access_token == auth.access_tokens[1]


async def test_redirects_huge_answers_and_silence_give_no_session(auth, store, grant):
    store(auth.session(EXPIRED))
    moved = Answer(307, None, {"Location": f"{auth.url}/auth/v1/token?grant_type=refresh_token"})
    huge, empty = Answer(200, {"access_token": "x" * 10**6}), Answer(200, {"hello": "world"})
    for fault in (moved, huge, empty, Answer(200, auth.session(EXPIRED))):
        auth.faults = [fault]
        await failure(grant(), "SessionInvalid")
    assert len(auth.requests) == 4
    with Supabase() as stopped:
        pass
    await failure(grant(url=stopped.url), "IdentityUnavailable", "did not answer")


@pytest.mark.parametrize("options", [{}, {"rotates": False}, {"client_secret": ""}, {"lifetime": None}])
async def test_oauth2_refreshes_and_then_signs_in(secret, grant, options):
    with OAuth2(**options) as server:
        fields = {"provider": "oauth2", "url": f"{server.url}/token", "name": "token", "scope": "openid email"}
        keys = {"clientId": server.client_id, "clientSecret": server.client_secret, **CREDENTIALS}
        secret.put(server.session(), **keys)
        for _ in range(2):
            (cookie,) = (await grant(**fields)).storage_state["cookies"]
        assert (cookie["name"], cookie["value"]) == ("token", secret.session["access_token"])
        assert server.live == {secret.session["refresh_token"]}
        secret.put(secret.session | {"expires_at": time.time() - 1}, **keys)
        server.live.clear()
        await grant(**fields)
        assert [form["grant_type"] for form in server.forms] == ["refresh_token", "refresh_token", "password"]
        assert server.forms[-1]["scope"] == "openid email"


async def test_oauth2_signs_in_as_the_client_but_never_in_a_users_place(secret, grant):
    with OAuth2() as server:
        fields = {"provider": "oauth2", "url": f"{server.url}/token", "name": "token"}
        client = {"client_id": server.client_id, "client_secret": server.client_secret}
        secret.put(**client)
        assert (await grant(**fields)).access_token == secret.session["access_token"]
        secret.put({"refresh_token": "dead"}, **client)
        await failure(grant(**fields), "SessionExpired", "invalid_grant")
        secret.put(server.session(), **client | {"client_secret": "wrong"})
        await failure(grant(**fields), "SessionInvalid", "invalid_client")


async def test_the_client_signs_in_with_its_scope_each_time_and_keeps_no_refresh_token(secret, grant):
    with OAuth2(lifetime=60, refreshes_clients=True) as server:
        fields = {"provider": "oauth2", "url": f"{server.url}/token", "name": "token", "scope": "read"}
        secret.put(clientId=server.client_id, clientSecret=server.client_secret)
        first = await grant(**fields)
        assert server.live
        assert not secret.session.get("refresh_token")
        secret.put(secret.session | {"expires_at": 1}, clientId=server.client_id, clientSecret=server.client_secret)
        assert (await grant(**fields)).access_token == secret.session["access_token"] != first.access_token
        assert server.forms == [{"grant_type": "client_credentials", "scope": "read"}] * 2


async def test_two_processes_refresh_a_file_once_through_its_link_and_keep_its_mode(auth, tmp_path):
    file, link = tmp_path / "session.json", tmp_path / "link"
    file.write_text(json.dumps(auth.session(EXPIRED) | {"anonKey": auth.publishable_key}))
    file.chmod(0o640)
    link.symlink_to(file)
    auth.latency = 0.1
    async with Keeper.connect(guard=None) as one, Keeper.connect(guard=None) as other:
        await failure(ask(one, spec(auth.url), FileVault(tmp_path / "none")), "SessionInvalid", "No such file")
        await asyncio.gather(ask(one, spec(auth.url), FileVault(link)), ask(other, spec(auth.url), FileVault(file)))
    assert auth.grants == ["refresh_token"]
    assert json.loads(file.read_text())["access_token"] == auth.access_tokens[1]
    assert (link.is_symlink(), file.stat().st_mode & 0o777, sorted(tmp_path.iterdir())) == (True, 0o640, [link, file])
