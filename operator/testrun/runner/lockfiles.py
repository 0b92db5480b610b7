"""Decides which package manager a lockfile calls for, and how to make it install exactly that."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

# npm's come last: beside another lockfile, they are usually the ones committed by accident.
LOCKFILES = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "npm-shrinkwrap.json": "npm", "package-lock.json": "npm"}
NPM_FLAGS = ("--include=dev", "--no-audit", "--no-fund")


@dataclass(frozen=True)
class Manager:
    command: tuple[str, ...]
    package: str = ""  # what npx fetches when the image has no suitable copy; empty for npm itself
    accepts: str = ""  # a pattern for the `--version` of a suitable copy
    env: dict[str, str] = field(default_factory=dict)  # kept for the tests, whose webServer may call the manager


def choose(lockfiles: Mapping[str, str], package_manager: str) -> Manager:
    """`lockfiles` maps the names found in one folder to their first lines; `package_manager` is package.json's."""
    found = {LOCKFILES[name]: lockfiles[name] for name in LOCKFILES if name in lockfiles}
    declared = re.match(r"(\w+)@(\d+\.\d+\.\d+(?:-[\w.]+)?)", package_manager)
    name, pin = (declared[1], declared[2]) if declared and declared[1] in found else (next(iter(found)), "")
    if name == "pnpm":
        return _pnpm(found[name], pin)
    if name == "yarn":
        return _yarn(found[name], pin)
    return Manager(("npm", "ci", *NPM_FLAGS))


def _pnpm(lockfile: str, pin: str) -> Manager:
    match = re.search(r"^lockfileVersion: ['\"]?(\d)", lockfile, re.MULTILINE)
    major, readers = {"5": ("7", "7"), "6": ("8", "8")}.get(match[1] if match else "", ("10", r"(9|\d\d)"))
    command = ("pnpm", "install", "--frozen-lockfile", "--prod=false")
    return Manager(command, f"pnpm@{pin or major}", re.escape(pin) or rf"{readers}\..*")


def _yarn(lockfile: str, pin: str) -> Manager:
    match = re.search(r"^__metadata:\s+version: (\d+)", lockfile, re.MULTILINE)
    major = pin.partition(".")[0] or ({"4": "2", "5": "3", "6": "3"}.get(match[1], "4") if match else "1")
    accepts = re.escape(pin) or rf"{major}\..*"
    if major == "1":
        return Manager(("yarn", "install", "--frozen-lockfile", "--production=false"), f"yarn@{pin or major}", accepts)
    # Plug'n'Play would leave nothing that plain `node` can load. The lockfile is the same for either linker.
    env = {"YARN_NODE_LINKER": "node-modules"}
    return Manager(("yarn", "install", "--immutable"), f"@yarnpkg/cli-dist@{pin or major}", accepts, env)
