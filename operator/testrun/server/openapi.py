"""The OpenAPI document, made from the table of routes and the models."""

import re
from functools import cache
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from testrun.api.base import Json
from testrun.api.exchange import ROOT, Refusal
from testrun.server.calls.reading import VERSION
from testrun.server.operations import OPERATIONS, Operation

JSON, LINES = "application/json", "application/x-ndjson"
_BYTES = {"schema": {"type": "string", "format": "binary"}}


def _is_model(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, BaseModel)


def _describe(operation: Operation, schemas: dict[Any, Json], components: Json) -> Json:
    query = components[schemas[operation.query]["$ref"].rpartition("/")[2]]
    parameters: list[Json] = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in re.findall(r"\{(\w+)\}", operation.path)
    ]
    for name, schema in query["properties"].items():
        required = name in query.get("required", [])
        parameters.append({"name": name, "in": "query", "required": required, "schema": schema})

    answer: Json = {"description": "One JSON object a line, and blank lines in between." if operation.streams else "OK"}
    if operation.media == "file":
        answer["content"] = {"*/*": _BYTES}
    elif operation.media == "redirect":
        answer["headers"] = {"Location": {"schema": {"type": "string"}}}
    elif _is_model(operation.answer):
        answer["content"] = {LINES if operation.streams else JSON: {"schema": schemas[operation.answer]}}
    refusal = {"description": "A refusal. A 429 has Retry-After.", "content": {JSON: {"schema": schemas[Refusal]}}}

    described = {
        "operationId": operation.call.__name__,
        "summary": operation.summary,
        "parameters": parameters,
        "responses": {str(operation.status): answer, "default": refusal},
    }
    if operation.media == "upload":
        return described | {"requestBody": {"required": True, "content": {"application/gzip": _BYTES}}}
    if operation.body:
        return described | {"requestBody": {"content": {JSON: {"schema": schemas[operation.body]}}}}
    return described


@cache
def document() -> Json:
    used = [Refusal, *(kind for each in OPERATIONS for kind in (each.query, each.body, each.answer) if _is_model(kind))]
    # What is sent leaves out unset fields, which is what this mode describes.
    by_mode, definitions = models_json_schema(
        [(model, "validation") for model in dict.fromkeys(used) if model], ref_template="#/components/schemas/{model}"
    )
    schemas, components = {model: schema for (model, _), schema in by_mode.items()}, definitions["$defs"]
    paths: Json = {}
    for operation in OPERATIONS:
        paths.setdefault(ROOT + operation.path, {})[operation.method.lower()] = _describe(
            operation, schemas, components
        )
    queries = {operation.query.__name__ for operation in OPERATIONS}
    return {
        "openapi": "3.1.0",
        "info": {"title": "testrun", "version": VERSION},
        "security": [{"kubernetes": []}],
        "paths": paths,
        "components": {
            "schemas": {name: schema for name, schema in components.items() if name not in queries},
            "securitySchemes": {"kubernetes": {"type": "http", "scheme": "bearer"}},
        },
    }
