import time

import httpx
import pytest

from tests.standins.supabase import EMAIL, PASSWORD, OAuth2, Supabase


@pytest.fixture
def auth():
    with Supabase(reuse_interval=10) as auth:
        headers = {"apikey": auth.publishable_key}
        with httpx.Client(base_url=f"{auth.url}/auth/v1", headers=headers, trust_env=False) as auth.http:
            yield auth


def refresh(auth, session):
    return auth.http.post("/token?grant_type=refresh_token", json={"refresh_token": session["refresh_token"]}).json()


def sign_in(auth, password=PASSWORD):
    return auth.http.post("/token?grant_type=password", json={"email": EMAIL, "password": password})


def bearer(session):
    return {"Authorization": f"Bearer {session['access_token']}"}


def test_the_immediate_parent_always_works_and_an_older_token_revokes_after_the_interval(auth):
    first = auth.session()
    second = refresh(auth, first)
    auth.clock = lambda: time.time() + 100
    assert refresh(auth, first)["refresh_token"] == second["refresh_token"] != first["refresh_token"]
    third = refresh(auth, second)
    assert refresh(auth, first)["error_code"] == "refresh_token_already_used"
    auth.clock = lambda: time.time() + 200
    assert refresh(auth, third)["error_code"] == "refresh_token_already_used"
    assert auth.revoked


def test_any_spent_token_works_within_the_interval(auth):
    first = auth.session()
    refresh(auth, refresh(auth, first))
    assert "access_token" in refresh(auth, first)
    assert auth.revoked == []


def test_signing_out_ends_every_session_though_its_token_has_not_expired(auth):
    one, other = sign_in(auth).json(), sign_in(auth).json()
    assert auth.http.get("/user", headers=bearer(other)).json()["email"] == EMAIL
    assert auth.http.post("/logout", headers=bearer(one)).status_code == 204
    assert auth.http.get("/user", headers=bearer(other)).headers["x-sb-error-code"] == "session_not_found"
    assert refresh(auth, other)["error_code"] == "refresh_token_not_found"


def test_an_expired_token_a_wrong_key_and_a_form_are_refused(auth):
    assert auth.http.get("/user", headers=bearer(auth.session(age=4000))).json()["error_code"] == "bad_jwt"
    assert auth.http.get("/user", headers={"apikey": "other"}).status_code == 401
    assert auth.http.post("/token?grant_type=refresh_token", data={"refresh_token": "x"}).status_code == 400


def test_sign_ins_and_refreshes_share_a_rate_limit(auth):
    now = time.time()
    auth.clock = lambda: now
    assert {sign_in(auth, "wrong").json()["error_code"] for _ in range(30)} == {"invalid_credentials"}
    assert refresh(auth, auth.session())["code"] == 429
    now += 2
    assert sign_in(auth).is_success


def test_the_oauth2_endpoint_wants_a_form_and_its_client_and_allows_no_reuse():
    with OAuth2("app", "secret") as server, httpx.Client(base_url=server.url, trust_env=False) as http:
        grant = {"grant_type": "refresh_token", "refresh_token": server.session()["refresh_token"]}
        assert http.post("/token", data=grant).json() == {"error": "invalid_client"}
        http.auth = ("app", "secret")
        assert http.post("/token", json=grant).json() == {"error": "invalid_request"}
        assert http.post("/token", data=grant).is_success
        assert http.post("/token", data=grant).json() == {"error": "invalid_grant"}
