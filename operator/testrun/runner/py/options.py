"""The run's session and viewport, as options of a browser context. js/options.cjs does the same for Node.js."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Generator
from pathlib import Path
from typing import Any

SETTINGS = json.loads(Path(__file__).with_name("settings.json").read_bytes())
_CHANNEL = os.environ.get("TESTRUN_CHANNEL", "")
_SESSION = os.environ.get("TESTRUN_STORAGE_STATE")
_STORE = "items => items.forEach(({ name, value }) => localStorage.setItem(name, value))"


def record(**fields: Any) -> None:
    with Path(_CHANNEL, "records.jsonl").open("ab", buffering=0) as file:
        file.write(json.dumps(fields).encode() + b"\n")


def _device(devices: dict[str, dict[str, Any]]) -> dict[str, Any]:
    viewport = SETTINGS["viewport"]
    if "size" in viewport:
        return {"viewport": viewport["size"], "device_scale_factor": 1, "is_mobile": False, "has_touch": False}
    for name, device in devices.items():
        if name.lower() == viewport["device"]:
            return {key: value for key, value in device.items() if key != "default_browser_type"}
    record(type="problem", message=viewport["unknown"])  # or it would pass for a failed test
    raise ValueError(viewport["unknown"])


def with_viewport(options: dict[str, Any], browser: str, devices: dict[str, dict[str, Any]]) -> dict[str, Any]:
    if not SETTINGS["viewport"]:
        return options
    emulation = _device(devices)
    adapted = {**options, "no_viewport": None, "screen": emulation["viewport"]}
    if re.search("Mobile|Android", options.get("user_agent") or ""):
        del adapted["user_agent"]
    return {**adapted, **emulation, **({"is_mobile": False} if browser == "firefox" else {})}


def with_session(options: dict[str, Any]) -> dict[str, Any]:
    """A path, which Playwright reads for each context, so a renewed token is picked up."""
    return {**options, "storage_state": _SESSION} if _SESSION and options.get("storage_state") is None else options


def sign_in(context: Any) -> Generator[Any, Any, None]:
    """A persistent context takes no storage state."""
    if not _SESSION:
        return
    state = json.loads(Path(_SESSION).read_bytes())
    yield context.add_cookies(state.get("cookies", []))
    for origin in state.get("origins", []):
        page = yield context.new_page()
        yield page.route("**/*", lambda route: route.fulfill(content_type="text/html", body=""))
        yield page.goto(origin["origin"])
        yield page.evaluate(_STORE, origin["localStorage"])
        yield page.close()
