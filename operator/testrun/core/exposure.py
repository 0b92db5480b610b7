"""Where a pod's Secrets show up, so that the runner knows what to redact without being sent any value."""

from collections.abc import Collection, Mapping
from typing import Any

from testrun.api.base import Json
from testrun.core import podspec


def _dicts(items: Any) -> list[Json]:
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _secrets(node: Json, known: Collection[str]) -> list[str]:
    return [need.name for need in podspec.needs(node) if need.kind == "Secret" and need.name in known]


def variables(container: Json, keys: Mapping[str, Collection[str]]) -> list[str]:
    """`keys` has the keys of each of the user's Secrets."""
    named = [variable["name"] for variable in _dicts(container.get("env")) if _secrets(variable, keys)]
    for source in _dicts(container.get("envFrom")):
        named += [f"{source.get('prefix') or ''}{key}" for name in _secrets(source, keys) for key in keys[name]]
    return sorted(set(named))


def mounts(pod: Json, container: Json, known: Collection[str]) -> list[str]:
    volumes = [volume.get("name") for volume in _dicts(pod["volumes"]) if _secrets(volume, known)]
    return [mount["mountPath"] for mount in _dicts(container["volumeMounts"]) if mount.get("name") in volumes]
