"""Tests that run and are shown, but do not decide the verdict."""

from collections.abc import Callable, Iterable

from pydantic import Field

from testrun.api.base import Model
from testrun.runner import quarantine
from testrun.runner.protocol import MAX_TEXT_CHARS, TestCase


class QuarantinedTest(Model):
    file: str = Field(min_length=1, max_length=1024)
    """The test's file as reports show it: relative to the root of the source, and without a line."""
    title: str = Field(min_length=1, max_length=MAX_TEXT_CHARS)
    """Its whole title, after those of its describe blocks or classes, such as `cart > adds an item`."""
    project: str | None = Field(default=None, max_length=256)
    """Only in this project of the Playwright config, or this browser of pytest. Unset, it is all of them."""
    viewport: str | None = Field(default=None, max_length=64)
    """Only in this viewport. Unset, it is all of them."""
    reason: str | None = Field(default=None, max_length=1024)
    """For whoever reads the list, such as a link to the bug."""


def matcher(entries: Iterable[QuarantinedTest] | None, viewport: str) -> Callable[[TestCase], bool]:
    named = (quarantine.entry(each.file, each.title, each.project, each.viewport) for each in entries or ())
    return quarantine.matcher(named, viewport)
