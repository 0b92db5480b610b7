"""Keeps secrets out of the places where pytest would change them beyond the runner's recognition."""

from __future__ import annotations

import re
from collections.abc import Generator, Iterable
from functools import cached_property
from itertools import groupby
from typing import Any

import pytest

MASK = "REDACTED"
_PIECE = 16  # this much of a secret is hidden wherever it stands
_STUMP = 4  # and this much next to a cut
_EDGE = 2400  # pytest's longest repr, with -v
_CUT = re.compile(r"\.\.\.|\[\d+ chars\]")  # pytest's and unittest's


def _spellings(secret: str) -> set[str]:
    quoted = f'{secret}"'  # which makes repr escape single quotes
    in_bytes = secret.encode(errors="replace")
    escaped = {repr(secret)[1:-1], repr(quoted)[1:-2], ascii(secret)[1:-1], repr(in_bytes)[2:-1]}
    return {secret, secret.encode("unicode_escape").decode(), *escaped}


class Masking:
    def __init__(self, secrets: Iterable[str]) -> None:
        self._forms = {form for secret in secrets for form in _spellings(secret)}
        self._parameters: dict[str, str] = {}

    @cached_property
    def _fragments(self) -> tuple[set[str], set[str], set[str]]:
        """The pieces, starts and ends that a shortened value can show."""
        edges = {edge for form in self._forms for edge in (form[:_EDGE], form[-_EDGE:])}
        return (
            {edge[at : at + _PIECE] for edge in edges for at in range(len(edge) - _PIECE + 1)},
            {form[:size] for form in self._forms for size in range(_STUMP, _PIECE)},
            {form[-size:] for form in self._forms for size in range(_STUMP, _PIECE)},
        )

    def text(self, text: str) -> str:
        if not self._forms:
            return text
        pieces, starts, ends = self._fragments
        hidden: set[int] = set()
        for at in range(len(text) - _PIECE + 1):
            if text[at : at + _PIECE] in pieces:
                hidden.update(range(at, at + _PIECE))
        for form in filter(text.__contains__, self._forms):
            for found in re.finditer(re.escape(form), text):
                hidden.update(range(*found.span()))
        for cut in _CUT.finditer(text):
            start, end = cut.span()
            for size in range(_STUMP, _PIECE):
                if size <= start and text[start - size : start] in starts:
                    hidden.update(range(start - size, start))
                if text[end : end + size] in ends:
                    hidden.update(range(end, end + size))
        runs = groupby(enumerate(text), lambda pair: pair[0] in hidden)
        return "".join(MASK if is_hidden else "".join(letter for _, letter in run) for is_hidden, run in runs)

    def title(self, title: str) -> str:
        return self.text(title) if self._shows(title) else title

    def _shows(self, text: str) -> bool:
        return any(form in text for form in self._forms)

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_parametrize_id(self, val: object) -> str | None:
        """A test's name ends up in folder names and traces, in lower case and without its punctuation."""
        if isinstance(val, (str, bytes, int)) and self._shows(repr(val)):
            return self._parameters.setdefault(repr(val), f"{MASK}{len(self._parameters) + 1}")
        return None

    @pytest.hookimpl(tryfirst=True)
    def pytest_assertrepr_compare(self, op: str, left: object, right: object) -> list[str] | None:
        """pytest's own explanation would wrap a secret, skip its start, or spell it out in a diff."""
        try:
            whole = f"{left!r} {op} {right!r}" if self._forms else ""
        except Exception:
            return None
        return [self.text(whole)] if self._shows(whole) else None

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, None]:
        self._mask((yield))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_make_collect_report(self) -> Generator[None, Any, None]:
        self._mask((yield))

    def _mask(self, outcome: Any) -> None:
        if not self._forms or outcome.excinfo or not (report := outcome.get_result()).longrepr:
            return
        # A skip's is a tuple. The terminal shows no traceback for it, and needs it to stay one.
        if not isinstance(report.longrepr, tuple) and (masked := self.text(report.longreprtext)) != report.longreprtext:
            report.longrepr = masked
