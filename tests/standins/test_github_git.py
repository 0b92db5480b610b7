import subprocess

import pytest

from tests.standins.github.repository import GIT_ENV


@pytest.fixture
def git(tmp_path):
    def git(*args):
        environment = GIT_ENV | {"GIT_TERMINAL_PROMPT": "0"}
        return subprocess.run(["git", *args], cwd=tmp_path, env=environment, capture_output=True).returncode == 0

    assert git("init")
    return git


def with_token(repo, token):
    return repo.clone_url.replace("://", f"://x-access-token:{token}@")


def test_a_private_repository_needs_a_live_token_for_contents(github, repo, mint, git):
    token = mint().json()["token"]
    assert git("ls-remote", with_token(repo, token))
    assert git("ls-remote", with_token(repo, github.personal_token()))
    assert not git("ls-remote", repo.clone_url)
    assert not git("ls-remote", with_token(repo, github.personal_token("outsider")))
    assert not git("ls-remote", with_token(repo, mint(permissions={"checks": "write"}).json()["token"]))
    github.expire_tokens()
    assert not git("ls-remote", with_token(repo, token))


@pytest.mark.parametrize("protocol", [0, 2])
def test_fetch_by_sha(repo, sha, git, protocol):
    repo.private = False
    repo.commit({"README.md": None})
    assert git("-c", f"protocol.version={protocol}", "fetch", "--depth=1", repo.clone_url, sha)


def test_clone_a_tag_with_submodules(github, repo, git, tmp_path):
    library = github.create_repository("acme/library")
    library.commit({"a b/é.txt": "shared"})
    repo.private = False
    repo.add_submodule("one", library)
    repo.add_submodule("two", library, url="../library.git")
    repo.tag("v1", annotated=True)
    assert git("clone", "--recurse-submodules", "--branch=v1", repo.clone_url, "shop")
    assert [path.read_text() for path in tmp_path.glob("shop/*/a b/é.txt")] == ["shared", "shared"]


def test_a_pull_request_from_a_fork(github, repo, api, git):
    fork = repo.fork()
    fork.commit({"src/cart.ts": None, "src/basket.ts": "export const cart = [];\n"}, "rename")
    pull = repo.open_pull("rename", fork=fork)
    repo.commit({"only-on-main": "x"})
    head = pull.push({"README.md": None})
    assert api.get("/pulls/1").json()["head"]["sha"] == head
    files = [
        {"filename": "README.md", "status": "removed"},
        {"filename": "src/basket.ts", "status": "renamed", "previous_filename": "src/cart.ts"},
    ]
    assert api.get("/pulls/1/files").json() == files
    comparison = api.get(f"/compare/main...{head}").json()
    assert (comparison["status"], comparison["ahead_by"], comparison["files"]) == ("diverged", 2, files)
    assert len(api.get("/pulls?head=outsider:rename").json()) == 1
    pull.close()
    pull.delete_fork()
    assert api.get("/pulls").json() == []
    assert git("fetch", with_token(repo, github.personal_token()), "refs/pull/1/head")


def test_file_lists_are_capped(repo, api, sha):
    head = repo.commit({f"f{n}": "same" for n in range(301)}, "wide/branch")
    assert len(api.get(f"/compare/{sha}...wide/branch").json()["files"]) == 300
    assert "files" not in api.get(f"/compare/{sha}...{head}?page=2").json()
    assert api.get(f"/compare/{'f' * 40}...{head}").status_code == 404
    repo.open_pull("wide/branch").set_files(f"f{n}" for n in range(3001))
    assert api.get("/pulls/1").json()["changed_files"] == 3001
    first = api.get("/pulls/1/files?per_page=500")
    assert len(first.json()) == 100
    last = api.get(first.links["last"]["url"])
    assert last.json()[-1]["filename"] == "f2999"
    assert "next" not in last.links
