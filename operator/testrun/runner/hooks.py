"""Installs the hooks that give each browser context the run's session and viewport, and watch it for evidence."""

import json
import os
import pkgutil
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from testrun.runner import matching, sightings

_NODE = "node_modules/testrun-hooks"  # Playwright does not transpile what is in node_modules
_PYTHON = "python/testrun_hooks"
_FILES = {
    f"{_NODE}/hooks.cjs": "js/hooks.cjs",
    f"{_NODE}/options.cjs": "js/options.cjs",
    f"{_NODE}/patching.cjs": "js/patching.cjs",
    f"{_NODE}/watching.cjs": "js/watching.cjs",
    "python/sitecustomize.py": "py/startup.py",
    f"{_PYTHON}/contexts.py": "py/contexts.py",
    f"{_PYTHON}/options.py": "py/options.py",
    f"{_PYTHON}/watching.py": "py/watching.py",
}
_ALIASES = {"desktop": "1280x720", "mobile": "Pixel 7"}
_SIZE = re.compile(r"([1-9][0-9]*) ?[xX] ?([1-9][0-9]*)")


def _viewport(name: str) -> dict[str, Any]:
    """Only the user's Playwright knows its devices."""
    name = _ALIASES.get(name.strip().lower(), name.strip())
    if size := _SIZE.fullmatch(name):
        return {"size": {"width": int(size[1]), "height": int(size[2])}}
    unknown = (
        f'The viewport "{name}" is not a device of this version of Playwright. '
        'In spec.viewports, use desktop, mobile, a size such as 1440x900, or a device such as "iPhone 13".'
    )
    return {"device": name.lower(), "unknown": unknown}


def _watching(evidence: Mapping[str, Any]) -> dict[str, Any]:
    bodies = [
        {"method": rule.get("method", "").upper(), "path": matching.path_pattern(rule["path"])}
        for rule in evidence.get("requests", [])
        if rule.get("json")
    ]
    return {
        "bodies": bodies,
        "maxBodyBytes": sightings.MAX_BODY_BYTES,
        "keptBytes": 32 * sightings.MAX_BODY_BYTES,  # of recent bodies, in the browser
        "maxTextChars": 64 * 1024,
        "patienceSeconds": 2,  # for a body that is still arriving when its page closes
    }


def environment(
    folder: Path, env: Mapping[str, str], *, evidence: dict[str, Any] | None, viewport: str | None, preload: bool
) -> dict[str, str]:
    """The variables to add to `env`. With `preload`, every Node.js and Python process loads the hooks by itself."""
    if evidence is None and not viewport and not env.get("TESTRUN_STORAGE_STATE"):
        return {}
    settings = {
        "evidence": None if evidence is None else _watching(evidence),
        "viewport": _viewport(viewport) if viewport else None,
        "preload": preload,
    }
    files = {name: pkgutil.get_data("testrun.runner", source) or b"" for name, source in _FILES.items()}
    files |= {f"{package}/settings.json": json.dumps(settings).encode() for package in (_NODE, _PYTHON)}
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)

    entry = str(folder / _NODE / "hooks.cjs")
    if not preload:
        return {"TESTRUN_HOOKS": entry}
    return {
        "NODE_OPTIONS": f"{env.get('NODE_OPTIONS', '')} --require {json.dumps(entry, ensure_ascii=False)}".lstrip(),
        "PYTHONPATH": os.pathsep.join(filter(None, [str(folder / "python"), env.get("PYTHONPATH")])),
    }
