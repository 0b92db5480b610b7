"""A signed-in caller, and what Kubernetes lets them do."""

import asyncio
import re
from dataclasses import dataclass

from testrun.adapters.access import Caller
from testrun.adapters.database import catalog
from testrun.api.exchange import ApiError
from testrun.api.resources import TestRun
from testrun.server.backend import Backend

_RUNS = TestRun.plural
_NAMESPACE = re.compile(r"[a-z0-9][-a-z0-9]{0,62}")


@dataclass(frozen=True)
class Service:
    backend: Backend
    caller: Caller

    async def may(self, verb: str, namespace: str | None, plural: str = _RUNS) -> bool:
        return await self.backend.access.allows(self.caller, verb, plural, namespace)

    async def require(self, verb: str, namespace: str, plural: str = _RUNS) -> None:
        """Before anything is looked up, so that a refusal does not tell what exists."""
        if not _NAMESPACE.fullmatch(namespace):
            raise ApiError(400, f"{namespace[:100]!r} is not the name of a namespace.")
        if not await self.may(verb, namespace, plural):
            raise ApiError(403, f"{self.caller.name} may not {verb} {plural} in namespace {namespace}.")
        if not self.backend.settings.covers(namespace):
            raise ApiError(404, f"This operator does not serve namespace {namespace}.")

    async def namespaces(self, only: str | None = None, plural: str = _RUNS) -> list[str] | None:
        """Those in which the caller may list. None is all of them."""
        if only:
            await self.require("list", only, plural)
            return [only]
        served = self.backend.settings.namespaces
        if await self.may("list", None, plural):
            return served or None
        with_projects = (project.metadata.namespace for project in await self.backend.projects())
        known = served or sorted({*await self.backend.database.read(catalog.namespaces), *with_projects})
        allowed = await asyncio.gather(*(self.may("list", namespace, plural) for namespace in known))
        return [namespace for namespace, is_allowed in zip(known, allowed, strict=True) if is_allowed]
