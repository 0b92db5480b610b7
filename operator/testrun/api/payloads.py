"""Reads GitHub's webhook payloads. Only the fields that decisions need are checked."""

import re
from datetime import datetime
from typing import Any

from pydantic import AliasPath, BaseModel, Field

from testrun.api.events import Command, Deployment, GitHubEvent, MergeGroup, Noise, Pull, Push, Subject, Verb

# Where GitHub cuts its lists short.
MAX_COMMITS = 2048
MAX_FILES = 3000

_COMMENTS: dict[str, Verb] = {"/ok-to-test": "approve", "/retest": "rerun"}
_BUTTONS: tuple[Verb, ...] = ("approve", "rerun", "rerun-failed", "cancel")


def _at(first: str, *rest: str, default: object = ...) -> Any:
    return Field(default=default, validation_alias=AliasPath(first, *rest))


class _Payload(BaseModel):
    action: str = ""
    repository_name: str | None = _at("repository", "full_name", default=None)
    private: bool = _at("repository", "private", default=True)
    default_branch: str = _at("repository", "default_branch", default="")
    actor: str = _at("sender", "login", default="")

    def subject(self) -> Subject:
        return Noise(why="this kind of event starts no runs")

    def _unused_action(self) -> Noise:
        return Noise(why=f"the action {self.action[:50]} starts no runs")


class _Ping(_Payload):
    def subject(self) -> Subject:
        return Noise(why="pong")


class _Commit(BaseModel):
    added: list[str] | None = None
    modified: list[str] | None = None
    removed: list[str] | None = None


class _Push(_Payload):
    ref: str
    before: str = ""
    after: str
    head: str | None = _at("head_commit", "id", default=None)  # for an annotated tag, `after` is the tag object
    deleted: bool = False
    forced: bool = False
    commits: list[_Commit] = Field(default=[])

    def subject(self) -> Subject:
        if self.deleted or not self.after.strip("0"):
            return Noise(why="the ref was deleted")
        commit = self.head or self.after
        return Push(ref=self.ref, commit=commit, before=self.before, forced=self.forced, files=self._files())

    def _files(self) -> list[str] | None:
        if self.forced or not 0 < len(self.commits) < MAX_COMMITS:
            return None
        files: set[str] = set()
        for commit in self.commits:
            if commit.added is None or commit.modified is None or commit.removed is None:
                return None
            files.update(commit.added, commit.modified, commit.removed)
        return sorted(files) if len(files) < MAX_FILES else None


class _Label(BaseModel):
    name: str


class PullRequest(BaseModel):
    """As in a payload, and as the REST API returns it."""

    number: int
    state: str
    draft: bool = False
    labels: list[_Label] = Field(default=[])
    changed_files: int | None = None
    updated_at: datetime
    commit: str = _at("head", "sha")
    branch: str = _at("head", "ref")
    head_repository: int | None = _at("head", "repo", "id", default=None)  # None for a fork that was deleted
    base_branch: str = _at("base", "ref")
    base_repository: int = _at("base", "repo", "id")

    def subject(
        self, action: str, before: str | None = None, added_label: str | None = None, *, base_changed: bool = False
    ) -> Pull:
        fork = self.head_repository != self.base_repository
        return Pull(
            action=action,
            number=self.number,
            ref=f"refs/pull/{self.number}/head" if fork else f"refs/heads/{self.branch}",
            commit=self.commit,
            before=before,
            base=self.base_branch,
            fork=fork,
            open=self.state == "open" and action != "closed",
            draft=self.draft,
            labels=[label.name for label in self.labels],
            added_label=added_label,
            base_changed=base_changed,
            changed_files=self.changed_files,
            updated_at=self.updated_at,
        )


class _Pull(_Payload):
    pull_request: PullRequest
    before: str | None = None
    label_name: str | None = _at("label", "name", default=None)
    old_base: object = _at("changes", "base", default=None)

    def subject(self) -> Subject:
        return self.pull_request.subject(self.action, self.before, self.label_name, base_changed=bool(self.old_base))


class _MergeGroup(_Payload):
    commit: str = _at("merge_group", "head_sha")
    ref: str = _at("merge_group", "head_ref")
    base: str = _at("merge_group", "base_ref")

    def subject(self) -> Subject:
        if self.action not in ("checks_requested", "destroyed"):
            return self._unused_action()
        base = self.base.removeprefix("refs/heads/")
        return MergeGroup(destroyed=self.action == "destroyed", ref=self.ref, commit=self.commit, base=base)


class _Deployment(_Payload):
    state: str = _at("deployment_status", "state")
    url: str | None = _at("deployment_status", "environment_url", default=None)
    commit: str = _at("deployment", "sha")
    environment: str = _at("deployment", "environment")

    def subject(self) -> Subject:
        if self.state != "success":
            return Noise(why=f"the deployment's state is {self.state[:50]}")
        return Deployment(commit=self.commit, environment=self.environment, url=self.url or None)


class _Comment(_Payload):
    number: int = _at("issue", "number")
    pull_link: object = _at("issue", "pull_request", default=None)
    body: str | None = _at("comment", "body")
    written_at: datetime = _at("comment", "created_at")

    def subject(self) -> Subject:
        if self.action != "created":
            return self._unused_action()
        # A command stands on a line of its own. One that is quoted, or shown as code, is only talked about.
        prose = re.sub(r"(?s)(```|~~~).*?(\1|\Z)|<!--.*?(-->|\Z)", "", self.body or "")
        verb = next(filter(None, (_COMMENTS.get(line.rstrip().lower()) for line in prose.splitlines())), None)
        if verb is None or self.pull_link is None:
            return Noise(why="the comment is no command on a pull request")
        return Command(verb=verb, actor=self.actor, pull=self.number, written_at=self.written_at)


class _CheckRun(_Payload):
    commit: str = _at("check_run", "head_sha")
    key: str | None = _at("check_run", "external_id", default=None)
    button: str | None = _at("requested_action", "identifier", default=None)

    def subject(self) -> Subject:
        asked = {"rerequested": "rerun", "requested_action": self.button}.get(self.action)
        verb = next((each for each in _BUTTONS if each == asked), None)
        if verb is None:
            return self._unused_action()
        return Command(verb=verb, actor=self.actor, commit=self.commit, key=self.key or "")


class _CheckSuite(_Payload):
    commit: str = _at("check_suite", "head_sha")

    def subject(self) -> Subject:
        if self.action != "rerequested":
            return self._unused_action()
        return Command(verb="rerun", actor=self.actor, commit=self.commit)


# The events that an App subscribes to.
PAYLOADS: dict[str, type[_Payload]] = {
    "push": _Push,
    "pull_request": _Pull,
    "merge_group": _MergeGroup,
    "deployment_status": _Deployment,
    "issue_comment": _Comment,
    "check_run": _CheckRun,
    "check_suite": _CheckSuite,
}


def parse(name: str, body: bytes | str) -> GitHubEvent:
    """Raises pydantic's ValidationError."""
    payload = PAYLOADS.get(name, _Ping if name == "ping" else _Payload).model_validate_json(body)
    return GitHubEvent(
        name=name,
        repository=payload.repository_name,
        public=not payload.private,
        default_branch=payload.default_branch,
        subject=payload.subject(),
    )
