"""Reading a TestRun from a file, as kubectl would."""

import json
import re
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from testrun.api.base import GROUP, Json
from testrun.cli.exits import CommandError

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
