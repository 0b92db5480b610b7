"""Passes on what a browser context does. What it means is decided in sightings.py. js/watching.cjs is its twin."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import importlib
import os
import re
import sys
import threading
import time
from collections.abc import Coroutine
from typing import Any
from urllib.parse import urlsplit
from weakref import WeakKeyDictionary, WeakSet

from .options import SETTINGS, record

_EVIDENCE = SETTINGS["evidence"]
_now = functools.partial(time.time)  # out of the reach of a test's fake clock

# These hold the objects that the sync and the async API both wrap.
_watched: WeakSet[Any] = WeakSet()
_mocked: WeakSet[Any] = WeakSet()
_began: WeakKeyDictionary[Any, float] = WeakKeyDictionary()
_STEP_SECONDS = 0.02
_tasks: set[asyncio.Task[None]] = set()


def see(kind: str, **fields: Any) -> None:
    record(type="seen", test=os.environ.get("TESTRUN_TEST") or None, kind=kind, **fields)


def _start(owner: Any, work: Coroutine[Any, Any, None]) -> None:
    """As a task in the sync API too, where a listener that waits would hold up the user's listeners."""
    task = owner._loop.create_task(work)
    _tasks.add(task)
    task.add_done_callback(_tasks.discard)


def _clip(text: str) -> str:
    return text[: _EVIDENCE["maxTextChars"]]


def _describe(request: Any) -> dict[str, Any]:
    return {
        "method": request.method,
        "url": _clip(request.url),
        "resource": request.resource_type,
        "time": _began.get(request._impl_obj) or _now(),
        **({"via": "route"} if request._impl_obj in _mocked else {}),
    }


def _needs_body(fields: dict[str, Any], response: Any) -> bool:
    if "via" in fields or not any(
        rule["method"] in ("", fields["method"].upper()) and re.match(rule["path"], urlsplit(fields["url"]).path)
        for rule in _EVIDENCE["bodies"]
    ):
        return False
    length = response.headers.get("content-length", "")
    return not (length.isdecimal() and int(length) > _EVIDENCE["maxBodyBytes"])


async def _read(response: Any, fields: dict[str, Any]) -> None:
    try:
        with contextlib.suppress(Exception):
            if len(body := await response._impl_obj.body()) <= _EVIDENCE["maxBodyBytes"]:
                fields["body"] = body.decode(errors="replace")
    finally:
        see("response", **fields)


def _on_response(response: Any) -> None:
    if not response.url.startswith("http"):
        return
    fields = {**_describe(response.request), "status": response.status}
    if response.from_service_worker:
        fields.setdefault("via", "worker")
    if _needs_body(fields, response):
        _start(response, _read(response, fields))
    else:
        see("response", **fields)


async def settle() -> None:
    """A body is gone once its page has closed."""
    if not _EVIDENCE["bodies"]:
        return
    loop, late = asyncio.get_running_loop(), []
    # The sync API takes in events only during a call. Tests may have frozen the loop's clock, so a thread keeps time.
    for _ in range(round(_EVIDENCE["patienceSeconds"] / _STEP_SECONDS)):
        await loop.run_in_executor(None, threading.Event().wait, _STEP_SECONDS)
        if not (late := [task for task in list(_tasks) if task.get_loop() is loop and not task.done()]):
            return
    for task in late:
        task.cancel()
    await asyncio.gather(*late, return_exceptions=True)


async def _keep_bodies(page: Any) -> None:
    """Chromium drops bodies when a page navigates, as it often does right after the call that matters."""
    context = importlib.import_module("playwright.async_api").BrowserContext(page.context._impl_obj)
    with contextlib.suppress(Exception):  # other browsers refuse
        session = await context.new_cdp_session(page)
        await session.send("Network.configureDurableMessages", {"maxTotalBufferSize": _EVIDENCE["keptBytes"]})


def _on_page(page: Any) -> None:
    if _EVIDENCE["bodies"]:
        _start(page, _keep_bodies(page))


def _on_request(request: Any) -> None:
    _began[request._impl_obj] = _now()


def _on_failure(request: Any) -> None:
    if request.url.startswith("http"):
        see("failure", **_describe(request), text=request.failure or "")


def _on_console(message: Any) -> None:
    if message.type == "error":
        see("console", text=_clip(message.text), url=_clip(message.location["url"]), native=not message.args)


def _on_error(web_error: Any) -> None:
    see("pageError", text=_clip(": ".join(filter(None, [web_error.error.name, web_error.error.message]))))


def see_call(method: str, response: Any) -> None:
    """These satisfy no rule, but may be why a user expects one to be satisfied."""
    see("response", method=method.upper(), url=_clip(response.url), resource="fetch", status=response.status, via="api")


def _marking(original: Any) -> Any:
    @functools.wraps(original)
    def method(route: Any, *args: Any, **options: Any) -> Any:
        _mocked.add(route.request)
        return original(route, *args, **options)

    return method


@functools.cache
def _watch_routes() -> None:
    """No event tells of a route. HAR replay bypasses the public class, so this takes the one behind it."""
    route = (sys.modules.get("playwright._impl.network") or sys.modules["playwright._impl._network"]).Route
    route.fulfill, route.abort = _marking(route.fulfill), _marking(route.abort)


def watch(context: Any) -> None:
    if not _EVIDENCE or context._impl_obj in _watched:
        return
    _watched.add(context._impl_obj)
    _watch_routes()
    see("context")
    for page in context.pages:
        _on_page(page)
    context.on("page", _on_page)
    context.on("request", _on_request)
    context.on("response", _on_response)
    context.on("requestfailed", _on_failure)
    context.on("console", _on_console)
    context.on("weberror", _on_error)
