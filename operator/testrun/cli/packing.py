"""A working copy as the archive that `testrun run` uploads."""

import os
import stat
import tarfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from testrun.cli import checkout
from testrun.cli.exits import CommandError
from testrun.cli.output import size
from testrun.core import envfiles
from testrun.core.text import some
from testrun.runner import protocol


@dataclass
class Packed:
    files: int = 0
    env_files: list[str] = field(default_factory=list)  # these two were left out
    outside_links: list[str] = field(default_factory=list)


def pack(folder: Path, archive: Path) -> Packed:
    """`folder` is a real path."""
    try:
        return _pack(folder, archive)
    except OSError as error:
        raise CommandError(f"{error.filename or folder} cannot be packed: {error.strerror or error}.") from None


def _pack(folder: Path, archive: Path) -> Packed:
    packed, entries = Packed(), []
    for path in checkout.files(folder):
        entry, found = tarfile.TarInfo(path.relative_to(folder).as_posix()), path.lstat()
        entry.mtime, entry.mode = int(found.st_mtime), 0o755 if found.st_mode & stat.S_IXUSR else 0o644
        if envfiles.is_one(entry.name) and not envfiles.is_example(entry.name):
            packed.env_files.append(entry.name)
            continue
        if not path.is_symlink():
            entry.size = found.st_size
        elif (target := Path(os.path.realpath(path))).is_relative_to(folder):
            entry.type, entry.linkname = tarfile.SYMTYPE, os.path.relpath(target, path.parent)
        else:
            packed.outside_links.append(entry.name)
            continue
        entries.append(entry)
    if not entries:
        raise CommandError(
            f"{folder} has no files but ignored ones. If its repository ignores it, `git init` there to upload it."
        )
    if len(entries) > protocol.MAX_UPLOAD_ENTRIES:
        raise _too_large(f"{protocol.MAX_UPLOAD_ENTRIES} files", entries)
    if sum(entry.size for entry in entries) > protocol.MAX_UPLOAD_UNPACKED_BYTES:
        raise _too_large(size(protocol.MAX_UPLOAD_UNPACKED_BYTES), entries)

    with tarfile.open(archive, "w:gz", compresslevel=3) as tar:
        for entry in entries:
            if entry.issym():
                tar.addfile(entry)
                continue
            with (folder / entry.name).open("rb") as content:
                tar.addfile(entry, content)
    if archive.stat().st_size > protocol.MAX_UPLOAD_BYTES:
        raise _too_large(f"{size(protocol.MAX_UPLOAD_BYTES)} when packed", entries)
    packed.files = len(entries)
    return packed


def _too_large(limit: str, entries: list[tarfile.TarInfo]) -> CommandError:
    sizes: Counter[str] = Counter()
    for entry in entries:
        sizes[entry.name.partition("/")[0]] += entry.size
    largest = [f"{name} ({size(total)})" for name, total in sizes.most_common(3)]
    advice = "Ignore what the tests do not need, name a smaller folder, or use --git"
    return CommandError(
        f"An upload may have at most {limit}. The largest parts are {some(largest, len(largest))}. {advice}."
    )
