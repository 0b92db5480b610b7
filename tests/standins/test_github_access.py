import json
import time

import httpx
import jwt
import pytest

from tests.standins.github import extract
from tests.standins.github.accounts import new_key
from tests.standins.github.calls import ENDPOINTS

MANIFEST = {
    "name": "shop tests",
    "url": "https://example.com",
    "redirect_url": "http://127.0.0.1/done",
    "hook_attributes": {"url": "http://127.0.0.1/hook"},
    "default_permissions": {"checks": "write", "contents": "read"},
    "default_events": ["push"],
}


def test_every_extracted_operation_is_served():
    assert set(ENDPOINTS) == set(extract.load("requests")) == set(extract.OPERATIONS)


@pytest.mark.parametrize(("issued", "expires", "text"), [(30, 300, "iat"), (-60, 660, "exp"), (-60, -1, "exp")])
def test_jwt_times(github, connect, violation, issued, expires, text):
    now = int(time.time())
    claims = {"iss": str(github.app_id), "iat": now + issued, "exp": now + expires}
    violation(connect(jwt.encode(claims, github.private_key, "RS256")).get("/app"), 401, text)


def test_jwt_key_algorithm_and_issuer(github, connect, as_app, violation):
    assert as_app.get("/app").json()["id"] == github.app_id
    claims = jwt.decode(github.app.jwt(), options={"verify_signature": False})
    violation(connect(jwt.encode(claims, new_key(), "RS256")).get("/app"), 401, "Signature")
    violation(connect(jwt.encode(claims, github.private_key, "RS512")).get("/app"), 401, "alg")
    violation(connect(jwt.encode(claims | {"iss": "1"}, github.private_key, "RS256")).get("/app"), 401, "iss")


def test_each_credential_has_its_own_endpoints(github, connect, as_app, api, sha, violation):
    violation(as_app.get("/repos/acme/shop"), 401, "not an access token")
    violation(api.get(f"{github.api_url}/app"), 401, "JWT")
    person = connect(github.personal_token(), "/repos/acme/shop")
    violation(person.post("/check-runs", json={"name": "e2e", "head_sha": sha}), 403, "GitHub App")
    assert person.post(f"/statuses/{sha}", json={"state": "success"}).status_code == 201
    assert api.post(f"/statuses/{sha}", json={"state": "success"}).status_code == 403
    assert connect().get("/repos/acme/shop").status_code == 404


def test_headers_paths_and_queries(api, violation):
    violation(api.get("/pulls", headers={"User-Agent": ""}), 403, "User-Agent")
    violation(api.get("/pulls", headers={"X-GitHub-Api-Version": "2020-01-01"}), 400, "Api-Version")
    violation(api.get("/pulls/one"), 422, "pull_number")
    violation(api.get("/pulls?perPage=5"), 422, "perPage")
    violation(api.get("/pulls?state=merged"), 422, "state")
    violation(api.get("/nothing"), 404, "no such endpoint")
    violation(api.post("/check-runs", content=b"{"), 400, "JSON")


def test_tokens_expire(github, connect, mint):
    token = mint().json()["token"]
    assert token.startswith(f"ghs_{github.app_id}_eyJ")
    assert connect(token).get("/repos/acme/shop").status_code == 200
    github.expire_tokens()
    assert connect(token).get("/repos/acme/shop").status_code == 401
    github.token_lifetime = 0
    assert connect(mint().json()["token"]).get("/repos/acme/shop").status_code == 401


def test_tokens_narrow(github, connect, mint, violation):
    github.create_repository("acme/vault", private=True)
    narrow = connect(mint(repositories=["shop"], permissions={"contents": "read"}).json()["token"])
    assert narrow.get("/repos/acme/shop/commits/main").status_code == 200
    assert narrow.get("/repos/acme/shop/pulls").status_code == 403
    assert narrow.get("/repos/acme/vault").status_code == 404
    assert mint(permissions={"contents": "write"}).status_code == 422
    assert mint(repositories=["absent"]).status_code == 422
    violation(mint(repositories=["acme/shop"]), 422, "without its owner")


def test_roles(github, connect, repo, api, sha):
    repo.collaborators |= {"releaser": "maintain", "triager": "triage"}
    levels = [api.get(f"/collaborators/{who}/permission").json() for who in ("releaser", "triager", "outsider")]
    assert [level["permission"] for level in levels] == ["write", "read", "none"]
    triager = connect(github.personal_token("triager"))
    assert not triager.get("/repos/acme/shop").json()["permissions"]["push"]
    assert triager.post(f"/repos/acme/shop/statuses/{sha}", json={"state": "success"}).status_code == 403


def submit(github, manifest, prefix=""):
    url = f"{github.url}{prefix}/settings/apps/new?state=abc"
    return httpx.post(url, data={"manifest": json.dumps(manifest)}, trust_env=False)


@pytest.mark.parametrize(("prefix", "owner"), [("", "maintainer"), ("/organizations/acme", "acme")])
def test_manifest_flow(github, connect, repo, prefix, owner):
    query = httpx.URL(submit(github, MANIFEST, prefix).headers["Location"]).params
    assert query["state"] == "abc"
    convert = f"/app-manifests/{query['code']}/conversions"
    created, app = connect().post(convert).json(), github.apps[-1]
    assert (created["owner"]["login"], created["pem"]) == (owner, app.private_key)
    assert connect().post(convert).status_code == 404
    assert connect(app.jwt()).get("/repos/acme/shop/installation").status_code == 404
    number = github.install(repo, app)
    assert connect(app.jwt()).get("/repos/acme/shop/installation").json()["id"] == number


def test_bad_manifests(github, violation):
    violation(submit(github, MANIFEST | {"default_events": ["merge_group"]}), 422, "merge_queues")
    violation(submit(github, MANIFEST | {"default_permissions": {"check": "write"}}), 422, "'check'")
    violation(submit(github, MANIFEST | {"permissions": {}}), 422, "'permissions'")
