"""What can come of a delivery."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

RETRY_LIMIT = timedelta(days=1)


class Decision(StrEnum):
    PENDING = "Pending"
    RETRYING = "Retrying"
    STARTED = "Started"
    SHARED = "Shared"
    CANCELLED = "Cancelled"
    SKIPPED = "Skipped"
    AWAITING_APPROVAL = "AwaitingApproval"
    IGNORED = "Ignored"
    REJECTED = "Rejected"
    FAILED = "Failed"


@dataclass(frozen=True)
class Ruling:
    decision: Decision
    reason: str
    runs: tuple[str, ...] = ()


def ignored(reason: str) -> Ruling:
    return Ruling(Decision.IGNORED, reason)


def next_attempt(received_at: datetime, attempts: int, now: datetime) -> datetime | None:
    if now - received_at > RETRY_LIMIT:
        return None
    return now + timedelta(seconds=min(60, 1 << min(attempts, 6)))
