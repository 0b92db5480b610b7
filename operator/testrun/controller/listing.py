"""The TestProjects for the API. Only the leader has watches, so a follower lists them when it is asked."""

import asyncio

from cachetools import TTLCache

from testrun.adapters.kube import KubeError
from testrun.adapters.projects import visible_projects
from testrun.api.exchange import ApiError
from testrun.api.resources import TestProject
from testrun.controller.context import Context
from testrun.controller.leading import Leader


class Listing:
    def __init__(self, context: Context, leader: Leader, seconds: float = 3) -> None:
        self._context, self._leader = context, leader
        self._recent: TTLCache[None, asyncio.Task[list[TestProject] | None]] = TTLCache(1, seconds)

    async def projects(self) -> list[TestProject]:
        if self._leader.cache:
            return self._leader.cache.projects.all()
        if (listing := self._recent.get(None)) is None:
            listing = self._recent[None] = asyncio.create_task(self._list())
        found = await asyncio.shield(listing)
        if found is None:  # an older list could be hours old, and allow a link that was withdrawn since
            raise ApiError(503, "The Kubernetes API did not list the projects. Try again.")
        return found

    async def _list(self) -> list[TestProject] | None:
        try:
            found, _is_whole = await visible_projects(self._context.kube, self._context.settings.namespaces)
        except KubeError:
            return None
        return found
