"""Asks GitHub for the deliveries that never arrived."""

import asyncio
import logging
from dataclasses import dataclass, field
from datetime import UTC, datetime

from testrun.adapters.database import deliveries, keys
from testrun.adapters.github import hooks
from testrun.adapters.github.access import repository_of
from testrun.adapters.github.client import GitHubError, Repository
from testrun.adapters.projects import visible_projects
from testrun.api.resources import TestProject
from testrun.core import names, redelivery
from testrun.core.credentials import App
from testrun.webhook.context import Context

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Hook:
    repository: Repository
    path: str
    projects: list[TestProject] = field(default_factory=list)  # an App's all share its one hook


async def catch_up(context: Context) -> None:
    """Projects and hooks go side by side, so that one with a broken or slow GitHub holds up no other."""
    found: dict[str, _Hook] = {}

    async def find_hooks(project: TestProject) -> None:
        repository = await repository_of(context.kube, context.github, project)
        app = (who.id, who.private_key) if isinstance(who := repository.identity, App) else None
        for path in await hooks.hook_paths(repository, project.webhook_path):
            mark = names.hashed("hook", project.spec.github.api_url, path, app or project.key)
            found.setdefault(mark, _Hook(repository, path)).projects.append(project)

    projects, _ = await visible_projects(context.kube, context.settings.namespaces)
    outcomes = await asyncio.gather(*map(find_hooks, projects), return_exceptions=True)
    looks = (asyncio.wait_for(_look(context, *each), redelivery.INTERVAL.total_seconds()) for each in found.items())
    outcomes += await asyncio.gather(*looks, return_exceptions=True)
    for project, error in zip([*projects, *(hook.projects[0] for hook in found.values())], outcomes, strict=True):
        if error:
            log.warning("Cannot look for missed deliveries of %s: %r", project.key, error)


async def _look(context: Context, mark: str, hook: _Hook) -> None:
    now = datetime.now(UTC)
    since = max(now - redelivery.REACH, min(project.metadata.creation_timestamp for project in hook.projects))
    if whole_until := await context.database.read(keys.get, mark):
        since = max(since, datetime.fromisoformat(whole_until) - redelivery.OVERLAP)

    missed = redelivery.missed(await hooks.attempts_since(hook.repository, hook.path, since))
    asked = []
    for guid in await context.database.read(deliveries.unknown, [each.key for each in hook.projects], list(missed)):
        log.info("Asking GitHub for delivery %s again", guid)
        try:
            await hooks.redeliver(hook.repository, hook.path, missed[guid].id)
            asked.append(missed[guid].delivered_at)
        except GitHubError as error:
            if error.passes:
                raise
            log.warning("GitHub will not repeat delivery %s: %s", guid, error)
    # What was asked for stays in view until it has arrived or has had all of its attempts.
    await context.database.write(keys.put, mark, min(asked, default=now).isoformat())
