"""Plays the operator's side of the protocol, and remembers what it was told."""

import json
import threading
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import unquote

from pydantic import TypeAdapter

from testrun.runner import protocol

TOKEN = "token-of-this-run"
PREFIX = "/runs/abc"


def wait_until(condition: Callable[[], object], seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)


class Recorder(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}{PREFIX}"
        self.batches: list[protocol.Batch] = []
        self.shards: dict[int, list[protocol.Event]] = {}
        self.artifacts: dict[str, bytes] = {}  # in the order of their arrival
        self.stop = False
        self.merge = False
        # Given a method, path and body: a status to answer with, 0 to hang up, or None to behave.
        self.fault: Callable[[str, str, bytes], int | None] = lambda *_: None
        self.lose_replies = 0
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def events(self, kind: type, shard: int = 0) -> list[Any]:
        return [event for event in self.shards.get(shard, []) if isinstance(event, kind)]

    @property
    def ended(self) -> protocol.Ended:
        (ended,) = self.events(protocol.Ended)
        return ended

    @property
    def problem(self) -> protocol.Problem:
        assert self.ended.problem, self.ended
        return self.ended.problem

    def planned(self, shard: int = 0) -> list[protocol.TestCase]:
        return [test for event in self.events(protocol.Planned, shard) for test in event.tests]

    def history(self, title: str) -> list[protocol.Result]:
        ids = {test.id for test in self.planned() if test.title == title}
        return [result for result in self.events(protocol.Result) if result.test_id in ids]

    def outcomes(self) -> dict[str, str | None]:
        latest = {result.test_id: result.outcome for result in self.events(protocol.Result)}
        return {test.title: latest.get(test.id) for test in self.planned()}

    def merged_titles(self) -> list[str]:
        report = json.loads(self.artifacts[protocol.PLAYWRIGHT_JSON])
        return sorted(spec["title"] for suite in report["suites"] for spec in suite["specs"])

    def receive(self, shard: int, body: bytes) -> bytes:
        assert len(body) <= protocol.MAX_BATCH_BYTES
        batch = TypeAdapter(protocol.Batch).validate_json(body, strict=True)
        events = self.shards.setdefault(shard, [])
        assert batch.first <= len(events), "a gap in the numbering"
        events += batch.events[len(events) - batch.first :]
        self.batches.append(batch)
        uploaded = any(isinstance(event, protocol.Uploaded) for event in batch.events)
        return json.dumps({"stop": self.stop, "merge": self.merge and uploaded}).encode()


class _Handler(BaseHTTPRequestHandler):
    server: Recorder

    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, content = self._answer(unquote(self.path).removeprefix(PREFIX), body)
        if status:
            self.send_response(status)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    do_POST = do_PUT = do_GET

    def _answer(self, path: str, body: bytes) -> tuple[int, bytes]:
        server = self.server
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            return 401, b""
        if (status := server.fault(self.command, path, body)) is not None:
            return status, b"as the test asked"
        if self.command == "POST":
            reply = server.receive(int(path.split("/")[2]), body)
            if server.lose_replies and server.batches[-1].events:
                server.lose_replies -= 1
                return 0, b""
            return 200, reply
        name = path.removeprefix("/artifacts/")
        if self.command == "PUT":
            server.artifacts[name] = body
            return 204, b""
        return (200, server.artifacts[name]) if name in server.artifacts else (404, b"")

    def log_message(self, *_: Any) -> None:
        pass
