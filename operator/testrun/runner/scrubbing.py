"""Redacts files, and the files inside them: traces, blobs that hold traces, and the HTML report's embedded data."""

import base64
import contextlib
import gzip
import io
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import IO, cast

from testrun.runner import documents
from testrun.runner.redaction import Redactor, Stream
from testrun.runner.text import in_batches

_ZIP, _GZIP = b"PK\x03\x04", b"\x1f\x8b"
_PIXELS = (b"\x89PNG", b"\xff\xd8\xff", b"\x1aE\xdf\xa3", b"GIF8", b"RIFF", b"wOF")  # and fonts
_JSON_LINES = (".jsonl", ".network", ".trace")
_JSON = (".har", ".json", ".stacks")
_RECORDS = re.compile(r"[^/]*\.trace|report[^/]*\.jsonl")  # Playwright's, in a trace or a blob
_EMBEDDED = re.compile(rb"(data:application/zip;base64,)([A-Za-z0-9+/=]{20,})")

_DEEPEST = 5
_CHUNK_BYTES = 1024 * 1024
# Each credential that is learned costs a search through the whole file.
_MOST_FROM_ONE_LOG = 100
_MOST_FROM_ONE_BLOB = 2000


class UnreadableError(Exception):
    """What cannot be read cannot be redacted, and so must not be stored."""


@contextlib.contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # tests attach anything, and each decoder has errors of its own
        raise UnreadableError(f"it cannot be redacted: {error}") from None


def _start(content: IO[bytes]) -> bytes:
    start = content.read(1024)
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
    if _start(content).startswith(_ZIP):
        with _archive(content, depth) as archive:
            for entry in archive.namelist():
                if entry.endswith((".zip", ".har", *_JSON_LINES)):
                    with contextlib.suppress(UnreadableError), _readable(), archive.open(entry) as inner:
                        yield from _credentials(entry, inner, depth + 1)
    elif name.endswith(_JSON_LINES + _JSON):
        batches = in_batches(content) if name.endswith(_JSON_LINES) else [[content.read()]]
        found = map(documents.credentials_in_lines, batches)
        yield from islice(dict.fromkeys(chain.from_iterable(found)), _MOST_FROM_ONE_LOG)


def _learned(name: str, content: IO[bytes], depth: int) -> list[str]:
    found = list(dict.fromkeys(_credentials(name, content, depth)))[:_MOST_FROM_ONE_BLOB]
    content.seek(0)
    return found


def learn(file: Path, redactor: Redactor) -> Redactor:
    """With the credentials that a trace shows being sent."""
    with contextlib.suppress(UnreadableError), _readable(), file.open("rb") as content:
        return redactor.plus(_learned(file.name, content, 0))
    return redactor


@dataclass(frozen=True)
class _Copier:
    given: Redactor
    redactor: Redactor  # with what the archive around this file showed
    depth: int = 0

    def _knowing(self, name: str, content: IO[bytes]) -> "_Copier":
        """A trace in a blob needs its own credentials, not those of all the others."""
        learned = _learned(name, content, self.depth)
        return replace(self, redactor=self.given.plus(learned)) if learned else self

    @property
    def _deeper(self) -> "_Copier":
        if self.depth >= _DEEPEST:
            raise ValueError(f"files are nested more than {_DEEPEST} deep")
        return replace(self, depth=self.depth + 1)

    def copy(self, name: str, content: IO[bytes], target: IO[bytes], *, playwrights: bool = False) -> None:
        start = _start(content)
        if "." not in name and start.lstrip()[:1] in (b"{", b"["):  # within a trace, an attachment has no extension
            name += ".json"
        if start.startswith(_ZIP):
            self._knowing(name, content)._archive(content, target)
        elif start.startswith(_GZIP):
            with gzip.GzipFile(fileobj=content) as inner, gzip.GzipFile("", "wb", 1, target) as packed:
                self._deeper.copy(name.removesuffix(".gz"), cast(IO[bytes], inner), cast(IO[bytes], packed))
        elif start.startswith(_PIXELS):
            shutil.copyfileobj(content, target)
        elif name.endswith(_JSON):
            redactor = self.redactor.plus(_learned(name, content, self.depth))
            target.write(documents.Editor(redactor, self.body, playwrights).redact([content.read()]))
        elif name.endswith(_JSON_LINES):
            editor = documents.Editor(self.redactor, self.body, playwrights)
            lines: Iterator[bytes] = chain.from_iterable(in_batches(content))
            if playwrights and _RECORDS.fullmatch(name):
                lines = documents.with_whole_output(lines)
            while batch := list(islice(lines, 1000)):
                target.write(editor.redact(batch))
        else:
            stream = Stream(
                self.redactor.for_binary() if b"\0" in start or start.startswith(b"%PDF") else self.redactor
            )
            while chunk := content.read(_CHUNK_BYTES):
                target.write(stream.feed(chunk))
            target.write(stream.flush())

    def body(self, data: bytes) -> bytes:
        """A file that lies within another as base64. One that cannot be read ends where that shows."""
        copy = io.BytesIO()
        with contextlib.suppress(UnreadableError), _readable():
            self._deeper.copy("", io.BytesIO(data), copy)
        return copy.getvalue()

    def _archive(self, content: IO[bytes], target: IO[bytes]) -> None:
        with _archive(content, self.depth) as archive, tempfile.TemporaryFile() as packed:
            with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as copy:
                for entry in archive.infolist():
                    name, large = entry.filename, entry.file_size > 1024**3
                    with (
                        archive.open(entry) as inner,
                        copy.open(self.given.text(name), "w", force_zip64=large) as to,
                        # An attachment that cannot be read ends where that shows, rather than cost the whole report.
                        contextlib.suppress(UnreadableError),
                        _readable(),
                    ):
                        # Playwright keeps what pages and tests produced in folders.
                        self._deeper.copy(name, inner, to, playwrights="/" not in name)
            packed.seek(0)
            shutil.copyfileobj(packed, target)


def scrub(file: Path, target: Path, redactor: Redactor, *, playwrights: bool = False) -> Path:
    """Writes a redacted copy. Raises UnreadableError."""
    with _readable(), file.open("rb") as content, target.open("wb") as copy:
        _Copier(redactor, redactor).copy(file.name, content, copy, playwrights=playwrights)
    return target


def scrub_report(index: Path, redactor: Redactor) -> None:
    """Its blobs were clean, but the report also quotes the tests' source. The rest of the page is Playwright's."""

    def embedded(found: re.Match[bytes]) -> bytes:
        _Copier(redactor, redactor).copy("", io.BytesIO(base64.b64decode(found[2])), copy := io.BytesIO())
        return found[1] + base64.b64encode(copy.getvalue())

    with _readable():
        index.write_bytes(_EMBEDDED.sub(embedded, index.read_bytes()))
