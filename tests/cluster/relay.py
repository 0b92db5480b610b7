"""A TCP relay whose open streams can be made to fall silent, as behind a load balancer that has forgotten them."""

import socket
import socketserver
import threading
from contextlib import contextmanager, suppress


class Relay(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, host, target):
        super().__init__((host, 0), _Connection)
        self.target, self.speaking = target, set()

    def silence(self):
        """A connection speaks again when its client sends a new request, which a watch never does."""
        self.speaking.clear()


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        with socket.create_connection(self.server.target) as upstream, suppress(OSError):
            threading.Thread(target=self._answers, args=[upstream], daemon=True).start()
            while data := self.request.recv(65536):
                self.server.speaking.add(self)
                upstream.sendall(data)

    def _answers(self, upstream):
        with suppress(OSError):
            while data := upstream.recv(65536):
                if self in self.server.speaking:
                    self.request.sendall(data)


@contextmanager
def relay(host, target):
    with Relay(host, target) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
