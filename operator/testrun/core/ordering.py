"""Which commits have been replaced. Deliveries come late and out of order, so arrival says little."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from testrun.api.events import Pull, Push


def _is_later(other: Pull, pull: Pull) -> bool:
    if other.updated_at != pull.updated_at:
        return other.updated_at > pull.updated_at
    # GitHub's times have whole seconds.
    replaces = other.before == pull.commit and pull.before != other.commit
    return replaces or (not other.open and pull.open and pull.action != "reopened")


def latest(pull: Pull, history: Sequence[Pull]) -> Pull:
    """The newest known state of the pull request. On a tie, it is `pull`."""
    newest = pull
    for _ in history:  # a later one may itself have been replaced within the second
        later = next((other for other in history if other.number == pull.number and _is_later(other, newest)), None)
        if later is None:
            break
        newest = later
    return newest


def heads(pull: Pull, history: Sequence[Pull]) -> set[str]:
    events = [pull, *(other for other in history if other.number == pull.number)]
    return {commit for event in events for commit in (event.commit, event.before) if commit}


def head_was_visible(pull: Pull, history: Sequence[Pull], at: datetime) -> bool:
    """A comment can only approve a commit that was there when it was written."""
    arrivals = [
        other.updated_at
        for other in history
        if (other.number, other.commit) == (pull.number, pull.commit) and other.action in ("opened", "synchronize")
    ]
    return max(arrivals, default=pull.updated_at) <= at


def replacements(push: Push, recent: Sequence[Push]) -> set[str]:
    """The commits that were pushed on top of this one. A forced push may be going back to it, so it has none."""
    found = {push.commit}
    while not push.forced and (more := {other.commit for other in recent if other.before in found} - found):
        found |= more
    return found - {push.commit}


def replaced(push: Push, recent: Sequence[Push]) -> set[str]:
    found = {push.before}
    while more := {other.before for other in recent if other.commit in found} - found:
        found |= more
    return found - {push.commit} - replacements(push, recent)


@dataclass(frozen=True)
class Claim:
    """A branch or pull request relies on a run."""

    run: str
    commit: str
    ref: str | None
    pull: int | None = None
    dedup_key: str | None = None


def unshared(claims: Sequence[Claim], ref: str, closed_pull: int | None = None) -> list[str]:
    """The runs that only `ref` relies on. One that main shares, say, must not be cancelled for a branch's sake."""
    others = {c.run for c in claims if c.ref != ref or (closed_pull and c.pull not in (None, closed_pull))}
    return sorted({claim.run for claim in claims} - others)
