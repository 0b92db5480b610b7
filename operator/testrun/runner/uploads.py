"""Reads an uploaded working copy. The operator checks it by the same rules by which the runner unpacks it."""

import gzip
import hashlib
import shutil
import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from testrun.runner import protocol

_CHUNK_BYTES = 256 * 1024
_MAX_HEADER_BYTES = 16 * 1024  # of one entry
_MAX_PATH_BYTES, _MAX_NAME_BYTES = 1024, 255


class InvalidUploadError(Exception):
    pass


class TooLargeError(InvalidUploadError):
    pass


class _Archive(gzip.GzipFile):
    """tarfile holds all that an entry's headers claim in memory, however much that is."""

    room = _MAX_HEADER_BYTES

    def read(self, size: int | None = -1) -> bytes:
        if size is None or not 0 <= size <= self.room:
            raise InvalidUploadError("an entry's headers are too long")
        self.room -= size
        return super().read(size)


def _key(path: PurePosixPath) -> bytes:
    """The paths themselves could fill the memory."""
    return hashlib.blake2b(str(path).encode(errors="surrogatepass"), digest_size=16).digest()


def _admit(entry: tarfile.TarInfo, kinds: dict[bytes, str]) -> PurePosixPath:
    """Only new names in plain folders, so nothing is ever written through a link."""
    path, shown = PurePosixPath(entry.name), ascii(entry.name[:200])
    if path.is_absolute() or ".." in path.parts or "\0" in entry.name + entry.linkname:
        raise InvalidUploadError(f"{shown} leads outside the folder")
    name, link = (text.encode(errors="replace") for text in (entry.name, entry.linkname))
    if max(len(name), len(link)) > _MAX_PATH_BYTES or max(map(len, name.split(b"/"))) > _MAX_NAME_BYTES:
        raise InvalidUploadError(f"{shown} is too long a path")
    is_copy = entry.islnk() and kinds.get(_key(PurePosixPath(entry.linkname))) == "file"
    is_file = entry.isreg() and not entry.issparse() and entry.size >= 0
    if not (is_file or is_copy or entry.isdir() or (entry.issym() and link)):
        raise InvalidUploadError(f"{shown} is no file, folder or link")
    if any(kinds.setdefault(_key(parent), "folder") != "folder" for parent in path.parents):
        raise InvalidUploadError(f"{shown} lies under a file or a link")
    kind = "folder" if entry.isdir() else "link" if entry.issym() else "file"
    if (key := _key(path)) in kinds and not kinds[key] == kind == "folder":
        raise InvalidUploadError(f"{shown} comes twice")
    kinds[key] = kind
    return path


def _entries(file: Path) -> Iterator[tuple[PurePosixPath, tarfile.TarInfo, Iterator[bytes]]]:
    kinds, sizes, total, count = {_key(PurePosixPath()): "folder"}, dict[bytes, int](), 0, 0
    with _Archive(file) as stream, tarfile.TarFile(fileobj=stream) as tar:

        def content(left: int) -> Iterator[bytes]:
            while left:
                chunk = stream.read1(min(left, _CHUNK_BYTES))
                if not chunk:
                    raise InvalidUploadError("it is cut short")
                left -= len(chunk)
                yield chunk

        while entry := tar.next():
            path, count = _admit(entry, kinds), count + 1
            sizes[_key(path)] = sizes[_key(PurePosixPath(entry.linkname))] if entry.islnk() else max(0, entry.size)
            total += sizes[_key(path)]
            if total > protocol.MAX_UPLOAD_UNPACKED_BYTES:
                raise TooLargeError(f"it unpacks to more than {protocol.MAX_UPLOAD_UNPACKED_BYTES} bytes")
            if max(count, len(kinds) - 1) > protocol.MAX_UPLOAD_ENTRIES:
                raise TooLargeError(f"it has more than {protocol.MAX_UPLOAD_ENTRIES} files and folders")
            yield path, entry, content(entry.size if entry.isreg() else 0)
            # Neither is needed again, and both would grow with the archive.
            tar.members, tar.pax_headers = [], {}  # type: ignore[attr-defined]
            stream.room = _MAX_HEADER_BYTES
        # gzip checks its sum at the end. Only padding may come before that.
        stream.room = _CHUNK_BYTES
        if stream.read(_CHUNK_BYTES).strip(b"\0"):
            raise InvalidUploadError("it has a damaged entry")
    if len(kinds) == 1:
        raise InvalidUploadError("it is empty")


def check(file: Path) -> None:
    """Raises InvalidUploadError."""
    try:
        for _ in _entries(file):
            pass
    except (tarfile.TarError, OSError, EOFError, zlib.error, ValueError) as error:
        raise InvalidUploadError(f"it is not a whole tar.gz ({error})") from None


def unpack(file: Path, root: Path) -> None:
    """Into an empty folder."""
    for path, entry, content in _entries(file):
        target = root / path
        (target if entry.isdir() else target.parent).mkdir(parents=True, exist_ok=True)
        if entry.issym():
            target.symlink_to(entry.linkname)
        elif entry.islnk():
            shutil.copy(root / entry.linkname, target)
        elif entry.isreg():
            with target.open("xb") as copy:
                copy.writelines(content)
            target.chmod(0o755 if entry.mode & 0o100 else 0o644)
