"""Replicas that share one Lease. Their loop's clock jumps ahead, so seconds cost nothing."""

import asyncio
import copy
import random
import selectors
from contextlib import AsyncExitStack
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy.exc import OperationalError

from testrun.adapters.election import Election
from testrun.adapters.kube import KubeError


class Impatient(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        self.now += timeout
        return super().select(0)


def simulate(scenario):
    clock = Impatient()
    loop = asyncio.SelectorEventLoop(clock)
    loop.time = lambda: clock.now
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        runner.run(scenario(World()))


class World:
    def __init__(self):
        self.lease, self.version = {"metadata": {"resourceVersion": "0"}}, 0
        self.acting, self.overlaps, self.terms = set(), 0, 0

    async def start(self, name, lease="ops/testrun"):
        replica = Replica(self, name, lease)
        await replica.stack.enter_async_context(replica.election.standing())
        await replica.stack.enter_async_context(replica.election.whenever_leading(replica.work))
        await asyncio.sleep(1.2)
        return replica


class Replica:
    """With its own way to the API server, on which `fault` is "refused", "hangs" or "answer lost"."""

    def __init__(self, world, name, lease):
        self.world, self.name, self.fault, self.failures = world, name, None, 0
        self.outage, self.away_at = None, datetime.min.replace(tzinfo=UTC)
        self.election, self.stack = Election(self, self, lease, name, f"address of {name}"), AsyncExitStack()

    async def read(self, _):
        """Its own way to the database, on which `outage` is the seconds that a call takes to fail."""
        if self.outage is not None:
            await asyncio.sleep(self.outage)
            self.away_at += timedelta(seconds=1)
            raise OperationalError(None, None, OSError("no answer"))

    async def work(self):
        self.world.overlaps += len(self.world.acting)
        self.world.terms += 1
        self.world.acting.add(self.name)
        try:
            while not self.failures:
                await asyncio.sleep(0.1)
            self.failures -= 1
            raise KubeError(0, "no answer")
        finally:
            self.world.acting.remove(self.name)

    async def call(self, method, _path, body=None):
        world = self.world
        await asyncio.sleep(20 if self.fault == "hangs" else 0.01)
        if self.fault in ("refused", "hangs"):
            raise KubeError(0, "no answer")
        if method == "GET" and world.lease is None:
            raise KubeError(404, "not found")
        if method == "PUT":
            if body["metadata"].get("resourceVersion") != (world.lease and world.lease["metadata"]["resourceVersion"]):
                raise KubeError(409, "the object has been modified")
            world.version += 1
            world.lease = body | {"metadata": body["metadata"] | {"resourceVersion": str(world.version)}}
            if self.fault == "answer lost":
                raise KubeError(0, "no answer")
        return copy.deepcopy(world.lease)


def test_one_leads_and_a_graceful_stop_hands_over_at_once():
    async def scenario(world):
        a, b = await world.start("a"), await world.start("b")
        await asyncio.sleep(60)
        assert (world.acting, world.terms, a.election.leader, b.election.leader) == ({"a"}, 1, None, "address of a")
        await a.stack.aclose()
        await asyncio.sleep(0.6)
        assert (world.acting, world.overlaps, b.election.undisputed_for(20)) == ({"b"}, 0, True)
        await b.stack.aclose()

    simulate(scenario)


@pytest.mark.parametrize("fault", ["refused", "hangs"])
def test_a_leader_that_is_cut_off_stops_before_another_starts(fault):
    async def scenario(world):
        a, b = await world.start("a"), await world.start("b")
        a.fault = fault
        await asyncio.sleep(5.6)
        assert (world.acting, a.election.leading, b.election.leader) == (set(), False, None)
        await asyncio.sleep(2.6)
        assert (world.acting, b.election.undisputed_for(20)) == ({"b"}, False)
        a.fault = None
        await asyncio.sleep(21)
        assert (world.acting, a.election.leader, b.election.undisputed_for(20)) == ({"b"}, "address of b", True)
        await a.stack.aclose()
        assert world.lease["spec"]["holderIdentity"] == "b_address of b"
        await b.stack.aclose()

    simulate(scenario)


@pytest.mark.parametrize("fails_after", [0, 5])
def test_a_leader_that_alone_has_lost_the_database_hands_over_to_one_that_has_it(fails_after):
    async def scenario(world):
        a, b, c = [await world.start(name) for name in "abc"]
        a.outage = b.outage = fails_after
        await asyncio.sleep(22)
        assert (world.acting, world.terms, world.overlaps) == ({"c"}, 2, 0)
        await asyncio.sleep(60)
        a.outage = b.outage = None
        await asyncio.sleep(60)
        assert (world.acting, world.terms, a.election.leader) == ({"c"}, 2, "address of c")
        for replica in (a, b, c):
            await replica.stack.aclose()

    simulate(scenario)


@pytest.mark.parametrize(("leaders", "followers"), [(0, 0), (0, 20), (5, 0), (5, 5)])
def test_the_lease_stays_where_it_is_while_the_database_is_away_for_all(leaders, followers):
    async def scenario(world):
        a, b = await world.start("a"), await world.start("b")
        for seconds in (3, 8, 13, 35, 300):
            a.outage, b.outage = leaders, followers
            await asyncio.sleep(seconds)
            a.outage = b.outage = None
            await asyncio.sleep(30)
        assert (world.acting, world.terms) == ({"a"}, 1)
        await a.stack.aclose()
        await b.stack.aclose()

    simulate(scenario)


def test_a_restarted_container_takes_its_own_lease_and_no_dead_pod_is_asked():
    async def scenario(world):
        world.lease["spec"] = {"holderIdentity": "a_address of a"}
        b = await world.start("b")
        assert (world.acting, b.election.leader) == (set(), None)
        a = await world.start("a")
        assert world.acting == {"a"}
        await b.stack.aclose()
        await a.stack.aclose()

    simulate(scenario)


def test_with_no_lease_it_leads_whatever_the_api_server_does_and_starts_over_after_a_failure():
    async def scenario(world):
        only = await world.start("only", lease="")
        only.fault, only.outage, only.failures = "refused", 0, 2
        await asyncio.sleep(120)
        assert (world.acting, world.terms, world.version) == ({"only"}, 3, 0)
        assert only.election.undisputed_for(20)
        await only.stack.aclose()
        assert world.acting == set()

    simulate(scenario)


@pytest.mark.parametrize("seed", range(10))
def test_two_never_act_at_once_and_one_does_in_the_end(seed):
    async def scenario(world):
        dice, replicas = random.Random(seed), [await world.start(name) for name in "abc"]
        for step in range(100):
            replica = dice.choice(replicas)
            replica.fault = dice.choice([None, None, "refused", "hangs", "answer lost"])
            replica.outage = dice.choice([None, None, 0, 5])
            if dice.random() < 0.1:
                world.lease = None
            elif dice.random() < 0.2:
                await replica.stack.aclose()
                replicas[replicas.index(replica)] = await world.start(f"pod-{step}")
            await asyncio.sleep(dice.uniform(0, 6))
        for replica in replicas:
            replica.fault = replica.outage = None
        await asyncio.sleep(20)
        assert (len(world.acting), world.overlaps) == (1, 0)
        assert world.terms > 3
        for replica in replicas:
            await replica.stack.aclose()

    simulate(scenario)
