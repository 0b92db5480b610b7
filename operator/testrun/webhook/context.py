"""What the parts of the sidecar share."""

from dataclasses import dataclass, field

from testrun.adapters.database.engine import Database
from testrun.adapters.github.client import GitHub
from testrun.adapters.kube import Kube
from testrun.adapters.locks import Locks
from testrun.api.settings import Settings


@dataclass(frozen=True)
class Context:
    settings: Settings
    kube: Kube
    github: GitHub
    database: Database
    locks: Locks = field(default_factory=Locks)
