"""Fetches GitHub's published descriptions from npm once, and keeps the few parts that the tests need."""

import fcntl
import hashlib
import json
import subprocess
import tarfile
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

CACHE = Path(__file__).parents[3] / ".cache" / "github-standin"
REST = "@octokit/openapi@24.0.0", "generated/api.github.com.json"
WEBHOOKS = "@octokit/openapi-webhooks@12.1.0", "generated/api.github.com.json"
EXAMPLES = "@octokit/webhooks-examples@7.6.1", "api.github.com/index.json"

EVENTS = (
    "check_run",
    "check_suite",
    "deployment_status",
    "issue_comment",
    "merge_group",
    "ping",
    "pull_request",
    "push",
)
OPERATIONS = (
    "apps/create-from-manifest",
    "apps/create-installation-access-token",
    "apps/get-authenticated",
    "apps/get-repo-installation",
    "apps/get-webhook-delivery",
    "apps/list-webhook-deliveries",
    "apps/redeliver-webhook-delivery",
    "checks/create",
    "checks/get",
    "checks/list-annotations",
    "checks/list-for-ref",
    "checks/update",
    "pulls/get",
    "pulls/list",
    "pulls/list-files",
    "repos/compare-commits-with-basehead",
    "repos/create-commit-status",
    "repos/get",
    "repos/get-collaborator-permission-level",
    "repos/get-commit",
    "repos/get-webhook-delivery",
    "repos/list-branches-for-head-commit",
    "repos/list-commit-statuses-for-ref",
    "repos/list-webhook-deliveries",
    "repos/list-webhooks",
    "repos/redeliver-webhook-delivery",
)
KEYWORDS = {"type", "enum", "format", "default", "minimum", "maximum", "maxLength", "minItems", "maxItems"}


@cache
def load(part: str) -> Any:
    """One of `requests`, `answers`, `payloads` and `examples`."""
    # Named after this file's content, so that an edit here never meets a stale extract.
    directory = CACHE / hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:12]
    if not directory.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with (CACHE / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # pytest-xdist workers all arrive at once
            if not directory.exists():
                _build(directory)
    return json.loads((directory / f"{part}.json").read_bytes())


def _build(directory: Path) -> None:
    parts = _rest(_download(*REST))
    hooks = _download(*WEBHOOKS)
    parts["payloads"] = {
        name.replace("-", "_"): _schema(hooks, _json(item["post"]["requestBody"]), partial=True)
        for name, item in hooks["webhooks"].items()
        if item["post"]["operationId"].split("/")[0].replace("-", "_") in EVENTS
    }
    parts["examples"] = {event["name"]: event["examples"] for event in _download(*EXAMPLES) if event["name"] in EVENTS}
    staging = directory.with_suffix(".partial")
    staging.mkdir(exist_ok=True)
    for name, content in parts.items():
        (staging / f"{name}.json").write_text(json.dumps(content))
    staging.rename(directory)


def _download(package: str, member: str) -> Any:
    with tempfile.TemporaryDirectory() as scratch:
        done = subprocess.run(["npm", "pack", "--loglevel=error", package], cwd=scratch, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"npm pack {package} failed:\n{done.stderr}")
        with tarfile.open(next(Path(scratch).glob("*.tgz")), "r|gz") as archive:
            return json.load(archive.extractfile(next(m for m in archive if m.name == f"package/{member}")))


def _rest(document: dict) -> dict[str, Any]:
    requests, answers = {}, {}
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            if (name := operation.get("operationId")) not in OPERATIONS:
                continue
            parameters = {"path": {}, "query": {}}
            for reference in operation.get("parameters", []):
                parameter = _resolve(document, reference)
                parameters[parameter["in"]][parameter["name"]] = _schema(document, parameter["schema"])
            body = operation.get("requestBody")
            status = min(operation["responses"])
            requests[name] = {
                "method": method.upper(),
                "template": path,
                "status": int(status),
                "body": _schema(document, _json(body) if body else {"type": "object", "properties": {}}),
                "body_required": bool(body and body.get("required")),
                **parameters,
            }
            answers[name] = _schema(document, _json(_resolve(document, operation["responses"][status])), partial=True)
    return {"requests": requests, "answers": answers}


def _json(message: dict) -> dict:
    return message["content"]["application/json"]["schema"]


def _resolve(document: dict, node: dict) -> dict:
    while "$ref" in node:
        _, _, kind, name = node["$ref"].split("/")
        node = document["components"][kind][name]
    return node


def _schema(document: dict, node: dict, partial: bool = False) -> dict:
    """Plain JSON Schema that refuses unknown fields. With `partial`, any field may be absent."""
    node = _resolve(document, node)
    result = {key: value for key, value in node.items() if key in KEYWORDS or (key == "required" and not partial)}
    if "properties" in node:
        result["properties"] = {k: _schema(document, v, partial) for k, v in node["properties"].items()}
        extra = node.get("additionalProperties", False)
        result["additionalProperties"] = _schema(document, extra, partial) if isinstance(extra, dict) else extra
    if "items" in node:
        result["items"] = _schema(document, node["items"], partial)
    if choices := node.get("anyOf") or node.get("oneOf"):
        result["anyOf"] = [_schema(document, choice, partial) for choice in choices]
    if "allOf" in node:  # closed halves would refuse each other's fields, so merge them
        fields = {}
        for half in node["allOf"]:
            fields = _schema(document, _resolve(document, half) | {"nullable": False}, partial)["properties"] | fields
        result |= {"type": "object", "properties": fields, "additionalProperties": False}
    return {"anyOf": [result, {"type": "null"}]} if node.get("nullable") else result
