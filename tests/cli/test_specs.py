import json
import re
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from testrun.cli import folders, run, specfiles, specs, variables
from testrun.cli.exits import CommandError

RUN = "apiVersion: testrun.dev/v1alpha1\nkind: TestRun\nspec:\n  cleanup: |\n    a\n    é\n  timeout: 5m\n"
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["name", "url", "x"]), inner),
    max_leaves=6,
)


@pytest.mark.parametrize(
    "content",
    [
        RUN.replace("\n", "\r\n").encode("utf-8-sig"),
        RUN.encode("utf-16"),
        f"---\nkind: Secret\n---\napiVersion: k6.io/v1alpha1\nkind: TestRun\n---\n{RUN}  shards:\n---\n".encode(),
        json.dumps(yaml.safe_load(RUN), indent="\t").encode("utf-8-sig"),
        yaml.safe_dump({"kind": "TestProject", "spec": {"template": yaml.safe_load(RUN)["spec"]}}).encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(content):
    assert specfiles.parse(content).spec == {"cleanup": "a\né\n", "timeout": "5m"}


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("  baseUrl: http://a", "spec.baseUrl: unknown field"),
        ("  working_dir: a", "spec.working_dir: unknown field"),
        ("  evidence: {maxConsoleError: 0}", "spec.evidence.maxConsoleError: unknown field"),
        ("  evidence: {requests: [{path: /a*}]}", "spec.evidence.requests.0.path: must hold no query"),
        ("  workingDir: a/../..", "spec.workingDir: must not contain '..'"),
        ("  gracePeriod: 10 seconds", "spec.gracePeriod: must be a duration"),
        ("  gracePeriod: 6m", "from 0s to 5m"),
        ("  workers: true", "spec.workers: Input should be a valid integer"),
        ("  viewports: [mobile, mobile]", "spec.viewports: must not name one twice"),
        ("  timeout: 6m", "timeout is set twice, on line 8"),
        ("workers: 2", "unknown field at the top: workers"),
        ("  args: [", "is not valid YAML"),
        ("  args: [!!bool maybe]", "does not fit its tag"),
        ("  args: [1.10]", "spec.args.0: must be text; put it in quotes"),
        ("  podTemplate: &own {spec: *own}", "an alias of itself"),
        ("  podTemplate: {spec: 1e999}", "an infinite number"),
        (f"---\n{RUN}", "has 2 of kind TestRun"),
    ],
)
def test_a_mistake_is_named(more, message):
    with pytest.raises(CommandError, match=re.escape(message)):
        specs.checked(specfiles.parse((RUN + more).encode()).spec)


def test_times_and_dates_stay_text_and_numbers_are_kubectls():
    spec = specfiles.parse(
        b"kind: TestRun\nspec: {all: [12:30, 1:30.5, 2030-01-02, =, 1e3, 0o17, 0644, 08, 1_000, '1']}"
    ).spec
    assert spec["all"] == ["12:30", "1:30.5", "2030-01-02", "=", 1000, 15, 420, 8, 1000, "1"]


def test_a_field_that_json_sets_twice_is_refused():
    with pytest.raises(CommandError, match="shards is set twice"):
        specfiles.parse(b'{"kind": "TestRun", "spec": {"shards": 1, "shards": 2}}')


@pytest.mark.parametrize("file", sorted(Path(__file__).parents[2].glob("manifests/examples/test*.yaml")), ids=str)
def test_the_examples_are_accepted(file):
    wanted = specfiles.read(file)
    assert specs.checked(wanted.spec).to_json().keys() >= wanted.spec.keys()


@given(st.dictionaries(st.sampled_from(["env", "args", "session", "timeout", "shards", "evidence"]), JSON))
def test_any_spec_is_either_refused_or_has_the_flags_over_it(spec):
    flags = {"args": ["-x"], "env": [{"name": "A", "value": "b"}], "timeout": "1m", "shards": None}
    try:
        wanted = specfiles.parse(yaml.safe_dump({"kind": "TestRun", "spec": spec}).encode())
        model = specs.checked(specs.with_local_session(specs.overridden(wanted.spec, flags), None, None))
    except CommandError:
        return
    assert (model.args[-1], model.timeout, variables.resolve(model, {})["A"]) == ("-x", "1m", "b")


@given(st.text("$()A=b ", max_size=12))
def test_a_flags_value_reaches_the_tests_as_it_was_typed(value):
    spec = specs.overridden({"env": [{"name": "A", "value": "a"}]}, {"env": [run._variable(f"B={value}")]})
    assert variables.resolve(specs.checked(spec), {}) == {"A": "a", "B": value}


def test_reports_replace_only_earlier_reports(tmp_path, monkeypatch):
    (tmp_path / "notes.txt").write_text("mine")
    (folders.for_reports(tmp_path, "a") / "logs").mkdir()
    (tmp_path / "logs/test.log").write_text("green")
    folders.claim(tmp_path)
    (tmp_path / "logs/mine.log").write_text("mine")
    with pytest.raises(CommandError, match=r"logs/mine\.log, which testrun did not write"):
        folders.for_reports(tmp_path, "b")
    (tmp_path / "logs/mine.log").unlink()
    assert sorted(each.name for each in folders.for_reports(tmp_path, "b").iterdir()) == [".testrun", "notes.txt"]

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    for number in range(folders.KEPT + 2):
        folders.for_reports(None, str(number))
    assert len(list(folders.cache().iterdir())) == folders.KEPT
