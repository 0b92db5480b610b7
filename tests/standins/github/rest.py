"""The way of one API request: route, headers, credential, rate limits, schema, permission, endpoint."""

import asyncio
import json

from aiohttp import web

from . import apps, checks, hooks, reads, spec  # noqa: F401 (importing a module registers its endpoints)
from .accounts import authorize, identify
from .calls import ENDPOINTS, Call, Violation

API_VERSIONS = "2022-11-28", "2026-03-10"


async def serve(call: Call, request: web.Request) -> web.Response:
    github, raw = call.github, await request.read()
    if not (route := spec.route(call.method, call.path)):
        raise Violation(404, "The stand-in has no such endpoint")
    call.operation, path = route
    operation, endpoint = spec.operation(call.operation), ENDPOINTS[call.operation]
    if not call.headers.get("User-Agent"):
        raise Violation(403, "A request needs a User-Agent header")
    if call.headers.get("X-GitHub-Api-Version") not in API_VERSIONS:
        raise Violation(400, f"X-GitHub-Api-Version must be one of {', '.join(API_VERSIONS)}")
    call.caller = identify(github, call.headers.get("Authorization"))

    with github.limiter.admit(call, request.transport):
        await asyncio.sleep(github.latency)
        _parse(call, operation, path, raw)
        if "repo" in path:
            call.repo = github.repositories.get(f"{path['owner']}/{path['repo']}".lower())
        if endpoint.needs:
            authorize(call.caller, call.repo, endpoint.needs, endpoint.public)
        answer = endpoint.handle(call)
    if await github.faults.loses(call):
        raise ConnectionAbortedError
    return web.json_response(answer, status=operation["status"])


def _parse(call: Call, operation: dict, path: dict[str, str], raw: bytes) -> None:
    try:
        call.body = json.loads(raw.decode() or "null")
        json.dumps(call.body, ensure_ascii=False).encode()  # half a surrogate pair parses, but is not text
    except ValueError as error:
        raise Violation(400, "Problems parsing JSON") from error
    if call.body is None and not operation["body_required"]:
        call.body = {}
    problems = spec.errors(operation["body"], call.body)
    for schemas, given in ((operation["path"], path), (operation["query"], call.url.query)):
        values, wrong = spec.parameters(schemas, given)
        call.params |= values
        problems += wrong
    if problems:
        raise Violation(422, f"Invalid request: {'; '.join(problems)}")
