"""Whether this process reaches the database."""

import asyncio
from contextlib import suppress

from sqlalchemy.exc import SQLAlchemyError

from testrun.adapters.database.engine import Database

_PROBE_SECONDS = 1.0
_FRESH_SECONDS = 4.0


class Contact:
    """It can be neither `fresh` nor `lost`: a probe that is merely slow, as under load, proves nothing."""

    def __init__(self, database: Database) -> None:
        self._database, self._now = database, asyncio.get_running_loop().time
        self._note()

    def _note(self) -> None:
        self._answered_at, self._last_failure = self._now(), self._database.away_at

    @property
    def fresh(self) -> bool:
        return self._now() - self._answered_at < _FRESH_SECONDS

    @property
    def lost(self) -> bool:
        """Any call's failure counts, since the probe may be queued behind many that fail slowly."""
        return not self.fresh and self._database.away_at != self._last_failure

    async def keep(self) -> None:
        """Until it is cancelled."""
        while True:
            with suppress(SQLAlchemyError):
                await self._database.read(lambda _: None)
                self._note()
            await asyncio.sleep(_PROBE_SECONDS)
