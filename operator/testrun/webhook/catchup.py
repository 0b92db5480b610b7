"""Asks GitHub for the deliveries that never arrived."""

import logging
from datetime import UTC, datetime

from testrun.adapters.database import deliveries, keys
from testrun.adapters.github import hooks
from testrun.adapters.github.access import repository_of
from testrun.adapters.github.client import GitHubError, Repository
from testrun.api.resources import TestProject
from testrun.core import names, redelivery
from testrun.core.credentials import App
from testrun.webhook.context import Context
from testrun.webhook.signers import all_projects

log = logging.getLogger(__name__)


async def catch_up(context: Context) -> None:
    done: set[str] = set()
    # Oldest first, because an App's projects share one hook, and its deliveries count from the first of them.
    for project in sorted(await all_projects(context), key=lambda each: each.metadata.creation_timestamp):
        try:
            repository = await repository_of(context.kube, context.github, project)
            for hook in await hooks.hook_paths(repository, project.webhook_path):
                owner = (
                    (repository.identity.id, repository.identity.private_key)
                    if isinstance(repository.identity, App)
                    else ()
                )
                mark = names.hashed("hook", project.spec.github.api_url, hook, owner)
                if mark not in done:
                    done.add(mark)
                    await _catch_up_on(context, project, repository, hook, mark)
        except GitHubError as error:
            log.warning("Cannot look for missed deliveries of %s: %s", project.key, error)


async def _catch_up_on(context: Context, project: TestProject, repository: Repository, hook: str, mark: str) -> None:
    now = datetime.now(UTC)
    last_look = await context.database.read(keys.get, mark)
    since = max(now - redelivery.REACH, project.metadata.creation_timestamp)
    if last_look:
        since = max(since, datetime.fromisoformat(last_look) - redelivery.OVERLAP)

    missed = redelivery.missed(await hooks.attempts_since(repository, hook, since))
    for guid in await context.database.read(deliveries.unknown, list(missed)):
        log.info("Asking GitHub for delivery %s again", guid)
        await hooks.redeliver(repository, hook, missed[guid])
    await context.database.write(keys.put, mark, now.isoformat())
