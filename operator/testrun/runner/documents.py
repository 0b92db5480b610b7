"""Redacts the JSON that traces and reports are made of. Only text changes, so Playwright can still read it."""

import base64
import contextlib
import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from testrun.runner.redaction import MASK, Redactor, tokens_in

_HEADERS = ("authorization", "proxy-authorization", "cookie", "set-cookie")
_STORES = ("cookies", "localStorage")  # lists of names and values
_SIGNS = (b"authorization", b"cookie", b"localstorage", b"httpcredentials", b"\\u001b", b'base64"')
# A word under one of these is part of the format, even if some Secret happens to hold it too.
_STRUCTURAL = {"apiName", "category", "class", "expectedStatus", "method", "name", "outcome", "status", "type"}
_WORD = re.compile(r"_?[A-Za-z][A-Za-z-]{0,23}")
_SHORTEST_LEARNED = 12  # a cookie such as "en-US" is masked where it stands, but not everywhere


def _header(name: str, value: str, hide: Callable[[str], str]) -> str:
    if name.endswith("authorization"):
        scheme, space, credential = value.partition(" ")
        return f"{scheme} {hide(credential)}" if space else hide(value)
    # Of Set-Cookie, only the first pair on each line is the cookie.
    pairs = r"(?m)^([^=;\n]*=)([^;\n]*)" if name == "set-cookie" else r"((?:^|;)[^=;]*=)([^;]*)"
    return re.sub(pairs, lambda pair: pair[1] + hide(pair[2]), value)


def _walk(node: Any, hide: Callable[[str], str], redact: Callable[[str, Any], Any], parent: str = "") -> Any:
    """`hide` gets each credential, and `redact` any other text or integer with its key."""
    if isinstance(node, list):
        return [_walk(item, hide, redact, parent) for item in node]
    if not isinstance(node, dict):
        return redact(parent, node) if isinstance(node, str | int) else node
    walked = {}
    for key, value in node.items():
        header = str(node.get("name") if key == "value" else key).lower()
        if isinstance(value, str) and header in _HEADERS:
            value = _header(header, value, hide)
        elif isinstance(value, str) and (
            (key == "value" and parent in _STORES) or (key, parent) == ("password", "httpCredentials")
        ):
            value = hide(value)
        walked[redact("name", key)] = _walk(value, hide, redact, key)
    return walked


def _has_signs(data: bytes) -> bool:
    lowered = data.lower()
    return any(sign in lowered for sign in _SIGNS)


def credentials(data: bytes) -> list[str]:
    """What a document shows being sent or stored as a credential. It is in other places too, with no label."""
    found: list[str] = []

    def note(value: str) -> str:
        found.extend(token for spelling in {value, unquote(value)} for token in tokens_in(spelling))
        return value

    if _has_signs(data):
        with contextlib.suppress(ValueError, RecursionError):
            _walk(json.loads(data), note, lambda _, text: text)
    return [token for token in found if len(token) >= _SHORTEST_LEARNED]


def credentials_in_lines(lines: list[bytes]) -> list[str]:
    return [token for line in lines for token in credentials(line)] if _has_signs(b"".join(lines)) else []


@dataclass(frozen=True)
class Editor:
    redactor: Redactor
    body: Callable[[bytes], bytes]  # redacts a file that a record holds as base64
    playwrights: bool  # the format is Playwright's own, and so must be spared

    def redact(self, documents: list[bytes]) -> bytes:
        """One that turns out not to be JSON is redacted as plain text."""
        whole = b"".join(documents)
        quick = self.redactor.within(whole)

        def needs_a_look(data: bytes) -> bool:
            return _has_signs(data) or quick.data(data) != data

        # An escape sequence that is never closed could cover the next lines.
        if len(documents) > 1 and b"\x1b" not in whole and not needs_a_look(whole):
            return whole
        return b"".join(self._document(data, quick) if needs_a_look(data) else data for data in documents)

    def _document(self, data: bytes, quick: Redactor) -> bytes:
        try:
            document = json.loads(data)
            walked = _walk(document, lambda value: value and MASK, lambda key, value: self._value(key, value, quick))
        except (ValueError, RecursionError):
            return self.redactor.data(data)
        if walked == document:
            return data
        return json.dumps(walked, separators=(",", ":")).encode() + data[len(data.rstrip()) :]

    def _value(self, key: str, value: str | int, quick: Redactor) -> str | int:
        if self.playwrights and (isinstance(value, int) or (key in _STRUCTURAL and _WORD.fullmatch(value))):
            return value
        if key == "base64" and isinstance(value, str):
            with contextlib.suppress(ValueError):
                return base64.b64encode(self.body(base64.b64decode(value, validate=True))).decode()
        text = str(value)
        hidden = (self.redactor if "\x1b" in text else quick).text(text)
        return value if hidden == text else hidden


def _output_of(record: Any) -> tuple[dict[str, Any], str, object] | None:
    """For a record of a write to stdout or stderr: what holds its text, under which key, and whose it is."""
    params = record.get("params")
    if record.get("method") == "onStdIO" and isinstance(params, dict):  # in a blob
        return params, "data", (params.get("resultId"), params.get("type"))
    return (record, "text", record["type"]) if record.get("type") in ("stdout", "stderr") else None  # in a trace


def _take_output(holder: dict[str, Any], key: str) -> bytes:
    if "base64" in holder:
        return base64.b64decode(holder.pop("base64"))
    content: str = holder.get(key, "")
    return base64.b64decode(content) if holder.pop("isBase64", False) else content.encode(errors="replace")


def with_whole_output(lines: Iterable[bytes]) -> Iterator[bytes]:
    """Each write has a record of its own, so those of one line are joined, or a value could hide between two."""
    held: dict[object, tuple[bytes, bytes]] = {}  # the text so far, and a record of it
    for line in lines:
        if held and b'"onTestEnd"' in line:
            ended = [owner for owner in held if isinstance(owner, tuple) and str(owner[0]).encode() in line]
            yield from (held.pop(owner)[1] for owner in ended)
        output = None
        if b'"onStdIO"' in line or b'"stdout"' in line or b'"stderr"' in line:
            with contextlib.suppress(ValueError, AttributeError):
                output = _output_of(record := json.loads(line))
        if output is None:
            yield line
            continue
        holder, key, owner = output
        content = held.pop(owner, (b"", b""))[0] + _take_output(holder, key)
        holder[key] = content.decode(errors="replace")
        joined = json.dumps(record).encode() + b"\n"
        if content.endswith(b"\n") or len(content) > 16 * 1024:
            yield joined
        else:
            held[owner] = content, joined
    yield from (b"\n" + joined for _, joined in held.values())  # the last line of a file may have no newline
