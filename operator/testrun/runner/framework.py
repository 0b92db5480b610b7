"""What the runner needs of anything that runs tests. All of them report through a Channel."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from testrun.runner import ending, protocol
from testrun.runner.channel import Channel
from testrun.runner.processes import Finished


@dataclass(frozen=True)
class Launch:
    command: Sequence[str]
    env: Mapping[str, str]  # all of it
    litter: Sequence[Path] = ()  # files in the source, to remove afterwards
    interrupt_group: bool = False  # a shell does not pass SIGINT on


class Framework(Protocol):
    @property
    def version(self) -> str:
        """Playwright's."""

    @property
    def core(self) -> Path | None:
        """The folder of its playwright-core."""

    def launch(self, channel: Channel) -> Launch: ...

    def ended(self, progress: ending.Reached, finished: Finished) -> protocol.Ended:
        """Of the last launch, if it was not stopped."""
