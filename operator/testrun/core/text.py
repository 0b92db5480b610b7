"""Fitting users' text into bounded places."""

from collections.abc import Sequence

from pydantic import ValidationError


def clip(text: str, limit: int) -> str:
    """At most `limit` bytes of UTF-8, which is also at most that many characters."""
    data = text.encode(errors="replace")
    return data.decode() if len(data) <= limit else data[: limit - 3].decode(errors="ignore") + "…"


def one_line(text: str, limit: int) -> str:
    return clip(" ".join(text.split()), limit)


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def some(names: Sequence[str], total: int, shown: int = 3) -> str:
    listed = "; ".join(one_line(name, 200) for name in names[:shown])
    rest = total - len(names[:shown])
    return f"{listed}; and {rest} more" if rest > 0 else listed


def invalid(error: ValidationError) -> str:
    """Names the fields and leaves out their values, which may be secret or huge."""
    problems = [f"{'.'.join(map(str, each['loc'])) or 'body'}: {each['msg']}" for each in error.errors()]
    return some(problems, len(problems))
