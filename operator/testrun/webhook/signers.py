"""Which projects a request may be for, and the secrets that would prove it."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Collection
from itertools import compress

from aiohttp import web
from async_lru import alru_cache

from testrun.adapters.kube import KubeError
from testrun.adapters.projects import visible_projects
from testrun.api.resources import TestProject
from testrun.api.workloads import Secret
from testrun.core import credentials
from testrun.webhook.context import Context

_SURVEY_EVERY = 3.0  # at most. A delivery with a new secret can wait this long
_SURVEY_LASTS = 60.0
_READS_AT_ONCE = 16

Check = Callable[[Collection[str]], Awaitable[str | None]]  # which of some secrets signed a request


class Signers:
    def __init__(self, context: Context) -> None:
        self._context = context
        # A burst shares its reads of the API server, yet a changed project or Secret counts almost at once.
        briefly = alru_cache(maxsize=4096, ttl=0.1)
        self._project, self._secret = briefly(self._read_project), briefly(self._read_secret)
        self._projects = briefly(self._read_projects)
        self._surveying = asyncio.Lock()
        self._known: set[str] = set()  # every project's secrets, when the last survey began
        self._surveyed_at = self._next_survey_at = -math.inf
        self._next_survey: asyncio.Task[None] | None = None  # until it begins

    async def _read_project(self, namespace: str, name: str) -> TestProject | None:
        return await self._context.kube.get(TestProject, namespace, name)

    async def _read_secret(self, namespace: str, name: str) -> Secret | None:
        return await self._context.kube.get(Secret, namespace, name)

    async def _read_projects(self) -> tuple[list[TestProject], bool]:
        return await visible_projects(self._context.kube, self._context.settings.namespaces)

    async def secrets_of(self, project: TestProject) -> list[str]:
        secret = await self._secret(project.metadata.namespace, project.spec.github.secret_ref.name)
        return credentials.webhook_secrets(secret) if secret else []

    async def project(self, key: str) -> TestProject:
        namespace, _, name = key.partition(".")
        project = await self._project(namespace, name) if self._context.settings.covers(namespace) else None
        if project is None:
            raise web.HTTPNotFound(text="There is no such TestProject. The route ends in <namespace>.<project>.")
        return project

    async def any_secret(self, check: Check) -> str | None:
        """However many requests fail it, they share one survey of the projects' Secrets every few seconds."""
        tried = self._known if time.monotonic() - self._surveyed_at < _SURVEY_LASTS else set()
        if secret := await check(tried):
            return secret
        self._next_survey = self._next_survey or asyncio.create_task(self._survey())
        await asyncio.shield(self._next_survey)
        return await check(self._known - tried)

    async def _survey(self) -> None:
        async with self._surveying:
            await asyncio.sleep(max(0, self._next_survey_at - time.monotonic()))
            began, self._next_survey = time.monotonic(), None
            self._next_survey_at, known = began + _SURVEY_EVERY, set[str]()
            projects, _ = await self._read_projects()
            for start in range(0, len(projects), _READS_AT_ONCE):
                reads = map(self.secrets_of, projects[start : start + _READS_AT_ONCE])
                for found in await asyncio.gather(*reads, return_exceptions=True):
                    known.update(found if isinstance(found, list) else ())  # a fault concerns that project alone
            self._known, self._surveyed_at = known, began

    async def holders(self, secret: str, repository: str | None) -> list[TestProject]:
        """The repository's projects that have this secret now, whatever the survey found.

        What the operator may not read holds up no other project. But an API server that is starting forbids
        everything, and "no project" would then lose the delivery.
        """
        visible, is_whole = await self._projects()

        async def holds(project: TestProject) -> bool | None:
            try:
                return secret in await self.secrets_of(project)
            except KubeError as error:
                if error.status != 403:
                    raise
                return None

        projects = [each for each in visible if each.spec.github.is_repository(repository)]
        answers = await asyncio.gather(*map(holds, projects))
        if not any(answers) and (None in answers or not is_whole):
            raise KubeError(403, "a project or its Secret cannot be read")
        return list(compress(projects, answers))
