"""What is read of a repository, and what is not."""

import json
import os
import subprocess

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from testrun.suggest import SuggestError, changes
from testrun.suggest.tree import Tree
from tests.runner.harness import write
from tests.suggest.apps import SITE, analysed, git

FILES = ["a.js", "b.log", "dist/a.js", "src/a.js", "src/b.log", "src/dist/a.js", "src/keep/b.log"]
PATTERNS = ["*.log", "!b.log", "dist", "/dist/", "src/*", "!src/keep", "**/a.js", "/a.js", "keep/", "# a", "!", "[a"]


@settings(max_examples=25)
@given(st.lists(st.sampled_from(PATTERNS), max_size=4), st.lists(st.sampled_from(PATTERNS), max_size=2))
def test_the_files_are_those_that_git_would_add(tmp_path_factory, outer, inner):
    root = tmp_path_factory.mktemp("repo")
    write(root, dict.fromkeys(FILES, "") | {".gitignore": "\r\n".join(outer), "src/.gitignore": "\n".join(inner)})
    git(root, "init")
    command = ["git", "ls-files", "--others", "--exclude-per-directory=.gitignore"]
    listed = subprocess.check_output(command, cwd=root, text=True).split()
    assert Tree(root).files == sorted(listed)
    assert Tree(root / "src").files == sorted(name[4:] for name in listed if name.startswith("src/"))


def test_links_and_pipes_are_not_followed(tmp_path):
    write(tmp_path, {"outside/index.html": "", "outside/ignore": "*", "repo/a.js": ""})
    for name, target in {
        "linked": "outside",
        "index.html": "outside/index.html",
        ".gitignore": "outside/ignore",
    }.items():
        (tmp_path / "repo" / name).symlink_to(tmp_path / target)
    os.mkfifo(tmp_path / "repo/pipe.js")
    assert Tree(tmp_path / "repo").files == ["a.js"]


def test_changes_are_those_of_a_pull_request_and_no_configured_command_runs(tmp_path):
    write(tmp_path, {"web/a.js": "a", "web/old.js": "old", "web/same.js": "", ".gitattributes": "* filter=x"})
    for command in ("init -b main", "add .", "commit -m first", "branch topic", "rm web/same.js", "commit -m later"):
        git(tmp_path, *command.split())
    for command in ("checkout topic", "mv web/old.js web/moved.js", "commit -m moved"):
        git(tmp_path, *command.split())
    for key in ("filter.x.clean", "core.fsmonitor", "diff.external"):
        git(tmp_path, "config", key, f"touch {tmp_path}/ran; cat")
    git(tmp_path, "config", "filter.x.required", "true")
    write(tmp_path, {"web/a.js": "b", "web/né w.js": "", "other.js": ""})

    assert changes.since(tmp_path / "web", "main") == ["a.js", "moved.js", "né w.js", "old.js"]
    assert not (tmp_path / "ran").exists()
    for base in ("nowhere", "--output=x"):
        with pytest.raises(SuggestError, match="has no commit"):
            changes.since(tmp_path, base)


def test_a_change_reaches_the_routes_that_import_it(tmp_path):
    found = analysed(tmp_path, SITE, ["parts/price.ts", "README.md"])
    assert {route.path: route.changed for route in found.routes if route.changed} == {"/cart": ["parts/price.ts"]}


def test_the_repository_is_described(tmp_path):
    place = {"start": {"line": 1}}
    istanbul = {"C:\\ci\\app\\page.tsx": {"statementMap": {"0": place, "1": place}, "s": {"0": 0, "1": 2}}}
    files = SITE | {
        ".gitignore": "coverage\n.env*",
        "coverage/lcov.info": "TN:\r\nSF:/ci/app/cart/page.tsx\r\nDA:1,3\r\nDA:2,0,x\r\nend_of_record\r\n",
        "coverage/e2e/coverage-final.json": json.dumps(istanbul),
        "api/requirements.txt": "# web\nFlask[async]>=3 ; python_version > '3'\n-r more.txt\nx @ https://t0ken@h/x",
        "api/pyproject.toml": "[project",
        "api/urls.py": "urlpatterns = [",
        "vercel.json": "{}",
        "deploy/values-staging.yaml": "",
        ".github/workflows/d.yml": "jobs: {go: {environment: {name: preview}}}",
        "playwright.config.ts": "export default { use: { baseURL: process.env.URL ?? 'https://me:pass@stage.test' } }",
    }
    found = analysed(tmp_path, files)
    assert (found.languages, found.frameworks) == ({"TypeScript": 8, "Python": 1}, ["Flask", "Next.js"])
    assert [(each.name, each.version) for each in found.dependencies] == [("flask", ">=3"), ("x", ""), ("next", "1")]
    assert {each.detail for each in found.environments} == {
        "$URL or https://REDACTED@stage.test",
        "Vercel",
        "staging",
        "preview",
    }
    assert {route.path: route.coverage for route in found.routes if route.coverage} == {"/": 100, "/cart": 50}
    assert {"vercel.json", "playwright.config.ts"} <= set(found.configuration)
    assert [each.partition(":")[0] for each in found.warnings] == ["api/pyproject.toml", "api/urls.py"]


_WORDS = """urlpatterns = [path( include( ) ] @app.get( '/a' , def f(): app.use( app.get( require( createServer url ===
react-router <Route path= /> { } : page.goto( playwright/test ` ${ SF:a.py DA:1, end_of_record null \0 \\"""
WORDS = [*_WORDS.split(), " ", "\n"]


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(WORDS), max_size=25).map("".join))
def test_no_content_stops_the_analysis(tmp_path, text):
    names = ["a.py", "a.tsx", "a.spec.ts", "b/package.json", "lcov.info", "coverage-final.json", ".gitlab-ci.yml"]
    found = analysed(tmp_path, dict.fromkeys(names, text) | {"package.json": '{"dependencies": {"express": "5"}}'})
    assert found.files == len(names) + 1
