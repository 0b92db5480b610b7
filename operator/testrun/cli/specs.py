"""What a run is to be: a file's spec, with the command line over it."""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from testrun.api.base import GROUP, Json, duration
from testrun.api.spec import TestRunSpec
from testrun.cli.exits import CommandError
from testrun.core.text import some

_BETWEEN = re.compile(r"duration\(self\) >= duration\('(\w+)'\) && duration\(self\) <= duration\('(\w+)'\)")
_FORBIDDEN = re.compile(r"!self\.matches\('(.*)'\)")
_TOP_LEVEL = {"apiVersion", "kind", "metadata", "spec", "status"}


@dataclass(frozen=True)
class Wanted:
    spec: Json = field(default_factory=dict)
    metadata: Json = field(default_factory=dict)
    others: Sequence[str] = ()  # the kinds of the file's other documents


# Numbers as kubectl reads them. To PyYAML, 12:30 is 750 and 1e3 is text.
_INTEGER = re.compile(r"[-+]?(0b[01][01_]*|0o?[0-7][0-7_]*|0x[0-9a-fA-F][0-9a-fA-F_]*|0|[1-9][0-9_]*)")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9][0-9_]*(\.[0-9_]*)?)([eE][-+]?[0-9]+)?")
_TAG = "tag:yaml.org,2002:"


class _Loader(yaml.SafeLoader):
    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        tag: str = super().resolve(kind, value, implicit)
        if kind is not yaml.ScalarNode or not implicit[0] or tag.removeprefix(_TAG) in ("null", "bool", "merge"):
            return tag
        return _TAG + ("int" if _INTEGER.fullmatch(value) else "float" if _FLOAT.fullmatch(value) else "str")

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is set twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _object(pairs: list[tuple[str, Any]]) -> Json:
    if twice := [name for name, times in Counter(name for name, _ in pairs).items() if times > 1]:
        raise CommandError(f"is not valid: {twice[0]} is set twice.")
    return dict(pairs)


def read(file: Path) -> Wanted:
    try:
        return parse(sys.stdin.buffer.read() if str(file) == "-" else file.read_bytes())
    except OSError as error:
        raise CommandError(f"{file} cannot be read: {error.strerror}.") from None
    except CommandError as error:
        raise CommandError(f"{file} {error}") from None


def _documents(content: bytes) -> list[Any]:
    try:
        return [json.loads(content, object_pairs_hook=_object)]  # YAML would refuse one that is indented with tabs
    except (ValueError, RecursionError):
        pass
    try:
        return list(yaml.load_all(content, _Loader))
    except yaml.MarkedYAMLError as error:  # its own text quotes the line, which may be a Secret's
        line = f", on line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise CommandError(f"is not valid YAML: {error.problem}{line}.") from None
    except yaml.YAMLError:
        raise CommandError("is not text in UTF-8. Save it as UTF-8.") from None
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):  # PyYAML lets these out
        raise CommandError("is not valid YAML: a value does not fit its tag, or is too large or too deep.") from None


def parse(content: bytes) -> Wanted:
    """The file's TestRun, else the template of its TestProject."""
    documents = [each for each in _documents(content) if isinstance(each, dict)]
    # Grafana's k6 has a TestRun too.
    ours = [each for each in documents if str(each.get("apiVersion", GROUP)).partition("/")[0] == GROUP]
    runs = [each for each in ours if each.get("kind") == "TestRun"]
    found = runs or [each for each in ours if each.get("kind") == "TestProject"]
    if len(found) != 1:
        count = f"{len(found)} of kind {found[0]['kind']}; keep one" if found else f"no `kind: TestRun` of {GROUP}"
        raise CommandError(f"has {count}.")
    if unknown := sorted(map(str, found[0].keys() - _TOP_LEVEL)):
        raise CommandError(f"has an unknown field at the top: {unknown[0]}. A run's fields go under `spec`.")
    spec, metadata = _mapping(found[0], "spec"), _mapping(found[0], "metadata")
    others = [str(each.get("kind")) for each in documents if each is not found[0]]
    return Wanted(spec, metadata, others) if runs else Wanted(_mapping(spec, "template"), {}, others)


def _mapping(parent: Json, key: str) -> Json:
    found = parent.get(key) or {}
    if not isinstance(found, dict):
        raise CommandError(f"has a `{key}` that is not a mapping of fields.")
    return {name: value for name, value in found.items() if value is not None}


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
