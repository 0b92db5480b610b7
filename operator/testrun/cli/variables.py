"""`spec.env` on a computer that has no Secrets and no ConfigMaps."""

import re
from collections.abc import Mapping

from testrun.api.spec import TestRunSpec
from testrun.cli.exits import CommandError

_REFERENCE = re.compile(r"\$\$|\$\(([^)]*)\)")


def resolve(spec: TestRunSpec, caller: Mapping[str, str]) -> dict[str, str]:
    """As the kubelet does, `$(NAME)` stands for an earlier variable, and `$$` for `$`."""
    known: dict[str, str] = {}
    for variable in spec.env or []:
        name, source = variable.name, variable.value_from
        if source is None:
            known[name] = _REFERENCE.sub(lambda m: "$" if m[1] is None else known.get(m[1], m[0]), variable.value or "")
        elif name in caller:
            known[name] = caller[name]
        elif (key := source.secret_key_ref or source.config_map_key_ref) and not key.optional:
            kind = "Secret" if source.secret_key_ref else "ConfigMap"
            raise CommandError(
                f"{name} comes from {kind} {key.name}, which a local run cannot read. Export {name} first."
            )
    if broken := [name for name, value in known.items() if "\0" in value]:
        raise CommandError(f"spec.env: the value of {broken[0]} holds a NUL character.")
    return known


def secret_names(spec: TestRunSpec, caller: Mapping[str, str]) -> list[str]:
    sources = {variable.name: variable.value_from for variable in spec.env or []}
    named = [
        name for name, source in sources.items() if source and (source.secret_key_ref or source.config_map_key_ref)
    ]
    prefixes = tuple(each.prefix for each in spec.env_from or [] if each.prefix and each.secret_ref)
    return [*named, *(name for name in caller if name.startswith(prefixes))]
