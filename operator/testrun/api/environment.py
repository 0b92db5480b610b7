"""Environment variables, as in a container."""

from typing import Annotated

from pydantic import ConfigDict, Field, StringConstraints

from testrun.api.base import Model, Reference, rule, rules

Key = Annotated[str, StringConstraints(min_length=1, max_length=253)]


class OptionalReference(Reference):
    optional: bool | None = None
    """Run even if it does not exist."""


class KeyReference(OptionalReference):
    key: Key
    """The key whose value is used."""


class FieldReference(Model):
    api_version: Key | None = None
    """The version in which the path is written."""
    field_path: Key
    """The field of the pod, such as metadata.name."""


class ResourceReference(Model):
    resource: Key
    """The resource, such as limits.memory."""
    container_name: Key | None = None
    """The container, if it is another one."""
    divisor: Key | None = None
    """The unit, such as 1Mi."""


class EnvSource(Model):
    model_config = ConfigDict(json_schema_extra={"minProperties": 1, "maxProperties": 1})

    secret_key_ref: KeyReference | None = None
    """A key of a Secret."""
    config_map_key_ref: KeyReference | None = None
    """A key of a ConfigMap."""
    field_ref: FieldReference | None = None
    """A field of the pod."""
    resource_field_ref: ResourceReference | None = None
    """A request or limit of the container."""


class EnvVar(Model):
    model_config = ConfigDict(
        json_schema_extra=rules(rule("!(has(self.value) && has(self.valueFrom))", "set value or valueFrom, not both"))
    )

    name: Key = Field(pattern=r"^[ -<>-~]+$")
    """The variable's name."""
    value: str | None = Field(default=None, max_length=65536)
    """Its value."""
    value_from: EnvSource | None = None
    """Where its value comes from."""


class EnvFrom(Model):
    model_config = ConfigDict(
        json_schema_extra=rules(rule("has(self.secretRef) != has(self.configMapRef)", "set secretRef or configMapRef"))
    )

    prefix: Key | None = None
    """Put before each name."""
    secret_ref: OptionalReference | None = None
    """A Secret whose keys all become variables."""
    config_map_ref: OptionalReference | None = None
    """A ConfigMap whose keys all become variables."""
