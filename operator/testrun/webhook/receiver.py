"""The webhook's routes. Nothing of a body is parsed before its signature has been checked."""

import asyncio
import hmac
import tempfile
import uuid
from collections.abc import Sequence
from itertools import count
from typing import IO

import yarl
from aiohttp import web
from cachetools import TTLCache
from pydantic import ValidationError

from testrun.adapters.kube import KubeError
from testrun.api import payloads
from testrun.api.events import GitHubEvent, Noise
from testrun.api.project import WEBHOOK_ROUTE
from testrun.api.resources import TestProject
from testrun.core import clients
from testrun.core.decisions import Decision, Outcome
from testrun.core.text import invalid, one_line
from testrun.webhook.context import Context
from testrun.webhook.dispatcher import Dispatcher
from testrun.webhook.signers import Signer, Signers

MAX_BODY_BYTES = 25 * 1024 * 1024
_READ_WITHIN = 30

_STATUS = {Decision.REJECTED: 422, Decision.FAILED: 422, Decision.IGNORED: 200}


class Receiver:
    def __init__(self, context: Context, dispatcher: Dispatcher) -> None:
        self._settings, self._dispatcher = context.settings, dispatcher
        self._signers = Signers(context)
        self._failures: TTLCache[str, count[int]] = TTLCache(maxsize=100_000, ttl=60)

    def application(self) -> web.Application:
        app = web.Application()
        app.router.add_post(WEBHOOK_ROUTE, self._receive)
        app.router.add_post(WEBHOOK_ROUTE + r"/{project:[a-z0-9-]{1,63}\.[a-z0-9][a-z0-9.-]{0,62}}", self._receive)
        return app

    async def _receive(self, request: web.Request) -> web.Response:
        # Until it is proven, a body waits on disk: anyone can send large ones.
        with tempfile.SpooledTemporaryFile(max_size=256 * 1024) as body:
            try:
                projects = await self._authenticate(request, body)
            except (web.HTTPUnauthorized, web.HTTPNotFound):
                self._count_failure(request)
                raise
            except KubeError:
                raise web.HTTPServiceUnavailable(text="The Kubernetes API did not answer.") from None
            body.seek(0)
            event, readable = _read_event(request, body.read())

        addressed: Sequence[TestProject | None] = projects
        if "project" not in request.match_info:
            addressed = [each for each in projects if each.spec.github.is_repository(event.repository)] or [None]
        guid = one_line(request.headers.get("X-GitHub-Delivery", ""), 100) or str(uuid.uuid4())
        outcomes = await asyncio.gather(*(self._dispatcher.accept(guid, project, event) for project in addressed))
        status = max(_STATUS.get(outcome.decision, 202) for outcome in outcomes) if readable else 400
        return web.json_response({"results": list(map(_result, addressed, outcomes))}, status=status)

    async def _authenticate(self, request: web.Request, body: IO[bytes]) -> list[TestProject]:
        """The projects whose own secret signed the body, which this writes to `body`."""
        signature = request.headers.get("X-Hub-Signature-256", "").encode(errors="replace")
        if not signature:
            raise web.HTTPUnauthorized(text="X-Hub-Signature-256 is missing. Give the webhook a secret on GitHub.")
        key = request.match_info.get("project")
        signers: list[Signer] = await (self._signers.of_project(key) if key else self._signers.of_any_project())
        digests = {secret: hmac.new(secret.encode(), digestmod="sha256") for s in signers for secret in s.secrets}
        try:
            async with asyncio.timeout(_READ_WITHIN):
                async for chunk in request.content.iter_any():
                    if (size := max(request.content_length or 0, body.tell() + len(chunk))) > MAX_BODY_BYTES:
                        raise web.HTTPRequestEntityTooLarge(MAX_BODY_BYTES, size)
                    body.write(chunk)
                    for digest in digests.values():
                        digest.update(chunk)
        except TimeoutError:
            raise web.HTTPRequestTimeout from None

        proven = {
            s for s, mac in digests.items() if hmac.compare_digest(signature, f"sha256={mac.hexdigest()}".encode())
        }
        if not proven:
            raise web.HTTPUnauthorized(text="The signature does not match webhookSecret in the project's Secret.")
        return [signer.project for signer in signers if proven.intersection(signer.secrets)]

    def _count_failure(self, request: web.Request) -> None:
        """Only failures reach this, so the limit can never drop a signed delivery."""
        forwarded = request.headers.getall("X-Forwarded-For", [])
        client = clients.address(request.remote or "", forwarded, self._settings.trusted_proxies)
        if next(self._failures.setdefault(client, count(1))) > self._settings.bad_signatures_per_minute:
            raise web.HTTPTooManyRequests(text="Too many bad signatures.", headers={"Retry-After": "60"})


def _read_event(request: web.Request, body: bytes) -> tuple[GitHubEvent, bool]:
    """One that cannot be read is still logged."""
    name = one_line(request.headers.get("X-GitHub-Event", ""), 50)
    try:
        if request.content_type == "application/x-www-form-urlencoded":
            form = dict(yarl.query_to_pairs(body.decode(errors="replace"), max_fields=10))
            return payloads.parse(name, form.get("payload", "")), True
        return payloads.parse(name, body), True
    except ValueError as error:
        cause = invalid(error) if isinstance(error, ValidationError) else str(error)
        why = Noise(why=f"the payload is not a {name} event: {cause}")
        return GitHubEvent(name=name, repository=None, subject=why), False


def _result(project: TestProject | None, outcome: Outcome) -> dict[str, object]:
    key = project.key if project else None
    return {"project": key, "decision": outcome.decision, "reason": outcome.reason, "runs": outcome.runs}
