"""One spelling for every framework's paths: {name}, {name?} and {*name}."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import cache
from itertools import islice

from testrun.suggest.javascript import UNKNOWN

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
GUARD = re.compile(
    r"login_?required|permission_?required|(require|ensure|is|check)s?_?(auth|login|logged|user)|auth\w{0,20}\.required"
    r"|authenticate|current_?(active_)?(super)?user|jwt_required|staff_member|protected",
    re.IGNORECASE,
)
_PARAMETER = re.compile(r"(/?\{[^{}/]*\})")
_MOST_PREFIXES = 50


def joined(*parts: str) -> str:
    path = re.sub("/+", "/", "/" + "/".join(filter(None, parts)))
    return re.sub(f"{UNKNOWN}+", "{unknown}", path)


def from_colons(path: str) -> str:
    """Express and React Router."""
    path = re.sub(r"\{/:(\w+)\}", r"/:\1?", path)
    path = re.sub(r"\{?\*(\w*)\}?", lambda found: f"{{*{found[1] or 'rest'}}}", re.sub(r"(?<=\w)\([^)]*\)", "", path))
    return re.sub(r":(\w+\??)", r"{\1}", path)


def from_python(path: str) -> str:
    """Flask, Django's path() and FastAPI."""
    path = re.sub(r"<path:(\w+)>|\{(\w+):path\}", lambda found: f"{{*{found[1] or found[2]}}}", path)
    return re.sub(r"<(?:[^<>]*:)?(\w+)>|\{(\w+):\w+\}", lambda found: f"{{{found[1] or found[2]}}}", path)


def from_regex(pattern: str) -> str:
    path, depth = "", 0
    for token in re.findall(r"\\.|\[(?:\\.|[^\]\\])*\]|\(\?P<\w+>|.", pattern, re.DOTALL):
        if token.startswith("("):
            path += "" if depth else f"{{{token[4:-1] or 'value'}}}"
            depth += 1
        elif token == ")":
            depth = max(0, depth - 1)
        elif not depth and token not in ("^", "$", "?", r"\Z", "+", "*"):
            is_class = token.startswith("[") or token in (r"\d", r"\w")
            path += "{value}" if is_class else token.removeprefix("\\")
    return path.removesuffix(".") + "{*rest}" * pattern.rstrip("$").endswith((".*", ".+"))


def has_parameters(path: str) -> bool:
    return "{" in path


def shortest(path: str) -> str:
    return re.sub(r"/\{[^{}/]*\?\}", "", path) or "/"


def segments(path: str) -> list[str]:
    return list(filter(None, path.split("/")))


@cache
def _segment(pattern: str) -> re.Pattern[str]:
    parts = _PARAMETER.split(pattern, maxsplit=3)  # more would let the search take very long
    return re.compile("".join(".+" if index % 2 else re.escape(part) for index, part in enumerate(parts)))


def matches(path: str, address: str) -> bool:
    given, reached = segments(address), {0}
    for pattern in segments(path):
        if pattern.startswith("{*"):
            reached = set(range(min(reached), len(given) + 1))
        else:
            onward = {at + 1 for at in reached if at < len(given) and _segment(pattern).fullmatch(given[at])}
            reached = onward | reached if pattern.endswith("?}") else onward
        if not reached:
            return False
    return len(given) in reached


def vagueness(path: str) -> list[int]:
    """Of the routes that match an address, a router takes the one with the least."""
    return [2 if "{*" in each else int(has_parameters(each)) for each in segments(path)]


class Mounts:
    """Routers within routers."""

    def __init__(self) -> None:
        self._parents: dict[Hashable, list[tuple[Hashable, str]]] = defaultdict(list)

    def add(self, parent: Hashable, prefix: str, child: Hashable) -> None:
        self._parents[child].append((parent, prefix))

    def prefixes(self, router: Hashable, otherwise: str = "") -> list[str]:
        return list(islice(self._above(router, ()), _MOST_PREFIXES)) if router in self._parents else [otherwise]

    def _above(self, router: Hashable, below: tuple[Hashable, ...]) -> Iterator[str]:
        if router not in self._parents or router in below or len(below) > 20:
            yield ""
            return
        for parent, prefix in self._parents[router]:
            yield from (f"{start}/{prefix}".rstrip("/") for start in self._above(parent, (*below, router)))
