"""Looks for secrets as someone who had the files would, with none of the product's code."""

import base64
import contextlib
import gzip
import html
import io
import json
import re
import zipfile
from urllib.parse import unquote_plus


def _strings(node):
    if isinstance(node, dict):
        node = [*node, *node.values()]
    if isinstance(node, list):
        return [text for item in node for text in _strings(item)]
    return [node] if isinstance(node, str) else []


def _decodings(data):
    text = data.decode(errors="replace")
    yield html.unescape(unquote_plus(re.sub(r"\x1b\[[0-9;]*m", "", text))).encode()
    for document in {text, *text.splitlines()}:
        with contextlib.suppress(ValueError):
            if document[:1] in "{[":
                yield "\n".join(_strings(json.loads(document))).encode(errors="replace")
    for run in set(re.findall(r"[A-Za-z0-9+/_-]{24,}", text)):
        with contextlib.suppress(ValueError):
            yield base64.urlsafe_b64decode(run + "==")


def layers(name, data, decodings=3):
    """The data, and all that unpacking or decoding it gives."""
    yield name, data
    if data.startswith(b"PK\x03\x04") and zipfile.is_zipfile(io.BytesIO(data)):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            for entry in archive.namelist():
                yield from layers(f"{name}/{entry}", archive.read(entry))
    elif data.startswith(b"\x1f\x8b\x08"):
        yield from layers(name, gzip.decompress(data))
    elif decodings:
        for decoded in set(_decodings(data)) - {data}:
            yield from layers(name, decoded, decodings - 1)


def sightings(files, secrets):
    return {
        (name, secret)
        for path, content in files.items()
        for name, data in layers(path, content)
        for secret in secrets
        if secret.encode() in data
    }
