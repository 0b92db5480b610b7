"""Sending one of a run's files, or a range of it."""

from collections.abc import Mapping
from dataclasses import dataclass

from aiohttp import web

from testrun.adapters.artifacts import Artifacts
from testrun.api.exchange import ApiError
from testrun.api.resources import TestRun
from testrun.core import artifacts, names


@dataclass(frozen=True)
class File:
    store: Artifacts
    path: str  # in the store
    size: int

    @classmethod
    async def find(cls, store: Artifacts, run: TestRun, path: str) -> "File":
        if problem := artifacts.malformed(path):
            raise ApiError(400, f"That is no artifact: {problem}.")
        size = await store.file_size(stored := f"{names.artifacts(run)}/{path}")
        if size is None:
            advice = "" if run.status.decided("ArtifactsStored") else " It may come once the run has ended."
            raise ApiError(404, f"{run.metadata.name} has no file {path}.{advice}")
        return cls(store, stored, size)

    def answer(self, request: web.Request, headers: Mapping[str, str]) -> web.Response:
        try:
            wanted = slice(None) if "If-Range" in request.headers else request.http_range
        except ValueError:  # a Range that is not understood is ignored
            wanted = slice(None)
        span, is_part = range(self.size)[wanted], wanted.start is not None
        if is_part and not span:
            return web.Response(status=416, headers={"Content-Range": f"bytes */{self.size}"})
        headers = {**headers, "Accept-Ranges": "bytes", "Content-Length": str(len(span))}
        headers |= {"Content-Range": f"bytes {span.start}-{span.stop - 1}/{self.size}"} if is_part else {}
        return web.Response(status=206 if is_part else 200, body=self.store.part(self.path, span), headers=headers)
