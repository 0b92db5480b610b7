"""The `continue` tokens of lists."""

import base64
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from pydantic import TypeAdapter
from pydantic_core import to_json

from testrun.api.views import Page

K = TypeVar("K")
R = TypeVar("R")


class BadCursorError(ValueError):
    pass


def position(token: str, shape: TypeAdapter[K]) -> K:
    try:
        return shape.validate_json(base64.urlsafe_b64decode(token + "=="))
    except ValueError:
        raise BadCursorError("continue is not a token that this list gave out") from None


def by_key(items: Mapping[str, R], limit: int, after: str | None) -> Page[R]:
    """For a list that is in memory."""
    start = position(after, TypeAdapter(str)) if after else ""
    keys, token = cut(sorted(key for key in items if key > start), limit, lambda key: key)
    return Page(items=[items[key] for key in keys], next=token)


def cut(rows: Sequence[R], limit: int, position_of: Callable[[R], object]) -> tuple[Sequence[R], str | None]:
    """A page and its token, from a query for one row more than `limit`."""
    if len(rows) <= limit:
        return rows, None
    return rows[:limit], base64.urlsafe_b64encode(to_json(position_of(rows[limit - 1]))).decode().rstrip("=")
