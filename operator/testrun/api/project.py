"""What a TestProject asks for."""

from pydantic import Field

from testrun.api.base import Model, Reference
from testrun.api.spec import RunTemplate


class GitHubSettings(Model):
    repository: str = Field(max_length=200, pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*/[A-Za-z0-9_.-]+$")
    """The repository, as owner/name."""
    api_url: str = Field(
        default="https://api.github.com", alias="apiURL", max_length=512, pattern=r"^https?://[^\s/@?#]+(/[^\s?#]*)?$"
    )
    """GitHub's API; for GitHub Enterprise Server, https://HOST/api/v3. Credentials go to this GitHub alone."""
    secret_ref: Reference
    """A Secret with `webhookSecret`, `appId` and `privateKey`. No run may use it."""


class PushTrigger(Model):
    pass


class PullRequestTrigger(Model):
    pass


class Triggers(Model):
    push: PushTrigger | None = None
    """Run for each push."""
    pull_request: PullRequestTrigger | None = None
    """Run for each commit of a pull request from the same repository."""


class TestProjectSpec(Model):
    github: GitHubSettings
    """The repository and the credentials for it."""
    triggers: Triggers = Triggers(push=PushTrigger(), pull_request=PullRequestTrigger())
    """The events that start a run. Unset, they are pushes and pull requests."""
    suspend: bool = False
    """Start no new runs."""
    template: RunTemplate = RunTemplate()
    """The spec of each run. The event fills in the git revision, and the URL if it is unset."""
