"""Signed-in runs, against a stand-in that rotates and revokes as Supabase does."""

import json
import re
from base64 import b64decode

import pytest
import yaml

from testrun.api.session import Session
from testrun.core import storagestate
from testrun.core.account import tokens_of
from tests.cluster.harness import REPO, SYSTEM, in_operator, kubectl, playwright_image, setting, until
from tests.cluster.suites import HANGING, IMPORTS, PASSING, logs, spec
from tests.standins.supabase import EMAIL, PASSWORD, Supabase
from tests.unpacking import sightings

EXPIRED = 4000  # the age of a token that lasts an hour
ASK = """
const isSignedIn = async token => {
  const headers = { apikey: process.env.KEY, authorization: `Bearer ${token}` };
  return (await fetch(`${process.env.BASE_URL}/auth/v1/user`, { headers })).ok;
};"""
SIGNED_IN = {"a.spec.js": spec(works="expect(await isSignedIn(process.env.TESTRUN_ACCESS_TOKEN)).toBe(true);") + ASK}


@pytest.fixture
def auth():
    with Supabase(setting("HOST_ADDRESS")) as auth:
        yield auth
    assert auth.revoked == []


def store(ns, auth, session, name="stage-user", **keys):
    keys |= {"publishableKey": auth.publishable_key, "serviceRoleKey": auth.service_key}
    ns.create("secrets", name, stringData=keys | {"session.json": json.dumps(session)})


def saved(ns):
    return json.loads(b64decode(ns.get("secrets", "stage-user")["data"]["session.json"]))


def signed_in(auth, secret="stage-user", **session):
    """The fields of a run whose site is the stand-in itself."""
    key = {"name": "KEY", "valueFrom": {"secretKeyRef": {"name": secret, "key": "publishableKey"}}}
    session |= {"provider": "supabase", "url": auth.url, "secretRef": {"name": secret}}
    return {"baseURL": auth.url, "env": [key], "session": session}


def dead_session(auth):
    session = auth.session(EXPIRED)
    auth.sign_out()
    return session


def booking_example(ns, auth):
    """Starts the app, and returns the TestRun's spec."""
    files = {file.name: file.read_text() for file in (REPO / "examples/booking").iterdir() if file.is_file()}
    ns.create("configmaps", "booking", data=files)
    text = (REPO / "manifests/examples/testrun-session.yaml").read_text().replace("https://abc.supabase.co", auth.url)
    run, *app = yaml.safe_load_all(re.sub(r"mcr\.microsoft\.com/\S+", playwright_image(), text))
    ns.kubectl("create", "-f-", stdin=yaml.safe_dump_all(app))
    ns.kubectl("wait", "pod/booking", "--for=condition=Ready", "--timeout=120s")
    return run["spec"]


def given_to_pods(ns):
    """The runs' pods, and each Secret that one of them mounts or reads."""
    pods = json.dumps(ns.list("pods", labelSelector="testrun.dev/run"))
    return {"pods": pods.encode()} | {
        f"{secret['metadata']['name']}/{key}": b64decode(value)
        for secret in ns.list("secrets")
        for key, value in secret["data"].items()
        if f'"{secret["metadata"]["name"]}"' in pods and key != "runner.pyz"
    }


def test_the_example_passes_ten_times_three_at_once_from_an_expired_token_and_leaks_nothing(ns, auth):
    auth.user["user_metadata"] = {"about": "Zoë " * 500}  # too much for one cookie
    store(ns, auth, auth.session(EXPIRED))
    fields = booking_example(ns, auth) | {"concurrency": {"group": "booking", "limit": 3}}
    fields["podTemplate"] = {"spec": {"containers": [{"name": "runner", "resources": {"requests": {"cpu": "100m"}}}]}}
    runs = [ns.run(name=f"run-{n}", **fields, args=["--trace=on"] if n == 0 else []) for n in range(10)]

    until(lambda: sum(run.status.get("phase") == "Running" for run in runs[:3]) == 3, what=runs[0].describe)
    given = given_to_pods(ns)
    for run in runs:
        assert run.passes(timeout=400)["summary"]["passed"] == 4
    for run in runs:
        run.wait_for("ArtifactsStored")
    assert auth.grants == ["refresh_token"]
    assert saved(ns)["access_token"] == auth.access_tokens[-1]

    stored = runs[0].artifacts()
    assert b"Removed 2 bookings" in b"".join(text for path, text in stored.items() if path.endswith(".log"))
    assert sum(path.endswith("-trace.zip") for path in stored) == 4
    outputs = {path: content for path, content in stored.items() if not path.startswith("report/trace/")} | {
        "pod logs": ns.kubectl("logs", "-l", "testrun.dev/run", "--tail=-1", "--all-containers", text=False).stdout,
        "resources": ns.kubectl("get", "pwrun,jobs,events", "-o", "json", text=False).stdout,
    }
    kept_back = [*auth.refresh_tokens, auth.service_key]
    assert sightings(given, kept_back) == set()
    assert any(name.endswith("/token") for name in given)
    grant = storagestate.grant(Session.model_validate(fields["session"]), fields["baseURL"], tokens_of(saved(ns)))
    chunks = [cookie["value"][:60] for cookie in grant.storage_state["cookies"]]
    assert len(chunks) > 1
    assert sightings(outputs, [*kept_back, *auth.access_tokens, *chunks]) == set()
    operators_own = kubectl("-n", SYSTEM, "logs", "deployment/testrun", "--all-containers", text=False).stdout
    operators_own += in_operator("sh", "-c", "cat /data/testrun.db*", text=False).stdout
    assert [token for token in (*kept_back, *auth.access_tokens) if token.encode() in operators_own] == []


def test_with_both_tokens_dead_it_signs_in(ns, auth):
    store(ns, auth, dead_session(auth), email=EMAIL, password=PASSWORD)
    ns.run(SIGNED_IN, **signed_in(auth)).passes()
    assert auth.grants == ["refresh_token", "password"]
    assert saved(ns)["access_token"] == auth.access_tokens[-1]


SIGN_IN = f"""
const body = JSON.stringify({json.dumps({"email": EMAIL, "password": PASSWORD})});
const request = {{ method: 'POST', headers: {{ apikey: process.env.KEY }}, body }};
console.log('Signing in');
fetch(`${{process.env.BASE_URL}}/auth/v1/token?grant_type=password`, request).then(r => r.text()).then(console.log);"""


@pytest.mark.parametrize(
    ("command", "runs"), [("node sign-in.js", 2), ('node sign-in.js | tail -n 1 > "$TESTRUN_SESSION_FILE"', 1)]
)
def test_with_no_credentials_the_command_renews_once_for_all_runs(ns, auth, command, runs):
    store(ns, auth, dead_session(auth))
    files, fields = SIGNED_IN | {"sign-in.js": SIGN_IN}, signed_in(auth, renewCommand=command)
    started = [ns.run(files, f"run-{n}", **fields) for n in range(runs)]
    outputs = {}
    for run in started:
        run.passes()
        outputs |= {f"{run.name}/{path}": content for path, content in run.artifacts().items()}
    assert auth.grants.count("password") == 1
    assert saved(ns)["access_token"] == auth.access_tokens[-1]
    outputs["pod logs"] = ns.kubectl("logs", "-l", "testrun.dev/run", "--tail=-1", text=False).stdout
    assert sightings(outputs, [*auth.refresh_tokens, *auth.access_tokens]) == set()


def test_a_command_that_fails_ends_the_run_and_the_next_run_tries_again(ns, auth):
    store(ns, auth, dead_session(auth))
    for name in ("first", "second", "third"):
        run = ns.run(PASSING, name, **signed_in(auth, renewCommand=f"echo {name} failed >&2; exit 3"))
        run.ends("Error", "SessionExpired", "renewCommand", f"{name} failed")


def test_a_session_of_no_use_ends_the_run_before_it_has_a_job(ns, auth):
    store(ns, auth, dead_session(auth))
    ns.run(PASSING, "dead", **signed_in(auth)).ends("Error", "SessionExpired", "refresh_token_not_found")

    store(ns, auth, session := auth.session(EXPIRED), "frozen")
    ns.patch("secrets", "frozen", {"immutable": True})
    ns.run(PASSING, "frozen", **signed_in(auth, "frozen")).ends("Error", "SessionInvalid", "immutable")
    assert auth.refresh_tokens[session["refresh_token"]].spent_at is None

    store(ns, auth, auth.session(), "whole")
    whole = ns.run(PASSING, "whole", **signed_in(auth, "whole"), envFrom=[{"secretRef": {"name": "whole"}}])
    whole.ends("Error", "SecretForbidden", "refresh token")
    assert ns.list("jobs") == []


LATER = (
    IMPORTS
    + ASK
    + """
test('the first token expires', async () => {
  test.setTimeout(0);
  await expect.poll(() => isSignedIn(process.env.TESTRUN_ACCESS_TOKEN), { timeout: 60000 }).toBe(false);
});
test('a new context has a new one', async ({ context }) => {
  const [{ value }] = await context.cookies();
  console.log(value);
  expect(await isSignedIn(value)).toBe(true);
});"""
)


def test_a_short_lived_token_is_renewed_during_the_run_or_else_ends_it(ns, auth):
    auth.lifetime = 16
    store(ns, auth, auth.session(EXPIRED))
    run = ns.run({"a.spec.js": LATER}, **signed_in(auth, content="accessToken"))
    run.passes()
    assert auth.grants.count("refresh_token") >= 2
    assert "REDACTED" in logs(run.artifacts())

    doomed = ns.run(HANGING, "doomed", **signed_in(auth))
    doomed.wait_for_passes(1)
    auth.sign_out()
    doomed.ends("Error", "SessionExpired", "refresh_token_not_found")
