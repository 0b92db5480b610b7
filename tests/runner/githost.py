"""Repositories, and an HTTP server for them that notes every credential it is shown."""

import base64
import os
import subprocess
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from tests.runner.harness import write

_ENV = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}


def git(folder: Path, *arguments: str) -> str:
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", *arguments]
    return subprocess.run(command, cwd=folder, env=_ENV, check=True, capture_output=True, text=True).stdout.strip()


def commit(folder: Path, files: dict[str, str], submodules: dict[str, tuple[str, str]] | None = None) -> str:
    """`submodules` maps a path to its URL and commit."""
    write(folder, files)
    git(folder, "init", "--initial-branch=trunk")
    for path, (url, sha) in (submodules or {}).items():
        git(folder, "config", "--file=.gitmodules", f"submodule.{path}.path", path)
        git(folder, "config", "--file=.gitmodules", f"submodule.{path}.url", url)
        git(folder, "update-index", "--add", "--cacheinfo", f"160000,{sha},{path}")
    git(folder, "add", "--ignore-removal", ".")
    git(folder, "commit", "--message=change")
    git(folder, "update-server-info")
    return git(folder, "rev-parse", "HEAD")


class GitHost(ThreadingHTTPServer):
    def __init__(self, root: Path) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.root = root
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.login = ""  # `user:password`, when it needs one
        self.shown: set[str] = set()
        self.requests = 0
        self.failures = 0  # answer this many requests with 503
        self.dumb = False
        self.moved: dict[str, str] = {}  # from the start of a path to the start of a URL
        self.open_paths: tuple[str, ...] = ()  # endings of paths that need no login
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()


class _Handler(SimpleHTTPRequestHandler):
    server: GitHost

    def do_GET(self) -> None:
        host = self.server
        host.requests += 1
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path, _, query = self.path.partition("?")
        login = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        host.shown |= {login} - {"", ":"}
        moved = next((old for old in host.moved if path.startswith(old)), None)
        if host.failures:
            host.failures -= 1
            self._reply(503, {})
        elif host.login and login != host.login and not path.endswith(host.open_paths):
            self._reply(401, {"WWW-Authenticate": 'Basic realm="git"'})
        elif moved:
            self._reply(301, {"Location": host.moved[moved] + self.path.removeprefix(moved)})
        elif host.dumb:
            self.directory = str(host.root)
            super().do_GET()
        else:
            self._backend(path, query, body)

    do_POST = do_GET

    def _backend(self, path: str, query: str, body: bytes) -> None:
        env = _ENV | {
            "GIT_PROJECT_ROOT": str(self.server.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        output = subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True).stdout
        head, _, content = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        self._reply(int(headers.pop("Status", "200").split()[0]), headers, content)

    def _reply(self, status: int, headers: dict[str, str], content: bytes = b"") -> None:
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(content))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_: Any) -> None:
        pass
