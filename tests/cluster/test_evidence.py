"""Evidence, and the session and viewport that the same hooks apply, in a real browser."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.cluster.harness import playwright_image, setting
from tests.standins.supabase import Supabase

FOLDER = Path(__file__).with_name("evidence")
CANARY = "canary-5f2c9a71e0"
NO_ERRORS = {"maxConsoleErrors": 0, "maxPageErrors": 0, "maxFailedRequests": 0, "maxErrorResponses": 0}
CONFIRMED = {"path": "/202/slow/{state}", "status": 202, "json": {"booking": {"id": "{id}", "state": "confirmed"}}}
PAID = {"method": "GET", "path": "/200/left/{state}", "json": {"booking": {"state": "paid"}}}
UNAUTHORIZED = {"path": "/401/expected", "status": 401}


def files(*names):
    return {name: (FOLDER / name).read_text() for name in names}


SUITE = files("app.spec.mjs", "playwright.config.js")


def paths(*names):
    return [{"path": name} for name in names]


def findings(run, viewport):
    """By the path that a rule names, or else by the rule."""
    stored = json.loads(run.artifacts()["evidence.json"])["findings"]
    return {
        next((word for word in each["rule"].split() if word.startswith("/")), each["rule"]): each
        for each in stored
        if each["viewport"] == viewport
    }


def missed(found):
    return {name: "; ".join(each["samples"]) for name, each in found.items() if each["passed"] is False}


@pytest.fixture
def app():
    command = ["node", FOLDER / "app.cjs", setting("HOST_ADDRESS"), "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield server.stdout.readline().strip()
        server.terminate()


@pytest.fixture(scope="module")
def auth():
    with Supabase(setting("HOST_ADDRESS")) as auth:
        yield auth


@pytest.fixture
def session(ns, auth):
    keys = {"publishableKey": auth.publishable_key, "session.json": json.dumps(auth.session())}
    ns.create("secrets", "user", stringData=keys)
    return {"url": auth.url, "secretRef": {"name": "user"}}


def test_a_miss_across_shards_and_viewports_fails_the_run_and_shows_what_was_seen(ns, project, app):
    ns.create("secrets", "canary", stringData={"CANARY": CANARY})
    pretended = ["/200/fulfilled", "/200/replayed", "/200/direct"]
    requests = [
        {"method": "POST", "path": "/{status}/bookings/{id}/confirm", "status": 202},
        {"path": "/200/state/{state}", "json": {"booking": {"state": "paid"}}},
        *paths("/201/fixture", "/200/popup", "/200/page/412/false", "/200/first-attempt", *pretended),
        UNAUTHORIZED,
    ]
    ignore = {"urls": ["/*/analytics"], "messages": ["resizeobserver"]}
    template = {
        "baseURL": app,
        "shards": 2,
        "viewports": ["desktop", "mobile"],
        "envFrom": [{"secretRef": {"name": "canary"}}],
        "evidence": NO_ERRORS | {"requests": requests, "ignore": ignore, "maxPageErrors": 1},
    }
    shop = project(files=SUITE, template=template)
    run = shop.push()
    status = run.ends("Failed", "EvidenceFailed", "On desktop", f"saw only: POST {app}/500/bookings/7/confirm → 500")
    assert (status["summary"]["total"], status["summary"]["failed"]) == (8, 0)

    desktop, mobile = findings(run, "desktop"), findings(run, "mobile")
    assert missed(desktop).keys() - missed(mobile).keys() == {"/200/page/412/false"}
    assert "/200/page/1280/false" in missed(desktop)["/200/page/412/false"]
    assert missed(mobile) == {
        "/{status}/bookings/{id}/confirm": f"POST {app}/500/bookings/7/confirm → 500",
        "/200/state/{state}": f'POST {app}/200/state/REDACTED → 200 (booking.state is "REDACTED", not "paid")',
        "/200/first-attempt": missed(mobile)["/200/first-attempt"],
        "/200/fulfilled": f"POST {app}/200/fulfilled → 200 (mocked)",
        "/200/replayed": f"POST {app}/200/replayed → 200 (mocked)",
        "/200/direct": f"POST {app}/200/direct → 200 (mocked: sent by the test, not by a page)",
        "no console errors": "A | B <b>REDACTED</b> at https://shop.test/pay",
        "no failed requests": f"POST {app}/drop → net::ERR_EMPTY_RESPONSE",
        "no error responses": f"POST {app}/500/bookings/7/confirm → 500",
    }
    assert (mobile["at most 1 page error"]["seen"], mobile["no error responses"]["seen"]) == ("1", "1 (and 1 ignored)")

    check = shop.concluded(run)
    assert check.conclusion == "failure"
    assert "| **Missed** | ` mobile ` | ` no console errors ` | 1 (and 1 ignored):<br>` A \\| B <b>" in check.summary
    shown = check.summary + json.dumps(status) + run.artifacts()["evidence.json"].decode()
    assert [text for text in (CANARY, "in-a-query", "unasked") if text in shown] == []


@pytest.mark.parametrize(("version", "install"), [("1.42.0", "auto"), ("1.56.1", "npx --yes pnpm@9 install")])
def test_a_suite_that_does_all_that_is_asked_passes(ns, app, session, version, install):
    booking = [*paths("/201/fixture"), UNAUTHORIZED, *paths("/200/continued", "/200/page/412/true"), PAID, CONFIRMED]
    run = ns.run(
        SUITE | {"package.json": json.dumps({"devDependencies": {"@playwright/test": version}})},
        image=playwright_image(version),
        install=install,
        args=["--grep-invert=meets errors"],
        baseURL=app,
        session=session,
        viewports=["pixel 7"],
        evidence=NO_ERRORS
        | {"requests": booking + paths("/200/popup", "/200/page", "/200/persistent"), "ordered": True},
    )
    run.passes()
    assert findings(run, "pixel 7")[PAID["path"]]["seen"] == "5 requests"


PYTHON = files("script.py") | {"requirements.txt": "playwright\npytest-playwright\n"}
PYTEST = """import script

def test_browses(page):
    script.browse(page)

def test_persists(playwright):
    with playwright.chromium.launch_persistent_context("") as context:
        context.pages[0].goto(script.BASE_URL)
        context.pages[0].evaluate(script.VISIT, "persistent")
"""
PACKAGE = {"package.json": json.dumps({"devDependencies": {"@playwright/test": "1.66.1"}})}
PRELOADED = {
    "node": (files("script.mjs") | PACKAGE, {"command": "node script.mjs"}),
    "python": (PYTHON, {"command": "python3 script.py"}),
    "pytest": (PYTHON | {"test_app.py": PYTEST}, {}),
}


def preloaded(ns, kind, **spec):
    source, fields = PRELOADED[kind]
    return ns.run(source, image=playwright_image() if kind == "node" else setting("PYTHON_IMAGE"), **fields, **spec)


@pytest.mark.parametrize("kind", PRELOADED)
def test_scripts_and_pytest_get_the_session_the_viewport_and_evidence(ns, app, session, kind):
    contexts = paths("/200/page/412/true", "/200/own/412/false", "/200/persistent/412/true")
    requests = [*contexts, *paths("/200/fulfilled", "/200/direct"), CONFIRMED, *([] if kind == "node" else [PAID])]
    run = preloaded(
        ns,
        kind,
        baseURL=app,
        session=session | {"storage": "localStorage"},
        viewports=["mobile"],
        evidence=NO_ERRORS | {"requests": requests},
    )
    run.ends("Failed", "EvidenceFailed", "(mocked)", "sent by the test", "Oops")
    found = findings(run, "mobile")
    assert missed(found).keys() == {"/200/fulfilled", "/200/direct", "no console errors"}
    assert kind == "node" or found[PAID["path"]]["seen"] == "5 requests"


def test_an_unknown_device_is_an_error_that_names_it(ns, app):
    run = preloaded(ns, "node", baseURL=app, viewports=["Pixel 77"])
    run.ends("Error", "LoadFailed", 'The viewport "Pixel 77" is not a device')


@pytest.mark.parametrize("path", ["bookings", "/bookings?id=1", "/bookings/*", "/bookings/{id", "/{a}-{b}"])
def test_a_malformed_path_is_refused_at_apply(ns, path):
    with pytest.raises(AssertionError, match=r"spec\.evidence\.requests\[0\]\.path"):
        ns.run(evidence={"requests": paths(path)})
