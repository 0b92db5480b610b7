"""Takes secrets out of bytes: known values in each form that they travel in, and anything shaped like a credential."""

import base64
import contextlib
import html
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from urllib.parse import quote, quote_plus, unquote

from testrun.runner.text import ANSI

MASK = "REDACTED"  # letters only, so that it is valid inside JSON, a URL and base64
SHORTEST = 6
SHORTEST_PART = 16  # of a line or a field within a value; shorter ones are mostly structure

# Masking these would hide nothing, and would maim titles and messages.
_COMMON = re.compile(
    "(chromium|default|development|disabled|enabled|failed|firefox|localhost|passed|password|playwright|preview"
    "|production|skipped|staging|testing|webkit)|0+",
    re.IGNORECASE,
)
_URL = re.compile(r"(?P<origin>(?P<scheme>[a-z][a-z0-9+]*)://(?:[^/:@]*:(?P<password>[^/]*)@)?[^\s/?#]+)(?P<rest>\S*)")
_HOST = re.compile(r"([a-z0-9-]+\.)+[a-z]{2,}|[0-9]{1,3}(\.[0-9]{1,3}){3}")
_ANSI = re.compile(ANSI.encode())
_MASK = MASK.encode()
_MASKED_HOST = "redacted.invalid"

# Each starts with a literal, which lets `re` skip through large files.
_AFTER_NAME = rb"""\\?["']?[ \t]*[:=][ \t\[]*\\?["']?"""
# Not a plain word, as in the title "Authorization: requires login".
_TOKEN = rb"(?![A-Z]?[a-z]+\.?(?![\w.~+/=%-]))[\w.~+/=%-]{8,}"
_SHAPES = [
    re.compile(rb"()eyJ[\w-]{8,1000}\.[\w-]{8,}\.[\w-]*"),
    re.compile(rb"()gh[pousr]_[\w.-]{30,}"),
    re.compile(rb"()github_pat_\w{30,}"),
    re.compile(rb"(Bearer(?: |%20))" + _TOKEN),
    *(
        re.compile(b"(" + name + _AFTER_NAME + rb"(?:[A-Za-z]{3,12} )?)" + _TOKEN)
        for name in (b"uthorization", b"UTHORIZATION")
    ),
]
_COOKIE = rb"""[\w.-]+=(?:"[\w.~+/=%:|-]+"|[^\s;"'\\]*)"""
_COOKIES = [
    re.compile(b"(%b%b)(%b(?:; ?%b)*)" % (name, _AFTER_NAME, _COOKIE, _COOKIE)) for name in (b"ookie", b"OOKIE")
]
_COOKIE_VALUE = re.compile(rb"=[^;]+")

_LONGEST_LINE = 1024 * 1024


def _strings(node: object) -> Iterator[str]:
    if isinstance(node, str):
        yield node
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _strings(child)


def _parts(value: str) -> set[str]:
    """A value is often used piece by piece: a key's lines, a session's fields, a URL's password."""
    value = value.strip().strip("\ufeff")
    pieces = [line.strip() for line in value.splitlines()]
    with contextlib.suppress(ValueError, RecursionError):
        pieces += [line for field in _strings(json.loads(value)) for line in field.splitlines()]
    parts = {value, *(piece for piece in pieces if len(piece) >= SHORTEST_PART)}
    if (url := _URL.fullmatch(value)) and url["password"]:
        parts |= {url["password"], unquote(url["password"])}
    if url:
        parts.add(url["origin"])  # or a trace's pages and their resources would no longer have the same one
    return {part for part in parts if len(part) >= SHORTEST and not _COMMON.fullmatch(part)}


def tokens_in(value: str) -> list[str]:
    """Of a value that an app stored, which may be a whole cache, the few parts that could be a credential."""
    parts = (part for part in _parts(value) if not re.search(r"\s|^https?(:|%3A)", part))
    return sorted(parts, key=lambda part: (-len(part), part))[:8]


def _spellings(value: str) -> list[str]:
    in_json = json.dumps(value, ensure_ascii=False)[1:-1]
    encoded = [
        quote(value, safe="", errors="replace"),
        quote(value, safe="!'()*", errors="replace"),  # encodeURIComponent
        quote(value, safe="!#$%&'()*+,/:;=?@[]", errors="replace"),  # a browser's address bar
        quote_plus(value, errors="replace"),
        quote_plus(value, safe="*", errors="replace").replace("~", "%7E"),  # URLSearchParams
    ]
    escaped = [
        in_json,
        json.dumps(value)[1:-1],
        json.dumps(in_json, ensure_ascii=False)[1:-1],
        in_json.replace("/", "\\/"),
        re.sub("[&<>]", lambda character: f"\\u{ord(character[0]):04x}", in_json),  # JSON that is safe in a page
    ]
    in_html = [html.escape(value), html.escape(value).replace("&#x27;", "&#39;"), html.escape(value, quote=False)]
    return [value, *encoded, *escaped, *in_html]


def _in_base64(value: bytes) -> Iterator[bytes]:
    """At each of the three offsets, the characters that depend on the value alone."""
    for offset in range(3):
        encoded = base64.b64encode(bytes(offset) + value)[(offset * 8 + 5) // 6 : (offset + len(value)) * 8 // 6]
        yield from (encoded, encoded.translate(bytes.maketrans(b"+/", b"-_")), quote(encoded, safe="").encode())


def _mask_for(part: str) -> str:
    """A URL or a host stays one, because the trace viewer parses them."""
    if url := _URL.fullmatch(part):
        path = f"/{MASK}" if url["rest"].strip("/") else ""
        return f"{url['scheme']}://{_MASKED_HOST}{path}{'/' * part.endswith('/')}"
    return _MASKED_HOST if _HOST.fullmatch(part) else MASK


def _forms(part: str) -> dict[bytes, bytes]:
    mask = _mask_for(part)
    forms = {form: _MASK + b"X" * (len(form) % 4) for form in _in_base64(part.encode(errors="replace"))}
    for form, masked in reversed(list(zip(_spellings(part), _spellings(mask), strict=True))):
        forms[form.encode(errors="replace")] = masked.encode()
    return forms


class Redactor:
    def __init__(
        self, values: Iterable[str] = (), known: Sequence[dict[bytes, bytes]] = (), *, keep_length: bool = False
    ) -> None:
        self._known, self._keep_length = list(known), keep_length
        self.values: set[str] = set()
        self.learn(values)

    def learn(self, values: Iterable[str]) -> None:
        """Safe while other threads redact: each list is replaced, never changed."""
        parts = {part for value in values for part in _parts(value)}
        self.values = self.values | parts
        self._known = [*self._known, *map(_forms, sorted(parts))]
        self._forms = sorted((pair for forms in self._known for pair in forms.items()), key=lambda pair: -len(pair[0]))
        self.longest = len(self._forms[0][0]) if self._forms else 0

    def plus(self, tokens: Iterable[str]) -> "Redactor":
        return Redactor(known=[*self._known, *map(_forms, tokens)])

    def within(self, data: bytes) -> "Redactor":
        """A quicker one, with only the values that `data` shows in some form."""
        return Redactor(known=[forms for forms in self._known if any(form in data for form in forms)])

    def for_binary(self) -> "Redactor":
        """Such formats find their parts by offset."""
        return Redactor(known=self._known, keep_length=True)

    def _fitted(self, mask: bytes, hidden: bytes) -> bytes:
        return mask.ljust(len(hidden), b"X")[: len(hidden)] if self._keep_length else mask

    def _replace(self, data: bytes) -> bytes:
        for form, mask in self._forms:
            if form in data:
                data = data.replace(form, self._fitted(mask, form))
        for shape in _SHAPES:
            data = shape.sub(lambda found: self._fitted(found[1] + _MASK, found[0]), data)
        for cookies in _COOKIES:
            data = cookies.sub(lambda found: found[1] + _COOKIE_VALUE.sub(self._cookie_value, found[2]), data)
        return data

    def _cookie_value(self, found: re.Match[bytes]) -> bytes:
        return self._fitted(b"=" + _MASK, found[0])

    def _uncoloured(self, line: bytes) -> bytes:
        """A diff colours the characters that differ, which puts escapes in the middle of a value."""
        plain = _ANSI.sub(b"", line)
        return hidden if plain != line and (hidden := self._replace(plain)) != plain else line

    def data(self, data: bytes) -> bytes:
        if b"\x1b" in data and not self._keep_length and self._uncoloured(data) != data:
            data = b"\n".join(map(self._uncoloured, data.split(b"\n")))
        return self._replace(data)

    def text(self, text: str) -> str:
        return self.data(text.encode(errors="surrogatepass")).decode(errors="surrogatepass")


class Stream:
    """Holds back a line until it is whole, because a value can be split across two writes."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor, self._held = redactor, bytearray()

    def feed(self, data: bytes) -> bytes:
        end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        ready = b""
        if end:
            ready, self._held = self._redactor.data(bytes(self._held) + data[:end]), bytearray()
        self._held += data[end:]
        kept = max(self._redactor.longest, 16 * 1024)
        if len(self._held) > _LONGEST_LINE + kept:
            line = self.flush()
            ready += line[:-kept]
            self._held += line[-kept:]
        return ready

    def flush(self) -> bytes:
        held, self._held = self._held, bytearray()
        return self._redactor.data(bytes(held))
