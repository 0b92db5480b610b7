"""What the parts of the controller share."""

from dataclasses import dataclass, field

from cachetools import LRUCache

from testrun.adapters.artifacts import Artifacts
from testrun.adapters.database.engine import Database
from testrun.adapters.github.client import GitHub, Repository
from testrun.adapters.kube import Kube
from testrun.adapters.sessions import Keeper
from testrun.api.resources import TestProject
from testrun.api.settings import Settings
from testrun.controller.cache import Cache
from testrun.suggest.jobs import Jobs


@dataclass(frozen=True)
class Context:
    settings: Settings
    kube: Kube
    github: GitHub
    keeper: Keeper
    database: Database
    store: Artifacts
    cache: Cache
    token_key: bytes
    analyses: Jobs = field(default_factory=Jobs)
    # How each open check was last reached, by the run's uid. It outlasts a term, as its namespace may not.
    accesses: LRUCache[str, tuple[TestProject, Repository]] = field(default_factory=lambda: LRUCache(4096))
