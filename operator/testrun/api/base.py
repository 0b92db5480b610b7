"""Building blocks of the resources."""

from datetime import datetime, timedelta
from typing import Annotated, Any, ClassVar, Literal

import durationpy
from pydantic import AliasPath, BaseModel, ConfigDict, Field, JsonValue, StringConstraints
from pydantic.alias_generators import to_camel

GROUP = "testrun.dev"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"
CANCEL_REASON = f"{GROUP}/cancel-reason"  # an annotation, shown as the message of a cancelled run

Json = dict[str, Any]

ObjectName = Annotated[str, StringConstraints(max_length=253, pattern=r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$")]
Duration = Annotated[str, StringConstraints(max_length=32, pattern=r"^([0-9]{1,6}(\.[0-9]+)?(h|m|s|ms))+$")]


def duration(text: str) -> timedelta:
    return durationpy.from_str(text)


class Model(BaseModel):
    """Kubernetes' spelling outside, Python's inside. Attribute docstrings become `kubectl explain`."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
        frozen=True,
    )

    def to_json(self) -> Json:
        return self.model_dump(mode="json", exclude_none=True)


def rule(expression: str, message: str, field: str | None = None) -> Json:
    """A CEL rule, which the API server checks at `kubectl apply`."""
    return {"rule": expression, "message": message} | ({"fieldPath": f".{field}"} if field else {})


def rules(*validations: Json) -> dict[str, JsonValue]:
    return {"x-kubernetes-validations": list(validations)}


def between(shortest: str, longest: str) -> dict[str, JsonValue]:
    within = f"duration(self) >= duration('{shortest}') && duration(self) <= duration('{longest}')"
    return rules(rule(within, f"must be a duration such as 90s or 1h30m, from {shortest} to {longest}"))


class Reference(Model):
    name: ObjectName
    """The object's name, in the same namespace."""


class Metadata(Model):
    name: str
    namespace: str
    uid: str
    resource_version: int = 0
    creation_timestamp: datetime
    deletion_timestamp: datetime | None = None
    generation: int = 0
    labels: dict[str, str] = Field(default_factory=dict)
    cancel_reason: str | None = Field(default=None, validation_alias=AliasPath("annotations", CANCEL_REASON))


class Resource(Model):
    """Any object of the Kubernetes API."""

    api: ClassVar[str] = API_VERSION
    plural: ClassVar[str]

    metadata: Metadata


class Condition(Model):
    type: str
    """What the condition is about."""
    status: Literal["True", "False", "Unknown"]
    """Whether it holds."""
    reason: str
    """Why, in one word."""
    message: str = ""
    """Why, in a sentence."""
    last_transition_time: datetime
    """When the status last changed."""


Conditions = Annotated[
    list[Condition], Field(json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]})
]
