"""GitHub's events, reduced to what decisions need. This is the form in which the delivery log keeps them."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from testrun.api.spec import Sha

Verb = Literal["approve", "rerun", "rerun-failed", "cancel"]


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Push(_Frozen):
    kind: Literal["push"] = "push"
    ref: str
    commit: Sha
    before: str
    forced: bool
    files: list[str] | None  # None when they are unknown or cut short


class Pull(_Frozen):
    kind: Literal["pull_request"] = "pull_request"
    action: str
    number: int
    ref: str  # the head branch; refs/pull/N/head for a fork
    commit: Sha
    before: str | None
    base: str
    fork: bool
    open: bool
    draft: bool
    labels: list[str]
    added_label: str | None
    base_changed: bool
    changed_files: int | None
    updated_at: datetime


class MergeGroup(_Frozen):
    kind: Literal["merge_group"] = "merge_group"
    destroyed: bool
    ref: str
    commit: Sha
    base: str


class Deployment(_Frozen):
    kind: Literal["deployment_status"] = "deployment_status"
    commit: Sha
    environment: str
    url: str | None


class Command(_Frozen):
    """A person's request: by a comment (`pull`), on a check (`key`), or for all checks of a commit."""

    kind: Literal["command"] = "command"
    verb: Verb
    actor: str
    commit: Sha | None = None
    key: str | None = None
    pull: int | None = None
    written_at: datetime | None = None


class Noise(_Frozen):
    """An event that asks nothing of any project."""

    kind: Literal["noise"] = "noise"
    why: str


Subject = Push | Pull | MergeGroup | Deployment | Command | Noise


class GitHubEvent(_Frozen):
    name: str
    repository: str | None
    public: bool = False
    default_branch: str = ""
    subject: Annotated[Subject, Field(discriminator="kind")]
