"""Working with pod templates that users wrote."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from testrun.api.base import Json

# Lists that merge item by item, and what identifies an item. Any other list is replaced.
_MERGE_KEYS = {
    "containers": "name",
    "initContainers": "name",
    "env": "name",
    "volumes": "name",
    "volumeMounts": "mountPath",
}
# An item of these is one of several alternatives, which must not be mixed.
_REPLACED_ITEMS = {"env", "volumes", "volumeMounts"}
_IDENTITY_FIELDS = {"serviceAccountName", "serviceAccount", "automountServiceAccountToken"}


class TemplateError(Exception):
    pass


def merge(base: Any, patch: Any, path: str = "spec.podTemplate") -> Any:
    field = path.rpartition(".")[2]
    if isinstance(base, dict):
        if not isinstance(patch, dict):
            raise TemplateError(f"{path} must be an object")
        if field == "resources":
            return patch  # a default request could exceed the user's limit
        patched = {
            key: merge(base.get(key), value, f"{path}.{key}") for key, value in patch.items() if value is not None
        }
        # null removes a default value, such as runAsUser, but no part of the pod's structure.
        unset = {key for key, value in patch.items() if value is None and isinstance(base.get(key), int)}
        return {key: value for key, value in base.items() if key not in unset} | patched
    if field == "envFrom" and isinstance(base, list) and isinstance(patch, list):
        return base + patch
    if not isinstance(base, list) or field not in _MERGE_KEYS:
        return patch

    key = _MERGE_KEYS[field]
    if not isinstance(patch, list) or not all(isinstance(i, dict) and isinstance(i.get(key), str) for i in patch):
        raise TemplateError(f"{path} must be a list of objects, each with a {key}")
    items = {item[key]: item for item in base}
    for item in patch:
        old = None if field in _REPLACED_ITEMS else items.get(item[key])
        items[item[key]] = merge(old, item, f"{path}[{item[key]}]")
    return list(items.values())


@dataclass(frozen=True)
class Need:
    kind: Literal["Secret", "ConfigMap"]
    name: str
    key: str | None = None
    optional: bool = False


_REFERENCES: dict[str, Literal["Secret", "ConfigMap"]] = {
    "secret": "Secret",
    "secretRef": "Secret",
    "secretKeyRef": "Secret",
    "nodePublishSecretRef": "Secret",
    "configMap": "ConfigMap",
    "configMapRef": "ConfigMap",
    "configMapKeyRef": "ConfigMap",
}


def needs(node: Any) -> Iterator[Need]:
    """Every Secret and ConfigMap that a pod spec reads, through variables or volumes of any kind."""
    if isinstance(node, list):
        for item in node:
            yield from needs(item)
    elif isinstance(node, dict):
        for field, value in node.items():
            if field in _REFERENCES and isinstance(value, dict):
                yield from _named(_REFERENCES[field], value)
            else:
                yield from needs(value)


def without_secrets(node: Any, kept: Collection[str], field: str = "") -> Any:
    """A pod template, or a run's spec, with no other Secrets and no service account."""
    if isinstance(node, dict):
        return {key: without_secrets(value, kept, key) for key, value in node.items() if key not in _IDENTITY_FIELDS}
    if not isinstance(node, list):
        return node
    if field in ("env", "envFrom"):
        return [item for item in node if not _is_secret(item, kept)]
    if field == "volumes":  # emptied rather than removed, because containers mount them
        return [{"name": item.get("name"), "emptyDir": {}} if _is_secret(item, kept) else item for item in node]
    return [without_secrets(item, kept) for item in node]


def _is_secret(item: Any, kept: Collection[str]) -> bool:
    if not isinstance(item, dict):
        return False
    reads_secret = any(need.kind == "Secret" and need.name not in kept for need in needs(item))
    # A CSI driver may serve a vault's secrets, and a projection a token.
    return reads_secret or "csi" in item or "serviceAccountToken" in str(item.get("projected"))


def _named(kind: Literal["Secret", "ConfigMap"], reference: Json) -> Iterator[Need]:
    items = reference.get("items")
    for part in items if isinstance(items, list) and items else [reference]:
        key = part.get("key") if isinstance(part, dict) else None
        for field in ("name", "secretName"):
            if isinstance(name := reference.get(field), str):
                yield Need(kind, name, key if isinstance(key, str) else None, reference.get("optional") is True)
