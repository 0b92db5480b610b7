"""From each kind of source to an installed Playwright that fits the image."""

import json
from pathlib import Path

import pytest

from testrun.runner import protocol
from tests.runner.harness import IMPORT, NEWEST, PASSING, Runner, installed, write
from tests.runner.recorder import Recorder


def fake_playwright(version: str) -> dict[str, str]:
    """Enough of a package for the steps before the tests."""
    browsers = [{"name": "chromium", "revision": "1200"}, {"name": "ffmpeg", "revision": "1011"}]
    return {
        "node_modules/@playwright/test/package.json": json.dumps({"version": version}),
        "node_modules/@playwright/test/cli.js": "",
        "node_modules/playwright-core/package.json": "{}",
        "node_modules/playwright-core/browsers.json": json.dumps({"browsers": browsers}),
    }


def test_bare_specs_in_a_config_map_get_the_images_playwright(runner: Runner, operator: Recorder) -> None:
    write(runner.app / "..2026_01_01", {"e2e/a.spec.ts": PASSING["a.spec.ts"]})
    (runner.app / "..data").symlink_to("..2026_01_01")
    (runner.app / "e2e").symlink_to("..data/e2e")
    write(runner.folder / "browsers", {".docker-info": '{"driverVersion": "1.56.1"}'})
    runner.env["PLAYWRIGHT_BROWSERS_PATH"] = str(runner.folder / "browsers")
    runner.run(source="configMap", image="playwright:v1.50.0-noble")
    assert operator.shards[0][0].playwright_version == "1.56.1"
    assert [test.file for test in operator.planned()] == ["e2e/a.spec.ts"]
    assert operator.outcomes() == {"passes": "passed"}
    assert "a.spec.ts:2:5 › passes" in runner.log


def test_the_nearest_lockfile_is_installed_with_dev_dependencies(runner: Runner, operator: Recorder) -> None:
    write(runner.app, {name: (installed(NEWEST) / name).read_text() for name in ("package.json", "package-lock.json")})
    write(runner.app / "e2e", PASSING)
    runner.env["NODE_ENV"] = "production"
    runner.run(source="configMap", working_dir="e2e", args=["--list"])
    assert "npm ci" in runner.log
    assert [test.file for test in operator.planned()] == ["e2e/a.spec.ts"]


def test_a_failed_install_shows_its_cause(runner: Runner, operator: Recorder) -> None:
    write(runner.app, {"package.json": (installed(NEWEST) / "package.json").read_text()})
    write(runner.app, {"package-lock.json": '{"lockfileVersion": 3, "packages": {}}'})
    runner.run(source="configMap")
    assert operator.problem.reason == "InstallFailed"
    assert "Missing: @playwright/test" in operator.problem.message
    assert "Usage:" not in operator.problem.message


@pytest.mark.parametrize(
    ("files", "calls"),
    [
        ({}, ["npm install --no-save", "@playwright/test@1.50.1"]),
        ({"package.json": "{}"}, ["npm install --include=dev", "@playwright/test@1.50.1"]),
        ({"package-lock.json": "", "e2e/package.json": "{}"}, ["source npm ci", "e2e npm install"]),
        ({"yarn.lock": ""}, ["yarn 1.22.22 install --frozen-lockfile"]),
        (
            {"yarn.lock": "", "package.json": '{"packageManager": "yarn@4.5.0+sha512.ab"}'},
            ["--package=@yarnpkg/cli-dist@4.5.0", "fetched yarn install --immutable"],
        ),
    ],
)
def test_auto_runs_the_right_commands(runner: Runner, files: dict[str, str], calls: list[str]) -> None:
    runner.program("npm", 'echo "${PWD##*/} npm $*" >> $OUT/calls')
    runner.program("yarn", 'echo 1.22.22; echo "yarn 1.22.22 $*" >> $OUT/calls')
    runner.program("npx", 'echo "npx $*" >> $OUT/calls; echo $OUT/fetched/yarn')
    write(runner.folder, {"fetched/yarn": '#!/bin/sh\necho "fetched yarn $*" >> $OUT/calls'})
    (runner.folder / "fetched/yarn").chmod(0o755)
    write(runner.app, {"e2e/a.spec.ts": "", **files})
    runner.run(source="configMap", working_dir="e2e", image="mirror:5000/playwright:v1.50.1-noble")
    made = (runner.folder / "calls").read_text()
    assert all(call in made for call in calls), made


def test_an_image_is_copied_and_keeps_what_lies_above_it(runner: Runner, operator: Recorder) -> None:
    runner.suite(
        {
            "package-lock.json": "would not install",
            "shared.js": "exports.answer = 42;",
            "e2e/playwright.config.js": "",
            "e2e/a.spec.js": IMPORT
            + """import { answer } from '../shared';
            test('writes', () => { require('fs').writeFileSync('written', String(answer)); });""",
        }
    )
    runner.cwd = Path("/")
    runner.run(working_dir=str(runner.app / "e2e"), args=["-c", str(runner.app / "e2e/playwright.config.js")])
    assert operator.outcomes() == {"writes": "passed"}
    assert operator.planned()[0].file == "a.spec.js"
    assert sorted(file.name for file in (runner.app / "e2e").iterdir()) == ["a.spec.js", "playwright.config.js"]


@pytest.mark.parametrize(
    ("source", "working_dir"),
    [
        ("configMap", "gone"),
        ("configMap", "../.."),
        ("configMap", "/usr"),
        ("image", "link"),
        ("image", "/gone"),
        ("image", "/"),
    ],
)
def test_a_bad_working_dir_is_refused(runner: Runner, operator: Recorder, source: str, working_dir: str) -> None:
    if working_dir == "link":
        (runner.app / "link").symlink_to(runner.folder)
    runner.run(source=source, working_dir=working_dir)
    assert operator.problem.reason == "SourceInvalid"
    assert "spec.workingDir" in operator.problem.message


def test_an_image_without_node_is_unsupported(runner: Runner, operator: Recorder) -> None:
    runner.env["PATH"] = str(runner.app)
    runner.run()
    assert operator.problem.reason == "ImageUnsupported"


def test_install_none_needs_playwright_to_be_there(runner: Runner, operator: Recorder) -> None:
    runner.run(install="none")
    assert operator.problem.reason == "InstallFailed"


@pytest.mark.parametrize(
    ("version", "folders", "said"),
    [
        ("1.41.2", [], ["1.41.2", "1.42"]),
        ("1.57.0", ["chromium-1194", "ffmpeg-1011"], ["1.57.0", "Playwright 1.56.1", "mirror/pw:v1.57.0-jammy,"]),
        ("1.57.0", ["chromium-1194", "chromium-1200"], None),
        ("1.57.0", [], None),
    ],
)
def test_the_version_must_fit_the_image(
    runner: Runner, operator: Recorder, version: str, folders: list[str], said: list[str] | None
) -> None:
    write(runner.app, fake_playwright(version))
    write(runner.folder / "browsers", {f"{folder}/INSTALLATION_COMPLETE": "" for folder in folders})
    runner.env["PLAYWRIGHT_BROWSERS_PATH"] = str(runner.folder / "browsers")
    runner.run(image="mirror/pw:v1.56.1-jammy@sha256:abc")
    if said:
        assert operator.problem.reason == "VersionMismatch"
        assert all(text in operator.problem.message for text in said), operator.problem.message
    else:
        assert operator.events(protocol.Prepared)
