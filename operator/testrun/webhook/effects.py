"""What a delivery can do to its project's runs and checks. Each can be repeated, because deliveries are retried."""

from collections.abc import Collection
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from testrun.adapters.database import deliveries, runs
from testrun.adapters.database.deliveries import Delivery, S
from testrun.adapters.github import checks
from testrun.adapters.github.access import repository_of
from testrun.adapters.github.client import Repository
from testrun.api.base import GROUP
from testrun.api.resources import TestProject, TestRun
from testrun.api.spec import Trigger
from testrun.core import check, names, ordering, requests
from testrun.core.check import Check
from testrun.core.decisions import Decision, Ruling, ignored
from testrun.core.ordering import Claim, Party
from testrun.webhook.context import Context

SUSPENDED = ignored("the project is suspended")
_EVENT_LABEL = f"{GROUP}/event"


@dataclass(frozen=True)
class Effects:
    context: Context
    project: TestProject
    delivery: Delivery

    async def repository(self) -> Repository:
        return await repository_of(self.context.kube, self.context.github, self.project)

    def alone_on(self, ref_or_commit: str | None) -> AbstractAsyncContextManager[None]:
        """Take a ref before a commit, never the other way round."""
        return self.context.locks.hold(ref_or_commit and (self.project.key, ref_or_commit))

    async def claims_on(self, commits: Collection[str]) -> list[Claim]:
        return await self.context.database.read(deliveries.claims_on, self.project.key, commits)

    async def history(self, kind: type[S], since: datetime | None = None, **ref_or_commit: str) -> list[S]:
        """The project's logged events of one kind, newest first."""
        return await self.context.database.read(
            lambda db: deliveries.subjects(db, kind, self.project.key, since, **ref_or_commit)
        )

    async def _get(self, name: str) -> TestRun | None:
        return await self.context.kube.get(TestRun, self.project.metadata.namespace, name)

    @property
    def _mark(self) -> str:
        """Tells whose a run is if a crash came between its creation and the claim."""
        return names.hashed("delivery", self.delivery.occasion)

    async def _create(self, trigger: Trigger, name: str) -> bool:
        """False if it exists, or once did."""
        manifest = requests.manifest(self.project, trigger, name)
        manifest["metadata"]["labels"][_EVENT_LABEL] = self._mark
        return not await self._ended(name) and await self.context.kube.create(TestRun, manifest) is not None

    async def _claim(self, trigger: Trigger, name: str) -> None:
        made = Claim(name, trigger.commit, trigger.ref, trigger.pull_request, requests.dedup_key(self.project, trigger))
        # Whoever relied on a run relies on the one that repeats it, because its check replaces the first.
        before = await self.claims_on([trigger.commit]) if trigger.rerun_of else []
        inherited = {replace(claim, run=name) for claim in before if claim.run == trigger.rerun_of}
        await self.context.database.write(deliveries.claim, self.delivery, {made} | inherited)

    async def start_or_share(self, trigger: Trigger) -> Ruling:
        if self.project.spec.suspend:
            return SUSPENDED
        key = requests.dedup_key(self.project, trigger)
        async with self.alone_on(trigger.commit):
            claims = await self.claims_on([trigger.commit])
            name = next((claim.run for claim in reversed(claims) if claim.dedup_key == key), None)
            # An event that has had a run gets no other, whatever became of that one.
            is_copy = name is not None and await self.context.database.read(deliveries.has_claimed, self.delivery)
            created = False
            # Each name follows from the last, so a run whose claim was lost in a crash is found again.
            while not (is_copy or created or (name and await self._can_share(name))):
                name = requests.run_name(self.project, trigger, key, name)
                created = await self._create(trigger, name)
            assert name
            await self._claim(trigger, name)
        if created:
            return Ruling(Decision.STARTED, f"started {name}", (name,))
        why = f"this event was delivered before; see {name}" if is_copy else f"{name} already tests this commit"
        return Ruling(Decision.SHARED, why, (name,))

    async def _can_share(self, name: str) -> bool:
        run = await self._get(name) or await self._ended(name)
        if run is None:
            return False
        is_own = run.metadata.labels.get(_EVENT_LABEL) == self._mark
        return is_own or requests.can_share(self.project, run, datetime.now(UTC))

    async def _ended(self, name: str) -> TestRun | None:
        """From the record, because its ttl may have removed it."""
        run = await self.context.database.read(runs.named, self.project.metadata.namespace, name)
        return run if run and run.status.finished else None

    async def repeat(self, earlier: Collection[TestRun], *, failed_only: bool) -> Ruling:
        if self.project.spec.suspend:
            return SUSPENDED
        started = []
        for run in earlier:
            trigger = requests.repeating(run, failed_only=failed_only)
            name = requests.run_name(self.project, trigger, self.delivery.occasion, trigger.environment)
            await self._create(trigger, name)
            await self._claim(trigger, name)
            started.append(name)
        return Ruling(Decision.STARTED, f"started {', '.join(started)}", tuple(started))

    async def cancel(self, name: str, why: str, *, unless_started: bool = False) -> bool:
        run = await self._get(name)
        if run is None or run.status.finished or run.spec.cancel or (unless_started and run.status.start_time):
            return False
        await self.context.kube.patch(run, requests.cancellation(why))
        return True

    async def withdraw(
        self, party: Party, commits: Collection[str], why: str, *, unless_started: bool = False
    ) -> tuple[str, ...]:
        """Cancels the runs of commits that are no longer needed."""
        cancelled = []
        # A branch with a long history has only its last few runs still going.
        for commit in {claim.commit for claim in (await self.claims_on(commits))[-20:]}:
            async with self.alone_on(commit):  # or another branch could come to share a run as it is cancelled
                for name in ordering.unshared(await self.claims_on([commit]), party):
                    if await self.cancel(name, why, unless_started=unless_started):
                        cancelled.append(name)
        return tuple(cancelled)

    async def post_instead_of_run(self, wanted: Check) -> bool:
        """GitHub shows the newest check of a name, so none is posted over a run's."""
        async with self.alone_on(wanted.commit):
            triggers = (run.spec.trigger for run in await self.runs_of(wanted.commit))
            if any(check.name_of(self.project, each.environment) == wanted.name for each in triggers if each):
                return False
            repository = await self.repository()
            posted = await checks.look_up(repository, wanted)
            async with repository.turn_to_write():
                await checks.post(repository, wanted, posted)
        return True

    async def runs_of(self, commit: str) -> list[TestRun]:
        """Newest first, also those that the operator has yet to record."""
        known = await self.context.database.read(runs.of_commit, self.project, commit)
        unseen = {claim.run for claim in await self.claims_on([commit])} - {run.metadata.name for run in known}
        return [*filter(None, [await self._get(name) for name in unseen]), *known]
