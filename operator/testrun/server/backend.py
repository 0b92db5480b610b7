"""What the API and the dashboard stand on."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from testrun.adapters.access import Access
from testrun.adapters.artifacts import Artifacts
from testrun.adapters.database.engine import Database
from testrun.adapters.github.client import GitHub
from testrun.adapters.kube import Kube
from testrun.api.resources import TestProject
from testrun.api.settings import Settings
from testrun.suggest.jobs import Jobs


@dataclass(frozen=True)
class Backend:
    settings: Settings
    kube: Kube
    github: GitHub
    database: Database
    store: Artifacts
    access: Access
    key: bytes  # signs links
    projects: Callable[[], Awaitable[list[TestProject]]]  # as last seen
    analyses: Jobs = field(default_factory=Jobs)
