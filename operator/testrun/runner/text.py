"""Text as users' files hold it, and on its way to the operator or the pod's log."""

import contextlib
import io
import os
import re
from collections.abc import Iterator
from typing import IO

from testrun.runner.protocol import MAX_TEXT_CHARS

STDOUT, STDERR = 1, 2

ANSI = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))?"
_ANSI = re.compile(ANSI)
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_BATCH_BYTES = 64 * 1024


def decoded(content: bytes) -> str:
    """Also as Windows editors save it."""
    encoding = "utf-16" if content.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    return content.decode(encoding, errors="replace").replace("\r\n", "\n")


def in_batches(content: IO[bytes]) -> Iterator[list[bytes]]:
    """Its lines, many at a time. An entry of a zip is slow to read or write line by line."""
    while chunk := content.read(_BATCH_BYTES):
        yield io.BytesIO(chunk + content.readline()).readlines()


def strip_ansi(text: str) -> str:
    return _ANSI.sub("", text)


def clip(text: str, limit: int = MAX_TEXT_CHARS) -> str:
    """At most `limit` characters, none of which UTF-8 or a database would refuse."""
    if len(text) > limit:
        text = text[: limit - 1] + "…"
    return _UNSTORABLE.sub("\ufffd", text)


def tail(output: str, limit: int = 1500) -> str:
    """The end of a command's output as a terminal would show it, from the start of a line where possible."""
    lines = (line.rstrip().rpartition("\r")[2] for line in strip_ansi(output).split("\n"))
    text = "\n".join(line for line in lines if line)
    if len(text) <= limit:
        return text
    text = text[-limit:]
    return text.partition("\n")[2] or text


def echo(stream: int, data: bytes) -> None:
    """Write to the pod's log. All output passes through here, and a log that nobody reads stops nothing."""
    with contextlib.suppress(OSError):
        while data:
            data = data[os.write(stream, data) :]


def log(message: str) -> None:
    echo(STDERR, f"testrun: {message}\n".encode(errors="replace"))
