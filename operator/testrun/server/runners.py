"""Where runners report. `testrun.runner.protocol` describes the requests."""

import asyncio
import contextlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import IO, Annotated, TypeVar

from aiohttp import web
from pydantic import Field, TypeAdapter, ValidationError
from pydantic_core import to_json
from sqlalchemy import Connection
from sqlalchemy.exc import DataError, IntegrityError

from testrun.adapters import jsonlog, listings, scratch
from testrun.adapters.artifacts import Artifacts
from testrun.adapters.database import bulk, plans, results, runs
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

_FAILURES_SHOWN_AT_ONCE = 3
_HEARTBEAT_BYTES = 512


@dataclass(frozen=True)
class _Batch(protocol.Batch):
    # Otherwise pydantic would try each event as each kind.
    events: list[Annotated[protocol.Event, Field(discriminator="type")]]


_BATCH, _IDLE = TypeAdapter(_Batch), TypeAdapter(protocol.Idle)


def _unless_closed(found: T | None) -> T:
    if found is None:
        raise web.HTTPGone(text="the run is closed")
    return found


def _json(answer: object) -> web.Response:
    return web.Response(body=to_json(answer), content_type="application/json")


async def _receive(request: web.Request, file: IO[bytes], limit: int) -> None:
    async for chunk in request.content.iter_any():
        if (size := file.tell() + len(chunk)) > limit:
            raise web.HTTPRequestEntityTooLarge(limit, size)
        file.write(chunk)


def _dump(file: IO[bytes], answer: protocol.Share | protocol.Ledger, tests: Iterable[object]) -> None:
    """Writes `answer` with these in place of its last field, which is empty."""
    file.write(to_json(answer).removesuffix(b"]}"))
    for number, some in enumerate(bulk.pieces(tests)):
        file.write(b"," * bool(number) + to_json(some)[1:-1])
    file.write(b"]}")


async def _send(request: web.Request, file: IO[bytes]) -> web.StreamResponse:
    size = file.tell()
    if size <= scratch.SMALL_BYTES:
        file.seek(0)
        return web.Response(body=file.read(), content_type="application/json")
    response = web.StreamResponse(headers={"Content-Type": "application/json", "Content-Length": str(size)})
    with contextlib.suppress(ConnectionError):  # the runner asks again
        await response.prepare(request)
        async for chunk in scratch.content(file):
            await response.write(chunk)
    return response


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


def _is_within(request: web.Request, size: int) -> bool:
    return 0 < (request.content_length or 0) <= size and "Content-Encoding" not in request.headers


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

    async def _message(self, request: web.Request, kind: TypeAdapter[T]) -> T:
        """A closed run is refused before anything large is read, and whatever is wrong with the body."""
        self._authorized_uid(request)
        if _is_within(request, scratch.SMALL_BYTES):
            with contextlib.suppress(ValidationError):
                return kind.validate_json(await request.read())
        await self.open_run(request)
        return kind.validate_json(await request.read())

    async def _if_open(
        self, request: web.Request, work: Callable[[Connection, TestRun], T], *, writes: bool = True
    ) -> tuple[TestRun, T]:
        """Finds the run in the transaction that does the work, which saves one."""
        uid, run = self._authorized_uid(request), None

        def find_and_work(db: Connection) -> tuple[TestRun, T] | None:
            nonlocal run
            run = runs.find_open(db, uid)
            return (run, work(db, run)) if run else None

        try:
            return _unless_closed(await (self.database.write if writes else self.database.read)(find_and_work))
        finally:
            if run:
                jsonlog.about(run)

    async def _events(self, request: web.Request) -> web.Response:
        uid, index = self._authorized_uid(request), int(request.match_info["index"])
        with _refusals():
            batch, now = await self._message(request, _BATCH), datetime.now(UTC)
            # A heartbeat shares a transaction with those of other runs, so it must be small.
            if not batch.events and _is_within(request, _HEARTBEAT_BYTES):
                run, shard = _unless_closed(await self._heartbeats.record(uid, index, batch))
            else:
                run, shard = await self._if_open(request, lambda db, run: results.record(db, run, index, batch, now))
        if _is_news(run, shard, batch):
            self.on_news(run.metadata.uid)
        stop = run.status.finished or shard.loss is not None
        return _json(protocol.Reply(stop, shard.merges, shard.asked.tests if shard.asked else []))

    async def _next(self, request: web.Request) -> web.Response:
        index = int(request.match_info["index"])
        with _refusals():
            idle, now = await self._message(request, _IDLE), datetime.now(UTC)
            _, told = await self._if_open(request, lambda db, run: plans.next_for(db, run, index, idle, now))
        return _json(told)

    async def _share(self, request: web.Request) -> web.StreamResponse:
        run, index = await self.open_run(request), int(request.match_info["index"])
        # The transaction meets only files, so it never waits for a runner.
        with _refusals(), scratch.file() as body, scratch.file() as answer:
            await _receive(request, body, protocol.MAX_LISTING_BYTES)
            is_small = body.tell() <= scratch.SMALL_BYTES
            listing, listed = listings.read(body) if is_small else await asyncio.to_thread(listings.read, body)
            now = datetime.now(UTC)
            await self.database.write(
                lambda db: _dump(answer, protocol.Share([]), plans.share(db, run, index, listing, listed, now))
            )
            return await _send(request, answer)

    async def _ledger(self, request: web.Request) -> web.StreamResponse:
        def dump(db: Connection, run: TestRun) -> None:
            blobs, entries = results.ledger(db, run.metadata.uid)
            _dump(answer, protocol.Ledger(blobs, []), entries)

        with scratch.file() as answer:
            await self._if_open(request, dump, writes=False)
            return await _send(request, answer)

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
