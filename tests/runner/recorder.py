"""Plays the operator's side of the protocol, and remembers what it was told."""

import json
import threading
import time
from collections.abc import Callable
from dataclasses import astuple
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import unquote

from pydantic import TypeAdapter
from pydantic_core import to_json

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
        self.viewports = [""]  # a turn for each
        self.listings: list[protocol.Listing] = []
        self.shares: dict[int, list[protocol.TestCase]] = {}
        self.choose: Callable[[int, protocol.Listing], list[protocol.Listed]] = lambda _, listing: listing.tests
        self.places: dict[str, tuple[int, int, str]] = {}  # each test's shard, turn and viewport
        self.release: list[str] = []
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

    @property
    def errors(self) -> list[protocol.Failure]:
        return [error for noted in self.events(protocol.Noted) for error in noted.errors]

    @property
    def leftovers(self) -> list[protocol.Leftover]:
        return [each for noted in self.events(protocol.Noted) for each in noted.leftovers]

    def planned(self, shard: int = 0) -> list[protocol.TestCase]:
        more = [test for event in self.events(protocol.Planned, shard) for test in event.tests]
        return [*self.shares.get(shard, []), *more]

    def history(self, title: str) -> list[protocol.Result]:
        ids = {test.id for test in self.planned() if test.title == title}
        return [result for result in self.events(protocol.Result) if result.test_id in ids]

    def outcomes(self) -> dict[str, str | None]:
        latest = {result.test_id: result.outcome for result in self.events(protocol.Result)}
        return {test.title: latest.get(test.id) for test in self.planned()}

    def merged_titles(self) -> list[str]:
        report = json.loads(self.artifacts[protocol.PLAYWRIGHT_JSON])
        return sorted(spec["title"] for suite in report["suites"] for spec in suite["specs"])

    def next_for(self, shard: int, body: bytes) -> protocol.Next:
        turn = TypeAdapter(protocol.Idle).validate_json(body, strict=True).turn
        if turn == 1:
            self.shares[shard] = []
        return protocol.Next("run", self.viewports[turn - 1]) if turn <= len(self.viewports) else protocol.Next("end")

    def share(self, shard: int, body: bytes) -> protocol.Share:
        self.listings.append(listing := TypeAdapter(protocol.Listing).validate_json(body, strict=True))
        chosen = self.choose(shard, listing)
        self.shares[shard] += [protocol.TestCase(*astuple(test)[:5]) for test in chosen]
        self.places |= {test.id: (shard, listing.turn, listing.viewport) for test in [*chosen, *listing.repeated]}
        return protocol.Share([test.id for test in chosen])

    def ledger(self) -> protocol.Ledger:
        uploads = [(shard, each) for shard in self.shards for each in self.events(protocol.Uploaded, shard)]
        blobs = [protocol.Blob(shard, turn, self.viewports[turn - 1]) for shard, each in uploads for turn in each.blobs]
        latest = {result.test_id: result for shard in self.shards for result in self.events(protocol.Result, shard)}
        entries = []
        for test in {test.id: test for shard in self.shards for test in self.planned(shard)}.values():
            shard, turn, viewport = self.places[test.id]
            result = latest.get(test.id, protocol.Result(test.id, "notRun"))
            outcome = (
                result.outcome,
                result.attempts,
                result.duration_ms,
                result.failure.message if result.failure else "",
            )
            entries.append(protocol.Entry(*astuple(test), viewport, shard, turn, *outcome, result.attachments))
        return protocol.Ledger(blobs, entries)

    def receive(self, shard: int, body: bytes) -> bytes:
        assert len(body) <= protocol.MAX_BATCH_BYTES
        batch = TypeAdapter(protocol.Batch).validate_json(body, strict=True)
        events = self.shards.setdefault(shard, [])
        assert batch.first <= len(events), "a gap in the numbering"
        events += batch.events[len(events) - batch.first :]
        self.batches.append(batch)
        uploaded = any(isinstance(event, protocol.Uploaded) for event in batch.events)
        return json.dumps({"stop": self.stop, "merge": self.merge and uploaded, "release": self.release}).encode()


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
        if path.endswith(("/next", "/share")):
            answer = server.next_for if path.endswith("/next") else server.share
            return 200, to_json(answer(int(path.split("/")[2]), body))
        if path == "/ledger":
            return 200, to_json(server.ledger())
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
