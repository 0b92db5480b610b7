"""Lists the TestProjects of an install, for those that keep no watch on them."""

from collections.abc import Sequence

from testrun.adapters.kube import Kube
from testrun.api.resources import TestProject


async def visible_projects(kube: Kube, namespaces: Sequence[str]) -> tuple[list[TestProject], bool]:
    """And whether every namespace could be read."""
    scopes = await kube.readable(TestProject, namespaces)
    found = [each for scope in scopes for each in await kube.find(TestProject, scope)]
    return found, len(scopes) >= len(namespaces)
