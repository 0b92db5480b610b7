"""Where runners report. `testrun.runner.protocol` describes the requests."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import TypeVar

from aiohttp import web
from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json
from sqlalchemy.exc import DataError, IntegrityError

from testrun.adapters import jsonlog
from testrun.adapters.artifacts import Artifacts
from testrun.adapters.database import plans, results, runs
from testrun.adapters.database.engine import Database
from testrun.adapters.sessions import Keeper
from testrun.adapters.vaults import Vault
from testrun.adapters.volume import VolumeFullError
from testrun.api.base import duration
from testrun.api.resources import TestRun
from testrun.api.session import Session
from testrun.core import artifacts, names, tokens, verdict
from testrun.core.progress import ConflictError, RefusedError, Shard
from testrun.core.session import SessionError
from testrun.core.text import invalid
from testrun.runner import protocol
from testrun.server.heartbeats import Heartbeats

T = TypeVar("T")

RUN_ROUTE = "/runner/v1/runs/{uid}"

_BATCH, _IDLE, _LISTING = TypeAdapter(protocol.Batch), TypeAdapter(protocol.Idle), TypeAdapter(protocol.Listing)
_FAILURES_SHOWN_AT_ONCE = 3
_HEARTBEAT_BYTES = 512


def _unless_closed(found: T | None) -> T:
    if found is None:
        raise web.HTTPGone(text="the run is closed")
    return found


def _json(answer: object) -> web.Response:
    return web.Response(body=to_json(answer), content_type="application/json")


@contextlib.contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise web.HTTPBadRequest(text=invalid(error)) from None
    except IntegrityError:
        raise web.HTTPBadRequest(text="a test is planned twice") from None
    except DataError:  # its text quotes the statement
        raise web.HTTPBadRequest(text="a value is out of range") from None
    except (RefusedError, OverflowError) as error:
        raise web.HTTPBadRequest(text=str(error)) from None
    except ConflictError as error:
        raise web.HTTPConflict(text=str(error)) from None
    except SessionError as error:
        kind = web.HTTPServiceUnavailable if error.reason == "IdentityUnavailable" else web.HTTPBadRequest
        raise kind(text=str(error)) from None


async def _heartbeat(request: web.Request) -> protocol.Batch | None:
    """It shares a transaction with those of other runs, so it must be small."""
    if 0 < (request.content_length or 0) <= _HEARTBEAT_BYTES and "Content-Encoding" not in request.headers:
        with contextlib.suppress(ValidationError):
            batch = _BATCH.validate_json(await request.read())
            return None if batch.events else batch
    return None


def _is_news(run: TestRun, shard: Shard, batch: protocol.Batch) -> bool:
    """Other results wait for the run's next tick, so that status writes do not follow the size of the suite."""
    if (batch.first == 0 and not shard.prepared) or any(isinstance(event, protocol.Ended) for event in batch.events):
        return True
    failed = sum(isinstance(event, protocol.Result) and event.outcome == "failed" for event in batch.events)
    return bool(failed) and shard.failed - failed < (verdict.failure_limit(run, shard.suite) or _FAILURES_SHOWN_AT_ONCE)


@dataclass(frozen=True)
class RunnerEndpoint:
    database: Database
    store: Artifacts
    token_key: bytes
    keeper: Keeper
    vault_of: Callable[[TestRun, Session], Vault]
    on_news: Callable[[str], None]  # of a run, by uid: something came that could decide it

    def application(self) -> web.Application:
        app = web.Application(client_max_size=protocol.MAX_BATCH_BYTES)
        shard = RUN_ROUTE + r"/shards/{index:\d{1,3}}"
        app.router.add_post(shard + "/events", self._events)
        app.router.add_post(shard + "/next", self._next)
        app.router.add_post(shard + "/share", self._share)
        app.router.add_get(RUN_ROUTE + "/ledger", self._ledger)
        app.router.add_put(RUN_ROUTE + "/artifacts/{path:.+}", self._upload)
        app.router.add_get(RUN_ROUTE + "/artifacts/{path:.+}", self._download)
        app.router.add_get(RUN_ROUTE + "/session", self._grant)
        app.router.add_put(RUN_ROUTE + "/session", self._renewed)
        return app

    @cached_property
    def _heartbeats(self) -> Heartbeats:
        return Heartbeats(self.database)

    def _authorized_uid(self, request: web.Request) -> str:
        uid = request.match_info["uid"]
        if not tokens.authorizes(self.token_key, uid, request.headers.get("Authorization", "")):
            raise web.HTTPUnauthorized(text="the token is not this run's")
        return uid

    async def open_run(self, request: web.Request) -> TestRun:
        run = _unless_closed(await self.database.read(runs.find_open, self._authorized_uid(request)))
        jsonlog.about(run)
        return run

    async def _events(self, request: web.Request) -> web.Response:
        uid, index = self._authorized_uid(request), int(request.match_info["index"])
        with _refusals():
            if batch := await _heartbeat(request):
                run, shard = _unless_closed(await self._heartbeats.record(uid, index, batch))
            else:
                run = await self.open_run(request)
                batch = _BATCH.validate_json(await request.read())
                shard = await self.database.write(results.record, run, index, batch, datetime.now(UTC))
        if _is_news(run, shard, batch):
            self.on_news(run.metadata.uid)
        stop = run.status.finished or shard.loss is not None
        return _json(protocol.Reply(stop, shard.merges, shard.asked.tests if shard.asked else []))

    async def _next(self, request: web.Request) -> web.Response:
        run, index = await self.open_run(request), int(request.match_info["index"])
        with _refusals():
            idle = _IDLE.validate_json(await request.read())
            return _json(await self.database.write(plans.next_for, run, index, idle, datetime.now(UTC)))

    async def _share(self, request: web.Request) -> web.Response:
        run, index = await self.open_run(request), int(request.match_info["index"])
        with _refusals():
            listing = _LISTING.validate_json(await request.clone(client_max_size=protocol.MAX_LISTING_BYTES).read())
            return _json(await self.database.write(plans.share, run, index, listing, datetime.now(UTC)))

    async def _ledger(self, request: web.Request) -> web.Response:
        run = await self.open_run(request)
        return _json(await self.database.read(results.ledger, run.metadata.uid))

    async def _upload(self, request: web.Request) -> web.Response:
        run = await self.open_run(request)
        path, size = request.match_info["path"], request.content_length
        if refusal := artifacts.refusal(path):
            raise web.HTTPBadRequest(text=refusal)
        if size is None or "Content-Encoding" in request.headers:
            raise web.HTTPBadRequest(text="send the file as it is, with Content-Length")
        if size > protocol.MAX_ARTIFACT_BYTES:
            raise web.HTTPRequestEntityTooLarge(protocol.MAX_ARTIFACT_BYTES, size)
        try:
            await self.store.put(f"{names.artifacts(run)}/{path}", request.content.iter_any(), size)
        except VolumeFullError as error:
            await self.database.write(runs.note_loss, run.metadata.uid, str(error))
            raise web.HTTPRequestEntityTooLarge(0, size, text=str(error)) from None
        if path == protocol.HTML_INDEX:
            await self.database.write(runs.mark_merged, run.metadata.uid)
        return web.Response(status=204)

    async def _download(self, request: web.Request) -> web.Response:
        run, path = await self.open_run(request), request.match_info["path"]
        stored = f"{names.artifacts(run)}/{path}"
        if path == protocol.UPLOAD and run.spec.source and run.spec.source.upload:
            stored = names.upload(run.metadata.namespace, run.spec.source.upload.id)
        elif artifacts.refusal(path):  # a runner reads only what runners wrote
            raise web.HTTPNotFound
        try:
            size, content = await self.store.get(stored)
        except FileNotFoundError:
            raise web.HTTPNotFound from None
        return web.Response(body=content, headers={"Content-Length": str(size)})

    async def _grant(self, request: web.Request) -> web.Response:
        run, now = await self.open_run(request), datetime.now(UTC)
        spec, status = run.spec, run.status
        if spec.session is None:
            raise web.HTTPBadRequest(text="the run has no session")
        deadline = (status.start_time or now) + duration(spec.timeout)
        until = now + duration(spec.cleanup_timeout) if status.finished else deadline
        with _refusals():
            vault = self.vault_of(run, spec.session)
            return _json(await self.keeper.grant(spec.session, vault, spec.base_url, until, verify=False))

    async def _renewed(self, request: web.Request) -> web.Response:
        run = await self.open_run(request)
        session = run.spec.session
        # Test pods have the same token, but there are none yet.
        if not (session and session.renew_command) or run.status.job:
            raise web.HTTPBadRequest(text="The run is not waiting for a session.")
        with _refusals():
            await self.keeper.replace(session, self.vault_of(run, session), await request.read())
        self.on_news(run.metadata.uid)
        return _json({})
