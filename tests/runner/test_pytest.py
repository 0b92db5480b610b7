"""A Python suite, from its install to its ending, through the real runner."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testrun.runner import detection, protocol, pyprojects, versions
from testrun.runner.source import Source
from tests.runner.harness import write
from tests.runner.pythons import python_with

PASSING = {"test_a.py": "def test_passes(): pass"}


@pytest.fixture
def installed(runner):
    """An image that has pytest."""
    runner.env["PATH"] = f"{python_with('new').parent}:{runner.env['PATH']}"
    return runner


def test_results_come_with_their_places_and_attachments(installed, operator):
    source = """\
import os, pathlib
def test_passes(base_url, worker_id):
    assert (base_url, os.environ["PYTEST_XDIST_WORKER_COUNT"]) == ("http://shop", "1")
    assert "/of/the/image" in os.environ["PYTHONPATH"].split(":")
def test_fails(output_path):
    pathlib.Path(output_path).mkdir(parents=True)
    pathlib.Path(output_path, "notes.txt").write_text(os.environ["KEY"])
    assert os.environ["KEY"] == "other"
"""
    write(installed.app, {"e2e/test_a.py": source})
    installed.env |= {"TESTRUN_CPUS": "1", "PYTHONPATH": "/of/the/image", "KEY": "canary-" * 9}
    installed.run(working_dir="e2e", args=["-n", "auto"], base_url="http://shop", secret_variables=["KEY"])
    assert operator.outcomes() == {"test_passes": "passed", "test_fails": "failed"}, installed.log
    assert operator.ended == protocol.Ended("failed")
    failed = operator.history("test_fails")[-1]
    assert failed.failure == protocol.Failure("AssertionError: assert 'REDACTED' == 'other'", "e2e/test_a.py", 8)
    assert [operator.artifacts[path] for path in failed.attachments] == [b"REDACTED"]
    assert "canary" not in installed.log
    assert "Installing" not in installed.log


@pytest.mark.parametrize(
    ("files", "args", "reason", "said"),
    [
        ({"test_b.py": "\nimport nothing"}, [], "LoadFailed", "test_b.py:2: ModuleNotFoundError: No module named"),
        ({}, ["--unheard-of"], "LoadFailed", "unrecognized arguments: --unheard-of"),
        ({}, ["missing.py"], "LoadFailed", "not found: missing.py"),
        ({}, ["--collect-only"], "LoadFailed", "It ran no tests"),
        ({}, ["-n2", "--dist=each"], "LoadFailed", "--dist=each is not supported"),
        ({"conftest.py": "def pytest_runtest_logfinish(): 1 / 0"}, [], "RunnerFailed", "ZeroDivisionError"),
        ({"test_b.py": "import os\ndef test_exits(): os._exit(0)"}, [], "RunnerFailed", "before it had finished"),
    ],
)
def test_a_suite_that_cannot_run_says_why(installed, operator, files, args, reason, said):
    write(installed.app, PASSING | files)
    installed.run(args=args)
    assert operator.problem.reason == reason
    assert said in operator.problem.message


def wheel(folder, name, version, files=None, requires=()):
    info = f"{name.replace('-', '_')}-{version}"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    content = {
        "METADATA": metadata + "".join(f"Requires-Dist: {each}\n" for each in requires),
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": "",
    }
    with zipfile.ZipFile(folder / f"{info}-py3-none-any.whl", "w") as archive:
        for path, text in ({f"{info}.dist-info/{key}": text for key, text in content.items()} | (files or {})).items():
            archive.writestr(path, text)


@pytest.fixture(scope="session")
def wheels(tmp_path_factory):
    """The real pytest. Playwright's wheel is 45 MB, and only its version and its list of browsers matter here."""
    folder = tmp_path_factory.mktemp("wheels")
    download = [sys.executable, "-m", "pip", "download", "--quiet", "--dest", folder]
    subprocess.run([*download, "pytest==9.2.0", "setuptools", "colorama"], check=True)
    for version, revision in (("1.56.0", 1194), ("1.60.0", 1223)):
        browsers = f'{{"browsers": [{{"name": "chromium", "revision": "{revision}"}}]}}'
        wheel(folder, "playwright", version, {"playwright/driver/package/browsers.json": browsers})
    wheel(folder, "pytest-playwright", "0.1", requires=["pytest", "playwright"])
    wheel(folder, "cart", "1", {"cart.py": ""})
    return folder


@pytest.fixture
def bare(runner, wheels, tmp_path):
    """Like the official image for 1.56: Python and pip, browsers, and no packages."""
    python = tmp_path / "python"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", python], check=True)
    (site,) = python.glob("lib/*/site-packages")
    for entry in (path for folder in sys.path for path in Path(folder).glob("pip*") if path.is_dir()):
        (site / entry.name).symlink_to(entry)
    write(tmp_path / "browsers", {".docker-info": '{"driverVersion": "1.56.1"}', "chromium-1194/chrome": ""})
    runner.env = {name: value for name, value in runner.env.items() if not name.startswith(("PIP_", "UV_"))}
    runner.env |= {"PATH": f"{python}/bin:/usr/bin:/bin", "PLAYWRIGHT_BROWSERS_PATH": str(tmp_path / "browsers")}
    runner.env |= {"PIP_CONFIG_FILE": os.devnull, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(wheels)}
    return runner


USES_CART = {"tests/test_a.py": "import cart\ndef test_passes(): pass"}
PYPROJECT = """[project]
name = "shop"
version = "1"
optional-dependencies = { gpu = ["not-to-be-had"], test = ["cart"] }
[dependency-groups]
docs = ["not-to-be-had"]
browser = ["pytest-playwright"]
"""
PACKAGE = {
    "pyproject.toml": PYPROJECT + '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"',
    "src/shop.py": "",
    "tests/test_a.py": "import cart, shop\ndef test_passes(): pass",
}
REQUIREMENTS = {"requirements.txt": "cart", "requirements/ci.txt": "pytest-playwright", "docs-requirements.txt": "no"}


@pytest.mark.parametrize(
    ("files", "install"),
    [
        (PASSING, "auto"),
        (USES_CART | REQUIREMENTS, "auto"),
        (PACKAGE, "auto"),
        (USES_CART | {"pyproject.toml": PYPROJECT.replace("\n", "\r\n")}, "auto"),
        (USES_CART, "pip install cart pytest playwright==1.56.0"),
    ],
)
def test_the_suite_is_installed_with_the_images_playwright(bare, operator, files, install):
    write(bare.app, files)
    bare.run(source="configMap", install=install)
    assert operator.outcomes() == {"test_passes": "passed"}, bare.log
    assert operator.events(protocol.Prepared)[0].playwright_version == "1.56.0"
    assert not list(bare.folder.glob("python/lib/*/site-packages/pytest*"))


def test_a_uv_lock_is_installed_as_it_is(bare, operator, wheels):
    project = PYPROJECT.replace("not-to-be-had", "setuptools").replace('"cart"', '"cart", "playwright<1.57"')
    write(bare.app, USES_CART | {"pyproject.toml": project})
    bare.program("uv", f'exec {sys.executable} -m uv "$@"')
    subprocess.run(["uv", "lock", "--no-index", f"--find-links={wheels}"], cwd=bare.app, env=bare.env, check=True)
    write(bare.app, {"pyproject.toml": project.replace("<1.57", "")})
    bare.run(source="configMap", working_dir="tests")
    assert operator.outcomes() == {"test_passes": "passed"}, bare.log
    assert "uv sync --frozen --group=browser --extra=test" in bare.log


def test_a_script_gets_playwright_without_pytest(bare, operator):
    write(bare.app, {"check.py": "import importlib.util, playwright\nassert not importlib.util.find_spec('pytest')"})
    bare.run(source="configMap", command="python check.py")
    assert operator.ended == protocol.Ended("passed"), bare.log


@pytest.mark.parametrize(
    ("files", "install", "reason", "said"),
    [
        ({"requirements.txt": "pytest\nplaywright==1.60.0"}, "auto", "VersionMismatch", "playwright/python:v1.60.0"),
        ({"requirements.txt": "not-to-be-had"}, "auto", "InstallFailed", "not-to-be-had"),
        ({"pyproject.toml": "[project"}, "auto", "InstallFailed", "could not read pyproject.toml"),
        ({}, "none", "InstallFailed", "pytest is not installed"),
    ],
)
def test_an_install_that_cannot_work_says_why(bare, operator, files, install, reason, said):
    write(bare.app, PASSING | files)
    bare.run(source="configMap", install=install)
    assert operator.problem.reason == reason
    assert said in operator.problem.message


def test_an_image_without_pip_asks_for_the_python_one(bare, operator):
    for link in bare.folder.glob("python/lib/*/site-packages/pip*"):
        link.unlink()
    write(bare.app, PASSING)
    bare.run(source="configMap", image="mcr.microsoft.com/playwright:v1.56.1-noble")
    assert (operator.problem.reason, operator.problem.wanted) == (
        "ImageUnsupported",
        protocol.Wanted("pytest", "1.56.1"),
    )


def test_a_drivers_version_allows_the_python_package_of_its_release():
    assert versions.python_requirement("1.57.0-beta-1764944708000") == "playwright>=1.57,<=1.57.0"


NAMES = st.sampled_from(["dev", "Test", "docs", "a_b"])


@given(
    st.dictionaries(NAMES, st.lists(st.sampled_from(["x", "pytest"]) | st.fixed_dictionaries({"include-group": NAMES})))
)
def test_groups_for_tests_are_chosen_with_what_they_include_even_in_a_circle(groups):
    project = pyprojects.project({"project": {"name": "shop"}, "dependency-groups": groups})
    assert set(project.groups) == {name for name in groups if name in ("dev", "Test") or "pytest" in groups[name]}
    for name in project.groups:
        for entry in groups[name]:
            reached = groups.get(entry["include-group"], []) if isinstance(entry, dict) else [entry]
            assert {each for each in reached if isinstance(each, str)} <= set(project.requirements)


NODE_E2E = {"pyproject.toml": "", "tests/test_models.py": "", "e2e/playwright.config.ts": "", "e2e/a.spec.ts": ""}
ASSETS = {"package.json": '{"devDependencies": {"prettier": "3"}}', "pytest.ini": "", "tests/test_ui.py": "playwright"}


@pytest.mark.parametrize(
    ("files", "working_dir", "command", "framework"),
    [
        (NODE_E2E, "", "", "playwright"),
        (NODE_E2E, "e2e", "", "playwright"),
        (NODE_E2E, "tests", "", "pytest"),
        (ASSETS, "", "", "pytest"),
        (ASSETS | {"static/a.test.js": "jest"}, "", "", "pytest"),
        (ASSETS | {"playwright.config.js": ""}, "", "", "playwright"),
        (ASSETS | {"playwright.config.js": ""}, "tests", "", "pytest"),
        (ASSETS | {"package.json": '\ufeff{"devDependencies": {"@playwright/test": "1"}}'}, "", "", "playwright"),
        ({"a.spec.js": "@playwright/test", "node_modules/x/test_x.py": "playwright"}, "", "", "playwright"),
        ({"pyproject.toml": "", "checks/login.py": ""}, "checks", "", "pytest"),
        ({"check.py": ""}, "", "python3 check.py", "pytest"),
        (ASSETS, "", "node check.mjs", "playwright"),
    ],
)
def test_the_framework_is_told_from_the_source(tmp_path, files, working_dir, command, framework):
    write(tmp_path, files)
    assert detection.framework_of(Source(tmp_path, tmp_path / working_dir), command) == framework


def test_a_trace_brings_playwrights_viewer_with_it(installed, operator):
    source = """\
import pathlib, zipfile
def test_fails(output_path):
    pathlib.Path(output_path).mkdir(parents=True)
    zipfile.ZipFile(pathlib.Path(output_path, "trace.zip"), "w").close()
    assert False
"""
    write(installed.app, {"test_a.py": source})
    installed.run()
    assert b"Playwright Trace Viewer" in operator.artifacts[protocol.VIEWER_INDEX], installed.log
    assert "report/trace/sw.bundle.js" in operator.artifacts
