"""Keeps each run's check current, apart from running it: GitHub can delay a check, but never a verdict."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from sqlalchemy import Connection

from testrun.adapters import jsonlog
from testrun.adapters.database import flakes, results, runs
from testrun.adapters.github import checks
from testrun.adapters.github.access import repository_of
from testrun.adapters.github.client import GitHubError, Repository
from testrun.adapters.reporting import evidence_report
from testrun.adapters.workqueue import WorkQueue, backoff
from testrun.api.resources import TestProject, TestRun
from testrun.api.status import TestRunStatus
from testrun.controller.advice import Advice
from testrun.controller.context import Context
from testrun.core import advice, check, links, preflight, tasks
from testrun.core.check import Check, Findings
from testrun.core.credentials import Token
from testrun.core.observation import Obstacle, Reporting
from testrun.core.progress import EXCUSED

_PROGRESS_INTERVAL = 10.0


@dataclass
class _Entry:
    run: TestRun
    posted: checks.Posted | None  # None: GitHub has to be asked
    access: tuple[TestProject, Repository] | None = None
    sent: Check | None = None
    shown: TestRunStatus | None = None  # what `sent` was made from
    sent_at: float = 0
    failures: int = 0
    not_before: float = 0
    state: Reporting = field(default_factory=Reporting)


def _can_wait(entry: _Entry) -> bool:
    return bool(entry.posted and entry.sent and entry.shown and check.is_mere_progress(entry.shown, entry.run.status))


def _is_final(sent: Check, run: TestRun) -> bool:
    """The verdict does not wait for the cleanup, whose failure is added afterwards."""
    return sent.status == "completed" and (not run.spec.cleanup or run.status.decided(tasks.CLEANED_UP))


def _findings(db: Connection, run: TestRun) -> Findings:
    assert run.status.summary
    uid, summary, most = run.metadata.uid, run.status.summary, check.MAX_TESTS
    failed = results.with_outcomes(db, uid, ["failed"], most) if summary.failed else []
    tests = [*failed, *(results.each_test(db, uid, "flaky", most) if summary.flaky else ())]
    for outcome in EXCUSED if summary.quarantined else ():
        tests += results.each_test(db, uid, outcome, most, quarantined=True)
    kept = results.carried(db, uid) if run.spec.repeats else 0
    return Findings(tests, flakes.novelties(db, run, [test.id for test in failed]), kept=kept)


class Reporter:
    def __init__(self, context: Context, on_change: Callable[[str], None]) -> None:
        self._context, self._on_change = context, on_change
        self._entries: dict[str, _Entry] = {}
        # Each installation takes turns of its own, and a limit here would let one of them hold up the others.
        self.queue = WorkQueue(self._step, at_once=100_000)
        self._advice = Advice(context, self.queue.add)

    def publish(self, run: TestRun, *, new: bool) -> None:
        """`new` promises that the run has no check yet."""
        uid = run.metadata.uid
        if uid not in self._entries:
            self._entries[uid] = _Entry(run, checks.Posted() if new else None, self._context.accesses.get(uid))
        elif self._entries[uid].run is run:
            return
        self._entries[uid].run = run
        self.queue.add(uid)

    def state(self, uid: str) -> Reporting:
        return self._entries[uid].state if uid in self._entries else Reporting()

    def forget(self, uid: str) -> None:
        self._entries.pop(uid, None)
        self._context.accesses.pop(uid, None)
        self._advice.forget(uid)

    async def _step(self, uid: str) -> float | None:
        entry = self._entries.get(uid)
        if entry is None or entry.state.concluded:
            return None
        if (wait := entry.not_before - time.monotonic()) > 0:
            return wait
        jsonlog.about(entry.run)
        before = entry.state
        try:
            delay = await self._report(entry)
            entry.failures = 0
        except GitHubError as error:
            entry.failures += 1
            entry.state = replace(entry.state, obstacle=Obstacle(error.reason, str(error)))
            delay = max(error.retry_after, backoff(entry.failures))
            entry.not_before = time.monotonic() + delay
        if entry.state != before:
            self._on_change(uid)
        return delay

    async def _report(self, entry: _Entry) -> float | None:
        # Before the Secret and the results are read: most changes of a status are put off.
        if entry.access and _can_wait(entry):
            if isinstance(entry.access[1].identity, Token):
                return None  # each commit status is a new record, and a commit takes only so many
            wait = entry.sent_at + _PROGRESS_INTERVAL - time.monotonic()
            if wait > 0 or not entry.access[1].allowance.progress.has_capacity():
                return wait if wait > 0 else _PROGRESS_INTERVAL

        project, repository = await self._access(entry)
        run = entry.run
        wanted = await self._wanted(entry, project)
        if entry.posted is None:
            entry.posted, entry.sent = await checks.look_up(repository, wanted), None
        if wanted == entry.sent and not entry.posted.missing(wanted):
            entry.state = replace(entry.state, concluded=_is_final(wanted, run))
            return None
        if _can_wait(entry):
            if not repository.allowance.progress.has_capacity():  # another run took it meanwhile
                return _PROGRESS_INTERVAL
            await repository.allowance.progress.acquire()

        async with repository.turn_to_write():
            if entry.run is not run:  # it moved on while this waited
                run = entry.run
                wanted = await self._wanted(entry, project)
            if await self._is_overtaken(entry, project, repository):
                entry.state = Reporting(concluded=wanted.status == "completed")
                return None
            known, entry.posted = entry.posted, None  # if the answer is lost, the write may still have happened
            entry.posted = await checks.post(repository, wanted, known)
        entry.sent, entry.shown, entry.sent_at = wanted, run.status, time.monotonic()
        whole = not entry.posted.missing(wanted)
        entry.state = Reporting(concluded=whole and _is_final(wanted, run), url=entry.posted.url)
        return None if whole else 0

    async def _is_overtaken(self, entry: _Entry, project: TestProject, repository: Repository) -> bool:
        """GitHub shows the last status written, and the last check created. That must be the newest run's."""
        if entry.posted and entry.posted.id:
            return False
        assert entry.run.spec.trigger
        others = await self._context.database.read(runs.of_commit, project, entry.run.spec.trigger.commit)
        newer = check.newer_with_same_name(entry.run, others)
        if isinstance(repository.identity, Token):
            return bool(newer)
        return any(run.status.check_url or self.state(run.metadata.uid).url for run in newer)

    async def _wanted(self, entry: _Entry, project: TestProject) -> Check:
        context, run = self._context, entry.run
        found = await context.database.read(_findings, run) if run.status.summary else Findings()
        found = replace(found, evidence=await evidence_report(context.database, run))
        report = links.public_report(context.settings, context.token_key, project, run)
        # A commit status has no room for them.
        has_room = entry.access and not isinstance(entry.access[1].identity, Token)
        suggested = self._advice.so_far(run, *entry.access) if entry.access and has_room else ""
        return advice.added(check.for_run(project, run, found, context.settings.api_url, report), suggested)

    async def _access(self, entry: _Entry) -> tuple[TestProject, Repository]:
        """Deleting a namespace takes the project along with the run, whose check must still conclude."""
        context, run = self._context, entry.run
        try:
            project = context.cache.project(run.metadata.namespace, run.spec.project)
            if project is None:
                missing = preflight.missing_project(run)
                raise GitHubError(missing.reason, missing.message)
            entry.access = project, await repository_of(context.kube, context.github, project)
            context.accesses[run.metadata.uid] = entry.access
        except GitHubError:
            if entry.access is None:
                raise
        return entry.access
