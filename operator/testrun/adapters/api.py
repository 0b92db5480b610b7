"""The client of the HTTP API. It has those of `testrun.server.calls` that the CLI uses."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, Literal, Self, TypeVar
from urllib.parse import urlencode

import aiohttp

from testrun.adapters import signin
from testrun.adapters.kube import Kube
from testrun.adapters.transport import Transport
from testrun.api.base import Model
from testrun.api.exchange import (
    ROOT,
    ApiError,
    Artifact,
    Identity,
    LogText,
    RerunRequest,
    Started,
    TriggerRequest,
    Update,
    Uploaded,
)
from testrun.api.resources import TestProject
from testrun.api.views import DeliveryView, Page, RunBrief, RunDetail, TestResult, TestStats
from testrun.core.loglines import Repeats
from testrun.core.text import one_line

M = TypeVar("M", bound=Model)

_PATIENCE_SECONDS = 120  # of a stream, while the operator restarts
_PASSING = (0, 502, 503, 504)
_MAX_LINE_BYTES = 256 * 1024**2


async def refusal(response: aiohttp.ClientResponse) -> ApiError:
    text = await response.text(errors="replace")
    try:
        body = json.loads(text)
        message, is_ours = str(body["message"]), body.get("kind") != "Status"
    except (ValueError, KeyError, TypeError):
        message, is_ours = f"HTTP {response.status}: {one_line(text, 200)}", False
    if not is_ours:
        message = f"The operator's API cannot be reached: {message}. `testrun doctor` checks the install."
    wait = response.headers.get("Retry-After", "")
    return ApiError(response.status, message, int(wait) if wait.isdecimal() else None)


def _of(namespace: str, plural: str, *names: str) -> str:
    for name in (namespace, *names):
        if not name or "/" in name:
            raise ApiError(400, f"{name!r} is not a name.")
    return "/".join(["/namespaces", namespace, plural, *names])


class Api:
    def __init__(self, transport: Transport) -> None:
        self.transport = transport

    @classmethod
    @asynccontextmanager
    async def through(cls, kube: Kube, namespace: str | None) -> AsyncIterator[Self]:
        operator = await signin.find_operator(kube, namespace)
        async with kube.session() as session:
            yield cls(Transport(session, kube, operator, namespace))

    @asynccontextmanager
    async def _open(
        self, method: str, path: str, body: Model | Path | None = None, **query: object
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        query["continue"] = query.pop("after", None)
        given = urlencode({name: value for name, value in query.items() if value is not None}, doseq=True)
        content = body.model_dump_json().encode() if isinstance(body, Model) else body
        headers = {"Content-Type": "application/gzip" if isinstance(body, Path) else "application/json"}
        for is_last in (False, False, True):
            async with self.transport.open(method, ROOT + path, given, headers=headers, body=content) as response:
                if response.status < 300:
                    yield response
                    return
                error = await refusal(response)
            if error.status != 429 or is_last:
                raise error
            await asyncio.sleep(min(error.retry_after or 1, 60))

    async def _ask(self, kind: type[M], method: str, path: str, body: Model | Path | None = None, **query: object) -> M:
        async with self._open(method, path, body, **query) as response:
            return kind.model_validate_json(await response.read())

    async def _stream(
        self, kind: type[M], path: str, *, on_cut: Callable[[], None] | None, **query: object
    ) -> AsyncIterator[M]:
        """With `on_cut`, a stream that breaks off starts over."""
        cut_at, has_begun = None, False
        while True:
            try:
                async with self._open("GET", path, None, **query) as response:
                    cut_at, has_begun = None, True
                    while line := await response.content.readline(max_line_length=_MAX_LINE_BYTES):
                        if line.strip():
                            yield kind.model_validate_json(line)
                return
            except ApiError as error:
                cut_at = cut_at or time.monotonic()
                is_passing = has_begun and error.status in _PASSING and time.monotonic() - cut_at < _PATIENCE_SECONDS
                if not (on_cut and is_passing):
                    raise
                on_cut()
                query.pop("tail", None)  # it could skip what was written meanwhile
                await asyncio.sleep(1)

    async def all(self, method: Callable[..., Awaitable[Page[M]]], *args: object, **query: object) -> AsyncIterator[M]:
        """The items of every page of a list."""
        after = None
        while True:
            page = await method(*args, **query, after=after)
            for item in page.items:
                yield item
            if not (after := page.next):
                return

    async def whoami(self) -> Identity:
        return await self._ask(Identity, "GET", "/whoami")

    async def projects(self, namespace: str | None = None, **paging: Any) -> Page[TestProject]:
        return await self._ask(Page[TestProject], "GET", "/projects", namespace=namespace, **paging)

    async def project_tests(
        self, namespace: str, project: str, order: Literal["slowest", "flakiest"] = "slowest", **paging: Any
    ) -> Page[TestStats]:
        path = _of(namespace, "projects", project, "tests")
        return await self._ask(Page[TestStats], "GET", path, order=order, **paging)

    async def trigger(self, namespace: str, project: str, ref: str | None = None) -> Started:
        return await self._ask(Started, "POST", _of(namespace, "projects", project, "trigger"), TriggerRequest(ref=ref))

    async def deliveries(
        self, namespace: str | None = None, project: str | None = None, **paging: Any
    ) -> Page[DeliveryView]:
        return await self._ask(Page[DeliveryView], "GET", "/deliveries", namespace=namespace, project=project, **paging)

    async def replay(self, namespace: str, project: str, guid: str) -> DeliveryView:
        return await self._ask(DeliveryView, "POST", _of(namespace, "projects", project, "deliveries", guid, "replay"))

    async def runs(self, namespace: str | None = None, **filters: Any) -> Page[RunBrief]:
        return await self._ask(Page[RunBrief], "GET", "/runs", namespace=namespace, **filters)

    async def run(self, namespace: str, run: str) -> RunDetail:
        return await self._ask(RunDetail, "GET", _of(namespace, "runs", run))

    async def tests(self, namespace: str, run: str, outcome: Collection[str] = (), **paging: Any) -> Page[TestResult]:
        path, paging = _of(namespace, "runs", run, "tests"), {"limit": 5000} | paging
        return await self._ask(Page[TestResult], "GET", path, outcome=list(outcome), **paging)

    async def rerun(self, namespace: str, run: str, failed_only: bool = False) -> Started:
        wanted = RerunRequest(failed_only=failed_only)
        return await self._ask(Started, "POST", _of(namespace, "runs", run, "rerun"), wanted)

    async def watch(self, namespace: str, run: str) -> AsyncIterator[Update]:
        told: set[str] = set()
        async for update in self._stream(Update, _of(namespace, "runs", run, "watch"), on_cut=lambda: None):
            failures = [test for test in update.failures if test.id not in told]
            told.update(test.id for test in failures)
            yield Update(run=update.run, failures=failures)

    async def log(
        self, namespace: str, run: str, name: str | None = None, follow: bool = False, tail: int | None = None
    ) -> AsyncIterator[LogText]:
        path, repeats = _of(namespace, "runs", run, "log"), Repeats()
        on_cut = repeats.start_over if follow else None
        async for part in self._stream(LogText, path, on_cut=on_cut, name=name, follow=follow, tail=tail):
            if text := repeats.without(part.name, part.text):
                yield LogText(name=part.name, text=text)

    async def artifacts(self, namespace: str, run: str, **paging: Any) -> Page[Artifact]:
        path, paging = _of(namespace, "runs", run, "artifacts"), {"limit": 5000} | paging
        return await self._ask(Page[Artifact], "GET", path, **paging)

    async def artifact(self, namespace: str, run: str, path: str) -> AsyncIterator[bytes]:
        async with self._open("GET", f"{_of(namespace, 'runs', run, 'artifacts')}/{path}") as response:
            async for chunk in response.content.iter_any():
                yield chunk

    async def upload(self, namespace: str, file: Path) -> Uploaded:
        return await self._ask(Uploaded, "POST", _of(namespace, "uploads"), file)
