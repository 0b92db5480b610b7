"""Takes each logged delivery to a decision, however many attempts and restarts that needs.

Every replica logs deliveries, and the leader alone decides them, so its locks are enough to keep them in order.
"""

import asyncio
import logging
from contextlib import aclosing, suppress
from datetime import UTC, datetime, timedelta

from pydantic import ValidationError

from testrun.adapters import metrics
from testrun.adapters.database import catalog, deliveries
from testrun.adapters.database.deliveries import Delivery
from testrun.adapters.github.client import GitHubError
from testrun.adapters.kube import KubeError
from testrun.adapters.workqueue import WorkQueue
from testrun.api.events import Command, Deployment, GitHubEvent, MergeGroup, Noise, Pull, Push
from testrun.api.resources import TestProject
from testrun.core import decisions
from testrun.core.decisions import Decision, Ruling, ignored
from testrun.core.text import invalid, one_line
from testrun.webhook import commands, events
from testrun.webhook.context import Context
from testrun.webhook.effects import Effects

log = logging.getLogger(__name__)

_ANSWER_WITHIN = 8.0  # GitHub waits for 10 s
_POLL_SECONDS = 0.25
_PENDING = Ruling(Decision.PENDING, "the delivery is logged, and will be decided")


class Dispatcher:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._deciding = False
        self._under_way: dict[int, asyncio.Task[Ruling]] = {}
        self._finished: set[int] = set()  # since the last poll began, so what it read of them is stale

    async def accept(self, guid: str, project: TestProject | None, event: GitHubEvent) -> Ruling:
        """Once this has logged the delivery it is safe, so a slow decision need not hold up the answer."""
        now, key = datetime.now(UTC), project.key if project else ""
        # The leader decides its own at once, and needs to find them in the log only if it dies.
        retry_at = now + timedelta(seconds=_ANSWER_WITHIN if self._deciding else 0)
        delivery = await self._context.database.write(deliveries.add, guid, key, event, now, retry_at)
        if not (self._deciding and retry_at > now):
            return await self._leaders_outcome(delivery)
        task = self._begin(delivery, project)
        await asyncio.wait([task], timeout=_ANSWER_WITHIN)
        return task.result() if task.done() and not task.cancelled() else _PENDING

    async def _leaders_outcome(self, delivery: Delivery) -> Ruling:
        with suppress(TimeoutError):
            async with asyncio.timeout(_ANSWER_WITHIN):
                while True:
                    await asyncio.sleep(_POLL_SECONDS)
                    logged = await self._context.database.read(catalog.delivery, delivery.id)
                    if logged.attempts:
                        return Ruling(Decision(logged.decision), logged.reason, tuple(logged.runs))
        return _PENDING

    async def decide(self) -> None:
        """Until it is cancelled."""
        self._deciding = True
        try:
            async with aclosing(WorkQueue(self._retry_due, at_once=1)) as retries:
                retries.add("due deliveries")
                await asyncio.Future()
        finally:
            self._deciding = False
            for task in self._under_way.values():
                task.cancel()
            await asyncio.gather(*self._under_way.values(), return_exceptions=True)
            self._under_way.clear()  # of those that had not begun

    async def _retry_due(self, _: str) -> float:
        self._finished.clear()
        for delivery in await self._context.database.read(deliveries.due, datetime.now(UTC), list(self._under_way)):
            if delivery.id not in self._finished:
                self._begin(delivery, None)
        return _POLL_SECONDS

    def _begin(self, delivery: Delivery, project: TestProject | None) -> asyncio.Task[Ruling]:
        if delivery.id not in self._under_way:
            self._under_way[delivery.id] = asyncio.create_task(self._attempt(delivery, project))
        return self._under_way[delivery.id]

    async def _attempt(self, delivery: Delivery, project: TestProject | None) -> Ruling:
        try:
            outcome, retry_at = await self._outcome(delivery, project)
            outcome = Ruling(outcome.decision, one_line(outcome.reason, 1000), outcome.runs)
            await self._context.database.write(deliveries.settle, delivery, outcome, retry_at)
        finally:
            self._finished.add(delivery.id)
            del self._under_way[delivery.id]
        metrics.see_delivery(delivery.project, outcome.decision)
        fields = {"delivery": delivery.guid, "namespace": delivery.project.partition(".")[0]}
        said = f"Delivery {delivery.guid} for {delivery.project}: {outcome.decision}: {outcome.reason}"
        for run in outcome.runs or [None]:
            log.info("%s", said, extra={"fields": fields | ({"run": run} if run else {})})
        return outcome

    async def _outcome(self, delivery: Delivery, project: TestProject | None) -> tuple[Ruling, datetime | None]:
        try:
            return await self._decide(delivery, project), None
        except ValidationError as error:
            return Ruling(Decision.FAILED, invalid(error)), None
        except Exception as error:
            expected = isinstance(error, KubeError | GitHubError)
            if not expected:
                log.exception("Delivery %s failed", delivery.guid)
            hopeless = isinstance(error, KubeError | GitHubError) and error.status == 422
            retry_at = decisions.next_attempt(delivery.received_at, delivery.attempts, datetime.now(UTC))
            if hopeless or retry_at is None:
                return Ruling(Decision.FAILED, str(error)), None
            return Ruling(Decision.RETRYING, str(error) if expected else type(error).__name__), retry_at

    async def _decide(self, delivery: Delivery, project: TestProject | None) -> Ruling:
        event, subject = delivery.event, delivery.event.subject
        if project is None and delivery.project:
            namespace, _, name = delivery.project.partition(".")
            project = await self._context.kube.get(TestProject, namespace, name)
        if event.repository is None and isinstance(subject, Noise):
            return ignored(subject.why)
        if project is None:
            return ignored(f"no project is for repository {event.repository}")
        if not project.spec.github.is_repository(event.repository):
            wanted = project.spec.github.repository
            return Ruling(Decision.REJECTED, f"the payload is for repository {event.repository}, not {wanted}")

        do = Effects(self._context, project, delivery)
        match subject:
            case Push():
                return await events.on_push(do, subject)
            case Pull():
                return await events.on_pull(do, subject)
            case MergeGroup():
                return await events.on_merge_group(do, subject)
            case Deployment():
                return await events.on_deployment(do, subject)
            case Command():
                return await commands.on_command(do, subject)
            case Noise():
                return ignored(subject.why)
