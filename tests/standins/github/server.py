"""The server, and the handle that a test holds."""

import asyncio
import secrets
import shutil
import socket
import tempfile
import threading
import traceback
import uuid
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Self

from aiohttp import web
from yarl import URL

from . import apps, extract, rest, smart_http
from .accounts import APP_PERMISSIONS, App, Caller, new_key, shared_key
from .calls import Call, Refusal, Violation, next_id
from .faults import Faults
from .hooks import Delivery, Hook, send
from .limits import Limiter, RateLimits
from .repository import Repository

API_ROOT = "/api/v3"


class GitHub:
    """Serves from its own thread while the `with` block lasts, so both sync and async tests can use it."""

    def __init__(
        self,
        host: str = "127.0.0.1",
        *,
        permissions: dict[str, str] = APP_PERMISSIONS,
        rate_limits: RateLimits = RateLimits(),  # noqa: B008 (frozen)
        token_lifetime: float = 3600,
        latency: float = 0,
    ) -> None:
        self.host = host
        self.token_lifetime = token_lifetime
        self.latency = latency  # requests overlap only if they take time
        self.app = App("testrun", {"metadata": "read"} | permissions, Hook(secrets.token_hex(20)), shared_key())
        self.app.events = [event for event, needs in apps.EVENT_PERMISSIONS.items() if needs in permissions]
        self.apps = [self.app]
        self.repositories: dict[str, Repository] = {}
        self.tokens: dict[str, Caller] = {}
        self.manifest_codes: dict[str, App] = {}
        self.limiter = Limiter(rate_limits)
        self.faults = Faults(self.limiter)
        self.requests: list[Call] = []
        self.violations: list[str] = []

    def __enter__(self) -> Self:
        extract.load("requests")  # a first use downloads, which must not count against a client's timeout
        listener = socket.create_server((self.host, 0), backlog=1024)
        self.url = f"http://{self.host}:{listener.getsockname()[1]}"
        self.api_url = self.url + API_ROOT
        self._root = Path(tempfile.mkdtemp(prefix="github-standin-"))
        started: Future[None] = Future()
        self._thread = threading.Thread(target=asyncio.run, args=[self._run(listener, started)], daemon=True)
        self._thread.start()
        started.result(10)
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()
        shutil.rmtree(self._root)

    @property
    def app_id(self) -> int:
        return self.app.id

    @property
    def private_key(self) -> str:
        return self.app.private_key

    @property
    def webhook_secret(self) -> str:
        return self.app.hook.secret

    def create_repository(self, full_name: str, *, private: bool = False, installed: bool = True) -> Repository:
        if full_name.lower() in self.repositories:
            raise ValueError(f"{full_name} exists")
        repo = Repository(self, full_name, private, self._root / f"{next_id()}.git")
        self.repositories[full_name.lower()] = repo
        if installed:
            self.install(repo)
        return repo

    def create_app(self, name: str, permissions: dict[str, str] = APP_PERMISSIONS) -> App:
        self.apps.append(app := App(name, {"metadata": "read"} | permissions, Hook(secrets.token_hex(20)), new_key()))
        return app

    def install(self, repo: Repository, app: App | None = None) -> int:
        """Returns the installation's id, which the repositories of one owner share."""
        app = app or self.app
        if app not in repo.apps:
            repo.apps.append(app)
        return app.installations.setdefault(repo.owner, next_id())

    def personal_token(self, login: str = "maintainer", *, permissions: dict[str, str] | None = None) -> str:
        """It can do what the user's role allows. `permissions` narrows it, as a fine-grained token."""
        token = f"ghp_{secrets.token_hex(18)}" if permissions is None else f"github_pat_{secrets.token_hex(41)}"
        self.tokens[token] = Caller("personal", login, permissions=permissions)
        return token

    def expire_tokens(self) -> None:
        """Ends every installation token now, whatever its `expires_at` said."""
        for caller in list(self.tokens.values()):
            if caller.kind == "installation":
                caller.expires = 0

    def deliver(self, url: str, event: str, payload: dict, **options: Any) -> Delivery:
        """Sends one webhook and waits for the answer. The options are `hook`, `form`, `secret` and `guid`."""
        return self._deliver(url, event, payload, **options).result()

    async def deliver_async(self, url: str, event: str, payload: dict, **options: Any) -> Delivery:
        """For a receiver on the test's own event loop, which `deliver` would block."""
        return await asyncio.wrap_future(self._deliver(url, event, payload, **options))

    def _deliver(
        self,
        url: str,
        event: str,
        payload: dict,
        *,
        hook: Hook | None = None,
        form: bool | None = None,
        secret: str | None = None,
        guid: str | None = None,
    ) -> Future[Delivery]:
        hook = hook or self.app.hook
        if hook.repository_id:  # only an App's deliveries name an installation
            payload = {name: value for name, value in payload.items() if name != "installation"}
        delivery = Delivery(url, event, guid or str(uuid.uuid4()), payload, hook.form if form is None else form)
        return self.schedule(send(hook, delivery, hook.secret if secret is None else secret))

    def schedule(self, work: Coroutine) -> Future:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    async def _run(self, listener: socket.socket, started: Future) -> None:
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        application = web.Application(client_max_size=2**25)
        for method, path, serve in (
            ("*", API_ROOT + "/{path:.*}", rest.serve),
            ("POST", "/settings/apps/new", apps.submit_manifest),
            ("POST", "/organizations/{org}/settings/apps/new", apps.submit_manifest),
            ("*", "/{owner}/{name}/{service:info/refs|git-upload-pack|git-receive-pack}", smart_http.serve),
            ("*", "/{path:.*}", _unknown),
        ):
            application.router.add_route(method, path, self._handler(serve))
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
        await runner.setup()
        await web.SockSite(runner, listener, backlog=1024).start()
        started.set_result(None)
        await self._stop.wait()
        await runner.cleanup()

    def _handler(self, serve: Callable[[Call, web.Request], Awaitable[web.Response]]) -> Callable:
        async def handle(request: web.Request) -> web.Response:
            url = URL(self.url).join(request.rel_url)
            call = Call(request.method, request.path.removeprefix(API_ROOT), self, url, request.headers)
            self.requests.append(call)
            try:
                self.faults.strike(call)
                response = await serve(call, request)
            except Refusal as refusal:
                response = self._refuse(call, refusal)
            except ConnectionError:  # the client left, or a fault loses this response
                if request.transport:
                    request.transport.abort()
                return web.Response()
            except Exception:  # a client would retry a plain 500 and hide the bug
                response = self._refuse(call, Violation(500, f"The stand-in crashed: {traceback.format_exc()}"))
            response.headers.update(call.response_headers)
            call.status = response.status
            return response

        return handle

    def _refuse(self, call: Call, refusal: Refusal) -> web.Response:
        if isinstance(refusal, Violation):
            self.violations.append(f"{call.method} {call.path}: {refusal.status} {refusal.message}")
        call.response_headers |= refusal.headers
        if refusal.status >= 502:  # these come from a proxy, so the body is not JSON
            return web.Response(status=refusal.status, text=f"<h1>{refusal.message}</h1>", content_type="text/html")
        return web.json_response({"message": refusal.message, "status": str(refusal.status)}, status=refusal.status)


async def _unknown(call: Call, request: web.Request) -> web.Response:
    raise Violation(404, f"Nothing is served here; the API is under {API_ROOT}")
