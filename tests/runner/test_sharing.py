"""A shard runs exactly its share, on every supported version."""

import json
from collections import defaultdict

import pytest

from testrun.runner import protocol
from tests.runner.harness import IMPORT, NEWEST, VERSIONS
from tests.runner.recorder import wait_until

SUITE = {
    "playwright.config.js": """module.exports = { workers: 1, grepInvert: /never/,
      globalSetup: './before.js', projects: [
        { name: 'setup', testMatch: /setup.ts/, teardown: 'cleanup' }, { name: 'cleanup', testMatch: /cleanup.ts/ },
        { name: 'unused', testMatch: /unused.ts/ }, { name: 'main', dependencies: ['setup'] },
        { name: 'other', testMatch: /other.ts/, dependencies: ['unused'] }] };""",
    "before.js": "module.exports = () => { process.env.GENERATED = 'from setup'; };",
    "setup.ts": IMPORT + "test('login', () => {});",
    "cleanup.ts": IMPORT + "test('logout', () => {});",
    "unused.ts": IMPORT + "test('unused', () => {});",
    "other.ts": IMPORT + "test('elsewhere', () => {});",
    "helper.ts": IMPORT + "export const declare = title => test(title, () => {});",
    "a.spec.ts": IMPORT + "test('plain 1', () => {}); test('plain 2', () => {}); test('never', () => {});",
    "b.spec.ts": IMPORT
    + """import { declare } from './helper';
    test.describe.configure({ mode: 'parallel' });
    for (const title of ['a b', ' › (x) ', 'a b @tag']) test(title, () => {});
    test.describe('a', () => { test('b', () => {}); });
    declare('helped');
    test(process.env.GENERATED, () => {});
    test.describe.serial('serial', () => {
      test('first', () => {});
      test.describe('inner', () => { test('second', () => {}); });
    });""",
}


def by_title(*titles):
    return lambda _, listing: [test for title in titles for test in listing.tests if test.title == title]


def begun(operator):
    titles = {test.id: test.title for test in operator.planned()}
    return [titles[test] for test in dict.fromkeys(result.test_id for result in operator.events(protocol.Result))]


def together(listing, key):
    found = defaultdict(list)
    for test in listing.tests:
        found[getattr(test, key)].append(test.title)
    return [titles for titles in found.values() if len(titles) > 1]


@pytest.mark.parametrize("version", VERSIONS)
def test_a_share_is_exact_and_runs_in_its_order_with_only_the_setup_that_it_needs(runner, operator, version):
    share = ["helped", "from setup", " › (x) ", "a b", "plain 1", "plain 2"]
    operator.choose, operator.merge = by_title(*share), True
    runner.suite(SUITE, version)
    runner.run(shards=2)

    (listing,) = operator.listings
    serial = ["serial › first", "serial › inner › second"]
    assert (together(listing, "group"), together(listing, "block")) == ([["plain 1", "plain 2"], serial], [serial])
    assert sorted(test.title for test in listing.repeated) == ["login", "logout", "unused"]
    assert (listing.ordered, listing.teardown, listing.needs["main"]) == (True, True, ["setup", "cleanup"])
    assert begun(operator) == ["login", *share, "logout"]
    assert set(operator.outcomes().values()) == {"passed"}
    assert "8 passed" in runner.log
    assert operator.merged_titles() == sorted(["login", *share, "logout"])


@pytest.mark.parametrize("version", [VERSIONS[0], NEWEST])
def test_only_tests_that_no_worker_has_are_released(runner, operator, version):
    waits = "async () => { while (!fs.existsSync(process.env.OUT + '/go')) await new Promise(r => setTimeout(r, 20)); }"
    mark = "() => fs.appendFileSync(process.env.OUT + '/ran', test.info().title + '\\n')"
    head = IMPORT + "import fs from 'fs';"
    parallel = head + "test.describe.configure({ mode: 'parallel' });"
    files = {
        "a.spec.ts": head + f"test('waits', {waits}); test('follows', {mark});",
        "b.spec.ts": parallel + f"test('free', {mark}); test('kept', {mark});",
        "c.spec.ts": parallel + f"test.beforeAll(() => {{}}); test('hooked', {mark}); test('also', {mark});",
        "d.spec.ts": head + f"test('whole', {mark}); test('file', {mark});",
    }
    operator.merge = True
    runner.suite(files, version)
    runner.start(shards=2, workers=1)
    wait_until(lambda: operator.events(protocol.Result))
    ids = {test.title: test.id for test in operator.planned()}
    operator.release = [ids[title] for title in ("waits", "follows", "free", "hooked", "whole", "file")]
    wait_until(lambda: operator.events(protocol.Released))
    released = [ids[title] for title in ("free", "whole", "file")]
    assert operator.events(protocol.Released) == [protocol.Released(released)]

    operator.shares[0] = [test for test in operator.shares[0] if test.id not in released]
    (runner.folder / "go").touch()
    runner.wait()
    assert (runner.folder / "ran").read_text().split() == ["follows", "kept", "hooked", "also"]
    assert not {result.test_id for result in operator.events(protocol.Result)} & set(released)
    assert operator.merged_titles() == ["also", "follows", "hooked", "kept", "waits"]


def test_tests_that_share_a_lock_are_one_group(runner, operator):
    lock = "{ lock: 'account' }, () => {}"
    files = {"a.spec.ts": IMPORT + f"test('a', {lock});", "b.spec.ts": IMPORT + f"test('b', {lock});"}
    runner.suite(files | {"c.spec.ts": IMPORT + "test('c', () => {});"})
    runner.run()
    assert together(operator.listings[0], "group") == [["a", "b"]]
    assert not operator.listings[0].ordered


@pytest.mark.parametrize("version", [VERSIONS[0], NEWEST])
def test_the_suites_own_shard_option_is_kept(runner, operator, version):
    runner.suite({"a.spec.ts": IMPORT + "test('a', () => {});", "b.spec.ts": IMPORT + "test('b', () => {});"}, version)
    runner.run(args=["--shard=2/2"])
    assert operator.outcomes() == {"b": "passed"}


@pytest.mark.parametrize("version", [VERSIONS[0], NEWEST])
def test_the_report_has_each_viewport_and_makes_up_for_a_lost_blob(runner, operator, version):
    body = "await info.attach('note', { body: 'hello' }); expect(process.env.TESTRUN_VIEWPORT).toBe('desktop');"
    operator.viewports, operator.merge = ["desktop", "mobile"], True
    operator.fault = lambda method, path, _: 413 if path.endswith(protocol.blob_path(0, 2)) else None
    runner.suite({"a.spec.ts": IMPORT + f"test('a', async ({{}}, info) => {{ {body} }});"}, version)
    runner.run()

    (suite,) = json.loads(operator.artifacts[protocol.PLAYWRIGHT_JSON])["suites"]
    tests = {test["projectName"]: test for spec in suite["specs"] for test in spec["tests"]}
    assert {name: test["status"] for name, test in tests.items()} == {"desktop": "expected", "mobile": "unexpected"}
    (result,) = tests["mobile"]["results"]
    assert "mobile" in result["errors"][0]["message"]
    assert "note" in [each["name"] for each in result["attachments"]]
    assert operator.ended == protocol.Ended("failed")
