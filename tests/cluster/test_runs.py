"""Runs that get as far as their tests."""

import json
import zipfile
from io import BytesIO
from xml.etree import ElementTree

import pytest

from tests.cluster import suites
from tests.cluster.harness import NEWEST, playwright_image, setting, until
from tests.cluster.suites import HANGING, IMPORTS, PASSING, config, logs, outcomes, spec, titles_in_html

REPORTS = {"report/index.html", "junit.xml", "results.json", "report.txt"}


@pytest.mark.parametrize("version", ["1.42.0", "1.56.1", NEWEST])
def test_a_failure_in_chromium_keeps_its_trace_and_one_merged_report(ns, version):
    page = "async ({ page }) => { await page.setContent('<h1>Shop</h1>');\n await expect(page.locator('h1'))"
    files = {
        f"{name}.spec.ts": f"{IMPORTS}test('{name}', {page}.toHaveText('{text}'); }});"
        for name, text in {"right": "Shop", "wrong": "Bank"}.items()
    }
    run = ns.run(files | config("expect: { timeout: 2000 }"), image=playwright_image(version), shards=2)

    status = run.ends("Failed", "TestsFailed", "wrong.spec.ts:2")
    assert status["summary"] == {"total": 2, "passed": 1, "failed": 1, "flaky": 0, "skipped": 0, "notRun": 0}
    assert status["playwrightVersion"] == version
    assert "Bank" in status["failures"][0]["message"]
    stored = run.artifacts()
    assert stored.keys() >= REPORTS
    assert titles_in_html(stored) == ["right", "wrong"]
    assert ElementTree.fromstring(stored["junit.xml"]).get("failures") == "1"
    attachments = json.loads(stored["results.json"])["tests"][1]["attachments"]
    assert any(stored[path].startswith(b"\x89PNG") for path in attachments)
    (trace,) = (path for path in attachments if path.endswith(".zip"))
    assert any(name.endswith(".trace") for name in zipfile.ZipFile(BytesIO(stored[trace])).namelist())


def test_kubectl_shows_a_run_from_the_image_through_to_its_end(ns):
    run = ns.run(image=setting("SUITE_IMAGE"), args=["--project=chromium"])
    ns.kubectl("wait", "pwrun/run", "--for=condition=Complete", "--timeout=180s")

    total = str(run.passes()["summary"]["total"])
    assert ns.kubectl("get", "pwrun").stdout.splitlines()[1].split()[:6] == [
        "run",
        "Passed",
        "TestsPassed",
        total,
        "0",
        total,
    ]
    run.wait_for("ArtifactsStored")
    events = ns.list("events", fieldSelector="involvedObject.kind=TestRun")
    assert {event["reason"] for event in events} >= {"Starting", "TestsPassed"}
    assert f"{total} passed" in ns.kubectl("logs", "-l", "testrun.dev/run=run").stdout
    until(lambda: not ns.list("secrets"), 10)


def test_setup_and_helper_tests_count_once_across_four_pods(ns):
    files = config(
        "fullyParallel: true, reporter: './own-reporter.js', projects: ["
        "{ name: 'setup', testMatch: /setup.ts/ }, { name: 'main', dependencies: ['setup'] }]"
    ) | {
        "own-reporter.js": "module.exports = class { onTestEnd(test) { console.log('saw', test.title); } };",
        "login.setup.ts": spec(login=""),
        "helper.ts": IMPORTS + "export const declare = () => test('declared', async () => {});",
        "a.spec.ts": spec(a1="", a2="", a3="") + "import { declare } from './helper'; declare();",
    }
    run = ns.run(files, shards=4)

    assert run.passes()["summary"]["total"] == 5
    stored = run.artifacts()
    assert outcomes(stored) == dict.fromkeys(["a1", "a2", "a3", "declared", "login"], "passed")
    assert logs(stored).count("saw login") == 4
    assert logs(stored).count("saw declared") == 1
    assert set(titles_in_html(stored)) == set(outcomes(stored))


def test_a_timeout_names_the_hung_and_unstarted_tests_and_keeps_a_report(ns):
    # The server ignores SIGINT and SIGTERM, in a process group of its own.
    server = (
        "for (const s of ['SIGINT', 'SIGTERM']) process.on(s, () => {}); require('http').createServer().listen(3999);"
    )
    files = HANGING | {"server.js": server} | config("webServer: { command: 'setsid node server.js', port: 3999 }")
    run = ns.run(files, timeout="45s", gracePeriod="5s")

    status = run.ends("TimedOut", "DeadlineExceeded", "Cut short: one.spec.ts:3 › hangs", "Not started: one.spec.ts:4")
    assert (status["summary"]["passed"], status["summary"]["notRun"]) == (1, 2)
    stored = run.artifacts()
    assert outcomes(stored) == {"passes": "passed", "hangs": "interrupted", "waits": "notRun"}
    assert titles_in_html(stored) == ["hangs", "passes", "waits"]
    assert int(ElementTree.fromstring(stored["junit.xml"]).get("errors")) > 0
    assert run.pods[0]["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"] == 0


def test_the_pod_is_locked_down_and_reaps_orphans(ns):
    ns.create("secrets", "settings", stringData={"FROM_SECRET": "yes"})
    prelude = "const fs = require('fs'), sh = c => require('child_process').execSync(c).toString();\n"
    tests = spec(
        reaped="for (let i = 0; i < 300; i++) sh('(true &)');"
        "await expect.poll(() => sh('cat /proc/[0-9]*/stat 2>&1 || true').match(/\\) Z /g)).toBe(null);",
        no_service_account="expect(fs.existsSync('/var/run/secrets/kubernetes.io')).toBe(false);",
        read_only="for (const at of ['/opt/x', '/testrun/source/x'])"
        " expect(() => fs.writeFileSync(at, '')).toThrow(/EROFS/);",
        environment="expect([process.env.FROM_SECRET, process.env.PLAIN, process.env.CI])"
        ".toEqual(['yes', 'a b', 'true']);",
        base_url="expect(test.info().project.use.baseURL).toBe('http://shop.example.com');",
        workers_follow_the_pod="expect(test.info().config.workers).toBe(3);",
    )
    run = ns.run(
        {"pod.spec.js": tests + prelude},
        env=[{"name": "PLAIN", "value": "a b"}],
        envFrom=[{"secretRef": {"name": "settings"}}],
        baseURL="http://shop.example.com",
        podTemplate=suites.runner(resources={"requests": {"cpu": "10m"}, "limits": {"cpu": "6"}}),
    )
    assert run.passes()["summary"]["passed"] == 6


def test_a_container_that_never_exits_is_stopped_and_its_log_is_kept(ns):
    locked = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    common = {"image": setting("BASE_IMAGE"), "imagePullPolicy": "IfNotPresent", "securityContext": locked}
    forever = ["sh", "-c", "trap exit TERM; printf 'serving \\377\\n'; while sleep 1; do :; done"]
    template = {
        "initContainers": [common | {"name": "seed", "command": ["echo", "seeded"]}],
        "containers": [common | {"name": "app", "command": forever}],
    }
    run = ns.run(PASSING, podTemplate={"spec": template})

    run.passes()
    stored = run.artifacts()
    assert logs(stored, "seed").count("seeded") == 1
    (app_log,) = (text for path, text in stored.items() if path.endswith("/app.log"))
    assert app_log.count(b"serving \xff") == 1
    until(lambda: not run.pods)


def test_cancel_stops_the_tests_and_keeps_their_results(ns):
    run = ns.run(HANGING)
    run.wait_for_passes(1)
    ns.patch("testruns", "run", {"spec": {"cancel": True}})

    run.ends("Cancelled", "Cancelled", timeout=10)
    stored = run.artifacts()
    assert outcomes(stored)["passes"] == "passed"
    assert "hangs" in titles_in_html(stored)


def test_ttl_removes_the_run_and_all_that_it_owns(ns):
    run = ns.run(ttl="3s", **suites.NEVER_SCHEDULED)
    until(lambda: run.pods)
    ns.patch("testruns", "run", {"spec": {"cancel": True}})
    run.wait_for("ArtifactsStored")
    until(lambda: not any(ns.list(plural) for plural in ("testruns", "jobs", "pods", "secrets")), 30)
