"""The filter patterns of GitHub Actions. They are not globs: ? and + repeat the character before them."""

import re
from collections.abc import Sequence
from functools import lru_cache

from pydantic_core import SchemaValidator, core_schema

_TOKEN = re.compile(
    r"(?P<folders>(?<![^/])\*\*/)|(?P<stars>\*+)|(?P<item>\\.|\[[A-Za-z0-9-]+\]|.)(?P<repeat>[?+]?)", re.S
)


def _literal(character: str) -> str:
    return f"\\x{{{ord(character):x}}}"


def _class(members: str) -> str:
    spans = re.findall(r"(.)(?:-(.))?", members)
    return "".join(f"{_literal(min(a, b or a))}-{_literal(max(a, b or a))}" for a, b in spans)


def _translate(token: re.Match[str]) -> str:
    if token["folders"]:
        return "(?:.*/)?"
    if stars := token["stars"]:
        return "[^/]*" if stars == "*" else ".*"
    item = token["item"]
    return (f"[{_class(item[1:-1])}]" if len(item) > 2 else _literal(item[-1])) + token["repeat"]


@lru_cache(4096)
def _compile(pattern: str) -> SchemaValidator:
    # pydantic's engine takes linear time. With `re`, one project's pattern could stall every delivery.
    return SchemaValidator(core_schema.str_schema(pattern=f"(?s)^{_TOKEN.sub(_translate, pattern)}$"))


def selects(patterns: Sequence[str], text: str) -> bool:
    """The last pattern that matches decides, and one that starts with ! decides against."""
    for pattern in reversed(patterns):
        if _compile(pattern.removeprefix("!")).isinstance_python(text):
            return not pattern.startswith("!")
    return False
