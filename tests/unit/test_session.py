"""Reading a session, deciding when to renew it, and what browsers get of it."""

import base64
import codecs
import json
from urllib.parse import quote

import jwt
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from testrun.api.session import Session
from testrun.core import account, storagestate
from testrun.core.session import SessionError, Tokens, is_service_key, lives, renewal_due
from testrun.runner.redaction import Redactor
from tests.unpacking import sightings

NOW = 1_800_000_000


def signed(**claims):
    return jwt.encode(claims, "k" * 32)


def spec(**fields):
    return Session.model_validate({"url": "https://abc.supabase.co", "secretRef": {"name": "user"}} | fields)


def keys(session, /, **others):
    return {"session.json": json.dumps(session).encode()} | {name: value.encode() for name, value in others.items()}


ACCESS, SERVICE = signed(iat=NOW, exp=NOW + 3600), signed(role="service_role")
SESSION = {"access_token": ACCESS, "refresh_token": "refresh-canary", "user": {"name": "Zoë 🙂"}}
TOKENS = Tokens(ACCESS, "refresh-canary", NOW, NOW + 3600, SESSION["user"])
TEXT = json.dumps(SESSION, indent=2, ensure_ascii=False)
COOKIE = b"base64-" + base64.urlsafe_b64encode(TEXT.encode()).rstrip(b"=")
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=4,
)


@pytest.mark.parametrize(
    "saved",
    [
        TEXT.encode(),
        codecs.BOM_UTF8 + TEXT.replace("\n", "\r\n").encode() + b"\r\n",
        COOKIE + b"\n",
        COOKIE[:100] + b"\r\n" + COOKIE[100:],
        quote(TEXT).encode(),
        TEXT.replace("access_token", "accessToken").replace("refresh_token", "REFRESH-TOKEN").encode(),
        json.dumps({"session": SESSION, "user": {}}).encode(),
    ],
)
@pytest.mark.parametrize("key", ["session.json", "SESSION"])
def test_a_session_reads_and_is_saved_the_same_however_it_was_copied(key, saved):
    assert account.read({key: saved, "logo.png": b"\xff"}).tokens == TOKENS
    successor = Tokens("opaque", "next", NOW, NOW + 60)
    name, value = account.rewritten({key: saved}, successor)
    assert (name, account.read({name: value}).tokens) == (key, successor)
    assert b"refresh-canary" not in value


@given(
    st.lists(st.binary() | st.sampled_from([b"{}", b"{", b'{"level": "info"}'])),
    st.sampled_from([TEXT.encode(), COOKIE]),
)
def test_a_commands_session_is_found_after_any_log(log, session):
    assert account.produced(b"\r\n".join([*log, session, b""]), NOW) == TOKENS


def test_credentials_are_keys_or_fields_and_keys_win():
    inside = {"anon_key": "inner", "Username": "a@example.com", "client-id": "app", "serviceRoleKey": SERVICE}
    stored = keys(inside, NEXT_PUBLIC_SUPABASE_ANON_KEY="\ufeffouter\n", password=" pass word \r\n")
    assert account.read(stored) == account.Account(Tokens(), "outer", "a@example.com", " pass word ", "app")
    assert account.service_key(stored) == SERVICE
    assert account.service_key({"SUPABASE_SERVICE_ROLE_KEY": b"sb_secret_x\n", "session": b"{"}) == "sb_secret_x"
    assert account.service_key(keys(SESSION)) is None


@pytest.mark.parametrize("expiry", [NOW, str(NOW), NOW * 1000, "2027-01-15T08:00:00Z"])
def test_an_opaque_tokens_expiry_comes_from_the_json_and_a_jwts_from_itself(expiry):
    fields = {"expires_at": expiry, "expires_in": "60"}
    assert account.tokens_of({"access_token": "opaque"} | fields) == Tokens("opaque", "", NOW - 60, NOW)
    assert account.tokens_of(SESSION | fields) == TOKENS


@pytest.mark.parametrize(
    ("stored", "said"),
    [
        ({"session": b'{\n"access_token": canary}'}, "line 2"),
        ({"session": COOKIE[:-40]}, "whole `base64-` cookie"),
        ({"session": TEXT.encode("utf-16")}, "save it as UTF-8"),
        (keys(["canary"]), "not a JSON object"),
        (keys({"access_token": "Bearer canary"}), "copy it again"),
        (keys({"access_token": "canary", "expires_at": "canary"}), "expires_at"),
        (keys({"refresh_token": 5}), "not a string"),
        (keys({"refresh_token": "canary", "refreshToken": "other"}), "keep one"),
        (keys(SESSION, session="{}"), "keep one"),
        (keys({"access_token": SERVICE}), "service-role key as its access token"),
        (keys(SESSION, anonKey="sb_secret_canary"), "service-role key as its publishable key"),
    ],
)
def test_a_malformed_secret_is_explained_and_not_quoted(stored, said):
    with pytest.raises(account.MalformedError, match=said) as caught:
        account.read(stored)
    assert "canary" not in str(caught.value)


FIELDS = st.sampled_from([*SESSION, "expires_at", "expires_in", "issued_at", "session", "password", "anonKey"])


@given(st.binary() | st.dictionaries(FIELDS, JSON).map(lambda fields: json.dumps(fields).encode()))
def test_any_content_is_explained_or_can_be_used_and_saved_over(content):
    stored = {"session": content}
    try:
        tokens = account.read(stored).tokens
    except account.MalformedError:
        return
    storagestate.grant(spec(), "https://app.test", tokens)
    assert account.read(dict([account.rewritten(stored, TOKENS)])).tokens == TOKENS


@given(st.dictionaries(st.text().map("x{}x".format), JSON))
def test_saving_keeps_all_else(others):
    others |= {"password": "kept", "provider_token": "kept"}
    saved = json.loads(account.rewritten(keys(others | SESSION), Tokens("new"))[1])
    assert json.dumps(saved) == json.dumps(others | {"access_token": "new"})


def test_only_credentials_and_the_publishable_key_may_enter_a_pod():
    assert all(map(account.may_enter_pod, ["email", "USERNAME", "password", "SUPABASE_ANON_KEY", "publishable-key"]))
    kept_out = ["session", "Session.JSON", "session.bak", "refresh_token", "clientSecret", "SERVICE_ROLE_KEY"]
    assert not any(map(account.may_enter_pod, kept_out))


def test_service_keys_are_recognised():
    assert all(map(is_service_key, [f"\ufeff{SERVICE}\r\n".encode(), b"sb_secret_abc"]))
    assert not any(map(is_service_key, [signed(role="anon").encode(), b"sb_publishable_abc", b"\xff.\xff.", b""]))


@pytest.mark.parametrize(
    ("age", "run", "due"),
    [(1000, 1800, False), (1750, 1800, True), (3601, 0, True), (800, 7200, False), (1000, 7200, True)],
)
def test_a_token_is_renewed_unless_it_outlasts_the_run_or_is_new(age, run, due):
    assert renewal_due(TOKENS, NOW + age, NOW + age + run) == due


@given(life=st.integers(1, 10**6), run=st.integers(0, 10**5), share=st.floats(0, 2))
def test_a_new_token_is_shared_and_one_that_is_kept_can_start_a_run(life, run, share):
    tokens, now = Tokens("a", "r", NOW, NOW + life), NOW + share * life
    assert not renewal_due(tokens, NOW, NOW + run)
    assert renewal_due(tokens, now, now + run) or lives(tokens, now, starting=True)
    if share >= 0.5 and tokens.expires_at < now + run:  # when a shard asks again
        assert renewal_due(tokens, now, now + run)


@given(
    st.integers(0, 9000),
    st.sampled_from(["cookie", "localStorage"]),
    st.sampled_from(["session", "accessToken"]),
)
def test_browsers_get_the_access_token_alone_and_it_can_be_redacted(size, storage, content):
    others = {"provider_token": "provider-canary", "provider_refresh_token": "provider-canary", "password": "x-canary"}
    tokens = account.read(keys(SESSION | others | {"user": {"bio": "é" * (size // 6)}})).tokens
    grant = storagestate.grant(spec(storage=storage, content=content), "https://app.test/a?b", tokens)
    state = json.dumps(grant.storage_state).encode()
    whole = "".join(cookie["value"] for cookie in grant.storage_state["cookies"]).removeprefix("base64-")
    files = {"state": state, "cookies": whole.encode(), "secrets": json.dumps(grant.secrets).encode()}
    assert {secret for _, secret in sightings(files, ["canary", ACCESS])} == {ACCESS}
    assert sightings({"state": Redactor(grant.secrets).data(state)}, [ACCESS, ACCESS[-20:]]) == set()
    assert all(len(cookie["value"]) <= 3180 for cookie in grant.storage_state["cookies"])


def test_each_site_gets_the_session_once():
    origins = ["https://APP.test:443/x", "http://bücher.test:8080", "https://bücher.test"]
    cookies = storagestate.grant(spec(origins=origins), "https://app.test/", TOKENS).storage_state["cookies"]
    assert [(each["name"], each["domain"], each["secure"]) for each in cookies] == [
        ("sb-abc-auth-token", "app.test", True),
        ("sb-abc-auth-token", "xn--bcher-kva.test", False),
    ]
    named = spec(provider="oauth2", name="token", storage="localStorage", origins=origins[:2])
    assert storagestate.grant(named, None, TOKENS).storage_state["origins"] == [
        {"origin": origin, "localStorage": [{"name": "token", "value": ACCESS}]}
        for origin in ("https://app.test", "http://xn--bcher-kva.test:8080")
    ]


@pytest.mark.parametrize(
    ("fields", "base_url", "said"),
    [
        ({}, None, "Set baseURL, or session.origins"),
        ({}, "http://app:port", "baseURL is not a valid"),
        ({"url": "https://[abc"}, "https://app.test", "session.url is not a valid"),
        ({"provider": "oauth2"}, "https://app.test", "Set session.name"),
        ({"content": "accessToken"}, "https://app.test", "Browsers drop such a cookie"),
    ],
)
def test_a_session_that_cannot_reach_the_app_is_an_error(fields, base_url, said):
    with pytest.raises(SessionError, match=said):
        storagestate.grant(spec(**fields), base_url, Tokens("x" * 5000))


@pytest.mark.parametrize("fields", [{"url": "https://id:secret@auth.test/token"}, {"name": "a=b"}, {"name": "a; b"}])
def test_the_spec_holds_no_password_and_no_broken_name(fields):
    with pytest.raises(ValidationError):
        spec(**fields)
