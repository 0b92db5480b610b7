"""What a run is to be: a file's spec, with the command line over it."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from testrun.api.base import Json, duration
from testrun.api.spec import TestRunSpec
from testrun.cli.exits import CommandError
from testrun.core.text import some

_BETWEEN = re.compile(r"duration\(self\) >= duration\('(\w+)'\) && duration\(self\) <= duration\('(\w+)'\)")
_FORBIDDEN = re.compile(r"!self\.matches\('(.*)'\)")


def overridden(spec: Json, flags: Json) -> Json:
    """A flag that was not given is None. Arguments follow the file's, and a variable replaces its namesake."""
    result = dict(spec)
    for key, value in flags.items():
        before = spec.get(key)
        if value is None or value == []:
            continue
        if key in ("args", "env") and not isinstance(before, list | None):
            continue  # for `checked` to refuse
        if key == "env":
            given = {variable["name"]: variable for variable in value}
            kept = [given.pop(str(v.get("name")), v) if isinstance(v, dict) else v for v in before or []]
            value = [*kept, *given.values()]
        result[key] = [*(before or []), *value] if key == "args" else value
    return result


def with_local_session(spec: Json, file: Path | None, url: str | None) -> Json:
    """The file takes the place of the Secret."""
    session = spec.get("session")
    if not isinstance(session, dict | None):
        return spec
    if file is None:
        if session is not None or url:
            raise CommandError("A local run keeps its session in a JSON file. Name it with --session.")
        return spec
    if session is None and not url:
        raise CommandError("--session needs to know who issues its tokens: add --session-url, or -f with spec.session.")
    return spec | {"session": {"secretRef": {"name": "local"}, **(session or {}), **({"url": url} if url else {})}}


def from_template(template: Json, spec: Json) -> Json:
    """A project's template under a spec. A run by hand waits in the project's queue, and cancels none of it."""
    queue = {"concurrency": template["concurrency"] | {"cancelInProgress": False}} if "concurrency" in template else {}
    return template | queue | spec


def name_from(text: str) -> str:
    return re.sub("[^a-z0-9]+", "-", text.lower())[:50].strip("-") or "run"


def checked(spec: Json) -> TestRunSpec:
    """As strict as the API server, for the rules that can matter without one."""
    try:
        text = json.dumps(spec, default=str, skipkeys=True, allow_nan=False)
        model = TestRunSpec.model_validate_json(text, strict=True, extra="forbid", by_name=False)
        problems = [*_broken_field_rules(model, "spec"), *_broken_joint_rules(model)]
    except ValidationError as error:
        problems = [_explained(each) for each in error.errors()]
    except (ValueError, RecursionError):
        problems = ["spec: holds what JSON cannot, such as an infinite number or an alias of itself"]
    if problems:
        raise CommandError(f"{some(problems, len(problems))}.")
    return model


def _explained(error: Any) -> str:
    where = ".".join(["spec", *(str(part) for part in error["loc"] if not re.search(r"[-\[]", str(part)))])
    if error["type"] == "extra_forbidden":
        return f"{'.'.join(['spec', *map(str, error['loc'])])}: unknown field"
    if error["type"] == "string_pattern_mismatch" and "(h|m|s|ms)" in error["ctx"]["pattern"]:
        return f"{where}: must be a duration such as 90s or 1h30m"
    if error["type"] == "string_type" and isinstance(error["input"], int | float):
        return f"{where}: must be text; put it in quotes"
    return f"{where}: {error['msg']}"


def _broken_field_rules(value: object, where: str) -> Iterator[str]:
    """Reads the two forms of CEL that the models' own fields have."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _broken_field_rules(item, f"{where}.{index}")
    if not isinstance(value, BaseModel):
        return
    for name, info in type(value).model_fields.items():
        item, place = getattr(value, name), f"{where}.{info.alias}"
        extra: Any = info.json_schema_extra or {}
        for rule in extra.get("x-kubernetes-validations", []) if isinstance(item, str) else []:
            span, forbidden = _BETWEEN.fullmatch(rule["rule"]), _FORBIDDEN.fullmatch(rule["rule"])
            outside = span and not duration(span[1]) <= duration(item) <= duration(span[2])
            if outside or (forbidden and re.search(forbidden[1], item)):
                yield f"{place}: {rule['message']}"
        if extra.get("x-kubernetes-list-type") == "set" and item and len(set(item)) < len(item):
            yield f"{place}: must not name one twice"
        yield from _broken_field_rules(item, place)


def _broken_joint_rules(spec: TestRunSpec) -> Iterator[str]:
    if spec.session and spec.session.provider == "oauth2" and not spec.session.name:
        yield "spec.session.name: is required for oauth2"
    for index, variable in enumerate(spec.env or []):
        if variable.value is not None and variable.value_from:
            yield f"spec.env.{index}: set value or valueFrom, not both"
