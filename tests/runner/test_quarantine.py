"""What a framework blames on a quarantined test, though it is not that test's alone, is an error outside tests."""

import pytest

from testrun.runner import protocol, quarantine
from tests.runner.harness import IMPORT, NEWEST, VERSIONS, Runner
from tests.runner.pythons import python_with
from tests.runner.recorder import Recorder

HOOKS = """
const good = () => test('good', () => {});
const bad = (body = () => { throw new Error('its own'); }) => test('bad', body);
const fails = message => () => { throw new Error(message); };
test.describe('shared', () => { test.afterAll('named', fails('shared hook')); good(); bad(() => {}); });
test.describe('first', () => {
  let ran;
  test.afterAll(() => expect(ran).toBe(undefined));
  bad(() => { ran = 1; }); good();
});
test.describe('nested', () => {
  good();
  test.describe('all', () => { test.afterAll(fails('nested')); good(); bad(); });
});
test.describe('each', () => {
  test.afterAll(() => {});
  test.afterEach(({}, { title }) => expect(title).toBe('good'));
  good(); bad();
});
test.describe('retried', () => {
  test.describe.configure({ retries: 1 });
  test.afterAll(() => expect(test.info().retry).toBe(1));
  good(); bad(() => {});
});
test.describe('hangs', () => {
  test.afterAll(() => { test.setTimeout(50); return new Promise(() => {}); });
  good(); bad();
});
"""
WORKER = """
const db = async ({}, use) => { await use(1); throw new Error('shared fixture'); };
const file = async ({}, use) => { await use(1); throw new Error('its own'); };
const own = test.extend({ db: [db, { scope: 'worker' }], file });
own('first', () => {});
own('messy', ({ file }) => {});
own('good', ({ db }) => {});
own('bad', ({ db }) => expect(db).toBe(2));
"""
FIXTURES = """import pytest
@pytest.fixture(scope="class")
def shared(request):
    yield
    raise RuntimeError(request.cls.__name__)
@pytest.fixture
def own():
    yield
    raise RuntimeError("its own")
class TestShared:
    def test_good(self, shared): pass
    def test_bad(self, shared): assert False
class TestAlone:
    def test_good(self): pass
    def test_bad(self, shared): pass
class TestOwn:
    def test_good(self): pass
    def test_bad(self, own): pass
"""


def play(runner: Runner, file: str, titles: list[str], **fields: object) -> None:
    entries = [quarantine.entry(file, title, None, None) for title in titles]
    runner.run(quarantine=True, quarantined=entries, **fields)


def served(operator: Recorder) -> list[str]:
    return [error.message.split('"')[1] for error in operator.errors]


@pytest.mark.parametrize("version", [VERSIONS[0], NEWEST])
def test_an_after_all_hook_is_excused_only_if_it_served_no_other_test(
    runner: Runner, operator: Recorder, version: str
) -> None:
    runner.suite({"a.spec.js": IMPORT + HOOKS}, version)
    blocks = ["shared", "first", "nested > all", "each", "retried", "hangs"]
    play(runner, "a.spec.js", ["nested > all > good", *(f"{block} > bad" for block in blocks)], args=["--trace=off"])
    assert served(operator) == ["shared › good", "hangs › good"]
    assert operator.errors[0].message.endswith("Error: shared hook")
    assert operator.errors[0].file == "a.spec.js"


@pytest.mark.parametrize("version", [VERSIONS[0], NEWEST])
def test_a_worker_fixture_is_shared_too(runner: Runner, operator: Recorder, version: str) -> None:
    runner.suite({"a.spec.js": IMPORT + WORKER}, version)
    play(runner, "a.spec.js", ["messy", "bad"], args=["--trace=off"])
    assert served(operator) == ["good"]
    assert operator.errors[0].message.endswith("Error: shared fixture")


@pytest.mark.parametrize(
    ("version", "body", "errors"),
    [
        (VERSIONS[0], "return { status: 'failed' }", 1),
        (NEWEST, "result.status = 'failed'; return result", 1),
        (VERSIONS[0], "return result", 0),
        (NEWEST, "return result", 0),
    ],
)
def test_a_reporter_that_fails_a_failed_run_is_noticed(
    runner: Runner, operator: Recorder, version: str, body: str, errors: int
) -> None:
    files = {
        "a.spec.js": IMPORT + "test('bad', () => expect(1).toBe(2));",
        "own.js": f"module.exports = class {{ onEnd(result) {{ {body} }} }};",
    }
    runner.suite(files, version)
    play(runner, "a.spec.js", ["bad"], args=["--reporter=./own.js", "--trace=off"])
    assert operator.ended == protocol.Ended("failed")
    assert ["A reporter set" in error.message for error in operator.errors] == [True] * errors


@pytest.mark.parametrize(("python", "args"), [("old", []), ("new", ["-n1", "-p", "no:randomly"])])
def test_the_same_holds_for_a_fixture_of_pytest(
    runner: Runner, operator: Recorder, python: str, args: list[str]
) -> None:
    (runner.app / "test_a.py").write_text(FIXTURES)
    runner.env["PATH"] = f"{python_with(python).parent}:{runner.env['PATH']}"
    play(runner, "test_a.py", [f"Test{name} > test_bad" for name in ("Shared", "Alone", "Own")], args=args)
    assert served(operator) == ["TestShared › test_good"]
    assert operator.errors[0].message.endswith("RuntimeError: TestShared")
