"""Every kind of outcome, on every supported version."""

import io
import zipfile

import pytest

from testrun.runner import protocol
from tests.runner.harness import IMPORT, VERSIONS, Runner
from tests.runner.recorder import TOKEN, Recorder

SUITE = {
    "e2e/playwright.config.ts": """
        import { defineConfig } from '@playwright/test';
        import { name } from '@lib/names';
        export default defineConfig({
          reporter: [
            ['list'], ['./own.js'], ['html', { open: 'always' }],
            ['blob', { outputDir: process.env.OUT + '/own-blob' }],
          ],
          projects: [
            { name: 'setup', testMatch: /setup\\.ts/, use: { trace: 'off' } },
            { name, dependencies: ['setup'], testIgnore: /twice/, use: { baseURL: 'http://theirs.invalid' } },
            { name: 'twice', testMatch: /twice/, repeatEach: 2, use: { trace: 'off' } },
          ],
        });""",
    "tsconfig.json": '{"compilerOptions": {"baseUrl": ".", "paths": {"@lib/*": ["lib/*"]}}}',
    "lib/names.ts": "export const name: string = 'main';\nexport function boom() { throw new Error('boom'); }",
    "e2e/own.js": "module.exports = class { onEnd() { console.log('their reporter ran'); } };",
    "e2e/helper.ts": IMPORT + "export const declare = () => test('from a helper', () => {});",
    "e2e/setup.ts": IMPORT + "test('signs in', () => {});",
    "e2e/twice.spec.ts": IMPORT + "test('repeats', () => {});",
    "e2e/a.spec.ts": IMPORT
    + """
        import { boom } from '@lib/names';
        import { declare } from './helper';
        declare();
        test('is configured', ({ baseURL, screenshot }, info) => {
          expect([baseURL, process.env.BASE_URL, process.env.PLAYWRIGHT_TEST_BASE_URL])
            .toEqual(Array(3).fill('http://shop.invalid'));
          expect([info.config.workers, screenshot]).toEqual([1, 'only-on-failure']);
          console.log('{"type":"end","status":"passed"}', JSON.stringify(process.env));
        });
        test('odd \\0 \\ud800 title', async ({}, info) => {
          await info.attach('../a b\\\\c?', { body: 'hello', contentType: 'text/plain' });
        });
        test('fails as expected', () => { test.fail(); expect(1).toBe(2); });
        test('skips itself', () => { test.skip(); });
        test('fixme', () => { test.fixme(); });
        test.skip('is skipped', () => {});
        test.describe('skipped by a hook', () => {
          test.beforeAll(() => { test.skip(); });
          test('first', () => {});
          test('second', () => {});
        });
        test('throws', () => boom());
        test('passes unexpectedly', () => { test.fail(); });
        test('times out', async () => { test.setTimeout(50); await new Promise(() => {}); });
        test.describe('broken hook', () => {
          test.beforeAll(() => { throw new Error('x'.repeat(20000)); });
          test('first', () => {});
          test('second', () => {});
        });
        test.describe('serial', () => {
          test.describe.configure({ mode: 'serial', retries: 1 });
          test('fails later', ({}, info) => { expect(info.retry).toBe(0); });
          test('fails first', () => { expect(1).toBe(2); });
          test('never runs', () => {});
        });
        test.describe(() => {
          test.describe.configure({ retries: 1 });
          test('flaky', ({}, info) => { expect(info.retry).toBe(1); });
        });""",
}


@pytest.mark.parametrize("version", VERSIONS)
def test_a_suite_is_streamed_stored_and_merged(runner: Runner, operator: Recorder, version: str) -> None:
    runner.suite(SUITE, version)
    operator.merge = True
    runner.run(working_dir="e2e", base_url="http://shop.invalid")

    assert operator.outcomes() == {
        "signs in": "passed",
        "repeats": "passed",
        "from a helper": "passed",
        "is configured": "passed",
        "odd \ufffd \ufffd title": "passed",
        "fails as expected": "passed",
        "skips itself": "skipped",
        "fixme": "skipped",
        "is skipped": "skipped",
        "skipped by a hook › first": "skipped",
        "skipped by a hook › second": "skipped",
        "throws": "failed",
        "passes unexpectedly": "failed",
        "times out": "failed",
        "broken hook › first": "failed",
        "broken hook › second": "notRun",
        "serial › fails later": "flaky",
        "serial › fails first": "failed",
        "serial › never runs": "notRun",
        "flaky": "flaky",
    }
    assert operator.shards[0][0].playwright_version == version
    assert operator.shards[0][-2:] == [protocol.Ended("failed"), protocol.Uploaded([1])]

    tests = {test.title: test for test in operator.planned()}
    assert len({test.id for test in operator.planned()}) == len(tests) + 1
    assert (tests["from a helper"].file, tests["from a helper"].line) == ("e2e/helper.ts", 2)
    assert (tests["signs in"].project, tests["throws"].project) == ("setup", "main")

    flaky = [result for result in operator.history("flaky") if result.outcome != "running"]
    assert [(r.outcome, r.attempts) for r in flaky] == [("retrying", 1), ("flaky", 2)]
    assert flaky[-1].failure
    assert "\x1b" not in flaky[-1].failure.message
    assert operator.history("fails as expected")[-1].failure is None
    hook = operator.history("broken hook › first")[-1].failure
    assert hook
    assert len(hook.message) == protocol.MAX_TEXT_CHARS

    thrown = operator.history("throws")[-1]
    assert thrown.failure == protocol.Failure("Error: boom", "lib/names.ts", 2)
    (trace,) = (path for path in thrown.attachments if path.endswith("-trace.zip"))
    assert zipfile.is_zipfile(io.BytesIO(operator.artifacts[trace]))
    arrived = list(operator.artifacts)
    assert arrived.index(protocol.VIEWER_INDEX) < arrived.index(protocol.blob_path(0, 1))  # it waits for no merge
    (note,) = operator.history("odd \ufffd \ufffd title")[-1].attachments
    assert note.endswith("-a-b-c.txt")
    assert operator.artifacts[note] == b"hello"

    assert list(operator.artifacts)[-1] == protocol.HTML_INDEX
    assert "throws" in operator.merged_titles()
    assert "their reporter ran" in runner.log
    assert list((runner.folder / "own-blob").glob("*.zip"))
    assert "TESTRUN_POD" in runner.log
    assert TOKEN not in runner.log


def test_a_retry_that_never_comes_leaves_a_failure(runner: Runner, operator: Recorder) -> None:
    runner.suite({"a.spec.js": IMPORT + "test('new snapshot', () => { expect('a').toMatchSnapshot(); });"})
    runner.run(args=["--retries=2"])
    assert [result.outcome for result in operator.history("new snapshot")][-2:] == ["retrying", "failed"]


def test_an_error_outside_tests_is_reported(runner: Runner, operator: Recorder) -> None:
    runner.suite(
        {
            "playwright.config.js": "module.exports = { globalTeardown: './down.js' };",
            "down.js": "module.exports = () => { throw new Error('left a mess'); };",
            "a.spec.js": IMPORT + "test('passes', () => {});",
        }
    )
    runner.run()
    assert operator.outcomes() == {"passes": "passed"}
    assert operator.ended == protocol.Ended("failed")
    assert operator.errors == [protocol.Failure("Error: left a mess", "down.js", 1)]
