"""Which deliveries to ask GitHub for again. It never repeats one by itself."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta

from pydantic import BaseModel

from testrun.api.payloads import PAYLOADS

REACH = timedelta(days=3)  # how far back GitHub can redeliver
INTERVAL = timedelta(minutes=5)
# Each look goes back past the one before, because entries appear late.
OVERLAP = timedelta(minutes=30)
MAX_ATTEMPTS = 4


class Attempt(BaseModel):
    id: int
    guid: str
    event: str
    action: str | None = None
    delivered_at: datetime
    redelivery: bool = False
    status_code: int | None = None

    @property
    def matters(self) -> bool:
        """Each write to a check comes back as an event."""
        if self.event in ("check_run", "check_suite"):
            return self.action in ("rerequested", "requested_action")
        return self.event in PAYLOADS


def missed(attempts: Iterable[Attempt]) -> dict[str, Attempt]:
    """The first attempt of each GUID that never got through, oldest first."""
    by_guid: dict[str, list[Attempt]] = defaultdict(list)
    for attempt in sorted(attempts, key=lambda each: (each.delivered_at, each.id)):
        if attempt.matters:
            by_guid[attempt.guid].append(attempt)
    return {
        guid: tries[0]
        for guid, tries in by_guid.items()
        # Without its first attempt in view, a GUID is one that an earlier look gave up on.
        if not tries[0].redelivery
        and len(tries) < MAX_ATTEMPTS
        and not any(200 <= (each.status_code or 0) < 300 for each in tries)
    }
