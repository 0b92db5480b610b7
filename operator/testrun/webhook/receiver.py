"""The webhook's routes. Nothing of a body is parsed before its signature has been checked."""

import asyncio
import uuid
from collections.abc import Sequence
from functools import partial
from itertools import count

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
from testrun.core.decisions import Decision, Ruling
from testrun.core.text import invalid, one_line
from testrun.webhook.context import Context
from testrun.webhook.dispatcher import Dispatcher
from testrun.webhook.signers import Signers
from testrun.webhook.unproven import Unproven

_STATUS = {Decision.REJECTED: 422, Decision.FAILED: 422, Decision.IGNORED: 200}


class Receiver:
    def __init__(self, context: Context, dispatcher: Dispatcher) -> None:
        self._settings, self._dispatcher = context.settings, dispatcher
        self._signers, self._unproven = Signers(context), Unproven()
        self._failures: TTLCache[str, count[int]] = TTLCache(maxsize=100_000, ttl=60)

    def application(self) -> web.Application:
        app = web.Application()
        app.router.add_post(WEBHOOK_ROUTE, self._receive)
        app.router.add_post(WEBHOOK_ROUTE + r"/{project:[a-z0-9-]{1,63}\.[a-z0-9][a-z0-9.-]{0,62}}", self._receive)
        return app

    async def _receive(self, request: web.Request) -> web.Response:
        addressed: Sequence[TestProject | None]
        try:
            project, secret, body = await self._authenticate(request)
            event, readable = _read_event(request, body)
            addressed = [project] if project else await self._signers.holders(secret, event.repository) or [None]
        except (web.HTTPUnauthorized, web.HTTPNotFound):
            self._count_failure(request)
            raise
        except KubeError:
            raise web.HTTPServiceUnavailable(text="The Kubernetes API did not answer.") from None

        guid = one_line(request.headers.get("X-GitHub-Delivery", ""), 100) or str(uuid.uuid4())
        outcomes = await asyncio.gather(*(self._dispatcher.accept(guid, each, event) for each in addressed))
        status = max(_STATUS.get(outcome.decision, 202) for outcome in outcomes) if readable else 400
        return web.json_response({"results": list(map(_result, addressed, outcomes))}, status=status)

    async def _authenticate(self, request: web.Request) -> tuple[TestProject | None, str, bytes]:
        """The route's project if it names one, the secret that signed the body, and the body."""
        signature = request.headers.get("X-Hub-Signature-256", "").encode(errors="replace")
        if not signature:
            raise web.HTTPUnauthorized(text="X-Hub-Signature-256 is missing. Give the webhook a secret on GitHub.")
        key = request.match_info.get("project")
        project = await self._signers.project(key) if key else None
        async with self._unproven.holding(request) as body:
            check = partial(body.signed_with, signature)
            secret = await (
                check(await self._signers.secrets_of(project)) if project else self._signers.any_secret(check)
            )
            if secret is None:
                raise web.HTTPUnauthorized(text="The signature does not match webhookSecret in the project's Secret.")
            return project, secret, body.read()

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


def _result(project: TestProject | None, outcome: Ruling) -> dict[str, object]:
    key = project.key if project else None
    return {"project": key, "decision": outcome.decision, "reason": outcome.reason, "runs": outcome.runs}
