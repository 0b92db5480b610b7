"""Requests to the operator, repeated until it answers. http.client knows no proxy variables, which suits us."""

import contextlib
import http.client
import json
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, TypeVar
from urllib.parse import quote, urlsplit

from testrun.runner import protocol
from testrun.runner.pod import Pod
from testrun.runner.stopping import Stop
from testrun.runner.text import log

T = TypeVar("T")

_CONNECT_SECONDS = 3.0
_EVENT_SECONDS = 10.0
_FILE_SECONDS = 120.0  # of silence: the operator may pass a large file on to S3 before it answers
_FIRST_PAUSE_SECONDS = 0.1
_MAX_PAUSE_SECONDS = 2.0
_CHUNK_BYTES = 256 * 1024
_FINAL = {
    401: "the operator does not accept this run's token",
    409: "another pod owns this shard",
    410: "the run is closed",
}


class GoneError(Exception):
    """Nothing more can be delivered."""


class RefusedError(Exception):
    """One request failed, and repeating it would not help."""


class Client:
    """Safe to share between threads: each request has a connection of its own."""

    def __init__(self, pod: Pod, stop: Stop) -> None:
        self._url = urlsplit(pod.assignment.url)
        self._authorization = f"Bearer {pod.token}"
        self._give_up_seconds = pod.give_up_seconds
        self._stop = stop
        self._away = False
        self.gone = ""  # why nothing more can be delivered

    def ask(self, method: str, path: str, answer: Callable[..., T], body: bytes = b"") -> T:
        """`answer` is made from the fields of the JSON that comes back."""

        def read(response: http.client.HTTPResponse) -> T:
            return answer(**json.load(response))

        headers = {"Content-Type": "application/json", "Content-Length": str(len(body))}
        timeout = _EVENT_SECONDS if path.endswith("/events") else _FILE_SECONDS
        return self._request(method, path, timeout, read, headers, lambda: [body])

    def upload(self, path: str, file: Path) -> bool:
        """False, with the reason in the log, when this one file cannot be stored."""
        try:
            with file.open("rb") as content:
                size = os.fstat(content.fileno()).st_size
                if size > protocol.MAX_ARTIFACT_BYTES:
                    raise RefusedError(f"it is larger than {protocol.MAX_ARTIFACT_BYTES} bytes")
                headers = {"Content-Type": "application/octet-stream", "Content-Length": str(size)}
                url = f"/artifacts/{quote(path)}"
                self._request("PUT", url, _FILE_SECONDS, lambda r: r.read(), headers, lambda: _chunks(content, size))
        except (OSError, RefusedError) as error:
            log(f"{path} was not stored: {error}")
            return False
        return True

    def download(self, path: str, file: Path) -> bool:
        """False when there is no such artifact."""

        def save(response: http.client.HTTPResponse) -> bool:
            if response.status == 404:
                return False
            with file.open("wb") as target:
                shutil.copyfileobj(response, target, _CHUNK_BYTES)
            if response.length:  # reading in pieces does not notice a cut connection
                raise http.client.IncompleteRead(b"", response.length)
            return True

        return self._request("GET", f"/artifacts/{quote(path)}", _FILE_SECONDS, save, {}, lambda: None)

    @contextlib.contextmanager
    def attempt(self, method: str, path: str, content: BinaryIO | None = None) -> Iterator[http.client.HTTPResponse]:
        """One try, for what the run can do without. Its status and its errors are the caller's."""
        size = os.fstat(content.fileno()).st_size if content else 0
        headers = {"Content-Length": str(size), "Authorization": self._authorization}
        with self._connect(_FILE_SECONDS if content else _EVENT_SECONDS) as connection:
            yield self._send(connection, method, path, _chunks(content, size) if content else None, headers)

    def abandon(self, reason: str) -> GoneError:
        """Give up on the operator, which also stops the tests."""
        self.gone = self.gone or reason
        self._stop.request("operator")
        return GoneError(self.gone)

    def _request(
        self,
        method: str,
        path: str,
        timeout: float,
        read: Callable[[http.client.HTTPResponse], T],
        headers: dict[str, str],
        body: Callable[[], Iterable[bytes] | None],
    ) -> T:
        headers = {**headers, "Authorization": self._authorization}
        started, pause = time.monotonic(), _FIRST_PAUSE_SECONDS
        while not self.gone:
            try:
                with self._connect(timeout) as connection:
                    result = read(self._accepted(method, self._send(connection, method, path, body(), headers)))
            except (OSError, http.client.HTTPException, ValueError, TypeError) as error:
                self._note_failure(error, started)
                time.sleep(pause)
                pause = min(2 * pause, _MAX_PAUSE_SECONDS)
            else:
                if self._away:
                    self._away = False
                    log("The operator answers again.")
                return result
        raise GoneError(self.gone)

    @contextlib.contextmanager
    def _connect(self, timeout: float) -> Iterator[http.client.HTTPConnection]:
        kind = http.client.HTTPSConnection if self._url.scheme == "https" else http.client.HTTPConnection
        with contextlib.closing(kind(self._url.netloc, timeout=_CONNECT_SECONDS)) as connection:
            connection.connect()
            connection.sock.settimeout(timeout)
            yield connection

    def _send(
        self,
        connection: http.client.HTTPConnection,
        method: str,
        path: str,
        body: Iterable[bytes] | None,
        headers: dict[str, str],
    ) -> http.client.HTTPResponse:
        # A refusal can come, and close the connection, while the body is still on its way.
        with contextlib.suppress(BrokenPipeError, ConnectionResetError):
            connection.request(method, self._url.path.rstrip("/") + path, body, headers)
        return connection.getresponse()

    def _accepted(self, method: str, response: http.client.HTTPResponse) -> http.client.HTTPResponse:
        status = response.status
        if status in _FINAL:
            raise self.abandon(f"{_FINAL[status]} (HTTP {status})")
        if status in (400, 413):
            raise RefusedError(response.read(4000).decode(errors="replace").strip() or f"HTTP {status}")
        if not (200 <= status < 300 or (status == 404 and method == "GET")):
            raise http.client.HTTPException(f"HTTP {status}")
        return response

    def _note_failure(self, error: Exception, started: float) -> None:
        if not self._away:
            self._away = True
            log(
                f"Cannot reach the operator at {self._url.netloc} ({error}). Work goes on, and results are kept until "
                "it answers. If this lasts, check that no NetworkPolicy blocks this pod from the operator."
            )
        signalled_at = self._stop.signalled_at
        if signalled_at and time.monotonic() - max(signalled_at, started) >= self._give_up_seconds:
            raise self.abandon("the pod is being stopped and the operator does not answer")


def _chunks(content: BinaryIO, size: int) -> Iterator[bytes]:
    """Exactly the `size` bytes that Content-Length promised, whatever happens to the file meanwhile."""
    content.seek(0)
    while size:
        chunk = content.read(min(size, _CHUNK_BYTES))
        if not chunk:
            raise RefusedError("it shrank while it was being sent")
        size -= len(chunk)
        yield chunk
