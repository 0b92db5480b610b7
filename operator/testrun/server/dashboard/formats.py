"""How numbers, times and states are put to a reader."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from testrun.api.workloads import RUNNER
from testrun.runner.text import strip_ansi

Tone = Literal["good", "bad", "warn", "busy", "idle", "faint", "light"]  # classes of the stylesheet


@dataclass(frozen=True)
class Look:
    """Colour is never the only sign."""

    word: str
    tone: Tone
    icon: str


# Phases of runs, outcomes of tests, findings of evidence, and decisions about deliveries.
_LOOKS = {
    "passed": Look("Passed", "good", "check"),
    "failed": Look("Failed", "bad", "cross"),
    "error": Look("Error", "bad", "alert"),
    "timedout": Look("Timed out", "bad", "clock"),
    "cancelled": Look("Cancelled", "idle", "stop"),
    "queued": Look("Queued", "idle", "clock"),
    "pending": Look("Pending", "idle", "waiting"),
    "running": Look("Running", "busy", "spin"),
    "retrying": Look("Retrying", "busy", "spin"),
    "flaky": Look("Flaky", "warn", "wave"),
    "quarantined": Look("Quarantined", "warn", "stop"),
    "skipped": Look("Skipped", "idle", "dash"),
    "notrun": Look("Not run", "idle", "waiting"),
    "interrupted": Look("Interrupted", "warn", "stop"),
    "met": Look("Met", "good", "check"),
    "missed": Look("Missed", "bad", "cross"),
    "counted": Look("Counted", "idle", "dash"),
    "started": Look("Started", "good", "check"),
    "shared": Look("Shared", "good", "check"),
    "awaitingapproval": Look("Awaiting approval", "warn", "clock"),
    "rejected": Look("Rejected", "bad", "cross"),
}


def look(state: str) -> Look:
    return _LOOKS.get(state.lower(), Look(state, "idle", "dash"))


def number(value: int) -> str:
    return f"{value:,}"


def counted(value: int, noun: str) -> str:
    return f"{value:,} {noun}{'' if value == 1 else 's'}"


def percent(share: float) -> str:
    """Only all is 100%, and only none is 0%."""
    return f"{min(max(round(share * 100), int(share > 0)), 100 - (share < 1))}%"


def duration(seconds: float) -> str:
    if round(seconds, 3) < 1:
        return f"{seconds * 1000:.0f}ms" if seconds > 0 else "0s"
    if seconds < 10:
        return f"{round(seconds, 1):g}s"
    minutes, rest = divmod(round(seconds), 60)
    parts = {"h": minutes // 60, "m": minutes % 60} if minutes >= 60 else {"m": minutes, "s": rest}
    return " ".join(f"{value}{unit}" for unit, value in parts.items() if value)


def ago(age: timedelta) -> str:
    for unit, seconds in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if (whole := int(age.total_seconds() // seconds)) > 0:
            return f"{counted(whole, unit)} ago"
    return "just now"


def error_lines(message: str) -> list[tuple[Tone | None, str]]:
    """Marks what an assertion expected and what it got."""

    def tone(line: str) -> Tone | None:
        if re.match(r"Expected( [a-z]+)?:|- ", line):
            return "good"
        return "bad" if re.match(r"Received( [a-z]+)?:|\+ |Actual value:", line) else None

    return [(tone(line), line) for line in message.splitlines(keepends=True)]


def log_label(name: str, pods: Mapping[str, str], job: str) -> str:
    """A pod with no label of its own goes by what follows its run's prefix."""
    pod, _, container = name.partition("/")
    label = pods.get(pod, pod.removeprefix(f"{job}-"))
    return label if container == RUNNER else f"{label}: {container}"


def log_lines(text: str) -> list[tuple[str, str]]:
    """Each line's timestamp, and what a terminal would leave of it."""
    lines = (line.partition(" ") for line in text.split("\n") if line)
    return [(stamp, strip_ansi(rest).rstrip("\r").rpartition("\r")[2]) for stamp, _, rest in lines]
