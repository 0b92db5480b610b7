"""Read-only git over HTTP: checks the credential, then hands the request to `git http-backend`."""

import asyncio
import base64
from subprocess import PIPE

from aiohttp import web

from .accounts import holder
from .calls import Call, Refusal, Violation
from .repository import GIT_ENV

CHALLENGE = {"WWW-Authenticate": 'Basic realm="GitHub"'}


def _authorize(call: Call) -> None:
    scheme, _, encoded = call.headers.get("Authorization", "").partition(" ")
    if not scheme:
        if call.repo is None or call.repo.private:
            raise Refusal(401, "Authentication required", CHALLENGE)
        return
    if scheme.lower() != "basic":
        raise Violation(401, "git takes a token only as Basic authentication", CHALLENGE)
    try:
        user, _, password = base64.b64decode(encoded, validate=True).decode().partition(":")
        call.caller = holder(call.github, password or user)  # a dead token fails on a public repository too
    except (ValueError, Refusal) as error:
        raise Refusal(401, "Invalid username or token", CHALLENGE) from error
    if call.caller.kind == "installation" and not password:
        raise Violation(401, "An installation token goes in the password, as x-access-token:TOKEN", CHALLENGE)
    if call.repo is None or (call.repo.private and not call.caller.sees(call.repo)):
        raise Refusal(404, "Repository not found.")
    if call.repo.private and not call.caller.may(call.repo, "contents:read"):
        raise Refusal(403, "This token cannot read the repository's contents.")


async def serve(call: Call, request: web.Request) -> web.Response:
    where = request.match_info
    call.repo = call.github.repositories.get(f"{where['owner']}/{where['name'].removesuffix('.git')}".lower())
    _authorize(call)
    if request.query.get("service", where["service"]) != "git-upload-pack":
        raise Refusal(403, "Only fetching over smart HTTP is served")
    body = await request.read()  # aiohttp has undone any gzip
    environment = GIT_ENV | {
        "GIT_PROJECT_ROOT": str(call.repo.path.parent),
        "GIT_HTTP_EXPORT_ALL": "1",
        "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
        "PATH_INFO": f"/{call.repo.path.name}/{where['service']}",
        "REQUEST_METHOD": request.method,
        "QUERY_STRING": request.query_string,
        "CONTENT_TYPE": request.headers.get("Content-Type", ""),
        "CONTENT_LENGTH": str(len(body)),
    }
    command = "git", "-c", "uploadpack.allowAnySHA1InWant=true", "-c", "uploadpack.allowFilter=true", "http-backend"
    backend = await asyncio.create_subprocess_exec(*command, env=environment, stdin=PIPE, stdout=PIPE)
    head, _, content = (await backend.communicate(body))[0].partition(b"\r\n\r\n")
    headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
    return web.Response(status=int(headers.pop("Status", "200")[:3]), headers=headers, body=content)
