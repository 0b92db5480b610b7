"""Where runners report. `testrun.runner.protocol` describes the requests."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from datetime import UTC, datetime

from aiohttp import web
from pydantic import TypeAdapter, ValidationError
from sqlalchemy.exc import IntegrityError

from testrun.adapters.artifacts import Artifacts
from testrun.adapters.database import results, runs
from testrun.adapters.database.engine import Database
from testrun.adapters.volume import VolumeFullError
from testrun.core import artifacts, tokens
from testrun.core.progress import ConflictError, TooManyTestsError
from testrun.core.text import invalid
from testrun.runner import protocol

_BATCH = TypeAdapter(protocol.Batch)


@dataclass(frozen=True)
class RunnerEndpoint:
    database: Database
    store: Artifacts
    token_key: bytes
    on_news: Callable[[str], None]  # of a run, by uid: something came that could decide it

    def application(self) -> web.Application:
        app = web.Application(client_max_size=protocol.MAX_BATCH_BYTES)
        run = "/runner/v1/runs/{uid}"
        app.router.add_post(run + r"/shards/{index:\d{1,3}}/events", self._events)
        app.router.add_put(run + "/artifacts/{path:.+}", self._upload)
        app.router.add_get(run + "/artifacts/{path:.+}", self._download)
        return app

    async def _open_run(self, request: web.Request) -> tuple[str, runs.OpenRun]:
        uid = request.match_info["uid"]
        if not tokens.authorizes(self.token_key, uid, request.headers.get("Authorization", "")):
            raise web.HTTPUnauthorized(text="the token is not this run's")
        run = await self.database.read(runs.find_open, uid)
        if run is None:
            raise web.HTTPGone(text="the run is closed")
        return uid, run

    async def _events(self, request: web.Request) -> web.Response:
        uid, run = await self._open_run(request)
        index = int(request.match_info["index"])
        if index >= run.shards:
            raise web.HTTPBadRequest(text=f"the run has {run.shards} shards")
        try:
            batch = _BATCH.validate_json(await request.read())
            shard = await self.database.write(results.record, uid, index, run.shards, batch, datetime.now(UTC))
        except ValidationError as error:
            raise web.HTTPBadRequest(text=invalid(error)) from None
        except IntegrityError:
            raise web.HTTPBadRequest(text="a test is planned twice") from None
        except (TooManyTestsError, OverflowError) as error:
            raise web.HTTPBadRequest(text=str(error)) from None
        except ConflictError as error:
            raise web.HTTPConflict(text=str(error)) from None

        # Plain results wait for the run's next tick, so that status writes do not follow the size of the suite.
        first_contact = batch.first == 0 and not shard.prepared
        if first_contact or any(isinstance(event, protocol.Ended) for event in batch.events):
            self.on_news(uid)
        return web.json_response(asdict(protocol.Reply(stop=run.finished, merge=shard.merges)))

    async def _upload(self, request: web.Request) -> web.Response:
        uid, run = await self._open_run(request)
        path, size = request.match_info["path"], request.content_length
        if refusal := artifacts.refusal(path):
            raise web.HTTPBadRequest(text=refusal)
        if size is None or "Content-Encoding" in request.headers:
            raise web.HTTPBadRequest(text="send the file as it is, with Content-Length")
        if size > protocol.MAX_ARTIFACT_BYTES:
            raise web.HTTPRequestEntityTooLarge(protocol.MAX_ARTIFACT_BYTES, size)
        try:
            await self.store.put(f"{run.artifacts}/{path}", request.content.iter_any(), size)
        except VolumeFullError as error:
            await self.database.write(runs.note_loss, uid, str(error))
            raise web.HTTPRequestEntityTooLarge(0, size, text=str(error)) from None
        if path == protocol.HTML_INDEX:
            await self.database.write(runs.mark_merged, uid)
        return web.Response(status=204)

    async def _download(self, request: web.Request) -> web.Response:
        _, run = await self._open_run(request)
        path = request.match_info["path"]
        if path not in (protocol.CARRIED, *map(protocol.blob_path, range(run.shards))):
            raise web.HTTPNotFound
        try:
            size, content = await self.store.get(f"{run.artifacts}/{path}")
        except FileNotFoundError:
            raise web.HTTPNotFound from None
        return web.Response(body=content, headers={"Content-Length": str(size)})
