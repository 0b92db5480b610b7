"""Redaction and the leak check, in real Chromium."""

import json
from base64 import b64encode

from tests.cluster.harness import SYSTEM, in_operator, kubectl, setting
from tests.cluster.suites import IMPORTS, logs, spec
from tests.unpacking import sightings

SECRETS = {"PASSWORD": 'password canary/"+&=é', "API_KEY": "api-key-canary", "FLAG": "true", "ONE": "1"}
# Neither is in a Secret: the app hands them out.
COOKIE, JWT = "session-cookie-canary", "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJjYW5hcnkifQ.c2lnbmF0dXJlLWNhbmFyeQ"

LOGIN = (
    IMPORTS
    + f"""
test('logs in', async ({{ page }}) => {{
  const cookie = {json.dumps(COOKIE.split("-"))}.join('-');
  const form = '<h1>Sign in</h1><form method=post><input name=password type=password><button>Go</button></form>';
  const server = require('http').createServer((request, answer) => {{
    answer.setHeader('Content-Type', 'text/html; charset=utf-8').setHeader('Set-Cookie', `sid=${{cookie}}`);
    answer.end(request.method === 'GET' ? form : `<h1>Welcome</h1><p>${{cookie}} {JWT}`);
  }}).listen(3100, '127.0.0.1').unref();
  await page.setExtraHTTPHeaders({{ Authorization: 'Basic ' + btoa('user:' + process.env.API_KEY) }});
  await page.goto('http://127.0.0.1:3100/');
  await page.locator('input').fill(process.env.PASSWORD);
  await page.locator('button').click();
  console.log(process.env.PASSWORD, await page.evaluate(key => console.log(key), process.env.API_KEY));
  expect(process.env.API_KEY).toBe('true 1');
}});"""
)


def test_no_canary_is_in_any_output_and_the_trace_still_opens(project, github, ns):
    ns.create("secrets", "stage", stringData=SECRETS)
    from_secret = [{"secretRef": {"name": "stage"}}]
    seed = {
        "name": "seed",
        "image": setting("BASE_IMAGE"),
        "imagePullPolicy": "IfNotPresent",
        "command": ["sh", "-c", "echo seeding with $API_KEY"],
        "envFrom": from_secret,
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    template = {"envFrom": from_secret, "podTemplate": {"spec": {"initContainers": [seed]}}}
    shop = project(files={"login.spec.js": LOGIN}, template=template)
    run = shop.push()

    check, stored = shop.concluded(run), run.artifacts()
    assert 'Expected: "true 1"\nReceived: "REDACTED"' in check.summary
    assert "seeding with REDACTED" in logs(stored, "seed")
    outputs = {path: content for path, content in stored.items() if not path.startswith("report/trace/")} | {
        "pod log": ns.kubectl("logs", "-l", "testrun.dev/run", "--tail=-1", "-c", "runner", text=False).stdout,
        "resources": ns.kubectl("get", "pwrun,jobs,events", "-o", "json", text=False).stdout,
        "check": json.dumps([check.title, check.summary, check.annotations]).encode(),
    }
    canaries = [SECRETS["PASSWORD"], SECRETS["API_KEY"], COOKIE, JWT, *github.tokens]
    assert sightings(outputs, canaries) == set()
    operators_own = kubectl("-n", SYSTEM, "logs", "deployment/testrun", "--all-containers", text=False).stdout
    operators_own += in_operator("sh", "-c", "cat /data/testrun.db*", text=False).stdout
    assert [canary for canary in canaries if canary.encode() in operators_own] == []

    # Another run opens the stored trace in the viewer that came with the report.
    (trace,) = (content for path, content in stored.items() if path.endswith("-trace.zip"))
    ns.create("configmaps", "viewer", data={"a.spec.js": VIEWER}, binaryData={"trace.zip": b64encode(trace).decode()})
    ns.run(name="viewer", source={"configMap": {"name": "viewer"}}).passes()


VIEWER = (
    IMPORTS
    + """
test('the trace opens', async ({ page }) => {
  test.setTimeout(120000);
  const show = [require.resolve('@playwright/test/cli'), 'show-trace', '--host=127.0.0.1', '--port=3200'];
  const viewer = require('child_process').spawn('node', [...show, 'trace.zip']);
  try {
    await expect(() => page.goto('http://127.0.0.1:3200/')).toPass();
    await page.getByRole('treeitem', { name: /Fill "REDACTED"/ }).click({ timeout: 60000 });
    const headings = () => Promise.all(page.frames().map(frame => frame.locator('h1').allTextContents()));
    await expect.poll(async () => (await headings()).flat(), { timeout: 30000 }).toContain('Sign in');
  } finally {
    viewer.kill();
  }
});"""
)


def test_a_browser_that_outlives_a_passing_suite_fails_the_run_and_is_named(ns):
    leaks = (
        "const { chromium } = require('@playwright/test'), options = { detached: true, stdio: 'ignore' };"
        "const flags = ['--headless', '--no-sandbox', '--disable-background-networking', '--remote-debugging-port=0'];"
        "require('child_process').spawn(chromium.executablePath(), [...flags, 'about:blank'], options).unref();"
    )
    status = ns.run({"a.spec.js": spec(leaks=leaks)}).ends("Failed", "ProcessLeak", "chrom")
    assert status["summary"]["passed"] == 1


def test_other_leftovers_are_listed_and_fail_only_a_strict_run(ns):
    files = {"a.spec.js": spec(leaves="require('child_process').execSync('setsid sleep 600 >/dev/null 2>&1 &');")}
    usual, strict = ns.run(files, "usual"), ns.run(files, "strict", leakCheck="strict")
    assert usual.passes()["leftovers"] == ["sleep 600"]
    strict.ends("Failed", "ProcessLeak", "sleep 600")


def test_a_log_far_past_the_kubelets_rotation_is_stored_whole(ns):
    prints = "for (let n = 0; n < 30; n++) { console.log(`${n} ${'x'.repeat(999)}\\n`.repeat(1000));"
    prints += " await new Promise(done => setTimeout(done, 500)); } console.log('the end');"
    run = ns.run({"a.spec.js": spec(prints=f"test.setTimeout(0); {prints}")}, args=["--trace=off"])
    run.passes()
    log = logs(run.artifacts())
    assert (log.count("x" * 999), log.count("the end")) == (30_000, 1)
