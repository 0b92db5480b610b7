"""What every endpoint works with: the call, the ways to refuse it, and paging."""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from yarl import URL

if TYPE_CHECKING:
    from .accounts import Caller
    from .repository import Repository
    from .server import GitHub

# One sequence for every kind of id, so that a mixed-up id finds nothing. GitHub's ids outgrew 32 bits.
next_id = itertools.count(5_000_000_001).__next__


def timestamp(seconds: float | None = None) -> str:
    return datetime.fromtimestamp(time.time() if seconds is None else seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Refusal(Exception):
    """An error that a correct client can meet too."""

    def __init__(self, status: int, message: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.message, self.headers = status, message, headers or {}


class Violation(Refusal):
    """An error that only a wrong client meets."""


def found(value: Any) -> Any:
    if value is None:
        raise Refusal(404, "Not Found")
    return value


@dataclass
class Call:
    """One request, as the endpoints see it and as `GitHub.requests` keeps it."""

    method: str
    path: str  # without /api/v3
    github: GitHub = field(repr=False)
    url: URL = field(repr=False)
    headers: Any = field(repr=False)
    at: float = field(default_factory=time.monotonic)
    operation: str | None = None  # the OpenAPI operationId
    params: dict[str, Any] = field(default_factory=dict)
    body: Any = None
    caller: Caller | None = field(default=None, repr=False)
    repo: Repository | None = field(default=None, repr=False)
    status: int | None = None  # stays None when the response is lost
    response_headers: dict[str, str] = field(default_factory=dict, repr=False)

    @property
    def per_page(self) -> int:
        return min(self.params["per_page"], 100)  # GitHub lowers a larger number without a word

    def link(self, **relations: dict) -> None:
        links = [f'<{self.url.update_query(query)}>; rel="{name}"' for name, query in relations.items()]
        if links:
            self.response_headers["Link"] = ", ".join(links)

    def page(self, items: Sequence) -> Sequence:
        number, size = self.params["page"], self.per_page
        last = -(-len(items) // size)
        pages = {"prev": number - 1, "first": 1} if number > 1 else {}
        pages |= {"next": number + 1, "last": last} if number < last else {}
        self.link(**{name: {"page": page} for name, page in pages.items()})
        return items[(number - 1) * size : number * size]


@dataclass(frozen=True)
class Endpoint:
    handle: Callable[[Call], Any]
    needs: str | None  # "jwt", or a permission such as "checks:write"
    public: bool  # anyone may call it on a public repository


ENDPOINTS: dict[str, Endpoint] = {}


def endpoint(operation: str, needs: str | None, *, public: bool = False) -> Callable:
    def register(handle: Callable) -> Callable:
        ENDPOINTS[operation] = Endpoint(handle, needs, public)
        return handle

    return register
