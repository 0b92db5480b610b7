"""What a browser may do with a request or a file."""

import mimetypes
from collections.abc import Mapping
from pathlib import PurePosixPath

OPAQUE = "application/octet-stream"
_TYPES = mimetypes.MimeTypes().types_map[True] | {  # Python's own table, whatever the image has
    ".js": "text/javascript",
    ".log": "text/plain",
    ".md": "text/plain",
    ".ttf": "font/ttf",
    ".webmanifest": "application/manifest+json",
    ".webp": "image/webp",
    ".woff2": "font/woff2",
}
_INERT = ("image/png", "image/jpeg", "image/gif", "image/webp", "video/webm", "video/mp4")


def content_type(path: str) -> str:
    kind = _TYPES.get(PurePosixPath(path).suffix.lower(), OPAQUE)
    return f"{kind}; charset=utf-8" if kind.startswith("text/") else kind


def inert_type(path: str) -> str:
    """A type under which no file can run a script."""
    kind = content_type(path)
    return kind if kind in _INERT else OPAQUE


def is_forged(method: str, headers: Mapping[str, str]) -> bool:
    """Another origin's page asks for a change. A request with neither header is from no browser."""
    if method in ("GET", "HEAD"):
        return False
    if site := headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none")
    origin = headers.get("Origin")
    return origin is not None and origin.partition("://")[2] != headers.get("Host")
