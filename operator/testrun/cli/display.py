"""A run as it goes and as it ended, the same on a cluster and on this computer."""

import contextlib
import re
import textwrap
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

from testrun.api.status import Phase, Summary, TestRunStatus
from testrun.api.views import ShardView
from testrun.runner.text import strip_ansi

_COLOURS = {Phase.PASSED: "green", Phase.FAILED: "red", Phase.CANCELLED: "yellow"}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_UNSEEN = "Waiting for the operator."
_ERROR_LINES = 20
_PLAIN_SECONDS = 10  # between lines of progress, without a terminal


@dataclass(frozen=True)
class Failed:
    id: str
    name: str
    message: str
    note: str = ""


def safe(text: str) -> str:
    """Test code wrote it, so it must not steer the terminal."""
    return _CONTROL.sub("", strip_ansi(text))


def counted(summary: Summary) -> str:
    numbers = summary.model_dump(include={"passed", "failed", "flaky", "skipped", "quarantined"})
    return ", ".join(f"{number} {name}" for name, number in numbers.items() if number)


def _so_far(shard: ShardView) -> str:
    summary = shard.summary
    done = f"{summary.total - summary.not_run}/{summary.total}" if summary.total else ""
    return ", ".join(filter(None, [f"{shard.state} {done}".strip(), counted(summary), shard.loss]))


class Display:
    def __init__(self, *, stderr: bool = False) -> None:
        self._console = Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)
        self._live: Live | None = None
        self._failed: set[str] = set()
        self._latest: tuple[str, Sequence[ShardView]] = _UNSEEN, ()
        self._lines: dict[int, str] = {}
        self._began = self._printed_at = time.monotonic()

    def say(self, text: str, style: str = "") -> None:
        # A reader that has gone, as `head` does, must not keep the run from being wound up.
        with contextlib.suppress(OSError, SystemExit):
            self._console.print(Text(safe(text), style))

    @contextlib.contextmanager
    def live(self) -> Iterator[None]:
        if not self._console.is_interactive:
            yield
            return
        self._live = Live(console=self._console, transient=True, auto_refresh=False, redirect_stdout=False)
        self._live.start()
        try:
            yield
        finally:
            with contextlib.suppress(OSError):  # the terminal was closed
                self._live.stop()
            self._live = None

    def progress(self, status: TestRunStatus, shards: Sequence[ShardView]) -> None:
        standing = "Storing the reports." if status.finished else f"{status.phase}: {status.message}"
        if not status.phase:
            standing = _UNSEEN
        if not self._live and standing != self._latest[0] and status.phase and not status.finished:
            self.say(standing)
        self._latest = standing, shards
        if status.finished and not self._live and len(shards) > 1:
            self.shards([shard for shard in shards if shard.state == "done"])
        self.tick()

    def tick(self) -> None:
        if self._live:
            self._draw(self._live, *self._latest)
        elif time.monotonic() - self._printed_at >= _PLAIN_SECONDS:
            self._printed_at = time.monotonic()
            self.shards(self._latest[1])

    def shards(self, shards: Sequence[ShardView]) -> None:
        """A line for each that has changed."""
        for shard in shards:
            if (line := _so_far(shard)) != self._lines.get(shard.index):
                self._lines[shard.index] = line
                self.say(f"shard {shard.index}: {line}")

    def _draw(self, live: Live, standing: str, shards: Sequence[ShardView]) -> None:
        table = Table.grid(*(Column(no_wrap=True) for _ in range(3)), Column(ratio=1), padding=(0, 2), expand=True)
        for shard in shards:
            summary, colour = shard.summary, "red" if shard.summary.failed else "green"
            done = summary.total - summary.not_run
            bar = ProgressBar(summary.total or 1, done, 24, complete_style=colour, finished_style=colour)
            running = Text(safe(" ".join(shard.running[:1])), "dim", no_wrap=True, overflow="ellipsis")
            table.add_row(f"shard {shard.index}", bar, _so_far(shard), running)
        minutes, seconds = divmod(int(time.monotonic() - self._began), 60)
        heading = Text(f"{minutes}:{seconds:02} {safe(standing)}", "dim", no_wrap=True, overflow="ellipsis")
        with contextlib.suppress(OSError):
            live.update(Group(heading, table), refresh=True)

    @property
    def failures_shown(self) -> int:
        return len(self._failed)

    def failures(self, tests: Iterable[Failed]) -> None:
        """Each one once."""
        for test in tests:
            if test.id not in self._failed:
                self._failed.add(test.id)
                self.say(f"FAILED {test.name}{f' ({test.note})' if test.note else ''}", "bold red")
                lines = test.message.strip().splitlines()
                shown = lines[:_ERROR_LINES] + ["…"] * (len(lines) > _ERROR_LINES)
                self.say(textwrap.indent("\n".join(shown), "    ") + "\n")

    def verdict(self, status: TestRunStatus) -> None:
        colour = _COLOURS.get(status.phase, "red") if status.phase and status.finished else ""
        self.say(
            f"{status.phase} ({status.reason}): {status.message}" if status.phase else _UNSEEN, f"bold {colour}".strip()
        )
        if summary := status.summary:
            unfinished = f"{summary.not_run} not run" if summary.not_run else ""
            parts = ", ".join(filter(None, [f"{summary.total} total", counted(summary), unfinished]))
            self.say(parts + (f", in {status.duration.total_seconds():.1f}s" if status.duration else ""))
        for viewport in status.viewports or []:
            self.say(f"  {viewport.name}: {counted(viewport) or 'none ran'}")
        for leftover in status.leftovers or []:
            self.say(f"Killed after the tests: {leftover}", "yellow")
        for condition in status.conditions:
            if condition.status == "False" and condition.type not in ("Complete", "Succeeded"):
                self.say(condition.message, "yellow")
