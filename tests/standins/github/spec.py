"""Checks requests, answers and payloads against GitHub's published descriptions."""

import copy
import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import cache
from typing import Any

from jsonschema import Draft4Validator, FormatChecker

from .extract import load

FORMATS = FormatChecker(formats=())


@FORMATS.checks("date-time", raises=ValueError)
def _has_zone(value: Any) -> bool:
    return not isinstance(value, str) or ("T" in value and datetime.fromisoformat(value).tzinfo is not None)


def errors(schema: dict, value: Any) -> list[str]:
    found = []
    for error in Draft4Validator(schema, format_checker=FORMATS).iter_errors(value):
        for cause in error.context or [error]:
            # The message quotes the value, which may be 64 KB long; its end says what is wrong.
            found.append(f"{cause.json_path}: {cause.message[-200:]}")
    return found


def operation(name: str) -> dict:
    return load("requests")[name]


@cache
def _routes() -> list[tuple[str, str, re.Pattern]]:
    def group(match: re.Match) -> str:
        return f"(?P<{match[1]}>{'.+' if match[1] in ('ref', 'basehead') else '[^/]+'})"

    # Longest first: a ref may hold slashes, so commits/{ref} would swallow commits/{ref}/statuses.
    ordered = sorted(load("requests").items(), key=lambda item: -len(item[1]["template"]))
    return [(name, op["method"], re.compile(re.sub(r"\{(\w+)\}", group, op["template"]))) for name, op in ordered]


def route(method: str, path: str) -> tuple[str, dict[str, str]] | None:
    for name, wanted, pattern in _routes():
        if method == wanted and (match := pattern.fullmatch(path)):
            return name, match.groupdict()
    return None


def parameters(schemas: dict, given: Mapping[str, str]) -> tuple[dict[str, Any], list[str]]:
    """Typed path or query parameters with their defaults, and what is wrong with them."""
    values = {name: schema["default"] for name, schema in schemas.items() if "default" in schema}
    for name, text in given.items():
        numeric = schemas.get(name, {}).get("type") == "integer" and re.fullmatch(r"[1-9][0-9]*", text)
        values[name] = int(text) if numeric else text
    return values, errors({"properties": schemas, "additionalProperties": False}, values)


def answer_errors(name: str, answer: Any) -> list[str]:
    return errors(load("answers")[name], answer)


def payload_errors(event: str, payload: dict) -> list[str]:
    return errors(load("payloads")[f"{event}_{payload['action']}" if "action" in payload else event], payload)


def webhook_examples(event: str) -> Iterator[dict]:
    """Every payload that @octokit/webhooks-examples has for `event`."""
    yield from copy.deepcopy(load("examples")[event])
