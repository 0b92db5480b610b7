"""`npm ci` in two steps: unpacking, which the cache can stand in for, and install scripts, which run every time."""

import contextlib
import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from testrun.runner import cache, lockfiles, npmlocks, packages
from testrun.runner.cache import UncachableError
from testrun.runner.problems import ProblemError
from testrun.runner.text import log
from testrun.runner.workspace import Workspace

_LOCKFILES = [name for name, manager in lockfiles.LOCKFILES.items() if manager == "npm"]
_HIDDEN_LOCKFILE = "node_modules/.package-lock.json"
_LINK_EVENTS = {"preinstall", "install", "postinstall", "prepare"}
# Before npm 11, --ignore-scripts still runs a workspace's `prepare`.
_NO_SCRIPTS = ("--ignore-scripts", "--script-shell=true")


def install(workspace: Workspace, command: Sequence[str], folder: Path) -> None:
    """Raises UncachableError before it has done anything."""
    if not _Install(workspace, command, folder).run():
        workspace.install(command, folder)


class _Install:
    def __init__(self, workspace: Workspace, command: Sequence[str], folder: Path) -> None:
        self._workspace, self._command, self._folder = workspace, command, folder
        locks = [folder / name for name in _LOCKFILES if (folder / name).is_file()]
        if len(locks) > 1:
            raise UncachableError("npm has two lockfiles here")
        if unusual := [*folder.glob("binding.gyp"), *folder.glob(".npm-extension*")]:
            raise UncachableError(f"the project has a {unusual[0].name}")
        self._layout = layout = npmlocks.layout(packages.read_object(locks[0]))
        package, settings = packages.read_object(folder / "package.json"), self._settings()
        self._root_scripts = npmlocks.root_scripts(package, settings)

        # `npm ci` fails on a workspace that the lockfile lacks, so each that could be one counts.
        members = _package_folders(folder) if package.get("workspaces") else [folder]
        manifests = [each / "package.json" for each in (*members, *(folder / link for link in layout.links.values()))]
        files = [*locks, *manifests, *(folder / tarball for tarball in layout.tarballs)]
        inputs = {
            "command": command,
            "settings": settings,
            "node": _stamp(shutil.which("node", path=workspace.env["PATH"])),
            "files": {os.path.relpath(file, folder): _digest(file) for file in files},
        }
        self._entry = cache.Entry(workspace, inputs, folder, layout.roots)

    def run(self) -> bool:
        """False when the plain command is still to run."""
        entry, captured = self._entry, None
        if not entry.restore():
            if not entry.claim():
                return False
            self._workspace.install([*self._command, *_NO_SCRIPTS], self._folder)
            if self._holds_secret():
                log("Cache: not saved, as a package's address has a credential or a Secret's value in it.")
            else:
                captured = entry.capture()
        with contextlib.suppress(FileNotFoundError):
            os.utime(self._folder / _HIDDEN_LOCKFILE)  # npm trusts it only if no folder is newer

        try:
            if places := self._to_build():
                self._unlink_programs(places)
                self._npm(["rebuild", *(f"./{place}" for place in places)], shown="npm rebuild")
        except ProblemError:
            log("An install script failed. `npm ci` decides whether that matters: the package may be optional.")
            entry.remove_folders()
            return False
        for name in self._root_scripts:
            self._npm(["run", name], shown=f"npm run {name}")
        if captured:
            entry.save(captured)
        return True

    def _npm(self, arguments: Sequence[str], shown: str) -> None:
        self._workspace.install(["npm", *arguments, *lockfiles.NPM_FLAGS], self._folder, shown)

    def _settings(self) -> dict[str, Any]:
        """From every .npmrc and variable. npm leaves out the tokens, so a new one keeps the entry."""
        finished = self._workspace.run(["npm", "config", "list", "--json"], self._folder)
        with contextlib.suppress(ValueError):
            if not finished.code and isinstance(settings := json.loads(finished.stdout), dict):
                return settings
        raise UncachableError("npm does not list its settings")

    def _holds_secret(self) -> bool:
        file = self._folder / _HIDDEN_LOCKFILE
        content = file.read_bytes() if file.is_file() else b""
        return cache.shows_secret(self._workspace, re.findall(rb'"resolved": *"(.*)"', content))

    def _to_build(self) -> list[str]:
        """Each by its path: with none, `npm rebuild` runs the root's scripts too, and before their turn."""
        folder, layout = self._folder, self._layout
        places = [place for place, scripted in layout.unpacked.items() if scripted or _has_gyp(folder, place)]
        for place in layout.links:
            package = packages.read_object(folder / place / "package.json")
            # Linking a program also changes its file in the source.
            has_programs = "bin" in package or "directories" in package
            if has_programs or npmlocks.scripts_of(package) & _LINK_EVENTS or _has_gyp(folder, place):
                places.append(place)
        if not (places := [place for place in places if (folder / place).exists()]):
            return []
        return sorted({*places, *layout.with_programs})  # of two programs with one name, the same one must win

    def _unlink_programs(self, places: Sequence[str]) -> None:
        """npm links them between the scripts, and passes over one that is linked already."""
        owners = tuple(f"{self._folder / place}/" for place in places)
        for store in {place.rpartition("node_modules/")[0] for place in places}:
            for link in (self._folder / store).glob("node_modules/.bin/*"):
                if link.is_symlink() and os.path.normpath(link.parent / link.readlink()).startswith(owners):
                    link.unlink()


def _has_gyp(folder: Path, place: str) -> bool:
    return (folder / place / "binding.gyp").exists()


def _package_folders(top: Path) -> Iterator[Path]:
    for folder, folders, files in os.walk(top):
        folders[:] = [name for name in folders if name not in ("node_modules", ".git")]
        if "package.json" in files:
            yield Path(folder)


def _digest(file: Path) -> str:
    try:
        return hashlib.sha256(file.read_bytes()).hexdigest()
    except (OSError, ValueError):
        raise UncachableError(f"{file} cannot be read") from None


def _stamp(program: str | None) -> list[int]:
    """An image's tag can move to another Node.js, for which npm picks other optional packages."""
    found = Path(program).stat() if program else None
    return [found.st_size, found.st_mtime_ns] if found else []
