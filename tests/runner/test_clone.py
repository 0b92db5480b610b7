"""Cloning from real git servers on loopback."""

import json
import shutil
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from testrun.runner.protocol import Prepared, Problem
from tests.runner.githost import GitHost, commit, git
from tests.runner.harness import NEWEST, PASSING, Runner, installed, write
from tests.runner.recorder import Recorder

PASSWORD = "s3cret $(x) 'p@ss\""


@pytest.fixture
def repos(runner: Runner) -> Path:
    runner.env["HOME"] = str(runner.folder / "home")
    return runner.folder / "repos"


@pytest.fixture
def host(repos: Path) -> Iterator[GitHost]:
    with GitHost(repos) as server:
        yield server
        server.shutdown()


@pytest.fixture
def other(repos: Path) -> Iterator[GitHost]:
    with GitHost(repos) as server:
        yield server
        server.shutdown()


def clone(runner: Runner, url: str, revision: str = "") -> Path:
    runner.run("clone", source="git", git_url=url, git_revision=revision)
    return runner.work / "source"


def failure(runner: Runner, url: str, revision: str = "") -> Problem:
    runner.run("clone", source="git", git_url=url, git_revision=revision, code=1)
    return Problem(**json.loads((runner.folder / "termination-log").read_bytes()))


def assert_left_nowhere(runner: Runner, secret: str) -> None:
    assert secret not in runner.log
    assert not [file for file in runner.work.rglob("*") if file.is_file() and secret.encode() in file.read_bytes()]


@pytest.mark.parametrize("dumb", [False, True])
def test_every_kind_of_revision(runner: Runner, repos: Path, host: GitHost, dumb: bool) -> None:
    shop = repos / "shop"
    old, tagged, pulled = (commit(shop, {"file": str(number)}) for number in range(3))
    git(shop, "tag", "--annotate", "--message=v1", "v1", tagged)
    git(shop, "branch", "cafe", tagged)
    git(shop, "update-ref", "refs/pull/1/head", pulled)
    head = commit(shop, {"file": "head"})
    host.dumb = dumb
    revisions = {"": head, "cafe": tagged, "v1": tagged, "refs/pull/1/head": pulled, old: old, old[:8]: old}
    for revision, expected in revisions.items():
        source = clone(runner, f"{host.url}/shop/.git", revision)
        assert git(source, "rev-parse", "HEAD") == expected
        assert (source / ".git/shallow").exists() == (not dumb and revision != old[:8])


def test_the_test_container_takes_over_the_clone(
    runner: Runner, repos: Path, host: GitHost, operator: Recorder
) -> None:
    head = commit(repos / "shop", {"e2e/a.spec.ts": PASSING["a.spec.ts"]})
    clone(runner, f"{host.url}/shop")
    runner.run(source="git", working_dir="e2e", install=f"ln -s {installed(NEWEST)}/node_modules", same_pod=True)
    assert operator.shards[0][0] == Prepared(NEWEST, head)
    assert operator.outcomes() == {"passes": "passed"}


def test_the_git_protocol(runner: Runner, repos: Path) -> None:
    commit(repos / "shop", {"file": "content"})
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        runner.start("clone", git_url=f"git://127.0.0.1:{listener.getsockname()[1]}/shop")
        with listener.accept()[0] as connection:
            daemon = ["git", "daemon", "--inetd", "--export-all", f"--base-path={repos}"]
            subprocess.run(daemon, stdin=connection.fileno(), stdout=connection.fileno(), check=True)
    runner.wait()
    assert (runner.work / "source/file").read_text() == "content"


def test_submodules_share_the_credential_of_their_host(runner: Runner, repos: Path, host: GitHost) -> None:
    inner = commit(repos / "inner", {"file": "pinned"})
    commit(repos / "inner", {"file": "newer"})
    lib = commit(repos / "lib", {"file": "lib"}, {"inner": ("git@127.0.0.1:inner", inner)})
    commit(repos / "shop", {"file": "shop"}, {"lib": ("../lib", lib)})
    host.login = f"robot:{PASSWORD}"
    write(runner.folder / "credential", {"username": "\ufeffrobot\r\n", "password": f"{PASSWORD}\n"})
    assert (clone(runner, f"{host.url}/shop") / "lib/inner/file").read_text() == "pinned"
    assert_left_nowhere(runner, "s3cret")


def test_a_forks_submodules_get_no_credential(runner: Runner, repos: Path, host: GitHost) -> None:
    private = commit(repos / "private", {"file": "not for forks"})
    commit(repos / "shop", {"file": "shop"}, {"lib": ("../private", private)})
    host.login = f"x-access-token:{PASSWORD}"
    write(runner.folder / "credential", {"token": PASSWORD})
    runner.run("clone", code=1, source="git", git_url=f"{host.url}/shop", fork=True)
    assert (runner.work / "source/file").read_text() == "shop"
    assert not (runner.work / "source/lib/file").exists()


def test_a_password_in_the_url_is_used_but_not_kept(runner: Runner, repos: Path, host: GitHost) -> None:
    commit(repos / "shop", {"file": "shop"})
    host.login = "robot:s3cret@"
    clone(runner, f"{host.url}/shop".replace("//", "//robot:s3cret%40@"))
    assert_left_nowhere(runner, "s3cret")


@pytest.mark.parametrize("way", ["submodule", "redirect", "late challenge", "open redirect"])
def test_the_credential_goes_to_no_other_host(
    runner: Runner, repos: Path, host: GitHost, other: GitHost, way: str
) -> None:
    lib = commit(repos / "lib", {"file": "lib"})
    commit(repos / "shop", {"file": "shop"}, {"lib": (f"{other.url}/lib", lib)})
    host.login = other.login = "x-access-token:s3cret"
    if way != "submodule":
        host.moved = {"/shop": f"{other.url}/lib"}
    if way == "late challenge":
        other.open_paths = ("/info/refs",)
    if way == "open redirect":
        host.open_paths = ("/info/refs",)
    write(runner.folder / "credential", {"token": "s3cret\n"})
    assert failure(runner, f"{host.url}/shop").reason == "CloneFailed"
    assert host.shown == (set() if way == "open redirect" else {host.login})
    assert other.requests
    assert not other.shown


def test_a_private_repository_may_move_within_its_host(runner: Runner, repos: Path, host: GitHost) -> None:
    commit(repos / "shop", {"file": "shop"})
    host.login, host.moved = "x-access-token:s3cret", {"/old": f"{host.url}/shop"}
    host.open_paths = ("/old/info/refs",)
    write(runner.folder / "credential", {"token": "s3cret"})
    assert (clone(runner, f"{host.url}/old") / "file").exists()


def test_an_ssh_key_is_offered_to_its_host_and_port_alone(runner: Runner, repos: Path) -> None:
    lib = commit(repos / "lib", {"file": "lib"})
    elsewhere = {"a": (f"ssh://git@127.0.0.1:2223{repos}/lib", lib), "b": (f"ssh://git@localhost:2222{repos}/lib", lib)}
    commit(repos / "shop", {"file": "shop"}, elsewhere)
    # The real ssh says what it would do with the options, and the remote command then runs here.
    runner.program(
        "ssh",
        f"""{shutil.which("ssh")} -G "$@" > $OUT/settings
        key=$(sed -n 's/^identityfile \\(\\/.*\\)/\\1/p' $OUT/settings)
        [ -z "$key" ] || {{ grep -E '^(hostname|port|batchmode|stricthost)' $OUT/settings; cat $key; }} >> $OUT/offered
        for command; do :; done; exec sh -c "$command" """,
    )
    write(runner.folder / "credential", {"ssh-privatekey": "BEGIN\r\ns3cret\r\nEND", "known_hosts": "host key"})
    assert (clone(runner, f"ssh://git@127.0.0.1:2222{repos}/shop") / "b/file").exists()
    assert (runner.folder / "offered").read_bytes() == (
        b"hostname 127.0.0.1\nport 2222\nbatchmode yes\nstricthostkeychecking true\nBEGIN\ns3cret\nEND\n"
    )
    assert_left_nowhere(runner, "s3cret")


@pytest.mark.parametrize(
    ("url", "revision", "secret", "said"),
    [
        ("{}/shop", "gone", {"token": "right"}, "revision exists"),
        ("{}/shop", "0123abcd", {"token": "right"}, "revision exists"),
        ("{}/shop", "1" * 40, {"token": "right"}, "revision exists"),
        ("{}/gone", "", {"token": "right"}, "Check the URL"),
        ("{}/shop", "", {}, "secretRef"),
        ("{}/shop", "", {"token": "wrong"}, "secretRef"),
        ("{}/shop", "", {"token": "two\nlines"}, "one line"),
        ("{}/shop", "", {"pat": "right"}, "No credential"),
        ("git@127.0.0.1:shop", "", {"ssh-privatekey": "key"}, "known_hosts"),
        ("{}/shop", "--upload-pack=true", {}, "not a branch"),
        ("--upload-pack=true", "", {}, "not a URL"),
    ],
)
def test_a_failure_says_what_to_do(
    runner: Runner, repos: Path, host: GitHost, url: str, revision: str, secret: dict[str, str], said: str
) -> None:
    commit(repos / "shop", {"file": "shop"})
    host.login = "x-access-token:right"
    write(runner.folder / "credential", secret)
    problem = failure(runner, url.format(host.url), revision)
    assert problem.reason == "CloneFailed"
    assert said in problem.message
    assert "Trying again" not in runner.log


def test_a_passing_outage_is_retried(runner: Runner, repos: Path, host: GitHost) -> None:
    commit(repos / "shop", {"file": "shop"})
    host.failures = 1
    assert (clone(runner, f"{host.url}/shop") / "file").exists()


def test_a_stalled_transfer_ends(runner: Runner) -> None:
    runner.options = ["--stall-seconds=1"]
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert "stalled" in failure(runner, f"git://127.0.0.1:{silent.getsockname()[1]}/shop").message


def test_an_image_without_git_is_unsupported(runner: Runner, host: GitHost) -> None:
    runner.env["PATH"] = str(runner.app)
    assert failure(runner, f"{host.url}/shop").reason == "ImageUnsupported"


def test_large_files_are_pulled_when_git_lfs_exists(runner: Runner, repos: Path, host: GitHost) -> None:
    commit(repos / "shop", {"shots/.gitattributes": "*.png filter=lfs\n", "shots/a.png": "pointer"})
    usual = runner.env["PATH"]
    (runner.app / "git").symlink_to(shutil.which("git") or "git")
    runner.env["PATH"] = str(runner.app)
    clone(runner, f"{host.url}/shop")
    assert "stay as pointers" in runner.log

    runner.env["PATH"] = usual
    runner.program("git-lfs", 'echo "$1" >> $OUT/calls')
    clone(runner, f"{host.url}/shop")
    assert (runner.folder / "calls").read_text().split() == ["install", "pull"]
