"""The files of a source tree: not those that .gitignore names, and never through a link."""

# A Path for each of so many files would cost more than reading them.
# ruff: noqa: PTH123

import contextlib
import os
import posixpath
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from pathspec import GitIgnoreSpec
from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from testrun.runner.text import decoded

MAX_FILE_BYTES = 1024 * 1024
_NEVER = {".git", "node_modules", "__pycache__", ".venv", "site-packages", ".next", ".nuxt", ".svelte-kit", ".astro"}
_REPORT_FOLDERS = ("coverage", ".nyc_output")

_Rules = list[tuple[int, GitIgnoreSpec]]  # each with the length of its folder's path, the innermost first


def suffix(path: str) -> str:
    return posixpath.splitext(path)[1].lower()


def name(path: str) -> str:
    return path.rpartition("/")[2]


def folder(path: str) -> str:
    return path.rpartition("/")[0]


def join(*parts: str) -> str:
    path = posixpath.normpath("/".join(filter(None, parts)))
    return "" if path == "." else path


def ancestors(path: str) -> Iterator[str]:
    """The nearest first, down to the root, which is empty."""
    while path:
        yield (path := folder(path))


def _rules_of(place: Path) -> _Rules:
    file, patterns = place / ".gitignore", []
    if file.is_symlink() or not file.is_file():
        return []
    for line in decoded(file.read_bytes()).split("\n"):
        with contextlib.suppress(ValueError):  # git skips such a line too
            if (pattern := GitIgnoreSpecPattern(line)).include is not None:
                patterns.append(pattern)
    return [(len(str(place).rstrip("/")) + 1, GitIgnoreSpec(patterns))] if patterns else []


def _inherited(root: Path) -> _Rules:
    """Those between the repository's root and this folder, unless they ignore all of it."""
    places = [root, *root.parents]
    top = next((index for index, place in enumerate(places) if (place / ".git").exists()), 0)
    rules = [rule for place in places[1 : top + 1] for rule in _rules_of(place)]
    return [] if _is_ignored(f"{root}/", rules) else rules


def _is_ignored(path: str, rules: _Rules) -> bool:
    for cut, spec in rules:
        if (ignored := spec.check_file(path[cut:].encode(errors="replace").decode()).include) is not None:
            return ignored
    return False


class Tree:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.files: list[str] = []
        self.ignored: list[str] = []  # coverage reports and environment files are usually among them
        self.warnings: dict[str, str] = {}
        self._walk()
        self.files.sort()
        self._known = set(self.files)
        self._by_suffix: dict[str, list[str]] = defaultdict(list)
        for file in self.files:
            self._by_suffix[suffix(file)].append(file)

    def _walk(self) -> None:
        pending: list[tuple[str, _Rules | None]] = [("", _inherited(self.root))]  # None: the folder is ignored
        while pending:
            prefix, rules = pending.pop()
            try:
                entries = list(os.scandir(f"{self.root}/{prefix}"))
                names = {entry.name for entry in entries}
                if rules is not None and ".gitignore" in names:
                    rules = _rules_of(self.root / prefix) + rules
            except OSError as error:
                self.warnings[prefix or "."] = error.strerror or "unreadable"
                continue
            for entry in () if "pyvenv.cfg" in names else entries:
                path = prefix + entry.name
                if entry.name in _NEVER or not entry.name.isprintable():
                    continue
                if entry.is_file(follow_symlinks=False):
                    (self.ignored if rules is None or _is_ignored(entry.path, rules) else self.files).append(path)
                elif entry.is_dir(follow_symlinks=False):
                    if rules is not None and not _is_ignored(f"{entry.path}/", rules):
                        pending.append((f"{path}/", rules))
                    elif rules is None or entry.name in _REPORT_FOLDERS:
                        pending.append((f"{path}/", None))

    def __contains__(self, path: str) -> bool:
        return path in self._known

    def ending_in(self, *suffixes: str) -> list[str]:
        return sorted(file for each in suffixes for file in self._by_suffix.get(each, ()))

    def read(self, path: str, limit: int = MAX_FILE_BYTES) -> str:
        """`path` is one of `files` or `ignored`. Empty, with a warning, if it cannot be read."""
        try:
            with open(os.open(f"{self.root}/{path}", os.O_RDONLY | os.O_NOFOLLOW), "rb", buffering=0) as file:
                if os.fstat(file.fileno()).st_size <= limit:
                    return decoded(file.readall())
            self.warnings[path] = f"larger than {limit // 1024**2} MiB"
        except OSError as error:
            self.warnings[path] = error.strerror or "unreadable"
        return ""
