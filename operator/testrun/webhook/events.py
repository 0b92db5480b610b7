"""Acting on pushes, pull requests, merge groups and deployments."""

from datetime import UTC, datetime, timedelta

from testrun.adapters.database import deliveries
from testrun.adapters.github import reads
from testrun.adapters.github.client import GitHubError
from testrun.api.base import duration
from testrun.api.events import Deployment, MergeGroup, Pull, Push
from testrun.api.spec import Trigger
from testrun.core import check, ordering, triggers
from testrun.core.decisions import Decision, Outcome, ignored
from testrun.webhook.effects import SUSPENDED, Effects


def _trigger(do: Effects, subject: Push | Pull | MergeGroup | Deployment, **details: object) -> Trigger:
    return Trigger.model_validate(
        {"event": subject.kind, "commit": subject.commit, "public": do.delivery.event.public or None} | details
    )


def _debounce(do: Effects) -> str | None:
    return do.project.spec.debounce if duration(do.project.spec.debounce) else None


def _cancelled(runs: tuple[str, ...], why: str) -> Outcome:
    return Outcome(Decision.CANCELLED, f"{why}: cancelled {', '.join(runs)}", runs) if runs else ignored(why)


async def on_push(do: Effects, push: Push) -> Outcome:
    wanted = do.project.spec.triggers
    if reason := triggers.against_push(wanted, push):
        return ignored(reason)
    debounce = _debounce(do) if push.ref.startswith("refs/heads/") else None
    if debounce is None:
        return await do.start_or_share(_trigger(do, push, ref=push.ref))

    async with do.alone_on(push.ref):
        since = datetime.now(UTC) - duration(debounce) - timedelta(seconds=1)
        recent = await do.context.database.read(deliveries.pushes, do.project.key, since, ref=push.ref)
        if await do.claims_on(ordering.replacements(push, recent)):
            outcome = ignored("a newer push to the branch has a run")
        else:
            outcome = await do.start_or_share(_trigger(do, push, ref=push.ref, debounce=debounce))
        if outcome != SUSPENDED:
            why = "A newer push replaced this commit before its run started."
            await do.withdraw(push.ref, ordering.replaced(push, recent), why, unless_started=True)
        return outcome


async def on_pull(do: Effects, pull: Pull) -> Outcome:
    async with do.alone_on(pull.ref):
        history = await do.context.database.read(deliveries.pulls, do.project.key, ref=pull.ref)
        now, heads = ordering.latest(pull, history), ordering.heads(pull, history)
        if not now.open:
            cancelled = await do.withdraw(pull.ref, heads, "The pull request was closed.", pull.number)
            return _cancelled(cancelled, "the pull request is closed")
        why = f"Commit {now.commit[:7]} replaced this one on the pull request."
        cancelled = await do.withdraw(pull.ref, heads - {now.commit}, why)
        if now.commit != pull.commit:
            return _cancelled(cancelled, f"the pull request has moved on to {now.commit[:7]}")
        return await _test_pull(do, pull)


async def _test_pull(do: Effects, pull: Pull) -> Outcome:
    project = do.project
    if reason := triggers.against_pull(project.spec.triggers, pull):
        return ignored(reason)
    if project.spec.suspend:
        return SUSPENDED
    # Before the paths, because a skipped check passes.
    if pull.fork and (waiting := await _unless_approved(do, pull)):
        return waiting
    if reason := await _against_paths(do, pull):
        if await do.post_instead_of_run(check.skipped(project, pull.commit, reason)):
            return Outcome(Decision.SKIPPED, reason)
        return ignored(f"{reason}, and the commit has a run whose check stands")
    debounce = _debounce(do) if pull.action == "synchronize" else None
    trigger = _trigger(do, pull, ref=pull.ref, pull_request=pull.number, fork=pull.fork or None, debounce=debounce)
    return await do.start_or_share(trigger)


async def _against_paths(do: Effects, pull: Pull) -> str | None:
    trigger = do.project.spec.triggers.pull_request
    if trigger is None or not (trigger.paths or trigger.paths_ignore):
        return None
    try:
        return triggers.against_paths(trigger, await reads.changed_files(await do.repository(), pull))
    except GitHubError:
        return None  # unknown files mean a run


async def _unless_approved(do: Effects, pull: Pull, environment: str | None = None) -> Outcome | None:
    if await do.context.database.read(deliveries.is_approved, do.project.key, pull.commit):
        return None
    await do.post_instead_of_run(check.awaiting_approval(do.project, pull.commit, pull.number, environment))
    return Outcome(Decision.AWAITING_APPROVAL, f"commit {pull.commit[:7]} comes from a fork")


async def on_merge_group(do: Effects, group: MergeGroup) -> Outcome:
    async with do.alone_on(group.ref):
        if group.destroyed:
            cancelled = await do.withdraw(group.ref, [group.commit], "The merge group was removed from the queue.")
            return _cancelled(cancelled, "the merge group was destroyed")
        if reason := triggers.against_merge_group(do.project.spec.triggers, group):
            return ignored(reason)
        return await do.start_or_share(_trigger(do, group, ref=group.ref))


async def on_deployment(do: Effects, deployment: Deployment) -> Outcome:
    if reason := triggers.against_deployment(do.project.spec.triggers, deployment):
        return ignored(reason)
    if do.project.spec.suspend:
        return SUSPENDED
    # Forks get previews too, and the payload does not say whose commit it is.
    database, key, ever = do.context.database, do.project.key, datetime.fromtimestamp(0, UTC)
    pulls = await database.read(deliveries.pulls, key, commit=deployment.commit)
    pushed_here = await database.read(deliveries.pushes, key, ever, commit=deployment.commit)
    fork = None if pushed_here else next((pull for pull in pulls if pull.fork), None)
    if fork and (waiting := await _unless_approved(do, fork, deployment.environment)):
        return waiting
    trigger = _trigger(do, deployment, environment=deployment.environment, url=deployment.url, fork=bool(fork) or None)
    return await do.start_or_share(trigger)
