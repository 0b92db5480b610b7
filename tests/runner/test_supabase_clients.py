"""Supabase's own libraries read what we give the browser."""

import json
import subprocess

import pytest

from testrun.api.session import Session
from testrun.core import account, storagestate
from tests.standins.supabase import Supabase

PACKAGES = ["@supabase/ssr@0.12.7", "@supabase/supabase-js@2.120.1"]

READER = """
const { createServerClient } = require('@supabase/ssr');
const { createClient } = require('@supabase/supabase-js');
const { url, key, name, state } = JSON.parse(require('fs').readFileSync(0));

const writes = [], write = change => writes.push(change);
const realtime = { transport: class {} }; // Node.js 20 has no WebSocket
const items = new Map(state.origins[0]?.localStorage.map(item => [item.name, item.value]));
const storage = { getItem: name => items.get(name) ?? null, setItem: write, removeItem: write };
const cookies = { getAll: () => state.cookies, setAll: write };
const { auth } = items.size
  ? createClient(url, key, { realtime, auth: { storage, ...(name && { storageKey: name }) } })
  : createServerClient(url, key, { realtime, cookies, ...(name && { cookieOptions: { name } }) });

(async () => {
  const { session } = (await auth.getSession()).data, { user } = (await auth.getUser()).data;
  console.log(JSON.stringify({ token: session.access_token, stored: session.user, verified: user, writes }));
  await auth.stopAutoRefresh();
})();
"""


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    folder = tmp_path_factory.mktemp("supabase")
    (folder / "package.json").write_text("{}")
    subprocess.run(["npm", "install", "--prefer-offline", "--no-audit", *PACKAGES], cwd=folder, check=True)
    return folder


@pytest.mark.parametrize(
    ("fields", "size", "cookies"),
    [
        ({}, 1, 1),
        ({}, 200, 3),
        ({"name": "my-session"}, 100, 2),
        ({"storage": "localStorage"}, 200, 0),
        ({"storage": "localStorage", "name": "my-session"}, 1, 0),
    ],
)
def test_they_find_the_user_and_do_not_refresh(app, fields, size, cookies):
    with Supabase() as auth:
        auth.user["user_metadata"] = {"name": "Zoë 🙂?>~" * size}
        spec = Session.model_validate({"url": auth.url, "secretRef": {"name": "user"}} | fields)
        grant = storagestate.grant(spec, "https://app.test", account.tokens_of(auth.session()))
        given = {"url": auth.url, "key": auth.publishable_key, "name": spec.name, "state": grant.storage_state}
        seen = subprocess.check_output(["node", "-e", READER], cwd=app, input=json.dumps(given).encode(), timeout=60)
    assert len(grant.storage_state["cookies"]) == cookies
    assert json.loads(seen) == {"token": grant.access_token, "stored": auth.user, "verified": auth.user, "writes": []}
    assert auth.grants == []
