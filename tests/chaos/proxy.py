"""Stands between the operator and the API server, where it sees each write take effect before the operator does."""

import asyncio
import base64
import ipaddress
import json
import re
import socket
import ssl
import tempfile
import threading
from collections import defaultdict
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import aiohttp
import jwt
from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from yarl import URL

_FORWARDED = ("Authorization", "Content-Type", "Accept")
_EXPIRED = {"type": "ERROR", "object": {"kind": "Status", "status": "Failure", "reason": "Expired", "code": 410}}


def _self_signed(host):
    """The certificate, and a context that serves it."""
    key, name, now = (
        ec.generate_private_key(ec.SECP256R1()),
        x509.Name.from_rfc4514_string("CN=chaos"),
        datetime.now(UTC),
    )
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(host))]), False)
    certificate = builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.NamedTemporaryFile() as file:
        file.write(certificate + key.private_bytes(*form))
        file.flush()
        context.load_cert_chain(file.name)
    return certificate.decode(), context


class Proxy:
    """Requests keep their own token, so the operator has no more rights through it."""

    def __init__(self, host, upstream, authority):
        self._upstream, self._trust = upstream, ssl.create_default_context(cadata=authority)
        self._listener = socket.create_server((host, 0), backlog=1024)
        self.host, self.port = self._listener.getsockname()
        self.certificate, self._tls = _self_signed(host)
        # By the uid of a run.
        self.statuses, self.jobs, self.tokens = defaultdict(list), defaultdict(list), defaultdict(set)
        self.runs = defaultdict(set)  # by project
        self._trap = None
        self._flowing, self._stop, self._expiries = asyncio.Event(), asyncio.Event(), 0

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_until_complete, args=[self._serve()], daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()
        self._loop.close()

    @contextmanager
    def after(self, match, action):
        """Once, when a write that matches "METHOD path body" has taken effect: `action(pod)`, and no answer."""
        self._trap = match, action
        try:
            yield
        finally:
            self._trap = None

    @contextmanager
    def watches_stalled(self, *, expire):
        """What they hold back comes late, or with `expire` never: the watch ends with 410 Gone."""
        self._loop.call_soon_threadsafe(self._flowing.clear)
        try:
            yield
        finally:
            self._expiries += expire
            self._loop.call_soon_threadsafe(self._flowing.set)

    async def _serve(self):
        self._flowing.set()
        connector = aiohttp.TCPConnector(ssl=self._trust, limit=0)
        options = {"timeout": aiohttp.ClientTimeout(), "read_bufsize": 2**22, "skip_auto_headers": ["Accept-Encoding"]}
        async with aiohttp.ClientSession(connector=connector, **options) as self._session:
            server = web.Server(self._handle, handler_cancellation=True, access_log=None)
            runner = web.ServerRunner(server, shutdown_timeout=0.1)
            await runner.setup()
            await web.SockSite(runner, self._listener, ssl_context=self._tls).start()
            await self._stop.wait()
            await runner.cleanup()

    async def _handle(self, request):
        try:
            return await self._forward(request)
        except (aiohttp.ClientError, OSError):  # the API server is away, which the operator should see as it is
            if request.transport:
                request.transport.abort()
            return web.Response()

    async def _forward(self, request):
        headers = {name: request.headers[name] for name in _FORWARDED if name in request.headers}
        url, body = URL(self._upstream + request.raw_path, encoded=True), await request.read()
        async with self._session.request(request.method, url, headers=headers, data=body or None) as answer:
            head = {"status": answer.status, "headers": {"Content-Type": answer.content_type}}
            is_watch = request.query.get("watch", "").lower() in ("true", "1")
            if answer.ok and (is_watch or request.path.endswith("/log")):
                await (response := web.StreamResponse(**head)).prepare(request)
                async for chunk in self._events(answer) if is_watch else answer.content.iter_any():
                    await response.write(chunk)
                return response
            content = await answer.read()
        if answer.ok and request.method != "GET":
            await self._see_write(request, body, content)
        return web.Response(body=content, **head)

    async def _events(self, answer):
        expiries = self._expiries
        async for line in answer.content:
            await self._flowing.wait()
            if self._expiries != expiries:
                yield json.dumps(_EXPIRED).encode() + b"\n"
                return
            yield line

    async def _see_write(self, request, body, answer):
        call, written = f"{request.method} {request.path}", json.loads(answer)
        claims = jwt.decode(request.headers["Authorization"].split()[1], options={"verify_signature": False})
        pod, meta = claims["kubernetes.io"]["pod"]["name"], written.get("metadata", {})
        labels = meta.get("labels", {})
        if re.fullmatch("PATCH .*/testruns/.*/status", call):
            self.statuses[meta["uid"]].append((int(meta["resourceVersion"]), written["status"]))
        elif re.fullmatch("POST .*/testruns", call):
            self.runs[labels.get("testrun.dev/project")].add(meta["uid"])
        elif re.fullmatch("POST .*/jobs", call):
            self.jobs[labels["testrun.dev/run-uid"]].append(meta["name"])
        elif re.fullmatch("POST .*/secrets", call) and labels:  # the runner's own has none
            self.tokens[labels["testrun.dev/run-uid"]].add(base64.b64decode(json.loads(body)["data"]["token"]).decode())
        if self._trap and re.search(self._trap[0], f"{call} {body.decode()}"):
            (_, action), self._trap = self._trap, None
            await asyncio.to_thread(action, pod)
            raise ConnectionAbortedError
