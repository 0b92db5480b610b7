"""The user's config stays in charge, and a suite that cannot start says why."""

import json

import pytest

from testrun.runner import protocol
from tests.runner.harness import IMPORT, NEWEST, PASSING, VERSIONS, Runner
from tests.runner.recorder import Recorder

OLDEST = VERSIONS[0]
ESM = {"package.json": '{"type": "module"}'}
TYPED = "const name: string = 'theirs';\nexport default { projects: [{ name }] };"
PLAIN = "{ projects: [{ name: 'theirs' }] }"
SETUP = {"playwright.config.js": "module.exports = { globalSetup: './up.js' };", "up.js": "module.exports = () => {};"}


@pytest.mark.parametrize("version", [OLDEST, NEWEST])
@pytest.mark.parametrize(
    "files",
    [
        {"playwright.config.ts": TYPED, "playwright.config.js": "throw 'the .ts comes first'", **ESM},
        {"playwright.config.mts": TYPED},
        {"playwright.config.mjs": f"export default await Promise.resolve({PLAIN});"},
        {"playwright.config.cts": f"module.exports = {PLAIN};"},
        {"playwright.config.cjs": f"module.exports = Promise.resolve({PLAIN});"},
    ],
    ids=lambda files: next(iter(files)),
)
def test_each_kind_of_config_is_found(runner: Runner, operator: Recorder, files: dict[str, str], version: str) -> None:
    runner.suite(files | PASSING, version)
    runner.run(args=["--list"])
    assert [test.project for test in operator.planned()] == ["theirs"], runner.log


@pytest.mark.parametrize("version", VERSIONS)
def test_args_choose_the_config_and_the_reporters(runner: Runner, operator: Recorder, version: str) -> None:
    runner.suite(
        {
            "ci/my config.ts": "export default { testDir: '..', reporter: './missing.js', projects: [{ name: 'p' }] };",
            "own.cjs": "module.exports = class { onEnd() { console.log('their reporter ran'); } };",
            "b.spec.ts": IMPORT + "test('is filtered out', () => {});",
            **PASSING,
            **ESM,
        },
        version,
    )
    runner.env["PLAYWRIGHT_BLOB_OUTPUT_FILE"] = str(runner.folder / "theirs.zip")
    runner.run(args=["--project", "p", "-c", "ci/my config.ts", "a.spec", "--reporter", "own.cjs,blob"])
    assert operator.outcomes() == {"passes": "passed"}
    assert operator.shards[0][-2:] == [protocol.Ended("passed"), protocol.Uploaded([1])]
    assert "their reporter ran" in runner.log
    assert (runner.folder / "theirs.zip").exists() or version == OLDEST


@pytest.mark.parametrize(
    ("config", "fields", "expected"),
    [
        ("", {"forbid_only": True}, [6, True, "retain-on-failure"]),
        ("workers: '25%', forbidOnly: false, use: { trace: 'off' }", {"forbid_only": True}, [3, False, "off"]),
        ("workers: 5", {"args": ["-j", "75%"]}, [9, False, "retain-on-failure"]),
        ("workers: 5", {"args": ["-j4"], "workers": 2}, [2, False, "retain-on-failure"]),
    ],
)
def test_defaults_fill_only_what_is_unset(runner: Runner, config: str, fields: dict, expected: list) -> None:
    runner.suite(
        {
            "playwright.config.js": f"module.exports = {{ globalSetup: './up.js', {config} }};",
            "up.js": """module.exports = c => require('fs').writeFileSync(
                process.env.OUT + '/seen', JSON.stringify([c.workers, c.forbidOnly, c.projects[0].use.trace]));""",
        }
    )
    runner.env["TESTRUN_CPUS"] = "12"
    runner.run(**fields)
    assert json.loads((runner.folder / "seen").read_text()) == expected


@pytest.mark.parametrize("version", [OLDEST, NEWEST])
@pytest.mark.parametrize(
    ("files", "args", "reason", "said"),
    [
        (
            {"playwright.config.ts": "\nexport default { a b };"},
            [],
            "LoadFailed",
            ["playwright.config.ts:2: ", "token"],
        ),
        ({**SETUP, "b.spec.ts": "\n\nconst = 1;"}, [], "LoadFailed", ["b.spec.ts:3: ", "SyntaxError"]),
        (SETUP, ["--project=nope"], "LoadFailed", ['"nope" not found']),
        (
            {**SETUP, "up.js": "module.exports = () => { throw Error('no db'); };"},
            [],
            "SetupFailed",
            ["up.js:1", "no db"],
        ),
    ],
    ids=["config", "spec", "project", "globalSetup"],
)
def test_a_failed_start_names_its_cause(
    runner: Runner,
    operator: Recorder,
    files: dict[str, str],
    args: list[str],
    reason: str,
    said: list[str],
    version: str,
) -> None:
    runner.suite(files | PASSING, version)
    runner.run(args=args)
    assert operator.problem.reason == reason
    assert all(text in operator.problem.message for text in said), operator.problem.message
    assert not operator.events(protocol.Planned)


@pytest.mark.parametrize(
    ("files", "args", "reason", "said"),
    [
        ({"playwright.config.mjs": "\n\nthrow new Error('no key');"}, [], "LoadFailed", "mjs:3: Error: no key"),
        ({"playwright.config.js": "exports.retries = -1;"}, [], "LoadFailed", "playwright.config.js: config.retries"),
        ({"b.spec.ts": IMPORT + "test.only('x', () => {});"}, [], "LoadFailed", "b.spec.ts:2: "),
        ({}, ["--nope"], "LoadFailed", "unknown option '--nope'"),
        ({}, ["-c", "gone.ts"], "LoadFailed", "gone.ts"),
        (
            {"playwright.config.js": "exports.webServer = { command: 'exit 3', url: 'http://127.0.0.1:1' };"},
            [],
            "SetupFailed",
            "Exit code: 3",
        ),
    ],
    ids=["throwing config", "invalid config", "forbidOnly", "option", "missing config", "webServer"],
)
def test_other_failed_starts(
    runner: Runner, operator: Recorder, files: dict[str, str], args: list[str], reason: str, said: str
) -> None:
    runner.suite(files | PASSING)
    runner.run(args=args, forbid_only=True)
    assert operator.problem.reason == reason
    assert said in operator.problem.message
    assert "testrun.config" not in operator.problem.message


@pytest.mark.parametrize("version", [OLDEST, NEWEST])
def test_no_tests_is_just_an_empty_plan(runner: Runner, operator: Recorder, version: str) -> None:
    runner.suite({}, version)
    runner.run()
    assert operator.shards[0][1] == protocol.Ended("passed")
