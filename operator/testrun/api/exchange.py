"""What the HTTP API takes and answers, besides the views of history."""

from typing import Annotated

from pydantic import ConfigDict, Field, StringConstraints

from testrun.api.base import Model
from testrun.api.views import RunDetail, TestResult

ROOT = "/api/v1"
AUDIENCE = "testrun.dev"  # a token for this audience is of no use against Kubernetes itself
SHARED_ACCOUNT = "testrun-user"  # the ServiceAccount for people whose kubeconfig has no token

# The API server's proxy drops Authorization, and rewrites HTML and redirects. So these travel under other names.
TOKEN_HEADER = "X-Testrun-Token"
DISGUISED = {"Content-Type": "X-Testrun-Content-Type", "Location": "X-Testrun-Location"}
FORWARDER_HEADER = "X-Testrun-Forwarder"  # it gives each run's files an origin of their own


class ApiError(Exception):
    """A refusal. `status` is 0 when there was no answer."""

    def __init__(self, status: int, message: str, retry_after: int | None = None) -> None:
        super().__init__(message)
        self.status, self.retry_after = status, retry_after


class Refusal(Model):
    message: str
    """The cause, and what to do about it."""


class Input(Model):
    model_config = ConfigDict(extra="forbid")


class TriggerRequest(Input):
    ref: Annotated[str, StringConstraints(max_length=255, pattern=r"^[^\x00- ]+$")] | None = None
    """A branch, a tag or a commit SHA. Unset, it is the default branch."""


class RerunRequest(Input):
    failed_only: bool = False
    """Run only what failed or did not finish, and keep the other results."""


class Identity(Model):
    user: str
    """The caller, as Kubernetes knows them."""
    groups: list[str] = Field(default=[])
    """Their groups."""
    version: str
    """The operator's version."""
    free_bytes: int
    """Of the operator's volume."""
    total_bytes: int
    """The size of that volume."""


class Started(Model):
    namespace: str
    """Of the new TestRun."""
    name: str
    """Its name."""
    uid: str
    """Its uid."""


class Uploaded(Model):
    id: str
    """For spec.source.upload.id."""
    size: int
    """In bytes, as sent."""


class Update(Model):
    run: RunDetail
    """The run as it is now."""
    failures: list[TestResult]
    """The tests that have failed since the last update."""


class Artifact(Model):
    path: str
    """Within the run's files."""
    size: int
    """In bytes."""


class Log(Model):
    name: str
    """The pod and the container, as pod/container."""
    size: int
    """In bytes, so far."""


class LogText(Model):
    name: str
    """The pod and the container, as pod/container."""
    text: str
    """Whole lines, each led by its time and a space."""
