"""pnpm and Yarn install in full every time. The cache spares them only their downloads."""

import hashlib
import re
from pathlib import Path

from testrun.runner import cache
from testrun.runner.cache import UncachableError
from testrun.runner.lockfiles import Manager
from testrun.runner.workspace import Workspace

_STORE = "store"
# What a manager builds before it stores it, such as a git dependency, or stores under a name that fixes no content.
_UNFIXED = {
    "pnpm": r"^ +resolution:(?!.*\b(integrity|directory): )|tarball: file:|gitHosted|codeload\.github\.com",
    "yarn": r"^ +resolution: .*(#commit[=:]|@exec:|@file:)",
}


def install(workspace: Workspace, manager: Manager, lockfile: Path) -> None:
    """Raises UncachableError before it has done anything."""
    name, content = manager.command[0], lockfile.read_bytes()
    if manager.package.startswith("yarn@"):
        raise UncachableError("Yarn 1's store is too large to be worth moving")
    if re.search(_UNFIXED[name].encode(), content, re.MULTILINE):
        raise UncachableError(f"{lockfile.name} has a package that is not a download with a checksum")
    if cache.shows_secret(workspace, re.findall(rb"tarball: '?([^\s',}]+)", content)):
        raise UncachableError(f"an address in {lockfile.name} has a credential or a Secret's value in it")
    base = workspace.pod.scratch("downloads")
    inputs = [manager.command, manager.package, hashlib.sha256(content).hexdigest()]
    entry = cache.Entry(workspace, inputs, base, [_STORE])

    restored = entry.restore()
    saves = not restored and entry.claim()
    if restored or saves:
        workspace.env |= _store_variables(manager, str(base / _STORE))
    # Scripts must leave no trace in the store: neither as a cached build, nor through a hard link.
    apart = ["--config.side-effects-cache=false", "--config.package-import-method=copy"]
    workspace.install([*manager.command, *(apart if saves and name == "pnpm" else [])], lockfile.parent)
    if saves and (captured := entry.capture()):
        entry.save(captured)


def _store_variables(manager: Manager, store: str) -> dict[str, str]:
    """They stay for the tests, since pnpm refuses a node_modules that came from another store."""
    if manager.command[0] == "pnpm":
        return {"npm_config_store_dir": store, "pnpm_config_store_dir": store}
    return {"YARN_GLOBAL_FOLDER": store}
