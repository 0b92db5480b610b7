"""What is uploaded of a working copy, and what `init` makes of one."""

import os
import subprocess
import tarfile
from pathlib import PurePosixPath

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from testrun.cli import init, packing
from testrun.cli.exits import CommandError
from testrun.runner import protocol
from tests.runner.harness import write


def git(folder, *args):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "init.defaultBranch=trunk"]
    subprocess.run(["git", *identity, "-C", folder, *args], check=True, capture_output=True)


def commit(folder, files):
    write(folder, files)
    git(folder, "init")
    git(folder, "add", "--force", ".")
    git(folder, "commit", "-m", "first")


def packed(folder, tmp_path):
    left_out = packing.pack(folder, tmp_path / "upload.tgz")
    with tarfile.open(tmp_path / "upload.tgz") as tar:
        return {entry.name: entry for entry in tar}, left_out


def test_an_upload_is_the_working_copy_without_what_is_ignored_or_secret(tmp_path):
    repo = tmp_path / "repo"
    app = repo / "app"
    commit(app / "vendor", {"lib.js": "", ".gitignore": "*.tmp"})
    tracked = {".gitignore": "*.log\n", "app/kept.log": "", "app/gone.js": "", "app/.env": "", "app/was/a": ""}
    commit(repo, tracked | {"other/a": ""})
    new = ["né w.js", "a.log", "e2e/.ENV.local", "prod.env", ".env.example", "node_modules/a/b.js", "vendor/a.tmp"]
    write(app, dict.fromkeys([*new, "run.sh"], "x"))
    (app / "run.sh").chmod(0o700)
    (app / "gone.js").unlink()
    (app / "was/a").unlink()
    (app / "was").rmdir()
    (app / "was").symlink_to(repo / "other")
    (app / "link").symlink_to(app / "run.sh")
    os.link(app / "run.sh", app / "hard")
    os.mkfifo(app / "pipe")

    entries, left_out = packed(app, tmp_path)
    assert entries.keys() == {
        *(".env.example", "hard", "kept.log", "link", "né w.js", "run.sh", "vendor/.gitignore", "vendor/lib.js")
    }
    assert (entries["link"].linkname, entries["run.sh"].mode, entries["run.sh"].isfile()) == ("run.sh", 0o755, True)
    assert (left_out.env_files, left_out.outside_links) == ([".env", "e2e/.ENV.local", "prod.env"], ["was"])


@pytest.mark.parametrize("ignored", ["suite/", "*.pem"])
def test_a_folder_of_ignored_files_is_not_uploaded(tmp_path, ignored):
    commit(tmp_path, {".gitignore": ignored})
    write(tmp_path / "suite", {"key.pem": ""})
    with pytest.raises(CommandError, match="no files but ignored ones"):
        packed(tmp_path / "suite", tmp_path)


def test_environment_files_are_known_by_their_usual_names(tmp_path):
    secret = [".env~", ".envrc.local", ".envs/.production/.django", "app.env.bak", "prod.env.local", ".dev.vars"]
    write(tmp_path / "suite", dict.fromkeys([*secret, "test.env.ts", ".environment"], ""))
    assert packed(tmp_path / "suite", tmp_path)[0].keys() == {"test.env.ts", ".environment"}


def test_a_folder_outside_a_repository_has_its_gitignore_honoured(tmp_path):
    files = {
        ".gitignore": "\ufeffsecret.json\r\n*.log\r\n!keep.log\r\n",
        "secret.json": "",
        "a.log": "",
        "keep.log": "",
    }
    write(tmp_path / "suite", files)
    assert packed(tmp_path / "suite", tmp_path)[0].keys() == {".gitignore", "keep.log"}
    assert not (tmp_path / "suite/.git").exists()


def test_a_working_copy_that_is_too_large_is_refused_by_its_largest_part(tmp_path):
    write(tmp_path / "suite", {"a.js": "", "videos/a.webm": ""})
    os.truncate(tmp_path / "suite/videos/a.webm", protocol.MAX_UPLOAD_UNPACKED_BYTES + 1)
    with pytest.raises(CommandError, match=r"at most 2 GiB. The largest parts are videos \(2 GiB\)"):
        packed(tmp_path / "suite", tmp_path)


@given(
    st.from_regex(r"[a-zA-Z][\w-]{0,5}/[a-z][a-z.-]{0,2}[a-z]", fullmatch=True, alphabet=st.characters(codec="ascii")),
    st.sampled_from(["", ".git", "/", ".git/\n"]),
    st.sampled_from(
        [
            ("git@github.com:", "https://api.github.com"),
            ("git@github.com-work:", "https://api.github.com"),
            ("ssh://git@ssh.github.com:443/", "https://api.github.com"),
            ("https://user:to@ken@GitHub.com/", "https://api.github.com"),
            ("https://acme.ghe.com/", "https://api.acme.ghe.com"),
            ("https://git.example.com:8443/", "https://git.example.com:8443/api/v3"),
            ("ssh://git@git.example.com:22/", "https://git.example.com/api/v3"),
        ]
    ),
)
def test_each_form_of_remote_gives_its_repository_and_never_its_password(repository, ending, form):
    assert init.github_of(form[0] + repository + ending) == (repository, form[1])


def test_suites_are_found_by_their_configs_and_tests():
    names = ["a/playwright.ct.config.ts", "a/playwright.config.ts", "b/playwright.e2e.config.mjs", "c/pyproject.toml"]
    names += ["c/tests/e2e/conftest.py", "c/tests/e2e/shop/test_a.py", "c/tests/unit/test_b.py"]
    assert init.suites(list(map(PurePosixPath, names)), lambda file: "e2e" in file.parts) == {
        "a": {},
        "b": {"args": ["--config=playwright.e2e.config.mjs"]},
        "c": {"framework": "pytest", "args": ["tests/e2e"]},
    }
    assert [init.suites([PurePosixPath("a.spec.ts")], lambda _, it=it: it) for it in (True, False)] == [{".": {}}, {}]


def test_init_writes_a_project_and_replaces_no_file(laptop):
    commit(laptop.suite, {"e2e/playwright.config.ts": "", "admin/playwright.config.ts": ""})
    assert (laptop.call("init", "e2e"), "--repository" in laptop.stderr) == (2, True)
    git(laptop.suite, "remote", "add", "origin", "git@github.com:acme/My_Shop.git")
    assert (laptop.call("init"), "several suites" in laptop.stderr) == (2, True)

    assert laptop.call("init", "e2e") == 0
    written = yaml.safe_load((laptop.suite / "testproject.yaml").read_text())
    assert written["spec"] == {
        "github": {"repository": "acme/My_Shop", "secretRef": {"name": "my-shop-github"}},
        "triggers": {"push": {"branches": ["trunk"]}, "pullRequest": {}, "mergeGroup": {}},
        "template": {"workingDir": "e2e"},
    }
    assert (laptop.call("init", "admin"), "exists" in laptop.stderr) == (2, True)
    assert yaml.safe_load((laptop.suite / "testproject.yaml").read_text()) == written
