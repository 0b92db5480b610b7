"""Bare git repositories, with their pull requests and collaborators."""

from __future__ import annotations

import json
import os
import secrets
import subprocess
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from .calls import next_id, timestamp
from .hooks import Hook

if TYPE_CHECKING:
    from .accounts import App
    from .checks import CheckRun, Status
    from .server import GitHub

ZERO_SHA = "0" * 40
EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
STATUSES = {"A": "added", "D": "removed", "M": "modified", "R": "renamed", "T": "changed"}
# Built from nothing, so that the developer's own git settings and hooks stay out.
GIT_ENV = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_COMMITTER_NAME": "maintainer",
    "GIT_COMMITTER_EMAIL": "maintainer@example.com",
}


@dataclass(frozen=True)
class Change:
    filename: str
    status: str = "modified"
    previous_filename: str | None = None


@dataclass(frozen=True)
class Commit:
    sha: str
    tree: str
    parents: list[str]
    date: str
    message: str
    files: list[Change] | None = None  # set only on commits that git does not have


@dataclass(frozen=True)
class Gitlink:
    sha: str


Files = Mapping[str, str | bytes | Gitlink | None]


def _changes(files: Iterable[str | Change]) -> list[Change]:
    return [Change(file) if isinstance(file, str) else file for file in files]


class Repository:
    def __init__(self, github: GitHub, full_name: str, private: bool, path: Path) -> None:
        self.github, self.full_name, self.private, self.path = github, full_name, private, path
        self.owner, self.name = full_name.split("/")
        self.id = next_id()
        self.default_branch = "main"
        self.parent: Repository | None = None
        self.collaborators = {"maintainer": "admin"}  # login -> read, triage, write, maintain or admin
        self.apps: list[App] = []
        self.hooks: list[Hook] = []
        self.pulls: dict[int, Pull] = {}
        self.check_runs: list[CheckRun] = []
        self.statuses: list[Status] = []
        self.suites: dict[tuple[int, str], int] = {}  # (App id, SHA) -> check suite id
        self._commits: dict[str, Commit] = {}
        path.mkdir(parents=True)
        self.git("init", "--bare", "--template=", "--initial-branch=main")

    @property
    def html_url(self) -> str:
        return f"{self.github.url}/{self.full_name}"

    @property
    def clone_url(self) -> str:
        return f"{self.html_url}.git"

    @property
    def api_url(self) -> str:
        return f"{self.github.api_url}/repos/{self.full_name}"

    def git(self, *args: str, stdin: bytes = b"", check: bool = True) -> str:
        done = subprocess.run(["git", *args], cwd=self.path, env=GIT_ENV, input=stdin, capture_output=True)
        if check and done.returncode:
            raise RuntimeError(f"git {' '.join(args)}: {done.stderr.decode()}")
        return "" if done.returncode else done.stdout.decode().rstrip("\n")

    def commit(self, files: Files, branch: str = "main", *, message: str = "", parent: str | None = None) -> str:
        """None deletes a file. A new branch starts from the default one. An older `parent` makes a force push."""
        ref = f"refs/heads/{branch}"
        start = self.find(parent) if parent else self.find(ref) or self.find(self.default_branch)
        if parent and not start:
            raise LookupError(f"{self.full_name} has no commit {parent}")
        stream = [
            f"commit {ref}\nmark :1\ncommitter maintainer <maintainer@example.com> {int(time.time())} +0000\n".encode(),
            _data(message or f"Change {next_id()}"),  # numbered, so that equal trees get distinct SHAs
            f"from {start.sha}\n".encode() if start else b"",
        ]
        for name, content in files.items():
            path = json.dumps(name, ensure_ascii=False)
            if content is None:
                stream.append(f"D {path}\n".encode())
            elif isinstance(content, Gitlink):
                stream.append(f"M 160000 {content.sha} {path}\n".encode())
            else:
                mode = "100755" if content[:2] in ("#!", b"#!") else "100644"
                stream += [f"M {mode} inline {path}\n".encode(), _data(content)]
        sha = self.git("fast-import", "--quiet", "--force", stdin=b"".join([*stream, b"\nget-mark :1\n"]))
        for pull in [*self.pulls.values(), *(self.parent.pulls.values() if self.parent else ())]:
            if pull.head_repo is self and pull.branch == branch and pull.state == "open":
                pull.move_to(sha)
        return sha

    def tag(self, name: str, ref: str = "main", *, annotated: bool = False) -> None:
        self.git("tag", *(["--message", name] if annotated else []), name, ref)

    def add_submodule(self, path: str, other: Repository, *, url: str | None = None, branch: str = "main") -> str:
        modules = self.git("show", f"{branch}:.gitmodules", check=False)
        modules += f'\n[submodule "{path}"]\n\tpath = {path}\n\turl = {url or other.clone_url}\n'
        return self.commit({".gitmodules": modules, path: Gitlink(other.find(other.default_branch).sha)}, branch)

    def register_commits(self, count: int, files: Iterable[str | Change] = ("src/app.ts",)) -> list[str]:
        """Commits that the API knows and git does not: they cannot be fetched or compared."""
        tip, changes = self.find(self.default_branch), _changes(files)
        shas = [secrets.token_hex(20) for _ in range(count)]
        for sha in shas:
            self._commits[sha] = Commit(sha, EMPTY_TREE, [tip.sha] if tip else [], timestamp(), "Change", changes)
        return shas

    def fork(self, owner: str = "outsider") -> Repository:
        fork = self.github.create_repository(f"{owner}/{self.name}", private=self.private, installed=False)
        fork.parent, fork.collaborators = self, {owner: "admin"}
        fork.git("fetch", "--quiet", str(self.path), "refs/heads/*:refs/heads/*")
        return fork

    def open_pull(
        self,
        branch: str,
        *,
        fork: Repository | None = None,
        base: str = "main",
        author: str | None = None,
        draft: bool = False,
        labels: Iterable[str] = (),
        sha: str | None = None,
    ) -> Pull:
        """`sha` stands in for the branch's tip, and may be a registered commit."""
        author = author or (fork.owner if fork else "maintainer")
        pull = Pull(self, len(self.pulls) + 1, fork or self, branch, base, author, draft, list(labels))
        pull.move_to(sha or pull.head_repo.git("rev-parse", "--verify", f"refs/heads/{branch}"))
        self.pulls[pull.number] = pull
        return pull

    def add_hook(self, url: str, *, secret: str | None = None, form: bool = True) -> Hook:
        """A repository webhook. As on GitHub, it sends a form unless told otherwise."""
        self.hooks.append(hook := Hook(secret or self.github.webhook_secret, url, form, self.id))
        return hook

    def find(self, ref: str) -> Commit | None:
        if ref in self._commits:
            return self._commits[ref]
        # Revision syntax such as main~1 means something to git, and nothing to the API.
        if any(mark in ref for mark in ("..", *"~^:@\0")):
            return None
        commits = self._log("-1", "--end-of-options", ref, "--")
        return commits[0] if commits else None

    def has_commit(self, sha: str) -> bool:
        """Only a commit's full SHA counts: no branch, abbreviation or tag object."""
        return (commit := self.find(sha)) is not None and commit.sha == sha

    def between(self, base: str | None, head: str) -> list[Commit]:
        """Oldest first."""
        if self.find(head).files is not None:
            return [self.find(head)]
        return self._log("--reverse", head, *([f"^{base}"] if base else []), "--")

    def merge_base(self, one: str, other: str) -> str | None:
        return self.git("merge-base", one, other, check=False) or None

    def diff(self, base: str | None, head: str, *, renames: bool = True) -> list[Change]:
        if (files := self.find(head).files) is not None:
            return files
        detect = "--find-renames" if renames else "--no-renames"
        fields = iter(
            self.git("diff-tree", "-r", "-z", "--name-status", detect, base or EMPTY_TREE, head).split("\0")[:-1]
        )
        changes = []
        for code in fields:
            previous = next(fields) if code[0] == "R" else None
            changes.append(Change(next(fields), STATUSES[code[0]], previous))
        return changes

    def _log(self, *args: str) -> list[Commit]:
        commits = []
        for record in self.git("log", "-z", "--format=%H%n%T%n%P%n%ct%n%B", *args, check=False).split("\0")[:-1]:
            sha, tree, parents, seconds, message = record.split("\n", 4)
            self._commits[sha] = Commit(sha, tree, parents.split(), timestamp(int(seconds)), message.strip())
            commits.append(self._commits[sha])
        return commits


def _data(content: str | bytes) -> bytes:
    raw = content.encode() if isinstance(content, str) else content
    return b"data %d\n%b\n" % (len(raw), raw)


@dataclass(eq=False)
class Pull:
    repo: Repository
    number: int
    head_repo: Repository | None  # None once the fork is deleted
    branch: str
    base: str
    author: str
    draft: bool
    labels: list[str]
    state: str = "open"
    merged: bool = False
    head_sha: str = ZERO_SHA
    previous_sha: str = ZERO_SHA
    base_sha: str = ZERO_SHA
    id: int = field(default_factory=next_id)
    created_at: str = field(default_factory=timestamp)
    updated_at: str = field(default_factory=timestamp)
    _files: list[Change] | None = None

    @property
    def head_owner(self) -> str:
        return self.head_repo.owner if self.head_repo else self.author

    @property
    def files(self) -> list[Change]:
        if self._files is not None:
            return self._files
        return self.repo.diff(self.repo.merge_base(self.base_sha, self.head_sha), self.head_sha)

    def set_files(self, files: Iterable[str | Change]) -> None:
        self._files = _changes(files)

    def push(self, files: Files, *, parent: str | None = None) -> str:
        return self.head_repo.commit(files, self.branch, parent=parent)

    def move_to(self, sha: str) -> None:
        if self.head_repo.find(sha).files is None:
            self.repo.git("fetch", "--quiet", str(self.head_repo.path), f"+{sha}:refs/pull/{self.number}/head")
        base = self.repo.find(self.base)
        self.edit(previous_sha=self.head_sha, head_sha=sha, base_sha=base.sha if base else ZERO_SHA)

    def edit(self, **fields: object) -> None:
        """Such as `draft=False`, `labels=["e2e"]` or `state="open"`."""
        for name, value in fields.items():
            getattr(self, name)  # a misspelt field must not pass
            setattr(self, name, value)
        self.updated_at = timestamp()

    def close(self, *, merged: bool = False) -> None:
        self.edit(state="closed", merged=merged)

    def delete_fork(self) -> None:
        """`refs/pull/N/head` outlives the fork."""
        if self.head_repo is self.repo:
            raise ValueError("this pull request is not from a fork")
        del self.repo.github.repositories[self.head_repo.full_name.lower()]
        self.edit(head_repo=None)
