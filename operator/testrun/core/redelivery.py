"""Which deliveries to ask GitHub for again. It never repeats one by itself."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta

from pydantic import BaseModel

from testrun.api.payloads import PAYLOADS

REACH = timedelta(days=3)  # how far back GitHub can redeliver
INTERVAL = timedelta(minutes=5)
# Each look goes back past the one before: entries appear late, and earlier attempts have to be counted.
OVERLAP = timedelta(minutes=30)
MAX_ATTEMPTS = 4


class Attempt(BaseModel):
    id: int
    guid: str
    event: str
    delivered_at: datetime
    status_code: int | None = None


def missed(attempts: Iterable[Attempt]) -> dict[str, int]:
    """The id to redeliver for each GUID that never got through, oldest first."""
    by_guid: dict[str, list[Attempt]] = defaultdict(list)
    for attempt in sorted(attempts, key=lambda each: (each.delivered_at, each.id)):
        if attempt.event in PAYLOADS:
            by_guid[attempt.guid].append(attempt)
    return {
        guid: tries[0].id
        for guid, tries in by_guid.items()
        if len(tries) < MAX_ATTEMPTS and not any(200 <= (each.status_code or 0) < 300 for each in tries)
    }
