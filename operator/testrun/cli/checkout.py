"""A working copy, as git sees it."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from testrun.cli.exits import CommandError

# Even with no .gitignore. What git tracks under these names stays.
_MADE = ("node_modules", ".venv", "__pycache__", ".pytest_cache", "test-results", "playwright-report", "blob-report")


def _git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    # In a hook, git's variables name the hook's repository.
    env = {
        name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")
    }
    try:
        return subprocess.run(["git", "-C", folder, *arguments], env=env | {"LC_ALL": "C"}, capture_output=True)
    except FileNotFoundError:
        raise CommandError("There is no `git` on the PATH. It is what reads .gitignore, so install it.") from None


def _output(done: subprocess.CompletedProcess[bytes]) -> str:
    if done.returncode:
        raise CommandError(f"git cannot read the folder: {done.stderr.decode(errors='replace').strip()}")
    return os.fsdecode(done.stdout)


def ask(folder: Path, *arguments: str) -> str:
    """Empty if git has no answer."""
    done = _git(folder, *arguments)
    return "" if done.returncode else _output(done).strip()


def root_of(folder: Path) -> Path | None:
    done = _git(folder, "rev-parse", "--show-toplevel")
    return None if b"not a git repository" in done.stderr else Path(_output(done).removesuffix("\n"))


def _listed(folder: Path) -> str:
    listing = ["ls-files", "-z", "--cached", "--others", "--exclude-standard", *(f"--exclude={each}" for each in _MADE)]
    if root_of(folder):
        return _output(_git(folder, *listing))
    with tempfile.TemporaryDirectory() as empty:
        _output(_git(Path(empty), "init", "--quiet", "--bare"))
        return _output(_git(folder, f"--git-dir={empty}", "--work-tree=.", *listing))


def files(folder: Path) -> Iterator[Path]:
    """The files and links that are tracked or not ignored, those of submodules too. `folder` is a real path."""
    for name in sorted(set(_listed(folder).split("\0")) - {"", "./"}):
        path = folder / name
        if path.parent.resolve() != path.parent:
            continue  # a link has taken the place of a tracked folder
        if path.is_symlink() or path.is_file():
            yield path
        elif (path / ".git").exists():
            yield from files(path)
