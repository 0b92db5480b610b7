"""Reaches every browser context of this process, through the methods of Playwright's public classes.

Each hook is a generator that yields its calls and gets their results back, so one serves the sync and the async API.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Generator
from types import ModuleType
from typing import TYPE_CHECKING, Any

from . import watching
from .options import SETTINGS, sign_in, with_session, with_viewport

if TYPE_CHECKING:
    Steps = Generator[Any, Any, Any]

_devices: dict[str, dict[str, Any]] = {}


def _new_context(method: Any, browser: Any, **options: Any) -> Steps:
    made = yield method(browser, **with_session(with_viewport(options, browser.browser_type.name, _devices)))
    watching.watch(made.context if method.__name__ == "new_page" else made)
    return made


def _launch_persistent(method: Any, browser_type: Any, *args: Any, **options: Any) -> Steps:
    context = yield method(browser_type, *args, **with_viewport(options, browser_type.name, _devices))
    yield from sign_in(context)
    watching.watch(context)
    return context


def _connect(method: Any, *args: Any, **options: Any) -> Steps:
    browser = yield method(*args, **options)
    for context in browser.contexts:
        watching.watch(context)
    return browser


def _new_client(method: Any, request: Any, **options: Any) -> Steps:
    return (yield method(request, **with_session(options)))


def _call(send: Any, /, *args: Any, **options: Any) -> Steps:
    response = yield send(*args, **options)
    watching.see_call((options.get("method") or "GET") if send.__name__ == "fetch" else send.__name__, response)
    return response


def _close(method: Any, target: Any, *args: Any, **options: Any) -> Steps:
    yield watching.settle() if inspect.iscoroutinefunction(method) else target._sync(watching.settle())
    return (yield method(target, *args, **options))


def _wrap(owner: type, name: str, hook: Callable[..., Steps]) -> None:
    method = getattr(owner, name)

    def blocking(*args: Any, **options: Any) -> Any:
        __tracebackhide__ = True
        steps, result = hook(method, *args, **options), None
        try:
            while True:
                result = steps.send(result)
        except StopIteration as stop:
            return stop.value

    async def awaiting(*args: Any, **options: Any) -> Any:
        __tracebackhide__ = True
        steps, result = hook(method, *args, **options), None
        try:
            while True:
                result = await steps.send(result)
        except StopIteration as stop:
            return stop.value

    setattr(owner, name, functools.wraps(method)(awaiting if inspect.iscoroutinefunction(method) else blocking))


def _learn_devices(owner: Any) -> None:
    initialize = owner.__init__

    def learn(playwright: Any, *args: Any) -> None:
        initialize(playwright, *args)
        _devices.update(playwright.devices)

    owner.__init__ = learn


def install(api: ModuleType) -> None:
    """`api` is playwright.sync_api or playwright.async_api."""
    _learn_devices(api.Playwright)
    _wrap(api.Browser, "new_context", _new_context)
    _wrap(api.Browser, "new_page", _new_context)
    _wrap(api.BrowserType, "launch_persistent_context", _launch_persistent)
    _wrap(api.APIRequest, "new_context", _new_client)
    if SETTINGS["evidence"]:
        _wrap(api.BrowserType, "connect_over_cdp", _connect)
        for owner in (api.Browser, api.BrowserContext, api.Page):
            _wrap(owner, "close", _close)
        for name in ("fetch", "get", "head", "post", "put", "patch", "delete"):
            _wrap(api.APIRequestContext, name, _call)
