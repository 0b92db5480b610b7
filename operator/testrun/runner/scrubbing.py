"""Redacts files, and the files inside them: traces, blobs that hold traces, and the HTML report's embedded data."""

import base64
import contextlib
import gzip
import io
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO, cast

from testrun.runner import documents
from testrun.runner.redaction import Redactor, Stream

_ZIP, _GZIP = b"PK\x03\x04", b"\x1f\x8b"
_PIXELS = (b"\x89PNG", b"\xff\xd8\xff", b"\x1aE\xdf\xa3", b"GIF8", b"RIFF", b"wOF")  # and fonts
_JSON_LINES = (".jsonl", ".network", ".trace")
_JSON = (".har", ".json", ".stacks")
_EMBEDDED = re.compile(rb"(data:application/zip;base64,)([A-Za-z0-9+/=]{20,})")

_DEEPEST = 5
_CHUNK_BYTES = 1024 * 1024
_MOST_LEARNED = 200  # from one file; each costs a search through all of it


class UnreadableError(Exception):
    """What cannot be read cannot be redacted, and so must not be stored."""


@contextlib.contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise UnreadableError(f"it cannot be redacted: {error}") from None


def _start(content: IO[bytes]) -> bytes:
    start = content.read(4)
    content.seek(0)
    return start


@contextlib.contextmanager
def _archive(content: IO[bytes], depth: int) -> Iterator[zipfile.ZipFile]:
    if depth >= _DEEPEST:
        raise ValueError(f"archives are nested more than {_DEEPEST} deep")
    with contextlib.ExitStack() as stack:
        if depth:  # seeking backwards in an entry unpacks it again from its start
            shutil.copyfileobj(content, copy := stack.enter_context(tempfile.TemporaryFile()))
            content = copy
        yield stack.enter_context(zipfile.ZipFile(content))


def _credentials(name: str, content: IO[bytes], depth: int) -> Iterator[str]:
    if _start(content) == _ZIP:
        with _archive(content, depth) as archive:
            for entry in archive.namelist():
                if entry.endswith((".zip", ".har", *_JSON_LINES)):
                    with contextlib.suppress(UnreadableError), _readable(), archive.open(entry) as inner:
                        yield from _credentials(entry, inner, depth + 1)
    elif name.endswith(_JSON_LINES + _JSON):
        for document in content if name.endswith(_JSON_LINES) else [content.read()]:
            yield from documents.credentials(document)


def _learn(name: str, content: IO[bytes], redactor: Redactor, depth: int) -> Redactor:
    found = dict.fromkeys(_credentials(name, content, depth))
    content.seek(0)
    return redactor.plus(islice(found, _MOST_LEARNED)) if found else redactor


def learn(file: Path, redactor: Redactor) -> Redactor:
    """With the credentials that a trace shows being sent."""
    with contextlib.suppress(UnreadableError), _readable(), file.open("rb") as content:
        return _learn(file.name, content, redactor, 0)
    return redactor


def _copy(name: str, content: IO[bytes], target: IO[bytes], redactor: Redactor, depth: int) -> None:
    start = _start(content)
    if start == _ZIP:
        _copy_archive(content, target, _learn(name, content, redactor, depth), depth)
    elif start.startswith(_GZIP) and depth < _DEEPEST:
        with gzip.GzipFile(fileobj=content) as inner, gzip.GzipFile("", "wb", 1, target) as packed:
            _copy(name.removesuffix(".gz"), cast(IO[bytes], inner), cast(IO[bytes], packed), redactor, depth + 1)
    elif start.startswith(_PIXELS):
        shutil.copyfileobj(content, target)
    elif name.endswith(_JSON):
        target.write(documents.redact(content.read(), redactor))
    elif name.endswith(_JSON_LINES):
        lines = documents.with_whole_output(content)
        while batch := list(islice(lines, 1000)):
            quick = redactor.within(b"".join(batch))
            target.writelines(documents.redact(line, redactor, quick) for line in batch)
    else:
        stream = Stream(redactor)
        while chunk := content.read(_CHUNK_BYTES):
            target.write(stream.feed(chunk))
        target.write(stream.flush())


def _copy_archive(content: IO[bytes], target: IO[bytes], redactor: Redactor, depth: int) -> None:
    with _archive(content, depth) as archive, tempfile.TemporaryFile() as packed:
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as copy:
            for entry in archive.infolist():
                with (
                    archive.open(entry) as inner,
                    copy.open(redactor.text(entry.filename), "w", force_zip64=entry.file_size > 1024**3) as to,
                    # An attachment that cannot be read ends where that shows, rather than cost the whole report.
                    contextlib.suppress(UnreadableError),
                    _readable(),
                ):
                    _copy(entry.filename, inner, to, redactor, depth + 1)
        packed.seek(0)
        shutil.copyfileobj(packed, target)


def scrub(file: Path, target: Path, redactor: Redactor) -> Path:
    """Writes a redacted copy. Raises UnreadableError."""
    with _readable(), file.open("rb") as content, target.open("wb") as copy:
        own = _learn(file.name, content, redactor, 0) if file.name.endswith(_JSON) else redactor
        _copy(file.name, content, copy, own, 0)
    return target


def scrub_report(index: Path, redactor: Redactor) -> None:
    """Its blobs were clean, but the report also quotes the tests' source. The rest of the page is Playwright's."""

    def embedded(found: re.Match[bytes]) -> bytes:
        _copy_archive(io.BytesIO(base64.b64decode(found[2])), copy := io.BytesIO(), redactor, 0)
        return found[1] + base64.b64encode(copy.getvalue())

    with _readable():
        index.write_bytes(_EMBEDDED.sub(embedded, index.read_bytes()))
