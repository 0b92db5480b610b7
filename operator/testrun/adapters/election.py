"""Which replica leads, by a Lease. With no Lease named there is only one replica, which always does.

The client library's election neither gives a Lease back, nor stops a leader whose renewal hangs.

A leader that has lost the database says so on the Lease, and a replica that has not then takes the Lease from it.
So nothing moves while the database is away for all.
"""

import asyncio
import logging
import math
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime

from testrun.adapters.database.contact import Contact
from testrun.adapters.database.engine import Database
from testrun.adapters.kube import Kube, KubeError
from testrun.api.base import GROUP, Json

log = logging.getLogger(__name__)

_CUT_OFF = f"{GROUP}/without-database"  # an annotation, which names the holder that it is true of
# A holder that nobody is. The last one may still be leading, so the Lease has to run out before it is taken.
_NOBODY = "unknown"


@asynccontextmanager
async def _in_background(work: Callable[[], Awaitable[None]]) -> AsyncIterator[None]:
    task = asyncio.ensure_future(work())
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])


class Election:
    """Clocks are never compared: each replica times for itself how long the Lease has stayed the same."""

    def __init__(self, kube: Kube, database: Database, lease: str, pod: str, address: str, seconds: float = 7) -> None:
        namespace, _, name = lease.partition("/")
        self._kube, self._name, self._identity = kube, name, f"{pod}_{address}"
        self._path = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/{name}"
        # A leader stops well before the others give up on it.
        self._duration, self._mandate, self._interval = seconds, seconds * 5 / 7, seconds / 14
        self._now = asyncio.get_running_loop().time
        self._until = -math.inf if lease else math.inf  # when the mandate ends
        self._won = asyncio.Event()
        self._term: asyncio.Timeout | None = None
        self._version: str | None = None
        self._unchanged_since = self._now()
        self._renewal_seen = "", -math.inf  # whose, and when
        self._seized_at = -math.inf
        self._contact = Contact(database)
        self._fitter_since = math.inf  # than the holder

    @property
    def leading(self) -> bool:
        return self._term is not None and self._now() < self._until

    @property
    def leader(self) -> str | None:
        """Another replica's address, only while it shows signs of life: a dead pod's can pass to a stranger."""
        holder, seen_at = self._renewal_seen
        is_alive = holder != self._identity and self._now() - seen_at < self._mandate
        return (is_alive and holder.partition("_")[2]) or None

    def undisputed_for(self, seconds: float) -> bool:
        """This replica leads, and for that long no other has begun anything that it may not have finished."""
        return self.leading and self._now() - self._seized_at >= seconds

    @asynccontextmanager
    async def standing(self) -> AsyncIterator[None]:
        """Takes part. Leaving gives the Lease back, so that another replica need not wait for it to run out."""
        if not self._name:
            yield
            return
        try:
            async with _in_background(self._contact.keep), _in_background(self._campaign):
                yield
        finally:
            with suppress(KubeError, TimeoutError):
                await asyncio.wait_for(self._release(), self._mandate)

    @asynccontextmanager
    async def whenever_leading(self, work: Callable[[], Awaitable[None]]) -> AsyncIterator[None]:
        """`work` is cancelled when the mandate ends, and begun again with the next one or if it fails."""

        async def terms() -> None:
            while True:
                while self._now() >= self._until:
                    self._won.clear()
                    await self._won.wait()
                await self._serve_term(work)

        async with _in_background(terms):
            try:
                yield
            finally:
                self._term = None

    async def _serve_term(self, work: Callable[[], Awaitable[None]]) -> None:
        self._term = term = asyncio.timeout_at(self._until if self._name else None)
        try:
            async with term:
                log.info("Leading")
                await work()
        except Exception as error:
            if term.expired():
                log.warning("Not leading any more, as Lease %s was lost", self._name)
            else:
                log.error("Starting over: %r", error, exc_info=not isinstance(error, KubeError))
        finally:
            self._term = None
        await asyncio.sleep(2 * self._interval)

    def _lead_until(self, moment: float) -> None:
        self._until = moment
        if self._term and not self._term.expired():
            self._term.reschedule(moment)
        self._won.set()

    async def _campaign(self) -> None:
        failing = False
        while True:
            try:
                async with asyncio.timeout(self._mandate * 0.6):  # which leaves time for a second attempt
                    await self._take_or_renew()
                failing = False
            except Exception as error:
                if not failing:
                    log.warning("Cannot reach Lease %s: %r", self._name, error)
                failing = True
            await asyncio.sleep(self._interval)

    async def _take_or_renew(self) -> None:
        lease = await self._read()
        version, holder = lease["metadata"]["resourceVersion"], lease["spec"].get("holderIdentity", "")
        now = self._now()
        if version != self._version:
            if self._version is not None:
                self._renewal_seen = holder, now
            self._version, self._unchanged_since = version, now
        is_free = holder in ("", self._identity)  # a container that was restarted finds its own name
        if not is_free and now - self._unchanged_since < self._duration:
            if now < self._until:
                self._lead_until(now)
            await self._depose_if_cut_off(lease, holder)
            return
        self._fitter_since = math.inf
        if self._contact.lost and holder != self._identity:
            return

        stamp = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec = {"holderIdentity": self._identity, "renewTime": stamp, "leaseDurationSeconds": math.ceil(self._duration)}
        mark = {_CUT_OFF: self._identity if self._contact.lost else ""}
        lease["metadata"]["annotations"] = lease["metadata"].get("annotations", {}) | mark
        if not is_free:
            self._seized_at = now  # before the write, whose answer may be lost
        if await self._write(lease, spec | ({} if holder == self._identity else {"acquireTime": stamp})):
            self._lead_until(now + self._mandate)

    async def _depose_if_cut_off(self, lease: Json, holder: str) -> None:
        """Not at once: when the database comes back for all, the holder may be the last to notice."""
        is_fitter = self._contact.fresh and lease["metadata"].get("annotations", {}).get(_CUT_OFF) == holder
        self._fitter_since = min(self._fitter_since, self._now()) if is_fitter else math.inf
        if self._now() - self._fitter_since >= self._duration and await self._write(lease, {"holderIdentity": _NOBODY}):
            log.warning("Took Lease %s from %s, which cannot reach the database", self._name, holder)

    async def _release(self) -> None:
        while (lease := await self._read())["spec"].get("holderIdentity") == self._identity:
            if await self._write(lease, {"holderIdentity": ""}):
                return

    async def _read(self) -> Json:
        try:
            lease: Json = await self._kube.call("GET", self._path)
        except KubeError as error:
            if error.status != 404:
                raise
            unknown = {"metadata": {"name": self._name}, "spec": {"holderIdentity": _NOBODY}}
            lease = await self._kube.call("PUT", self._path, unknown)
        return {"spec": {}} | lease

    async def _write(self, lease: Json, changes: Json) -> bool:
        """False if another replica wrote first."""
        try:
            await self._kube.call("PUT", self._path, lease | {"spec": lease["spec"] | changes})
        except KubeError as error:
            if error.status != 409:
                raise
            return False
        return True
