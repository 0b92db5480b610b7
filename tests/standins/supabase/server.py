"""A small JSON server in threads of its own, so that both sync and async tests can use it."""

import json
import threading
import time
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: Message
    body: bytes


@dataclass
class Answer:
    status: int
    body: object = None
    headers: dict = field(default_factory=dict)


class Server:
    def __init__(self, host="127.0.0.1"):
        self.host = host
        self.requests = []
        self.faults = []  # answers to give, in turn, instead of the real ones
        self.latency = 0  # between doing what was asked and saying so
        self.clock = time.time
        self.lock = threading.RLock()

    def answer(self, request):
        raise NotImplementedError

    def __enter__(self):
        standin = self

        class Handler(BaseHTTPRequestHandler):
            def serve(self):
                url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
                request = Request(self.command, url.path, dict(parse_qsl(url.query)), self.headers, body)
                with standin.lock:
                    answer = standin.faults.pop(0) if standin.faults else standin.answer(request)
                    standin.requests.append(request)
                time.sleep(standin.latency)
                content = b"" if answer.body is None else json.dumps(answer.body).encode()
                self.send_response(answer.status)
                for header in ({"Content-Type": "application/json"} | answer.headers).items():
                    self.send_header(*header)
                self.send_header("Content-Length", str(len(content)))
                self.end_headers()
                self.wfile.write(content)

            do_GET = do_POST = serve

            def log_message(self, *_):
                pass

        self._server = ThreadingTCPServer((self.host, 0), Handler)  # HTTPServer would look its own name up
        self._server.daemon_threads = True
        self._server.socket.listen(128)
        self.url = f"http://{self.host}:{self._server.server_address[1]}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
