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
    """A comment can only approve the commit that was the head when it was written."""
    known = [other for other in history if other.number == pull.number]
    arrivals = [other for other in known if other.action in ("opened", "reopened", "synchronize")]
    last = latest(arrivals[0], arrivals) if arrivals else pull
    # If the log ends with another commit, this one came later, even if it was there once before.
    return (last if last.commit == pull.commit else pull).updated_at <= at


def replaced_on_pull(push: Push, history: Sequence[Pull]) -> Pull | None:
    """The open pull request that has already moved past a push. A forced one may be going back, so it has none."""
    if not history or push.forced:
        return None
    now = latest(history[0], history)
    return now if now.open and push.commit in heads(now, history) - {now.commit} else None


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


@dataclass(frozen=True)
class Party:
    """Whose claims are being given up."""

    ref: str
    pull: int | None = None
    with_pushes: bool = True

    def made(self, claim: Claim) -> bool:
        return claim.ref == self.ref and (self.with_pushes if claim.pull is None else self.pull in (None, claim.pull))


def unshared(claims: Sequence[Claim], party: Party) -> list[str]:
    """The runs that nobody else relies on. One that main shares, say, must not be cancelled for a branch's sake."""
    return sorted({claim.run for claim in claims} - {claim.run for claim in claims if not party.made(claim)})
