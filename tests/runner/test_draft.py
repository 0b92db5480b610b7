"""The process that ran the tests merges a small report itself, and the result is that of `merge-reports`."""

import base64
import io
import re
import shutil
import zipfile

import pytest

from testrun.runner import protocol
from tests.runner.harness import IMPORT, PASSING, VERSIONS, Runner
from tests.runner.recorder import TOKEN, Recorder

SUITE = {
    "playwright.config.js": """
        process.env.PLAYWRIGHT_HTML_ATTACHMENTS_BASE_URL = 'http://theirs.invalid/';
        module.exports = { use: { trace: 'off' }, metadata: { team: 'shop' }, reporter: 'html' };""",
    "a.spec.js": IMPORT
    + f"""
        test('passes', async ({{}}, info) => {{
          console.log('{TOKEN}');
          require('fs').writeFileSync(info.outputPath('note.txt'), '{TOKEN}');
          await info.attach('note', {{ path: info.outputPath('note.txt') }});
        }});
        test('fails', () => test.step('a step', () => expect('{TOKEN}').toBe(2)));""",
}


def count_merges(runner: Runner) -> None:
    runner.program("node", f'[ "$2" = merge-reports ] && echo "a second start"\nexec {shutil.which("node")} "$@"')


def reports(operator: Recorder) -> dict[str, bytes]:
    files = {path: content for path, content in operator.artifacts.items() if not path.startswith(protocol.BLOBS)}
    before, data, after = re.split(rb"(?<=application/zip;base64,)([\w+/=]{20,})", files[protocol.HTML_INDEX])
    with zipfile.ZipFile(io.BytesIO(base64.b64decode(data))) as embedded:  # its entries have the time of the merge
        return (
            files | {protocol.HTML_INDEX: before + after} | {name: embedded.read(name) for name in embedded.namelist()}
        )


@pytest.mark.parametrize("version", VERSIONS)
def test_a_draft_is_what_the_command_would_write(runner: Runner, operator: Recorder, version: str) -> None:
    runner.suite(SUITE, version)
    count_merges(runner)
    operator.merge = True
    runner.run()
    assert "a second start" not in runner.log
    assert operator.ended == protocol.Ended("failed")
    drafted = reports(operator)
    assert not any(TOKEN.encode() in content for content in drafted.values())

    runner.run("merge")
    assert "a second start" in runner.log
    assert reports(operator) == drafted


def test_the_verdict_does_not_wait_for_a_report_that_only_packs_small(runner: Runner, operator: Recorder) -> None:
    runner.suite({"a.spec.js": IMPORT + "test('loud', () => console.log('GET /health\\n'.repeat(20_000)));"})
    count_merges(runner)
    operator.merge = True
    runner.run(args=["--trace=off"])
    assert "a second start" in runner.log
    assert operator.merged_titles() == ["loud"]


def test_a_draft_is_dropped_when_the_ledger_differs(runner: Runner, operator: Recorder) -> None:
    runner.suite({"a.spec.js": IMPORT + "test('counts', () => {}); test('does not', () => {});"})

    def forget_one(method: str, path: str, body: bytes) -> None:
        if path == "/ledger":
            del operator.shares[0][1:]

    operator.merge, operator.fault = True, forget_one
    runner.run()
    assert operator.merged_titles() == ["counts"]


def test_a_draft_that_crashes_changes_neither_the_verdict_nor_the_report(runner: Runner, operator: Recorder) -> None:
    config = """
        const { promises } = require('fs'), { readdir } = promises;
        const crash = () => new Promise(() => setImmediate(() => { throw new Error('crash'); }));
        promises.readdir = (folder, ...rest) => /merge-input/.test(folder) ? crash() : readdir(folder, ...rest);
        module.exports = {};"""
    runner.suite(PASSING | {"playwright.config.js": config})
    count_merges(runner)
    operator.merge = True
    runner.run()
    assert "a second start" in runner.log
    assert (operator.ended, operator.merged_titles()) == (protocol.Ended("passed"), ["passes"])
