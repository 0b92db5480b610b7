"""The cluster as last seen. Watches, reads and the answers to writes all feed it, and the newest version wins."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Generic, TypeVar

from cachetools import TTLCache
from pydantic import ValidationError

from testrun.api.base import Json, Resource
from testrun.api.resources import TestProject, TestRun
from testrun.api.status import TestRunStatus
from testrun.api.workloads import RUN_UID_LABEL, Event, Job, Pod
from testrun.core.text import invalid

R = TypeVar("R", bound=Resource)


class Grouped(Generic[R]):
    """Objects by what they belong to."""

    def __init__(self) -> None:
        self._groups: dict[Hashable, dict[str, R]] = {}

    def of(self, key: Hashable) -> list[R]:
        return list(self._groups.get(key, {}).values())

    def all(self) -> list[R]:
        return [item for group in self._groups.values() for item in group.values()]

    def put(self, key: Hashable, item: R) -> None:
        group = self._groups.setdefault(key, {})
        known = group.get(item.metadata.uid)
        if known is None or known.metadata.resource_version <= item.metadata.resource_version:
            group[item.metadata.uid] = item

    def drop(self, key: Hashable, item: R) -> None:
        group = self._groups.get(key, {})
        group.pop(item.metadata.uid, None)
        if not group:
            self._groups.pop(key, None)

    def see(self, key: Hashable, item: R, *, gone: bool) -> None:
        if gone:
            self.drop(key, item)
        else:
            self.put(key, item)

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


class Cache:
    def __init__(self) -> None:
        self.runs: dict[str, Tracked] = {}
        self.groups: Grouped[TestRun] = Grouped()  # runs that wait for a slot or hold one
        self.projects: Grouped[TestProject] = Grouped()  # by namespace
        self.jobs: Grouped[Job] = Grouped()
        self.pods: Grouped[Pod] = Grouped()
        self.refusals: Grouped[Event] = Grouped()  # by the uid of the Job
        # A watch that was stalled replays old states of these, which would be taken for new runs.
        self._forgotten: TTLCache[str, None] = TTLCache(maxsize=100_000, ttl=3600)

    def project(self, namespace: str, name: str | None) -> TestProject | None:
        # The newest, in case the deletion of an older one of that name was missed.
        named = (each for each in self.projects.of(namespace) if each.metadata.name == name)
        return max(named, key=lambda each: each.metadata.resource_version, default=None)

    def see_run(self, body: Json, *, gone: bool = False) -> Tracked | None:
        """The run, if this is news of it."""
        meta = body["metadata"]
        tracked = self.runs.get(meta["uid"])
        if gone or "deletionTimestamp" in meta:
            if tracked:
                tracked.deleted = True
            return tracked
        if meta["uid"] in self._forgotten:
            return None
        if tracked and (tracked.deleted or int(meta["resourceVersion"]) <= tracked.run.metadata.resource_version):
            return None
        try:
            run, problem = TestRun.model_validate(body), None
        except ValidationError as error:  # it was stored under other CRDs than ours
            run = TestRun.model_validate(body | {"spec": {}})
            problem = f"{invalid(error)}. Fix the spec, and check that the CRDs match the operator's version."
        tracked = self.runs.setdefault(meta["uid"], Tracked(run))
        tracked.invalid = problem
        self.update(tracked, run)
        return tracked

    def update(self, tracked: Tracked, run: TestRun) -> None:
        tracked.run = run
        if key := group_key(run):
            self.groups.see(key, run, gone=run.status.decided("ArtifactsStored"))

    def forget(self, run: TestRun) -> None:
        del self.runs[run.metadata.uid]
        self._forgotten[run.metadata.uid] = None
        self.jobs.clear(owner_key(run))
        self.pods.clear(owner_key(run))
