"""Reads a listing's tests from its file, a piece at a time."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import IO

from pydantic import TypeAdapter, ValidationError

from testrun.core.planning import Tests
from testrun.runner.protocol import Listed, Listing

_LISTING, _LISTED = TypeAdapter(Listing), TypeAdapter(list[Listed])
_PIECE_BYTES = 128 * 1024

# These only find where to cut. pydantic still reads every byte, so a wrong cut cannot pass for a listing.
_FLAT = rb'(?:[^"{}\[\]]++|"(?:[^"\\]++|\\.)*+")'
_OPENING = re.compile(rb'\s*+\{%s*?"tests"\s*+:\s*+\[' % _FLAT)
_FOLLOWED_TESTS = re.compile(rb"(?:\s*+\{%s*+\}\s*+,(?=\s*+\{))+" % _FLAT)


def _at(file: IO[bytes], start: int, size: int = -1) -> bytes:
    file.seek(start)
    return file.read(size)


def _parsed(piece: bytes) -> list[Listed]:
    return _LISTED.validate_json(b"[%s]" % piece.removesuffix(b","))


@dataclass(frozen=True)
class _InFile:
    file: IO[bytes]
    pieces: list[range]
    last: list[Listed]
    count: int

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Listed]:
        for piece in self.pieces:
            yield from _parsed(_at(self.file, piece.start, len(piece)))
        yield from self.last


def _cut(file: IO[bytes], opening: bytes) -> tuple[Listing, Tests]:
    start, pieces, count = len(opening), [], 0
    while found := _FOLLOWED_TESTS.match(_at(file, start, _PIECE_BYTES)):
        count += len(_parsed(found[0]))
        pieces.append(range(start, start := start + found.end()))
    rest = _LISTING.validate_json(opening + _at(file, start))
    return replace(rest, tests=[]), _InFile(file, pieces, rest.tests, count + len(rest.tests))


def read(file: IO[bytes]) -> tuple[Listing, Tests]:
    """The listing without its tests, and those, for as long as the file is open. Raises ValidationError."""
    if opening := _OPENING.match(_at(file, 0, _PIECE_BYTES)):
        with suppress(ValidationError):  # the error is to name its place in the whole
            return _cut(file, opening[0])
    whole = _LISTING.validate_json(_at(file, 0))
    return replace(whole, tests=[]), whole.tests
