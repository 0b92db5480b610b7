"""The two custom resources."""

from typing import ClassVar, Self

from pydantic import Field

from testrun.api.base import Resource, rules
from testrun.api.project import WEBHOOK_ROUTE, TestProjectSpec, TestProjectStatus
from testrun.api.spec import TestRunSpec, spec_rules
from testrun.api.status import TestRunStatus


class TestRun(Resource):
    """One run of a Playwright suite."""

    plural: ClassVar[str] = "testruns"

    spec: TestRunSpec = Field(default=TestRunSpec(), json_schema_extra=rules(*spec_rules()))
    """What to run. Every field is optional, and only `cancel` can change."""
    status: TestRunStatus = Field(default_factory=TestRunStatus)
    """How the run is going."""

    def with_status(self, status: TestRunStatus) -> Self:
        return self.model_copy(update={"status": status})

    @property
    def pods(self) -> int:
        """How many shards it begins with."""
        return self.status.shards or (1 if self.spec.shards == "auto" else self.spec.shards)

    @property
    def untrusted(self) -> bool:
        """It tests a fork's commit."""
        return bool(self.spec.trigger and self.spec.trigger.fork)

    @property
    def uploaded(self) -> bool:
        """It tests someone's working copy, which says nothing about a project."""
        return bool(self.spec.source and self.spec.source.upload)

    @property
    def representative(self) -> bool:
        """Its results say something about the project's own tests."""
        return not self.untrusted

    @property
    def commit(self) -> str | None:
        return self.spec.trigger.commit if self.spec.trigger else self.status.commit


class TestProject(Resource):
    """A GitHub repository, the events on it that start runs, and what those runs are."""

    plural: ClassVar[str] = "testprojects"

    spec: TestProjectSpec
    """The repository, its triggers and its runs."""
    status: TestProjectStatus = Field(default_factory=TestProjectStatus)
    """Whether the project can work."""

    @property
    def key(self) -> str:
        """Unambiguous, because a namespace has no dots."""
        return f"{self.metadata.namespace}.{self.metadata.name}"

    @property
    def webhook_path(self) -> str:
        return f"{WEBHOOK_ROUTE}/{self.key}"
