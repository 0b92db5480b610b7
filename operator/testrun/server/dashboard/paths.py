"""Where the pages are."""

import re
from urllib.parse import quote, urlencode


def at(*parts: str, **query: str | None) -> str:
    """Leaves out empty parameters."""
    given = urlencode({name: value for name, value in query.items() if value})
    return "/" + "/".join(quote(part, safe="") for part in parts) + (f"?{given}" if given else "")


def local(target: str) -> str:
    """Where to go after signing in, which is never another site. Browsers read a backslash as a slash."""
    return target if re.fullmatch(r"/(?!/)[!-\[\]-~]*", target) else "/"
