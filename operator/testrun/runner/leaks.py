"""What Playwright left running."""

import re
from collections.abc import Callable, Collection, Sequence
from pathlib import PurePosixPath

from testrun.runner.processes import Supervisor, command_of, descendants
from testrun.runner.protocol import Leftover, LeftoverKind
from testrun.runner.redaction import Redactor
from testrun.runner.text import clip

GRACE_SECONDS = 5.0  # a browser that was told to close takes a moment, on a busy node
_MOST_NAMED = 10

_BROWSER = re.compile(
    r"chrom(e|ium)([-_].*)?|google-chrome.*|headless_shell|msedge|firefox(-.*)?|MiniBrowser|WebKit\w+Process|WPE\w+Process"
)
_PROFILE = re.compile(r"playwright_\w+dev_profile-")
_PLAYWRIGHT = re.compile(
    r"node_modules/\.bin/playwright$"
    r"|(node_modules/(@playwright/test|playwright|playwright-core)|/playwright/driver/package)/.*\.js$"
)


def kind_of(command: Sequence[str]) -> LeftoverKind:
    # Chromium rewrites its command line as one string.
    words = " ".join(command).split()
    if words and _BROWSER.fullmatch(PurePosixPath(words[0]).name):
        return "browser"
    if any(_PROFILE.search(word) for word in words):
        return "profile"
    return "playwright" if any(_PLAYWRIGHT.search(word) for word in words) else "other"


def _commands(spared: Collection[int]) -> list[list[str]]:
    return [command for pid in descendants(spared) if (command := command_of(pid))]


def find(
    supervisor: Supervisor, spared: Collection[int], stop: Callable[[], bool], redactor: Redactor
) -> list[Leftover]:
    """`spared` ran before the tests did, such as a server that the install started. Leaks come first."""
    supervisor.wait_until(lambda: stop() or not _commands(spared), GRACE_SECONDS)
    commands = _commands(spared)
    found = [Leftover(kind_of(command), clip(redactor.text(" ".join(command)), 200)) for command in commands]
    return sorted(found, key=lambda leftover: leftover.kind == "other")[:_MOST_NAMED]
