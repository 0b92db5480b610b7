"""Which projects a request may be for, and the secrets that would prove it."""

import asyncio
from dataclasses import dataclass, field

from aiohttp import web
from async_lru import alru_cache

from testrun.api.resources import TestProject
from testrun.api.workloads import Secret
from testrun.core import credentials
from testrun.webhook.context import Context


@dataclass(frozen=True)
class Signer:
    project: TestProject
    secrets: list[str] = field(repr=False)


async def all_projects(context: Context) -> list[TestProject]:
    scopes = await context.kube.readable(TestProject, context.settings.namespaces)
    return [each for scope in scopes for each in await context.kube.find(TestProject, scope)]


class Signers:
    def __init__(self, context: Context) -> None:
        self._context = context
        # A burst shares its reads of the API server, yet a changed project or Secret counts almost at once.
        briefly = alru_cache(maxsize=4096, ttl=0.1)
        self._project, self._secret = briefly(self._read_project), briefly(self._read_secret)
        self._projects = briefly(self._read_projects)

    async def _read_project(self, namespace: str, name: str) -> TestProject | None:
        return await self._context.kube.get(TestProject, namespace, name)

    async def _read_secret(self, namespace: str, name: str) -> Secret | None:
        return await self._context.kube.get(Secret, namespace, name)

    async def _read_projects(self) -> list[TestProject]:
        return await all_projects(self._context)

    async def _secret_of(self, project: TestProject) -> Secret | None:
        return await self._secret(project.metadata.namespace, project.spec.github.secret_ref.name)

    async def of_project(self, key: str) -> list[Signer]:
        namespace, _, name = key.partition(".")
        project = await self._project(namespace, name) if self._context.settings.covers(namespace) else None
        if project is None:
            raise web.HTTPNotFound(text="There is no such TestProject. The route ends in <namespace>.<project>.")
        secret = await self._secret_of(project)
        return [Signer(project, credentials.webhook_secrets(secret) if secret else [])]

    async def of_any_project(self) -> list[Signer]:
        projects = await self._projects()
        secrets = await asyncio.gather(*map(self._secret_of, projects), return_exceptions=True)
        pairs = zip(projects, secrets, strict=True)  # a Secret that cannot be read affects only its own project
        return [Signer(project, credentials.webhook_secrets(s)) for project, s in pairs if isinstance(s, Secret)]
