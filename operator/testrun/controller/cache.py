"""The cluster as last seen. Watches, reads and the answers to writes all feed it, and the newest version wins."""

import zlib
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from cachetools import TTLCache
from pydantic import ValidationError
from pydantic_core import to_json

from testrun.api.base import Json, Resource
from testrun.api.resources import TestProject, TestRun
from testrun.api.status import TestRunStatus
from testrun.api.workloads import RUN_UID_LABEL, Event, Job, Pod
from testrun.core import lifecycle
from testrun.core.text import invalid

R = TypeVar("R", bound=Resource)


def _content(item: Resource) -> Json:
    return vars(item) | {"metadata": vars(item.metadata) | {"resource_version": None}}


class Grouped(Generic[R]):
    """Objects by what they belong to."""

    def __init__(self) -> None:
        self._groups: dict[Hashable, dict[str, R]] = {}

    def of(self, key: Hashable) -> list[R]:
        return list(self._groups.get(key, {}).values())

    def all(self) -> list[R]:
        return [item for group in self._groups.values() for item in group.values()]

    def put(self, key: Hashable, item: R) -> bool:
        """Whether it is news. Most changes to a Job or a pod are in fields that the models leave out."""
        group = self._groups.setdefault(key, {})
        known = group.get(item.metadata.uid)
        if known and known.metadata.resource_version > item.metadata.resource_version:
            return False
        group[item.metadata.uid] = item
        return known is None or _content(known) != _content(item)

    def drop(self, key: Hashable, item: R) -> None:
        group = self._groups.get(key, {})
        group.pop(item.metadata.uid, None)
        if not group:
            self._groups.pop(key, None)

    def see(self, key: Hashable, item: R, *, gone: bool) -> bool:
        """Whether it is news."""
        if gone:
            self.drop(key, item)
        return gone or self.put(key, item)

    def clear(self, key: Hashable) -> None:
        self._groups.pop(key, None)


def owner_key(item: Resource) -> tuple[str, str]:
    """With the namespace, so that a label copied into another one claims nothing."""
    meta = item.metadata
    return meta.namespace, meta.uid if isinstance(item, TestRun) else meta.labels.get(RUN_UID_LABEL, "")


def group_key(run: TestRun) -> tuple[str, str] | None:
    return (run.metadata.namespace, run.spec.concurrency.group) if run.spec.concurrency else None


@dataclass
class Tracked:
    run: TestRun
    deleted: bool = False  # it stays tracked until it is stored and reported
    invalid: str | None = None
    saved: TestRunStatus | None = None  # what the database is known to hold
    unwritten: bool = False  # its first status is in the database, and not yet in the TestRun
    unannounced: list[TestRun] = field(default_factory=list)  # its states that still need an Event


class _Resting(NamedTuple):
    """A settled run, at a twentieth of the memory. Most runs are such, as each stays for its ttl."""

    namespace: str
    version: int
    deflated_json: bytes


class Cache:
    def __init__(self) -> None:
        self.runs: dict[str, Tracked] = {}  # but for those that rest
        self._resting: dict[str, _Resting] = {}
        self.groups: Grouped[TestRun] = Grouped()  # runs that wait for a slot or hold one
        self.projects: Grouped[TestProject] = Grouped()  # by namespace
        self.jobs: Grouped[Job] = Grouped()
        self.pods: Grouped[Pod] = Grouped()
        self.refusals: Grouped[Event] = Grouped()  # by the uid of the Job
        self.runner_checked_at: dict[str, float] = {}  # by namespace
        # A watch that was stalled replays old states of these, which would be taken for new runs.
        self._forgotten: TTLCache[str, None] = TTLCache(maxsize=100_000, ttl=3600)

    def project(self, namespace: str, name: str | None) -> TestProject | None:
        # The newest, in case the deletion of an older one of that name was missed.
        named = (each for each in self.projects.of(namespace) if each.metadata.name == name)
        return max(named, key=lambda each: each.metadata.resource_version, default=None)

    def see_run(self, body: Json, *, gone: bool = False) -> Tracked | None:
        """The run, if this is news of it."""
        meta = body["metadata"]
        if gone or "deletionTimestamp" in meta:
            return self.see_deleted(meta["uid"])
        resting = self._resting.get(meta["uid"])
        if meta["uid"] in self._forgotten or (resting and int(meta["resourceVersion"]) <= resting.version):
            return None
        tracked = self.wake(meta["uid"])
        if tracked and (tracked.deleted or int(meta["resourceVersion"]) <= tracked.run.metadata.resource_version):
            return None
        try:
            run, problem = TestRun.model_validate(body), None
        except ValidationError as error:  # it was stored under other CRDs than ours
            run = TestRun.model_validate(body | {"spec": {}})
            problem = f"{invalid(error)}. Fix the spec, and check that the CRDs match the operator's version."
        tracked = self.runs.setdefault(meta["uid"], Tracked(run))
        tracked.invalid = problem
        tracked.unwritten &= run.status.phase is None
        self.update(tracked, run.with_status(tracked.run.status) if tracked.unwritten else run)
        return tracked

    def see_deleted(self, uid: str) -> Tracked | None:
        if tracked := self.wake(uid):
            tracked.deleted = True
        return tracked

    def update(self, tracked: Tracked, run: TestRun) -> None:
        tracked.run = run
        if key := group_key(run):
            self.groups.see(key, run, gone=run.status.decided("ArtifactsStored"))

    def start_unwritten(self, tracked: Tracked, status: TestRunStatus) -> None:
        tracked.unwritten = True
        self.update(tracked, tracked.run.with_status(status))

    def existing_runs(self) -> dict[str, str]:
        """The namespace of each, by uid."""
        awake = {uid: each.run.metadata.namespace for uid, each in self.runs.items() if not each.deleted}
        return awake | {uid: each.namespace for uid, each in self._resting.items()}

    def is_over(self, uid: str) -> bool:
        """The run's Jobs and pods no longer matter."""
        return uid in self._resting or uid in self._forgotten

    def rest(self, tracked: Tracked) -> bool:
        """Puts the run away, if all that is left is to wait for its ttl."""
        run, meta = tracked.run, tracked.run.metadata
        if tracked.deleted or not lifecycle.settled(run):
            return False
        packed = zlib.compress(to_json(run, exclude_none=True))
        self._resting[meta.uid] = _Resting(meta.namespace, meta.resource_version, packed)
        self._drop(run)
        return True

    def wake(self, uid: str) -> Tracked | None:
        if resting := self._resting.pop(uid, None):
            self.runs[uid] = Tracked(TestRun.model_validate_json(zlib.decompress(resting.deflated_json)))
        return self.runs.get(uid)

    def forget(self, run: TestRun) -> None:
        self._forgotten[run.metadata.uid] = None
        self._drop(run)

    def _drop(self, run: TestRun) -> None:
        del self.runs[run.metadata.uid]
        self.jobs.clear(owner_key(run))
        self.pods.clear(owner_key(run))
