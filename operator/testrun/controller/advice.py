"""Makes a pull request's suggestions on the side. A check shows them if they are ready, and never waits."""

import asyncio
import logging
from collections.abc import Callable

from testrun.adapters.github import reads
from testrun.adapters.github.client import GitHubError, Repository
from testrun.adapters.volume import VolumeFullError
from testrun.api.exchange import ApiError
from testrun.api.resources import TestProject, TestRun
from testrun.api.suggestions import Suggestions
from testrun.controller.context import Context
from testrun.core import advice
from testrun.suggest.jobs import Job

log = logging.getLogger(__name__)


class Advice:
    def __init__(self, context: Context, on_ready: Callable[[str], None]) -> None:
        self._context, self._on_ready = context, on_ready
        self._tasks: dict[str, asyncio.Task[str]] = {}

    def so_far(self, run: TestRun, project: TestProject, repository: Repository) -> str:
        uid, trigger = run.metadata.uid, run.spec.trigger
        if not (project.spec.suggest_tests and trigger and trigger.pull_request):
            return ""
        if not self._context.settings.suggestions_enabled:
            return advice.failure("Test suggestions are off in the operator's chart.")
        if uid not in self._tasks and not run.status.finished:
            section = self._section(run.metadata.namespace, repository, trigger.pull_request, trigger.commit)
            self._tasks[uid] = asyncio.create_task(section)
            self._tasks[uid].add_done_callback(lambda task: task.cancelled() or self._on_ready(uid))
        task = self._tasks.get(uid)
        return task.result() if task and task.done() and not task.cancelled() else ""

    def forget(self, uid: str) -> None:
        if task := self._tasks.pop(uid, None):
            task.cancel()

    async def _section(self, namespace: str, repository: Repository, number: int, commit: str) -> str:
        try:
            changed = await reads.changed_files(repository, await reads.pull_request(repository, number))
            if changed is None:
                return advice.failure("GitHub does not list all the files of this pull request.")
            # The other routes would repeat in every pull request.
            job = Job(task="suggest", changed_files=changed, changed_only=True, limit=advice.MAX_SUGGESTIONS, strip=1)
            answer = await self._context.analyses.answer(namespace, job, repository.tarball(commit))
            return advice.section(Suggestions.model_validate_json(answer))
        except (ApiError, GitHubError, VolumeFullError) as error:
            return advice.failure(str(error))
        except Exception:  # whatever goes wrong here, the check goes on
            log.exception("No suggestions for %s#%s", repository.name, number)
            return advice.failure("The operator's log has the cause.")
