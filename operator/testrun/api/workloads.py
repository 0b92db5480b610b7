"""The parts of Kubernetes' own objects that the operator reads."""

import base64
from datetime import datetime
from typing import ClassVar

from pydantic import AliasPath, Field

from testrun.api.base import GROUP, Model, Resource

RUN_LABEL = f"{GROUP}/run"
RUN_UID_LABEL = f"{GROUP}/run-uid"
PROJECT_LABEL = f"{GROUP}/project"
ROLE_LABEL = f"{GROUP}/role"
SHARD_LABEL = f"{GROUP}/shard"  # of a pod that replaces a lost one
RUNNER = "runner"
CLONE = "clone"


class State(Model):
    """A container's state or an object's condition: they share these fields."""

    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    exit_code: int = 0
    started_at: datetime | None = None
    last_transition_time: datetime | None = None
    finished_at: datetime | None = None


class Container(Model):
    name: str
    image: str = ""
    restart_count: int = 0
    waiting: State | None = Field(default=None, validation_alias=AliasPath("state", "waiting"))
    running: State | None = Field(default=None, validation_alias=AliasPath("state", "running"))
    terminated: State | None = Field(default=None, validation_alias=AliasPath("state", "terminated"))


class Pod(Resource):
    api: ClassVar[str] = "v1"
    plural: ClassVar[str] = "pods"

    phase: str = Field(default="Pending", validation_alias=AliasPath("status", "phase"))
    reason: str = Field(default="", validation_alias=AliasPath("status", "reason"))
    message: str = Field(default="", validation_alias=AliasPath("status", "message"))
    accepted: datetime | None = Field(default=None, validation_alias=AliasPath("status", "startTime"))
    conditions: list[State] = Field(default=[], validation_alias=AliasPath("status", "conditions"))
    init_containers: list[Container] = Field(default=[], validation_alias=AliasPath("status", "initContainerStatuses"))
    containers: list[Container] = Field(default=[], validation_alias=AliasPath("status", "containerStatuses"))

    @property
    def job(self) -> str:
        return self.metadata.labels.get("batch.kubernetes.io/job-name", "")

    @property
    def shard(self) -> int:
        labels = self.metadata.labels
        return int(labels.get(SHARD_LABEL) or labels.get("batch.kubernetes.io/job-completion-index") or 0)

    @property
    def all_containers(self) -> list[Container]:
        return self.init_containers + self.containers

    @property
    def runner(self) -> Container:
        return next((each for each in self.containers if each.name == RUNNER), Container(name=RUNNER))

    @property
    def stopped(self) -> bool:
        """The phase lags a second or two behind the containers."""
        exited = bool(self.containers) and all(each.terminated for each in self.containers)
        return exited or self.phase in ("Succeeded", "Failed")

    def condition(self, kind: str, status: str) -> State | None:
        return next((each for each in self.conditions if (each.type, each.status) == (kind, status)), None)


class Job(Resource):
    api: ClassVar[str] = "batch/v1"
    plural: ClassVar[str] = "jobs"

    conditions: list[State] = Field(default=[], validation_alias=AliasPath("status", "conditions"))
    failed_indexes: str = Field(default="", validation_alias=AliasPath("status", "failedIndexes"))

    def gave_up_on(self, shard: int) -> bool:
        spans = (span.split("-") for span in self.failed_indexes.split(",") if span)  # such as 1,3-5
        return any(int(span[0]) <= shard <= int(span[-1]) for span in spans)

    @property
    def ending(self) -> State | None:
        return next((c for c in self.conditions if c.type in ("Complete", "Failed") and c.status == "True"), None)


class Event(Resource):
    api: ClassVar[str] = "v1"
    plural: ClassVar[str] = "events"

    message: str = ""
    subject: str = Field(default="", validation_alias=AliasPath("involvedObject", "uid"))


class Secret(Resource):
    api: ClassVar[str] = "v1"
    plural: ClassVar[str] = "secrets"

    type: str = "Opaque"
    immutable: bool = False
    data: dict[str, str] = Field(default={}, repr=False)

    @property
    def keys(self) -> set[str]:
        return set(self.data)

    @property
    def values(self) -> dict[str, bytes]:
        return {key: base64.b64decode(value) for key, value in self.data.items()}


class ConfigMap(Resource):
    api: ClassVar[str] = "v1"
    plural: ClassVar[str] = "configmaps"

    data: dict[str, str] = Field(default={})
    binary_data: dict[str, str] = Field(default={})

    @property
    def keys(self) -> set[str]:
        return {*self.data, *self.binary_data}
