"""Keeps the browsers' storage state fresh for as long as a shard runs."""

import json
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from testrun.runner.client import GoneError, RefusedError

MARGIN_SECONDS = 120  # Supabase's browser clients try to refresh by themselves within 90 s of expiry

_SHORTEST_PAUSE_SECONDS = 0.5
_RETRY_SECONDS = 30


@dataclass(frozen=True)
class Grant:
    """All that a test pod gets of a session."""

    storage_state: dict[str, Any] = field(repr=False)
    access_token: str = field(repr=False)
    expires_at: float | None
    secrets: list[str] = field(repr=False)
    warning: str = ""  # why it was not renewed, though that was due


class LiveSession:
    """`deadline` is in seconds since the epoch. `learn` and `on_expiry` are also called from other threads."""

    def __init__(
        self,
        fetch: Callable[[], Grant],
        folder: Path,
        deadline: float,
        learn: Callable[[list[str]], None],
        on_expiry: Callable[[str], None],
    ) -> None:
        self._fetch, self._deadline, self._learn, self._on_expiry = fetch, deadline, learn, on_expiry
        self._file = folder / "storage-state.json"
        self._closed = threading.Event()
        folder.mkdir(parents=True, exist_ok=True)
        self._adopt(fetch())
        self._obstacle = self._grant.warning
        # Two threads, because a fetch blocks for as long as the operator is away.
        for work in (self._renew, self._watch):
            threading.Thread(target=work, daemon=True).start()

    @property
    def env(self) -> dict[str, str]:
        return {"TESTRUN_STORAGE_STATE": str(self._file), "TESTRUN_ACCESS_TOKEN": self._grant.access_token}

    def close(self) -> None:
        """Once the tests are over, an expiry is no fault."""
        self._closed.set()

    def _adopt(self, grant: Grant) -> None:
        self._learn(grant.secrets)
        draft = self._file.with_suffix(".new")
        draft.touch(0o600)
        draft.write_text(json.dumps(grant.storage_state))
        draft.replace(self._file)
        self._grant = grant

    def _left(self, needed_until: float) -> float | None:
        """The token's remaining seconds, unless it lasts long enough."""
        expiry = self._grant.expires_at
        return None if expiry is None or expiry >= needed_until else expiry - time.time()

    def _renew(self) -> None:
        while (left := self._left(self._deadline + MARGIN_SECONDS)) is not None:
            pause = min(left / 2, _RETRY_SECONDS) if self._obstacle else left / 2
            if self._closed.wait(max(pause, _SHORTEST_PAUSE_SECONDS)):
                return
            self._obstacle = self._obstacle or "The operator did not answer in time."
            try:
                grant = self._fetch()
                if grant.access_token != self._grant.access_token and not self._closed.is_set():
                    self._adopt(grant)
                self._obstacle = grant.warning
            except (RefusedError, OSError) as error:
                self._obstacle = str(error)
            except GoneError:
                return

    def _watch(self) -> None:
        while (left := self._left(self._deadline)) is not None and not self._closed.wait(max(left, 0)):
            if left <= 0:
                self.close()
                self._on_expiry(f"The session's access token expired during the run. {self._obstacle}".strip())
