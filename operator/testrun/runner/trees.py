"""Packs folders into a stream, and back. tarfile would take three times as long over a node_modules."""

# A Path for each of so many files would cost more than the rest of the work in Python.
# ruff: noqa: PTH102, PTH115, PTH211

import io
import os
import stat
import struct
from collections.abc import Collection
from pathlib import Path
from typing import BinaryIO

from testrun.runner import zstd

_HEADER = struct.Struct("<HHQ")  # the mode, then the lengths of the path and the content that follow; zeros end it
_MAX_LINK_BYTES = 4096
_MAX_TREE_BYTES, _ENTRY_BYTES = 20 * 1024**3, 4096  # even an empty file or folder takes room


def pack(base: Path, roots: Collection[str], target: BinaryIO) -> None:
    """`roots` are folders under `base`. One that does not exist is left out."""
    prefix = os.fsencode(base) + b"/"
    with io.BufferedWriter(zstd.Writer(target), zstd.BLOCK_BYTES) as stream:

        def add(mode: int, path: bytes, size: int = 0) -> None:
            name = path[len(prefix) :]
            stream.write(_HEADER.pack(mode, len(name), size) + name)

        folders = [prefix + os.fsencode(root) for root in roots if (base / root).is_dir()]
        for folder in folders:
            add(os.lstat(folder).st_mode, folder)
            for entry in list(os.scandir(folder)):
                if entry.is_symlink():
                    add(stat.S_IFLNK, entry.path, len(link := os.readlink(entry.path)))
                    stream.write(link)
                elif entry.is_dir():
                    folders.append(entry.path)
                else:
                    file = os.open(entry.path, os.O_RDONLY | os.O_NONBLOCK)
                    try:
                        found = os.fstat(file)
                        add(found.st_mode, entry.path, left := found.st_size)
                        while left:
                            if not (data := os.read(file, min(left, zstd.BLOCK_BYTES))):
                                raise OSError(f"{os.fsdecode(entry.path)} shrank")
                            left -= stream.write(data)
                    finally:
                        os.close(file)
        stream.write(bytes(_HEADER.size))


def unpack(source: BinaryIO, base: Path, roots: Collection[str]) -> None:
    """Makes `roots`, and then writes only new names in folders that it has made, so no path or link leads it out."""
    read, prefix = io.BufferedReader(zstd.Reader(source), zstd.BLOCK_BYTES).read, os.fsencode(base) + b"/"
    tops, made, room = set(map(os.fsencode, roots)), set(), _MAX_TREE_BYTES
    while True:
        mode, length, size = _HEADER.unpack(read(_HEADER.size))
        if not mode:
            return
        if (room := room - size - _ENTRY_BYTES) < 0:
            raise zstd.DamagedError(f"it unpacks to more than {_MAX_TREE_BYTES} bytes")
        name = read(length)
        if b"\0" in name or not (name.rpartition(b"/")[0] in made or (name in tops and stat.S_ISDIR(mode))):
            raise zstd.DamagedError("it has a path outside its folders")
        if stat.S_ISREG(mode):
            file = os.open(prefix + name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode & 0o777)
            try:
                while size:
                    size -= len(data := read(min(size, zstd.BLOCK_BYTES)))
                    while data:
                        data = data[os.write(file, data) :]
            finally:
                os.close(file)
        elif stat.S_ISDIR(mode):
            os.mkdir(prefix + name, mode & 0o777 | 0o700)
            made.add(name)
        elif stat.S_ISLNK(mode) and size < _MAX_LINK_BYTES and b"\0" not in (link := read(size)):
            os.symlink(link, prefix + name)
        else:
            raise zstd.DamagedError("it holds something that is no file, folder or link")
