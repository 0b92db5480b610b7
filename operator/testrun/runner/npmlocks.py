"""What `npm ci` unpacks, and which scripts it then runs, going by the lockfile."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from testrun.runner.cache import UncachableError

_KNOWN_NPM = range(7, 13)
_ROOT_EVENTS = ("preinstall", "install", "postinstall", "prepublish", "preprepare", "prepare", "postprepare")
_NARROWING_SETTINGS = ("workspace", "workspaces", "global", "dry-run", "package-lock-only")


@dataclass(frozen=True)
class Layout:
    """Paths are relative to the lockfile's folder."""

    roots: list[str]  # the outermost node_modules folders
    unpacked: dict[str, bool]  # by place, whether the package declares an install script
    links: dict[str, str]  # by place, the folder of a workspace or a `file:` dependency
    tarballs: list[str]  # `file:` dependencies that are unpacked
    with_programs: list[str]  # places of unpacked packages


def layout(lock: Mapping[str, Any]) -> Layout:
    packages = lock.get("packages")
    if lock.get("lockfileVersion") not in (2, 3) or not isinstance(packages, dict):
        raise UncachableError("the lockfile's version is not 2 or 3")
    roots, found = {"node_modules"}, Layout([], {}, {}, [], [])
    for place, package in packages.items():
        if not isinstance(package, dict):
            raise UncachableError("the lockfile is malformed")
        resolved, root = str(package.get("resolved", "")), re.match(r"(.*?/)??node_modules(?=/)", place)
        if not root:
            continue
        if {"", ".", ".."} & set(place.split("/")):
            raise UncachableError(f"{place} is outside the lockfile's folder")
        roots.add(root[0])
        if package.get("link"):
            found.links[place] = resolved
            continue
        # npm builds a git dependency, or a folder that it packs, with scripts and whatever those can read.
        if resolved and not (resolved.startswith(("https:", "http:", "file:")) and package.get("integrity")):
            raise UncachableError(f"{place} is not a tarball with a checksum")
        if package.get("inBundle") and package.get("hasInstallScript"):
            raise UncachableError(f"{place} is bundled and has an install script")
        found.unpacked[place] = bool(package.get("hasInstallScript"))
        if package.get("bin") and not package.get("inBundle"):
            found.with_programs.append(place)
        if resolved.startswith("file:"):
            found.tarballs.append(resolved.removeprefix("file:"))
    found.roots.extend(sorted(roots))
    return found


def scripts_of(package: Mapping[str, Any]) -> set[str]:
    scripts = package.get("scripts")
    return {name for name, command in scripts.items() if command} if isinstance(scripts, dict) else set()


def root_scripts(package: Mapping[str, Any], settings: Mapping[str, Any]) -> list[str]:
    """The names for `npm run`, which adds each one's pre and post, that run just what `npm ci` would, in its order."""
    major = str(settings.get("npm-version")).partition(".")[0]
    if major not in map(str, _KNOWN_NPM):
        raise UncachableError(f"npm's version is not {_KNOWN_NPM[0]} to {_KNOWN_NPM[-1]}")
    if settings.get("install-strategy") == "linked":
        raise UncachableError("npm's install-strategy is linked")
    if name := next((name for name in _NARROWING_SETTINGS if settings.get(name)), None):
        raise UncachableError(f"npm's setting {name} is on")
    if package.get("patchedDependencies"):
        raise UncachableError("package.json has patchedDependencies")

    scripts = set() if settings.get("ignore-scripts") else scripts_of(package)
    if {"predependencies", "dependencies", "postdependencies"} & set(scripts):
        raise UncachableError("package.json has a `dependencies` script, which only a real install runs")
    events = [event for event in _ROOT_EVENTS if event in scripts]
    if "preinstall" in events and int(major) >= 12:
        raise UncachableError("this npm runs preinstall before it unpacks anything")
    hooks = {f"{when}{event}" for event in events for when in ("pre", "post")}
    names = [event for event in events if event not in hooks]
    if [each for name in names for each in (f"pre{name}", name, f"post{name}") if each in scripts] != events:
        raise UncachableError("`npm run` would run other scripts than `npm ci` does")
    return names
