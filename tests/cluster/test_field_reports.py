"""What went wrong with similar tools, where no other test plays it. docs/contributing.md lists each report."""

import json
from collections import Counter

from tests.cluster.suites import config, logs, sleep, spec, titles_in_html

SOURCE = {"configMap": {"name": "run"}}
QUICK = "use: { trace: 'off' }"


def test_ten_adjacent_slow_tests_of_forty_are_spread_by_their_durations_in_the_second_run(ns):
    # Dealt out by count, whether in blocks or in turn, these leave one pod with 9 s or more.
    seconds = dict(enumerate([4, 1, 1, 1, 4, 1, 1, 1, 1, 1], start=10))
    tests = spec(**{f"t{n}": sleep(seconds.get(n, 0)) for n in range(40)})
    # A teardown rules out takeovers, so each test runs where the plan put it.
    files = config(f"fullyParallel: true, globalTeardown: './end.js', {QUICK}")
    ns.run(files | {"a.spec.ts": tests, "end.js": "module.exports = () => {};"}, shards=4).passes()

    second = ns.run(name="second", source=SOURCE, shards=4)
    assert second.passes()["summary"]["passed"] == 40
    load = Counter()
    for test in json.loads(second.artifacts()["results.json"])["tests"]:
        load[test["shard"]] += seconds.get(int(test["title"].removeprefix("t")), 0)
    assert max(load.values()) <= 5, load


def test_auto_shards_keep_a_suite_with_a_teardown_in_one_pod(ns):
    projects = "[{ name: 'main', teardown: 'end' }, { name: 'end', testMatch: /end.ts/ }]"
    files = {"a.spec.ts": spec(quick=sleep(2)), "b.spec.ts": spec(slow=sleep(3) + "console.log('tested');")}
    files |= config(f"projects: process.env.TEARDOWN ? {projects} : [{{ name: 'main' }}], {QUICK}")
    auto = {"shards": "auto", "autoShards": {"target": "1s", "max": 2}}
    ns.run(files | {"end.ts": spec(clears="console.log('cleared');")}, **auto).passes()

    # The history asks for two pods until a run has shown the teardown.
    for name in ("added", "known"):
        run = ns.run(name=name, source=SOURCE, env=[{"name": "TEARDOWN", "value": "1"}], **auto)
        run.passes()
        stored = run.artifacts()
        assert len({test["shard"] for test in json.loads(stored["results.json"])["tests"]}) == 1
        assert logs(stored).count("cleared") == 1
        assert logs(stored).index("tested") < logs(stored).index("cleared")
    assert run.status["shards"] == 1


def test_the_report_is_whole_when_every_pod_writes_a_blob_under_one_name(ns):
    files = config(f"reporter: [['blob', {{ fileName: 'report.zip' }}]], {QUICK}")
    files |= {f"{name}.spec.ts": spec(**{name: sleep(1)}) for name in "ab"}
    run = ns.run(files, shards=2, env=[{"name": "PLAYWRIGHT_BLOB_OUTPUT_FILE", "value": "blobs/report.zip"}])
    run.passes()
    stored = run.artifacts()
    assert {test["shard"] for test in json.loads(stored["results.json"])["tests"]} == {0, 1}
    assert titles_in_html(stored) == ["a", "b"]


def test_browser_after_browser_leaves_no_zombie_under_the_runner_as_pid_1(ns):
    body = """test.setTimeout(0);
        expect(readFileSync('/proc/1/cmdline', 'utf8')).toContain('runner.pyz');
        for (let i = 0; i < 20; i++) {
          const browser = await chromium.launch();
          await browser.newPage();
          await browser.close();
        }
        await expect.poll(() => execSync('cat /proc/[0-9]*/stat 2>&1 || true').toString().match(/\\) Z /g)).toBe(null);
    """
    modules = {"chromium": "@playwright/test", "execSync": "child_process", "readFileSync": "fs"}
    imports = "".join(f"import {{ {name} }} from '{module}';\n" for name, module in modules.items())
    run = ns.run(config(QUICK) | {"a.spec.ts": imports + spec(launches=body)})
    assert run.passes()["summary"]["passed"] == 1
