"""How quickly deliveries become runs and checks. GitHub is the stand-in, so its own latency is not included."""

import asyncio
import statistics
import time

import aiohttp

from tests.cluster.harness import setting, until
from tests.cluster.projects import Project
from tests.standins.github import GitHub, RateLimits, payloads, signed


def _pushes(project, count):
    return [payloads.push(project.repo, after=sha) for sha in project.repo.register_commits(count)]


def time_to_queued_check(namespace, count=30):
    with GitHub(setting("HOST_ADDRESS")) as github:
        shop, times = Project(namespace, github), []
        for payload in _pushes(shop, count):
            time.sleep(1.1)  # a steady stream, within GitHub's limit on writes
            sent = time.monotonic()
            shop.decides("Started", "push", payload)
            until(lambda: len(shop.repo.check_runs) > len(times), every=0.05)
            times.append(shop.repo.check_runs[-1].times[0] - sent)
    print(f"delivery to queued check, {count} times: median {statistics.median(times):.3f} s, worst {max(times):.3f} s")


def burst(namespace, count=1000, at_once=50):
    async def send_all(url, requests):
        slots = asyncio.Semaphore(at_once)

        async def send(session, headers, body):
            async with slots:
                sent = time.monotonic()
                async with session.post(url, headers=headers, data=body) as answer:
                    (result,) = (await answer.json())["results"]
                return time.monotonic() - sent, result["decision"]

        # GitHub opens a connection for each delivery.
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(force_close=True)) as session:
            return await asyncio.gather(*(send(session, *request) for request in requests))

    with GitHub(setting("HOST_ADDRESS"), rate_limits=RateLimits.off()) as github:
        shop = Project(namespace, github)
        requests = [signed("push", payload, github.webhook_secret) for payload in _pushes(shop, count)]
        began = time.monotonic()
        times, decisions = zip(*asyncio.run(send_all(shop.url, requests)), strict=True)
        assert set(decisions) == {"Started"}, set(decisions)
        took = time.monotonic() - began
        print(
            f"{count} deliveries, {at_once} at a time: {len(shop.runs)} runs in {took:.1f} s; "
            f"answered in {statistics.median(times):.2f} s (median), {sorted(times)[count * 99 // 100 - 1]:.2f} s (99%)"
        )
