"""What a TestProject asks for."""

from typing import Annotated

from pydantic import ConfigDict, Field, StringConstraints

from testrun.api.base import Conditions, Duration, Json, Model, ObjectName, Reference, between, rule, rules
from testrun.api.environment import Key
from testrun.api.spec import RunTemplate

WEBHOOK_ROUTE = "/api/webhooks/github"

# A [ opens a class of letters and digits; any other has to be escaped.
Pattern = Annotated[str, StringConstraints(max_length=256, pattern=r"^(\\.|\[[A-Za-z0-9-]+\]|[^\\\[])+$")]
Patterns = Annotated[list[Pattern], Field(min_length=1, max_length=100)]
Host = Annotated[str, StringConstraints(max_length=253, pattern=r"^[A-Za-z0-9*.-]+$")]


def _either(name: str) -> Json:
    advice = f"cannot go with {name}; start a pattern of {name} with ! instead"
    return rule(f"!(has(self.{name}) && has(self.{name}Ignore))", advice, f"{name}Ignore")


class GitHubSettings(Model):
    repository: str = Field(max_length=200, pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*/[A-Za-z0-9_.-]+$")
    """The repository, as owner/name."""
    api_url: str = Field(
        default="https://api.github.com",
        alias="apiURL",
        max_length=512,
        pattern=r"^https?://[^\x00- /@?#]+(/[^\x00- ?#]*)?$",
    )
    """GitHub's API; for GitHub Enterprise Server, https://HOST/api/v3. Credentials go to this GitHub alone."""
    secret_ref: Reference
    """A Secret with `webhookSecret`, and either `appId` with `privateKey`, or `token`. During a rotation,
    `previousWebhookSecret` is valid too. No run may use this Secret."""
    check_name: str | None = Field(default=None, min_length=1, max_length=100)
    """The name of the check. Unset, it is `testrun / ` and the project's name."""

    @property
    def site_url(self) -> str:
        scheme, _, host = self.api_url.rstrip("/").partition("://")
        # Enterprise Server has its API under a path, and github.com and ghe.com on a subdomain.
        site = host.removesuffix("/api/v3") if host.endswith("/api/v3") else host.removeprefix("api.")
        return f"{scheme}://{site}"

    @property
    def clone_url(self) -> str:
        return f"{self.site_url}/{self.repository}.git"

    def is_repository(self, name: str | None) -> bool:
        return (name or "").lower() == self.repository.lower()

    def is_clone_url(self, url: str) -> bool:
        return url.lower().rstrip("/").removesuffix(".git") == self.clone_url.lower().removesuffix(".git")


class BranchFilter(Model):
    model_config = ConfigDict(json_schema_extra=rules(_either("branches")))

    branches: Patterns | None = None
    """Patterns, as in GitHub Actions, for the pushed branch or the base branch. The last one that matches decides,
    and a leading ! excludes."""
    branches_ignore: Patterns | None = None
    """Patterns for branches that start no run."""


class PathFilter(BranchFilter):
    model_config = ConfigDict(json_schema_extra=rules(_either("branches"), _either("paths")))

    paths: Patterns | None = None
    """Run only if a changed file matches. When the changed files are unknown, the run starts."""
    paths_ignore: Patterns | None = None
    """Run unless every changed file matches."""


class PushTrigger(PathFilter):
    model_config = ConfigDict(json_schema_extra=rules(_either("branches"), _either("paths"), _either("tags")))

    tags: Patterns | None = None
    """Patterns for tags. With filters for branches alone no tag runs, and with filters for tags alone no branch."""
    tags_ignore: Patterns | None = None
    """Patterns for tags that start no run."""


class PullRequestTrigger(PathFilter):
    drafts: bool = True
    """Run for drafts too."""
    labels: list[Key] | None = Field(default=None, min_length=1, max_length=100)
    """Run only if the pull request has one of these labels."""


class DeploymentTrigger(Model):
    environments: Patterns | None = None
    """Patterns for the environment's name, in any letter case. Unset, every environment runs."""
    allowed_hosts: list[Host] | None = Field(default=None, max_length=100)
    """The hosts that tests may be pointed at, such as shop-*.vercel.app; a * stays within one label.
    A deployment anywhere else starts no run, so with none listed, none does."""


class Triggers(Model):
    push: PushTrigger | None = None
    """Run for pushed branches and tags."""
    pull_request: PullRequestTrigger | None = None
    """Run for the head commit of pull requests."""
    merge_group: BranchFilter | None = None
    """Run for the merge queue. It needs a GitHub App."""
    deployment: DeploymentTrigger | None = None
    """Run against the URL of each successful deployment."""


class Dedup(Model):
    window: Duration = Field(default="1h", json_schema_extra=between("0s", "168h"))
    """For this long, events for one commit share its run."""
    separate_events: bool = False
    """Give a push, a pull request and a merge group each their own run of a commit."""


class Forks(Model):
    secrets: list[ObjectName] | None = Field(default=None, max_length=100)
    """The Secrets of the template that a fork's run keeps. Its code can read them."""


class TestProjectSpec(Model):
    model_config = ConfigDict(
        json_schema_extra=rules(
            rule(
                "!has(self.template) || !has(self.template.source) || !has(self.template.source.upload)",
                "cannot be a project's source",
                "template.source.upload",
            )
        )
    )

    github: GitHubSettings
    """The repository and the credentials for it."""
    triggers: Triggers = Triggers(push=PushTrigger(), pull_request=PullRequestTrigger(), merge_group=BranchFilter())
    """The events that start a run. Unset, they are all pushes, pull requests and merge groups."""
    dedup: Dedup = Dedup()
    """When events share a run."""
    debounce: Duration = Field(default="0s", json_schema_extra=between("0s", "1h"))
    """How long a pushed commit waits before its run starts. A newer push to the branch in that time replaces it."""
    forks: Forks | None = None
    """What pull requests from forks get, once approved."""
    public_links: Duration | None = Field(default=None, json_schema_extra=between("1m", "8760h"))
    """Put a link in each check that opens the run's report and traces without signing in, for this long from the
    run's creation. Unsetting it ends all such links. It needs the chart's `reports.url`."""
    suggest_tests: bool | None = None
    """Add "Suggested tests" to the checks of pull requests. It needs the chart's `suggestions.enabled`. If the
    operator has a model's key, redacted parts of the repository go to that provider."""
    suspend: bool = False
    """Start no new runs."""
    template: RunTemplate = RunTemplate()
    """The spec of each run. The event fills in the git revision, and the URL if it is unset."""


class TestProjectStatus(Model):
    webhook_path: str | None = None
    """The project's own webhook route."""
    conditions: Conditions = Field(default_factory=list)
    """Ready: GitHub accepts the credentials, and they allow what the triggers need."""
