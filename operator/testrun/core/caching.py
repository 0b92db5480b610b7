"""Which cached dependencies a run may use, and which entries make room for a new one."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from testrun.api.resources import TestRun
from testrun.core import names, podspec


@dataclass(frozen=True)
class Stored:
    path: str
    size: int
    used: datetime


def area(run: TestRun) -> str:
    """A run reads only what runs with its own credentials saved, so it gets no package that it could not download."""
    pod = {key: value for key, value in run.spec.to_json().items() if key in ("env", "envFrom", "podTemplate")}
    secrets = sorted({need.name for need in podspec.needs(pod) if need.kind == "Secret"})
    has_identity = podspec.without_secrets(pod, secrets) != pod
    return f"{names.scope(run)}/{names.hashed('with', secrets, pod['podTemplate'] if has_identity else None)}"


def may_save(run: TestRun) -> bool:
    """Not even for other forks: one could turn another's check green, or push out what trusted runs use."""
    return not run.untrusted


def to_evict(entries: Iterable[Stored], room: int) -> list[str]:
    """The least recently used, until the others fit in `room`."""
    evicted = []
    for entry in sorted(entries, key=lambda entry: entry.used, reverse=True):
        room -= entry.size
        if room < 0:
            evicted.append(entry.path)
    return evicted
