"""Reads the few of Playwright's options that the wrapper config has to take over."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from testrun.runner.problems import ProblemError

_LONG_NAMES = {"-c": "--config", "-j": "--workers"}
_TAKEN_OVER = {"--config", "--reporter", "--workers"}
_INTERACTIVE = {"--ui", "--ui-host", "--ui-port", "--debug"}
# The word after one of these is its value, even when it looks like an option.
_FREE_TEXT = {"-g", "--grep", "-G", "-gv", "--grep-invert", "--project", "--output"}


@dataclass(frozen=True)
class Arguments:
    config: str | None
    reporter: str | None
    workers: str | None
    rest: list[str | None]  # None marks the place of an option that was taken over

    def with_config(self, wrapper: str) -> list[str]:
        """Fill each gap with an option, or `--project a -j 2 file` would turn `file` into a second project."""
        return [f"--config={wrapper}" if word is None else word for word in (None, *self.rest)]


def parse(args: Sequence[str], shards: int) -> Arguments:
    values: dict[str, str] = {}
    rest: list[str | None] = []
    words = iter(args)
    for word in words:
        if word == "--":
            rest += [word, *words]
            break
        if re.match(r"-x[cj]", word):  # -x is the one short option without a value, so only it can lead a cluster
            rest.append("-x")
            word = "-" + word[2:]
        name, value = _split(word)
        if name in _INTERACTIVE:
            raise ProblemError("LoadFailed", f"{name} waits for a person, so remove it from spec.args.")
        if name == "--shard" and shards > 1:
            raise ProblemError("LoadFailed", "spec.shards already splits the tests, so remove --shard from spec.args.")
        if name in _TAKEN_OVER:
            value = next(words, None) if value is None else value
            if value is None:
                raise ProblemError("LoadFailed", f"{word} in spec.args needs a value.")
            values[name] = value
            rest.append(None)
            continue
        rest.append(word)
        if word in _FREE_TEXT and (value := next(words, None)) is not None:
            rest.append(value)
    return Arguments(values.get("--config"), values.get("--reporter"), values.get("--workers"), rest)


def _split(word: str) -> tuple[str, str | None]:
    if word[:2] in _LONG_NAMES:
        return _LONG_NAMES[word[:2]], word[2:] or None
    name, equals, value = word.partition("=")
    return name, value if equals else None
