"""Acting on what people ask for, by comment or button."""

from datetime import UTC, datetime

from testrun.adapters.database import deliveries, runs
from testrun.adapters.github import reads
from testrun.api.events import Command, Pull
from testrun.api.resources import TestRun
from testrun.core import check, ordering
from testrun.core.decisions import Decision, Ruling, ignored
from testrun.webhook.effects import Effects
from testrun.webhook.events import on_pull


async def on_command(do: Effects, command: Command) -> Ruling:
    number = command.pull or check.pull_awaiting_approval(do.project, command.key or "")
    earlier = [] if number else await _runs_meant(do, command.commit, command.key)
    if not number and not earlier:
        return ignored("the check belongs to no run of this project")
    if not await reads.can_write(await do.repository(), command.actor):
        return ignored(f"{command.actor} has no write permission")
    if number:
        return await _on_pull_request(do, command, number)

    if command.verb == "cancel":
        name = earlier[0].metadata.name
        if await do.cancel(name, f"Cancelled on GitHub by {command.actor}."):
            return Ruling(Decision.CANCELLED, f"cancelled {name}", (name,))
        return ignored(f"{name} has ended")
    if command.verb == "approve":
        return ignored("the check is not waiting for approval")
    return await do.repeat(earlier, failed_only=command.verb == "rerun-failed")


async def _runs_meant(do: Effects, commit: str | None, key: str | None) -> list[TestRun]:
    """The run of one check, or the newest run of each of the commit's checks."""
    found = await do.context.database.read(runs.of_commit, do.project, commit or "")
    if key is not None:
        return [run for run in found if run.metadata.uid == key]
    return list({run.spec.trigger.environment: run for run in reversed(found) if run.spec.trigger}.values())


async def _on_pull_request(do: Effects, command: Command, number: int) -> Ruling:
    pull = await reads.pull_request(await do.repository(), number)
    if command.commit not in (None, pull.commit):
        return ignored(f"the pull request has moved on to {pull.commit[:7]}")
    if not pull.open:
        return ignored("the pull request is closed")

    if command.verb == "approve":
        history = await do.history(Pull, ref=pull.ref)
        if command.written_at and not ordering.head_was_visible(pull, history, command.written_at):
            return ignored(
                f"commit {pull.commit[:7]} may have been pushed after the comment; read it and approve again"
            )
        await do.context.database.write(deliveries.approve, do.delivery, pull.commit, datetime.now(UTC))
    elif earlier := await _runs_meant(do, pull.commit, None):
        return await do.repeat(earlier, failed_only=False)
    # Asking for a re-run approves nothing: a fork still waits.
    return await on_pull(do, pull)
