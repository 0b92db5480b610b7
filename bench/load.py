"""The operator under load. Each measurement is bounded, and removes what it made."""

import asyncio
import functools
import itertools
import os
import statistics
import subprocess
import sys
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

from bench import contest, minimal, shards, usage
from bench.node import COPY, Node, owner, pod_of
from bench.objects import METADATA, Objects, each
from bench.runners import Load
from testrun.api.base import API_VERSION
from testrun.api.workloads import RUN_LABEL, RUN_UID_LABEL
from tests.cluster.harness import SYSTEM, Namespace, kubectl, until
from tests.cluster.suites import NEVER_SCHEDULED

SOAK_MINUTES = float(os.environ.get("SOAK_MINUTES", 30))
_STORED = ("logs", "attachments")
_DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


def _keep_data_in(folder):
    kubectl("-n", SYSTEM, "set", "env", "deployment/testrun", f"TESTRUN_DATA_DIR={folder}")


def _operator_url(cluster):
    return f"http://{Namespace(cluster, SYSTEM).get('services', 'testrun')['spec']['clusterIP']}"


def _with_new_operator(seconds):
    """The measurement gets an operator that has just started, whose database and artifacts go with its pod."""

    def wrap(measure):
        async def within(namespace, work):
            async with Objects.of(namespace) as objects, asyncio.timeout(seconds):
                await work(objects)

        @functools.wraps(measure)
        def run(namespace, **sizes):
            try:
                with namespace.cluster.operator_away():
                    _keep_data_in("/tmp/load")
                asyncio.run(within(namespace, lambda objects: measure(namespace.cluster, objects, **sizes)))
            finally:
                began = time.monotonic()
                with namespace.cluster.operator_away():
                    _keep_data_in("/data")
                    asyncio.run(within(namespace, Objects.purge))
                print(f"  (cleaned up in {time.monotonic() - began:.0f} s)", flush=True)

        return run

    return wrap


@asynccontextmanager
async def _jobs(objects):
    """Gives a queue of the times at which Jobs come to exist."""
    times = asyncio.Queue()
    since = (await objects.call("GET", objects.path("jobs"), limit=1))["metadata"]["resourceVersion"]

    async def watch():
        async for change, _ in objects.watch("jobs", METADATA, resourceVersion=since):
            if change == "ADDED":
                times.put_nowait(time.monotonic())

    async with asyncio.TaskGroup() as tasks:
        watching = tasks.create_task(watch())
        yield times
        watching.cancel()


async def _start_times(objects, path, create, what, count, process=None):
    """The median for one alone, from before its request is sent; and the time for `count` at once."""
    async with _jobs(objects) as jobs:
        alone = []
        for n in range(21):
            sent = time.monotonic()
            await create(f"{what}-alone-{n}")
            alone.append(await jobs.get() - sent)
            await objects.call("DELETE", f"{path}/{what}-alone-{n}")
            while (await objects.call("GET", objects.path("secrets")))["items"]:  # the next needs the runner's anew
                await asyncio.sleep(0.1)
            await asyncio.sleep(0.3)
        with usage.cpu(what, process):
            sent = time.monotonic()
            await each(create, (f"{what}-{n}" for n in range(count)), at_once=50)
            times = [await jobs.get() for _ in range(count)]
    return statistics.median(alone[1:]), times[-1] - sent  # the first waited for the operator's start


@contextmanager
def _minimal_operator(cluster, namespace):
    cluster.http.post(_DEFINITIONS, json=minimal.DEFINITION).raise_for_status()
    try:
        path = f"/apis/{minimal.GROUP}/v1/namespaces/{namespace}/{minimal.PLURAL}"
        until(lambda: cluster.http.get(path).is_success)
        command = [sys.executable, "-m", "kopf", "run", "--standalone", "--quiet", "-n", namespace, minimal.__file__]
        with subprocess.Popen(command) as process:
            try:
                yield path, Path("/proc", str(process.pid))
            finally:
                process.kill()
    finally:
        cluster.http.delete(f"{_DEFINITIONS}/{minimal.DEFINITION['metadata']['name']}")


@_with_new_operator(seconds=240)
async def starts(cluster, objects, count=1000):
    """No pod runs: the minimal operator's Jobs are suspended, and ours find no node."""
    with _minimal_operator(cluster, objects.namespace) as (path, process):

        async def create(name):
            body = {"apiVersion": f"{minimal.GROUP}/v1", "kind": "Minimal", "metadata": {"name": name}}
            await objects.call("POST", path, body, METADATA)

        floor = await _start_times(objects, path, create, "minimal", count, process)
        await objects.purge(path)
    create_run = functools.partial(objects.create_run, spec=NEVER_SCHEDULED)
    ours = await _start_times(objects, objects.path("testruns"), create_run, "ours", count)
    print(f"Created to Job created, idle, median of 20: {1000 * ours[0]:.0f} ms; minimal {1000 * floor[0]:.0f} ms")
    print(
        f"{count} at once, until all Jobs exist: {ours[1]:.1f} s; minimal {floor[1]:.1f} s; {ours[1] / floor[1]:.2f}x"
    )


@_with_new_operator(seconds=240)
async def lifecycles(cluster, objects, count=600, at_once=50):
    async with Node.serving(objects, _operator_url(cluster)) as node:
        await node.run("first")
        with usage.cpu("lifecycles"):
            began = time.monotonic()
            await each(node.run, (f"run-{n}" for n in range(count)), at_once)
            took = time.monotonic() - began
    print(f"{count} lifecycles, {at_once} at a time, from creation to stored: {60 * count / took:.0f} a minute")


def real_runs(namespace, count=60):
    shards.store(namespace, "trivial", {"a.spec.js": "test('t', () => {});"})
    suite = contest.Suite("trivial", 1)
    script = f"cp -L /source/* .; {contest.INSTALLED}/.bin/playwright test"

    def bare(n):
        ended = contest.job(namespace, f"bare-{n}", suite, script)
        assert namespace.get("jobs", f"bare-{n}")["status"].get("succeeded") == 1
        return ended

    def ours(n):
        applied = time.time()
        times = contest.ours(namespace, f"ours-{n}", suite)
        return applied + times.verdict, applied + times.report

    with ThreadPoolExecutor(count) as threads:
        with usage.cpu("bare Jobs"):
            began = time.time()
            floor = max(threads.map(bare, range(count))) - began
        with usage.cpu("TestRuns"):
            began = time.time()
            verdicts, reports = (max(times) - began for times in zip(*threads.map(ours, range(count)), strict=True))
    print(
        f"{count} real runs at once: verdicts in {verdicts:.1f} s, reports in {reports:.1f} s; bare Jobs {floor:.1f} s"
    )


@_with_new_operator(seconds=300)
async def large_run(cluster, objects):
    """Each is larger than the last in one way, so the peak shows what the memory follows."""
    attachments = (1_000_000_000, *[5_000_000] * 200)
    loads = {
        "500 tests": Load(500),
        "500 tests, 1 GB of logs, 2 GB of attachments": Load(500, 10**9, attachments),
        "50,000 tests, 1 GB of logs, 2 GB of attachments": Load(50_000, 10**9, attachments),
    }
    operator = usage.operator()
    async with Node.serving(objects, _operator_url(cluster)) as node:
        for n, (what, load) in enumerate(loads.items()):
            with usage.cpu(what):
                status = await node.run(f"run-{n}", load)
            stored = operator / "root" / status["artifacts"].removeprefix("file://").lstrip("/")
            sizes = {part: [file.stat().st_size for file in (stored / part).rglob("*.*")] for part in _STORED}
            assert [sum(sizes[part]) for part in _STORED] == [load.log_bytes, sum(load.attachments)], sizes
            print(f"{what}: the operator's peak is {usage.megabytes(operator, 'VmHWM'):.0f} MB")


async def _copy_finished(objects, node, status, count):
    """Copies a finished run, with its Job and pod. Returns the names of each."""
    job = await objects.call("GET", objects.path("jobs", status["job"]))
    template, copies = job["spec"]["template"], []
    del job["spec"]["selector"]

    async def copy(name):
        run = await objects.create_run(name, {}, labels={COPY: ""})
        await objects.set_status("testruns", name, status | {"job": name})
        labels = {RUN_LABEL: name, RUN_UID_LABEL: run["uid"], COPY: ""}
        metadata = {"name": name, "labels": labels, "ownerReferences": owner(API_VERSION, "TestRun", run)}
        body = {"metadata": metadata, "spec": job["spec"] | {"template": template | {"metadata": {"labels": labels}}}}
        await objects.create("pods", pod_of(body, await objects.create("jobs", body), node.name))
        copies.append((name, name))

    await each(copy, (f"copy-{n}" for n in range(count)), at_once=16)
    return copies


@_with_new_operator(seconds=60 * SOAK_MINUTES + 1200)
async def soak(cluster, objects, active=1000, finished=10_000, per_second=2):
    """Once it is full, runs keep passing, and for each the oldest finished one is deleted."""
    passed, samples = 0, []

    def minutes():
        return (time.monotonic() - full) / 60

    async def churn(n):
        nonlocal passed
        await asyncio.sleep(full + n / per_second - time.monotonic())
        kept.append((f"run-{n}", (await node.run(f"run-{n}"))["job"]))
        run, job = kept.popleft()
        for plural, name in (("pods", f"{job}-0"), ("jobs", job), ("testruns", run)):
            await objects.delete(plural, name)
        passed += 1

    async def sample():
        while minutes() < SOAK_MINUTES:
            samples.append(usage.megabytes(operator))  # it fails if the operator was restarted
            if len(samples) % 12 == 1:
                print(f"  minute {minutes():.1f}: {samples[-1]:.0f} MB, {passed} more runs passed", flush=True)
            await asyncio.sleep(5)

    async with Node.serving(objects, _operator_url(cluster)) as node:
        status = await node.run("first")
        with cluster.operator_away():  # or it would run the copies before they have their status
            kept = deque(await _copy_finished(objects, node, status, finished))
        operator = usage.operator()
        print(f"  The operator has started with {finished} finished runs", flush=True)
        endless = functools.partial(node.run, load=Load(endless=True), timeout="12h")
        await each(endless, (f"active-{n}" for n in range(active)), at_once=200)
        full = time.monotonic()
        with usage.cpu("soak"):
            numbers = itertools.takewhile(lambda _: minutes() < SOAK_MINUTES, itertools.count())
            await asyncio.gather(sample(), each(churn, numbers, at_once=10))
        peak = usage.megabytes(operator, "VmHWM")
    thirds = (statistics.median(samples[n * len(samples) // 3 : (n + 1) * len(samples) // 3]) for n in range(3))
    print(
        f"{active} active and {finished} finished runs for {SOAK_MINUTES:.0f} minutes, as {passed} more passed: "
        f"peak {peak:.0f} MB; medians of each third: {', '.join(f'{third:.0f}' for third in thirds)} MB"
    )
