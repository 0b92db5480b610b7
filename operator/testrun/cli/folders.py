"""Where a run's reports go on this computer."""

import os
import shutil
from pathlib import Path

from testrun.cli.exits import CommandError
from testrun.core import reports
from testrun.runner import protocol

KEPT = 20
LOGS = "logs"
_FOLDERS = (protocol.HTML_REPORT, protocol.ATTACHMENTS, protocol.BLOBS, LOGS)
_FILES = (reports.JSON, reports.JUNIT, reports.TEXT, reports.EVIDENCE, protocol.PLAYWRIGHT_JSON)
_MARK = ".testrun"


def cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "testrun", "reports")


def _reports_in(folder: Path) -> set[str]:
    paths = (path for name in (*_FILES, *_FOLDERS) for path in (folder / name, *(folder / name).rglob("*")))
    return {str(path.relative_to(folder)) for path in paths if path.is_symlink() or path.is_file()}


def claim(folder: Path) -> None:
    """Records the reports that were just written, which are all that a later run may replace."""
    (folder / _MARK).write_bytes(os.fsencode("\0".join(_reports_in(folder))))


def for_reports(chosen: Path | None, name: str) -> Path:
    """With no earlier run's reports in it, which could be taken for this one's."""
    folder = chosen.absolute() if chosen else cache() / name
    try:
        mark, found = folder / _MARK, _reports_in(folder)
        written = set(os.fsdecode(mark.read_bytes()).split("\0")) if mark.exists() else set()
        if theirs := sorted(found - written):
            raise CommandError(f"{folder} has {theirs[0]}, which testrun did not write. Choose another folder.")
        folder.mkdir(parents=True, exist_ok=True)
        for each in _FILES:
            (folder / each).unlink(missing_ok=True)
        for each in _FOLDERS:
            shutil.rmtree(folder / each, ignore_errors=True)
        claim(folder)
    except OSError as error:
        raise CommandError(f"The reports cannot go to {folder}: {error.strerror}.") from None
    if not chosen:
        for mark in sorted(cache().glob(f"*/{_MARK}"), key=lambda mark: mark.stat().st_mtime)[:-KEPT]:
            shutil.rmtree(mark.parent, ignore_errors=True)
    return folder


def place(folder: Path, path: str) -> Path:
    """Test code chose the path, so it is held to those that `for_reports` has cleared."""
    parts = path.split("/")
    if ".." in parts or not (path in _FILES or parts[0] in _FOLDERS):
        raise PermissionError(0, f"the run has a file at {path!r}, which is no place for a report")
    return folder / path
