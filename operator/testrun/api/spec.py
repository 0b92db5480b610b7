"""What a TestRun asks for."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field, StringConstraints

from testrun.api.base import Duration, Json, Model, ObjectName, Reference, between, rule, rules
from testrun.api.environment import EnvFrom, EnvVar, Key
from testrun.api.evidence import Evidence
from testrun.api.quarantine import QuarantinedTest
from testrun.api.session import Session

# Patterns avoid \s and \w, which mean more to pydantic than to the API server.
Text = Annotated[str, StringConstraints(max_length=4096)]
Url = Annotated[str, StringConstraints(max_length=2048, pattern=r"^https?://[^\x00- ]+$")]
Sha = Annotated[str, StringConstraints(max_length=64, pattern=r"^[0-9a-f]{40,64}$")]
Viewport = Annotated[str, StringConstraints(max_length=64, pattern=r"^[A-Za-z0-9]([A-Za-z0-9 ()+.-]*[A-Za-z0-9)+])?$")]

_STAYS_INSIDE = rules(rule("!self.matches('(^|/)[.][.](/|$)')", "must not contain '..'"))


class GitSource(Model):
    url: str | None = Field(
        default=None,
        max_length=2048,
        pattern=r"^[^-\x00- ][^\x00- ]*$",
        json_schema_extra=rules(
            rule("!self.matches('^[^/]+://[^/]*:[^/]*@')", "must not hold a password; put it in secretRef")
        ),
    )
    """Any URL that git clones. Unset, it is the project's repository."""
    revision: str | None = Field(default=None, max_length=255, pattern=r"^[^-+\x00- :][^\x00- :]*$")
    """A branch, a tag or a commit SHA. Unset, it is the default branch."""
    secret_ref: Reference | None = None
    """A Secret with `token`, with `username` and `password`, or with `ssh-privatekey` and `known_hosts`.
    Tests cannot read it. The project's own repository needs none."""


class ConfigMapItem(Model):
    key: Key
    """A key of the ConfigMap."""
    path: str = Field(max_length=1024, pattern=r"^[^/]", json_schema_extra=_STAYS_INSIDE)
    """The relative path of its file, which may include folders."""


class ConfigMapSource(Reference):
    items: list[ConfigMapItem] | None = Field(default=None, max_length=256)
    """The keys to use and their paths. Unset, each key is a file of the same name."""


class UploadSource(Model):
    id: str = Field(max_length=64, pattern=r"^[0-9a-f]{64}$")
    """What the API answered when the folder was uploaded to this namespace."""
    folder: str | None = Field(default=None, max_length=253)
    """Any name for the working copy. Runs with the same one share their history and their cache."""


class Source(Model):
    model_config = ConfigDict(
        json_schema_extra=rules(
            rule("!(has(self.git) && has(self.configMap))", "set git or configMap, not both"),
            rule("!has(self.upload) || !(has(self.git) || has(self.configMap))", "must be the only source", "upload"),
        )
    )

    git: GitSource | None = None
    """A git repository, with its submodules."""
    config_map: ConfigMapSource | None = None
    """A ConfigMap that holds the files. It is mounted read-only, and the tests run in a copy."""
    upload: UploadSource | None = None
    """A working copy, as `testrun run` uploads it. Such a run adds nothing to a project's history or cache."""


class Concurrency(Model):
    group: Key
    """Runs of one namespace with the same group wait in one first-in, first-out queue."""
    limit: int = Field(default=1, ge=1, le=1000)
    """How many runs of the group may be under way at once."""
    cancel_in_progress: bool = False
    """Cancel the oldest runs of the group to make room for this one."""


class AutoShards(Model):
    target: Duration = Field(default="5m", json_schema_extra=between("1s", "24h"))
    """How long the tests should take."""
    max: int = Field(default=10, ge=1, le=100)
    """The most pods to use."""


_ONE_SHARD = "(type(self.shards) == int && self.shards == 1)"


class RunTemplate(Model):
    model_config = ConfigDict(
        json_schema_extra=rules(
            rule(
                f"{_ONE_SHARD} || !has(self.args) || !self.args.exists(a, a.startsWith('--shard'))",
                "must not hold --shard when shards is set",
                "args",
            ),
            rule(f"{_ONE_SHARD} || !has(self.command)", "must be 1 with command, which is one test", "shards"),
        )
    )

    source: Source | None = None
    """Where the tests come from. With none, they are in the image, at its working directory."""
    working_dir: str | None = Field(default=None, max_length=1024, json_schema_extra=_STAYS_INSIDE)
    """The folder of the source that holds the suite's config."""
    image: str | None = Field(default=None, max_length=512, pattern=r"^[^\x00- ]+$")
    """The image that runs the tests. It needs python3, node for a Node.js suite, and git for a git source.
    Unset, it is the official image for the suite's version of Playwright."""
    framework: Literal["auto", "playwright", "pytest"] = "auto"
    """What runs the tests. `auto` tells from the files in the working directory."""
    command: Text | None = Field(default=None, min_length=1)
    """A shell command that runs in place of a framework. It counts as one test, which passes if it exits with 0."""
    install: Text = Field(default="auto", min_length=1)
    """`auto` installs by the lockfile (npm, pnpm, yarn, pip or uv), `none` installs nothing, and anything else is a
    shell command."""
    cache: bool = True
    """Keep what the install made, for later runs of the same project or source."""
    args: list[Text] | None = Field(default=None, max_length=200)
    """Arguments for `playwright test`, pytest or `command`, such as --project=chromium."""
    base_url: Url | None = Field(default=None, alias="baseURL")
    """Replaces `use.baseURL` in the Playwright config, and is exported as BASE_URL."""
    env: list[EnvVar] | None = Field(default=None, max_length=200)
    """Variables for the install and the tests, as in a container."""
    env_from: list[EnvFrom] | None = Field(default=None, max_length=50)
    """Secrets and ConfigMaps whose keys become variables, as in a container."""
    shards: Annotated[int, Field(ge=1, le=100)] | Literal["auto"] = Field(
        default=1,
        json_schema_extra=rules(
            rule("type(self) == int ? self >= 1 && self <= 100 : self == 'auto'", "must be from 1 to 100, or auto")
        ),
    )
    """How many pods share the tests. `auto` goes by the last run like this one, and `autoShards`."""
    auto_shards: AutoShards | None = None
    """What `shards: auto` aims for."""
    max_failures: int | None = Field(default=None, ge=1)
    """Stop all shards after this many failed tests. Unset, it is the suite's own `maxFailures`."""
    quarantine: list[QuarantinedTest] | None = Field(default=None, max_length=500)
    """Tests that run and are shown, but do not decide the verdict or count towards `maxFailures`."""
    pod_retries: int = Field(default=2, ge=0, le=5)
    """How often a shard's pod is replaced when it is evicted or killed. Only its unfinished tests run again."""
    viewports: list[Viewport] | None = Field(
        default=None, max_length=16, json_schema_extra={"x-kubernetes-list-type": "set"}
    )
    """The suite runs once for each: `desktop`, `mobile`, one of Playwright's devices, or a size such as 1920x1080."""
    session: Session | None = None
    """A login that the tests start with, and that is kept fresh."""
    evidence: Evidence | None = None
    """Requests that the browser must have made, and ceilings on its errors."""
    cleanup: Text | None = Field(default=None, min_length=1)
    """A shell command that runs once, in a pod of its own, after all shards and whatever the ending."""
    cleanup_timeout: Duration = Field(default="5m", json_schema_extra=between("1s", "1h"))
    """The limit on the cleanup, with its clone and its install."""
    workers: int | None = Field(default=None, ge=1, le=128)
    """Workers in each pod. Unset, it is 1 with `viewports`, else the suite's own number, else half of its CPUs."""
    timeout: Duration = Field(default="30m", json_schema_extra=between("1s", "24h"))
    """The limit on the whole run, counted from when it leaves the queue."""
    start_timeout: Duration = Field(default="5m", json_schema_extra=between("1s", "24h"))
    """How long a pod may wait for a node, for quota or for its image."""
    grace_period: Duration = Field(default="10s", json_schema_extra=between("0s", "5m"))
    """How long an interrupted Playwright has to write its reports before it is killed."""
    leak_check: Literal["browsers", "strict", "none"] = "browsers"
    """What fails the run by outliving Playwright: browsers and Playwright's own processes, any process (`strict`),
    or `none`."""
    concurrency: Concurrency | None = None
    """Limits how many related runs are under way at once."""
    pod_template: Json | None = None
    """Merged over the generated pod template; lists merge by name. The tests run in the container `runner`,
    and a git source is cloned in the init container `clone`. Its labels also go on the Jobs, where Kueue reads them."""
    ttl: Duration = Field(default="168h", json_schema_extra=between("0s", "87600h"))
    """How long the TestRun stays after it ends. It is never removed before it is stored and reported."""

    @property
    def viewport_names(self) -> list[str]:
        """A run without viewports has one, with no name."""
        return self.viewports or [""]


class Trigger(Model):
    event: Literal["push", "pull_request", "merge_group", "deployment_status", "manual"]
    """What started the run, or the run that it repeats."""
    commit: Sha
    """The commit that gets the check."""
    ref: Text | None = None
    """The branch or tag, such as refs/heads/main."""
    pull_request: int | None = Field(default=None, ge=1)
    """The number of the pull request."""
    environment: Text | None = None
    """The deployment's environment, which gets a check of its own. The host is added while another URL's run has it."""
    url: Url | None = None
    """The deployment's URL."""
    fork: bool | None = None
    """The commit comes from a fork, so the clone credential is not used for submodules."""
    public: bool | None = None
    """The repository is public, so the run can start while GitHub issues no tokens."""
    debounce: Duration | None = Field(default=None, json_schema_extra=between("0s", "1h"))
    """How long the run waits for a newer push before it starts."""
    rerun_of: ObjectName | None = None
    """The TestRun that this one repeats."""
    failed_only: bool | None = None
    """Run only what failed or did not finish in `rerunOf`, and keep its other results. If that run differs in
    what it tests, or its results are gone, everything runs."""


class Rerun(Model):
    of: ObjectName
    """The TestRun that this one repeats."""
    failed_only: bool | None = None
    """Run only what failed or did not finish in it, as with `trigger.failedOnly`."""


class TestRunSpec(RunTemplate):
    project: ObjectName | None = None
    """A TestProject in this namespace. Its GitHub credentials clone its repository and report the check."""
    trigger: Trigger | None = None
    """What started the run; the webhook fills it in. A run with a trigger reports a check."""
    rerun: Rerun | None = None
    """For a run without a trigger, the run that it repeats."""
    cancel: bool = False
    """Set it to stop the run. It is the only field that can change."""

    @property
    def repeats(self) -> Rerun | None:
        trigger = self.trigger
        if trigger and trigger.rerun_of:
            return Rerun(of=trigger.rerun_of, failed_only=trigger.failed_only)
        return self.rerun


def _immutability() -> Json:
    """It is checked at each write of the status too, where one comparison is far cheaper than one for each field."""
    same = "has(self.{0}) == has(oldSelf.{0}) && (!has(self.{0}) || self.{0} == oldSelf.{0})"
    fields = {field.alias: same.format(field.alias) for field in TestRunSpec.model_fields.values()}
    del fields["cancel"]
    changed = ", ".join(f"{test} ? '' : 'spec.{name}'" for name, test in fields.items())
    return {
        "rule": f"self == oldSelf || {' && '.join(fields.values())}",
        "messageExpression": f"[{changed}].filter(name, name != '')[0] + ' is immutable; create a new TestRun'",
    }


def spec_rules() -> list[Json]:
    """Rules for a TestRun's own spec, which a project's template is not held to."""
    return [
        rule("has(self.project) || !has(self.trigger)", "is required with trigger", "project"),
        rule(
            "has(self.project) || !has(self.source) || !has(self.source.git) || has(self.source.git.url)",
            "is required without a project",
            "source.git.url",
        ),
        rule("!has(self.trigger) || !has(self.rerun)", "cannot go with trigger; use trigger.rerunOf", "rerun"),
        rule(
            "!has(self.trigger) || !has(self.source) || !has(self.source.upload)",
            "cannot go with trigger: an upload is no commit, so it reports no check",
            "source.upload",
        ),
        rule("self.cancel || !oldSelf.cancel", "cannot be undone; create a new TestRun", "cancel"),
        _immutability(),
    ]
