"""Installs a Node.js suite's dependencies."""

import re
from pathlib import Path

from testrun.runner import lockfiles, packages, source, versions
from testrun.runner.problems import ProblemError
from testrun.runner.protocol import Wanted
from testrun.runner.text import log
from testrun.runner.workspace import Workspace


def prepare(workspace: Workspace) -> packages.Playwright | None:
    """The Playwright that the working directory then has."""
    install, working_dir = workspace.assignment.install, workspace.source.working_dir
    # As `npx` would, so that a command in spec.install or webServer can name the project's own tools.
    workspace.extend_path([folder / "node_modules" / ".bin" for folder in source.lineage(working_dir)])
    if install == "auto":
        _install_automatically(workspace)
    elif install != "none":
        workspace.install(["sh", "-c", install], working_dir)

    playwright = _playwright(workspace)
    if playwright and (
        problem := versions.mismatch(playwright.version, versions.browsers_of(playwright.core), workspace.image())
    ):
        raise ProblemError(problem.reason, problem.message, Wanted("playwright", playwright.version))
    return playwright


def _install_automatically(workspace: Workspace) -> None:
    if workspace.assignment.source in ("image", "local") and _playwright(workspace):
        return
    folders = workspace.source.folders()
    locked = next((folder for folder in folders if _lockfiles(folder)), None)
    package = packages.nearest_package(folders)
    if locked:
        _install_locked(workspace, locked)
    # A package below the lockfile need not be one of its workspaces.
    if package and (not locked or (package != locked and not _playwright(workspace))):
        workspace.install(["npm", "install", *lockfiles.NPM_FLAGS], package)
    if not locked and not _playwright(workspace):
        wanted = f"@playwright/test@{workspace.image().version or 'latest'}"
        folder = package or workspace.source.root
        workspace.install(["npm", "install", "--no-save", f"--prefix={folder}", *lockfiles.NPM_FLAGS, wanted], folder)


def _install_locked(workspace: Workspace, folder: Path) -> None:
    from testrun.runner import cache  # every pod compiles what it imports

    declared = packages.read_object(folder / "package.json").get("packageManager", "")
    manager = lockfiles.choose(_lockfiles(folder), str(declared))
    workspace.env.update(manager.env)
    name = manager.command[0]
    if manager.package and not (
        workspace.has(name) and re.fullmatch(manager.accepts, workspace.run([name, "--version"], folder).stdout.strip())
    ):
        # npx reads the project's .npmrc. --force overrides a devEngines rule against npm, which installs nothing.
        fetch = ["npx", "--yes", "--force", f"--package={manager.package}", "--call", f"command -v {name}"]
        program = workspace.install(fetch, folder).stdout.strip().rpartition("\n")[2]
        workspace.extend_path([Path(program).parent])
    if cache.is_on(workspace):
        try:
            _install_cached(workspace, manager, folder)
            return
        except cache.UncachableError as error:
            log(f"Cache: not used, as {error}.")
    workspace.install(manager.command, folder)


def _install_cached(workspace: Workspace, manager: lockfiles.Manager, folder: Path) -> None:
    from testrun.runner import npmcache, storecache

    name = manager.command[0]
    if name == "npm":
        npmcache.install(workspace, manager.command, folder)
    else:
        (lockfile,) = (file for file, owner in lockfiles.LOCKFILES.items() if owner == name)
        storecache.install(workspace, manager, folder / lockfile)


def _playwright(workspace: Workspace) -> packages.Playwright | None:
    return packages.find_playwright(workspace.source.working_dir, workspace.env.get("NODE_PATH", ""))


def _lockfiles(folder: Path) -> dict[str, str]:
    found = {}
    for name in lockfiles.LOCKFILES:
        if (folder / name).is_file():
            with (folder / name).open(encoding="utf-8", errors="replace") as file:
                found[name] = file.read(1000)
    return found
