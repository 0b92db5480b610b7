"""What a watch missed is found by listing."""

import asyncio
from contextlib import aclosing
from types import SimpleNamespace

import pytest

from testrun.adapters.kube import KubeError
from testrun.api import resources
from testrun.api.workloads import Pod
from testrun.controller import deletions
from testrun.controller.cache import Cache, owner_key
from tests.unit.builders import exited, run


class Cluster:
    def __init__(self):
        self.cache, self.listed, self.refusal, self.woken = Cache(), [], None, []
        self.meanwhile = lambda: None

    async def list_json(self, *_, **__):
        self.meanwhile()
        if self.refusal:
            raise KubeError(self.refusal, "refused")
        for each in self.listed:
            yield each.to_json()

    async def search(self, kind, scope=None):
        reconciler = SimpleNamespace(changed=self.woken.append, queue=SimpleNamespace(add=self.woken.append))
        finder = deletions.Deletions(SimpleNamespace(kube=self, cache=self.cache), [scope], reconciler)
        async with aclosing(finder.queue):
            finder.note_listing(kind)
            await asyncio.sleep(0.05)  # nothing in the search waits


@pytest.fixture
def cluster(monkeypatch):
    monkeypatch.setattr(deletions, "_QUIET_SECONDS", 0)
    return Cluster()


async def test_a_run_that_is_not_listed_is_deleted_unless_it_came_during_the_listing(cluster):
    kept, gone = (cluster.cache.see_run(run(name).to_json()) for name in ("kept", "gone"))
    cluster.listed, cluster.meanwhile = [kept.run], lambda: cluster.cache.see_run(run("new").to_json())

    await cluster.search(resources.TestRun)

    assert [each.run.metadata.name for each in cluster.cache.runs.values() if each.deleted] == ["gone"]
    assert cluster.woken == [gone.run]


async def test_a_pod_that_is_not_listed_wakes_its_run(cluster):
    cluster.cache.pods.put(key := owner_key(pod := exited()), pod)

    await cluster.search(Pod)

    assert (cluster.cache.pods.all(), cluster.woken) == ([], [key[1]])


@pytest.mark.parametrize(("refusal", "scope"), [(403, "ns"), (500, None), (None, "another")])
async def test_a_listing_that_fails_or_is_of_another_namespace_deletes_nothing(cluster, refusal, scope):
    tracked, cluster.refusal = cluster.cache.see_run(run().to_json()), refusal

    await cluster.search(resources.TestRun, scope)

    assert (tracked.deleted, cluster.woken) == (False, [])
