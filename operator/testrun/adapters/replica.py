"""What the operator and the sidecar each start from."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from functools import partial
from typing import Self

from testrun.adapters import signals
from testrun.adapters.database.engine import Database
from testrun.adapters.database.opening import open_database
from testrun.adapters.egress import Guard
from testrun.adapters.election import Election
from testrun.adapters.github.client import GitHub
from testrun.adapters.kube import Kube
from testrun.api.settings import Settings


@dataclass(frozen=True)
class Replica:
    database: Database
    kube: Kube
    new_guard: Callable[[], Guard]  # one for each client, so that none waits for another's connections
    github: GitHub
    election: Election  # in which it does not stand yet

    @classmethod
    @asynccontextmanager
    async def start(cls, settings: Settings) -> AsyncIterator[Self]:
        signals.listen()
        with closing(await open_database(settings.database)) as database:
            new_guard = partial(Guard, settings.plain_http_hosts)
            async with Kube.in_cluster() as kube, GitHub.connect(new_guard()) as github:
                election = Election(kube, database, settings.lease, settings.pod_name, settings.pod_address)
                yield cls(database, kube, new_guard, github, election)
