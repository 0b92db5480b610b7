"""Acting on pushes, pull requests, merge groups and deployments."""

from datetime import UTC, datetime, timedelta

from testrun.adapters.database import deliveries
from testrun.adapters.github import reads
from testrun.adapters.github.client import GitHubError
from testrun.api.base import duration
from testrun.api.events import Deployment, MergeGroup, Pull, Push
from testrun.api.spec import Trigger
from testrun.core import check, ordering, triggers
from testrun.core.decisions import Decision, Ruling, ignored
from testrun.core.ordering import Party
from testrun.webhook.effects import SUSPENDED, Effects


def _trigger(do: Effects, subject: Push | Pull | MergeGroup | Deployment, **details: object) -> Trigger:
    return Trigger.model_validate(
        {"event": subject.kind, "commit": subject.commit, "public": do.delivery.event.public or None} | details
    )


def _debounce(do: Effects) -> str | None:
    return do.project.spec.debounce if duration(do.project.spec.debounce) else None


def _cancelled(runs: tuple[str, ...], why: str) -> Ruling:
    return Ruling(Decision.CANCELLED, f"{why}: cancelled {', '.join(runs)}", runs) if runs else ignored(why)


def _speaks_for_branch(do: Effects, pull: Pull) -> bool:
    return triggers.speaks_for_branch(do.project.spec.triggers, pull, do.delivery.event.default_branch)


async def on_push(do: Effects, push: Push) -> Ruling:
    if reason := triggers.against_push(do.project.spec.triggers, push):
        return ignored(reason)
    if push.ref != f"refs/heads/{do.delivery.event.default_branch}":
        pull = ordering.replaced_on_pull(push, await do.history(Pull, ref=push.ref))
        if pull and _speaks_for_branch(do, pull):
            return ignored(f"the pull request has moved on to {pull.commit[:7]}")
    debounce = _debounce(do) if push.ref.startswith("refs/heads/") else None
    if debounce is None:
        return await do.start_or_share(_trigger(do, push, ref=push.ref))

    async with do.alone_on(push.ref):
        recent = await do.history(Push, datetime.now(UTC) - duration(debounce) - timedelta(seconds=1), ref=push.ref)
        if await do.claims_on(ordering.replacements(push, recent)):
            outcome = ignored("a newer push to the branch has a run")
        else:
            outcome = await do.start_or_share(_trigger(do, push, ref=push.ref, debounce=debounce))
        if outcome != SUSPENDED:
            why = "A newer push replaced this commit before its run started."
            await do.withdraw(Party(push.ref), ordering.replaced(push, recent), why, unless_started=True)
        return outcome


async def on_pull(do: Effects, pull: Pull) -> Ruling:
    async with do.alone_on(pull.ref):
        history = await do.history(Pull, ref=pull.ref)
        now, heads = ordering.latest(pull, history), ordering.heads(pull, history)
        party = Party(pull.ref, pull.number, with_pushes=_speaks_for_branch(do, now))
        if not now.open:
            return _cancelled(await do.withdraw(party, heads, "The pull request was closed."), "it is closed")
        why = f"Commit {now.commit[:7]} replaced this one on the pull request."
        cancelled = await do.withdraw(party, heads - {now.commit}, why)
        if now.commit != pull.commit:
            return _cancelled(cancelled, f"the pull request has moved on to {now.commit[:7]}")
        return await _test_pull(do, pull)


async def _test_pull(do: Effects, pull: Pull) -> Ruling:
    project, wanted = do.project, do.project.spec.triggers
    if reason := triggers.against_action(wanted, pull) or triggers.against_pull(wanted, pull):
        return ignored(reason)
    if project.spec.suspend:
        return SUSPENDED
    # Before the paths, because a skipped check passes.
    if pull.fork and not await _is_approved(do, pull.commit):
        if not await _seen_in_repository(do, pull.commit):  # or a fork could cover the check of someone else's commit
            await do.post_instead_of_run(check.awaiting_approval(project, pull.commit, pull.number, None))
        return Ruling(Decision.AWAITING_APPROVAL, f"commit {pull.commit[:7]} comes from a fork")
    # A commit that has had a run cannot be skipped: it shares that run, or gets another if that was cancelled.
    reason = await _against_paths(do, pull)
    if reason and await do.post_instead_of_run(check.skipped(project, pull.commit, reason)):
        return Ruling(Decision.SKIPPED, reason)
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


async def _is_approved(do: Effects, commit: str) -> bool:
    return await do.context.database.read(deliveries.is_approved, do.project.key, commit)


async def _seen_in_repository(do: Effects, commit: str) -> bool:
    pulls = await do.history(Pull, commit=commit)
    return any(not pull.fork for pull in pulls) or bool(await do.history(Push, commit=commit))


async def on_merge_group(do: Effects, group: MergeGroup) -> Ruling:
    async with do.alone_on(group.ref):
        if any(each.destroyed for each in await do.history(MergeGroup, commit=group.commit)):
            cancelled = await do.withdraw(Party(group.ref), [group.commit], "The merge group left the queue.")
            return _cancelled(cancelled, "the merge group was destroyed")
        if reason := triggers.against_merge_group(do.project.spec.triggers, group):
            return ignored(reason)
        return await do.start_or_share(_trigger(do, group, ref=group.ref))


async def on_deployment(do: Effects, deployment: Deployment) -> Ruling:
    if reason := triggers.against_deployment(do.project.spec.triggers, deployment):
        return ignored(reason)
    if do.project.spec.suspend:
        return SUSPENDED
    # Forks get previews too, and the payload does not say whose commit it is.
    commit, environment = deployment.commit, deployment.environment
    own = await _seen_in_repository(do, commit) or await reads.has_on_a_branch(
        await do.repository(), commit, do.delivery.event.default_branch
    )
    if not own and not await _is_approved(do, commit):
        for pull in (await do.history(Pull, commit=commit))[:1]:
            await do.post_instead_of_run(check.awaiting_approval(do.project, commit, pull.number, environment))
        return Ruling(Decision.AWAITING_APPROVAL, f"commit {commit[:7]} is on no branch, so it counts as a fork's")
    assert deployment.url
    async with do.alone_on(f"deployments of {commit}"):
        environment, replaced = check.place_of(environment, deployment.url, await do.runs_of(commit))
        if replaced:
            await do.post_instead_of_run(check.set_aside(do.project, replaced))
        trigger = _trigger(do, deployment, environment=environment, url=deployment.url, fork=None if own else True)
        return await do.start_or_share(trigger)
