import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testrun.runner import protocol
from testrun.runner.selection import Listed, left_out
from tests.runner.harness import IMPORT, VERSIONS

SUITE = {
    "playwright.config.js": """module.exports = { grepInvert: /never/, projects: [
        { name: 'setup', testMatch: /setup.ts/, teardown: 'cleanup' }, { name: 'cleanup', testMatch: /cleanup.ts/ },
        { name: 'main', dependencies: ['setup'] }, { name: 'other', testMatch: /other.ts/, grepInvert: /nor/ }] };""",
    "setup.ts": IMPORT + "test('login', () => {});",
    "cleanup.ts": IMPORT + "test('logout', () => {});",
    "other.ts": IMPORT + "test('elsewhere', () => {}); test('nor this', () => {});",
    "dir/a.spec.ts": IMPORT
    + """test('never', () => {});
    test.describe('tagged', { tag: '@a' }, () => {
      test('steady (1) @b', { tag: '@c' }, () => {});
      test('steady (1) but broken', () => {});
    });
    test.describe.serial('serial', () => {
      test('first', () => {});
      test.describe('inner', () => { test('broken', () => {}); });
    });""",
}


@pytest.mark.parametrize("version", VERSIONS)
def test_a_rerun_of_failures_keeps_their_serial_blocks_and_setup(runner, operator, version):
    runner.suite(SUITE, version)
    runner.run()
    accepted = {test.id: "flaky" for test in operator.planned() if "broken" not in test.title}
    operator.shards.clear()
    operator.artifacts[protocol.CARRIED] = json.dumps(accepted).encode()

    runner.run(failed_only=True)
    titles = ["login", "logout", "serial › first", "serial › inner › broken", "tagged › steady (1) but broken"]
    assert operator.outcomes() == dict.fromkeys(titles, "passed")

    if version == VERSIONS[-1]:
        operator.shards.clear()
        runner.run(failed_only=True, args=["--fail-on-flaky-tests"])
        assert "elsewhere" in operator.outcomes()


few = st.sampled_from("abcd")


@given(st.lists(st.tuples(few, few, few, st.booleans())), st.dictionaries(few, st.lists(few, max_size=2)))
def test_nothing_is_left_out_that_a_failure_needs(rows, needs):
    tests = [Listed(str(number), *row[:3]) for number, row in enumerate(rows)]
    accepted = {str(number) for number, row in enumerate(rows) if row[3]}
    excluded = left_out(tests, needs, accepted)
    for failed in (test for test in tests if test.id not in accepted):
        needed = [test for test in tests if test.group == failed.group or test.project in needs.get(failed.project, [])]
        assert not {test.selector for test in needed} & set(excluded)
