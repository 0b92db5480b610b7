"""How quickly the lists answer from a full database. It needs no cluster: `python -m bench.catalog [RUNS TESTS]`."""

import asyncio
import hashlib
import random
import statistics
import sys
import tempfile
import time
import uuid
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

from sqlalchemy import insert, update

from testrun.adapters.database import catalog, deliveries, flakes, history, shards, tables, trends
from testrun.adapters.database import runs as records
from testrun.adapters.database.engine import Database
from testrun.api.events import GitHubEvent, Push
from testrun.api.resources import TestRun
from testrun.core.decisions import Decision, Ruling
from testrun.core.ordering import Claim
from testrun.core.progress import Shard
from testrun.runner.protocol import Ended, Prepared, Uploaded

NAMESPACE = "shop"
_SHARDS = 4
_AREAS = ("cart", "checkout", "search", "account", "orders")
_ERROR = "Error: expect(locator).toHaveText(expected) failed\n\nExpected: '$42.00'\nReceived: '$0.00'"


def _result(chance, uid, number, broken):
    area, unsteady = _AREAS[number % len(_AREAS)], number % 20 == 7
    outcome = "failed" if number in broken else "flaky" if unsteady and chance.random() < 0.05 else "passed"
    file = f"tests/{area}.spec.ts"
    return {
        "run": uid,
        "id": f"test-{number}",
        "shard": number % _SHARDS,
        "project": "chromium",
        "file": file,
        "line": 3 + number,
        "title": f"{area} › case {number}",
        "outcome": outcome,
        "attempts": 1 if outcome == "passed" else 2,
        "duration_ms": round((300 + number * 7919 % 9000) * chance.uniform(0.8, 1.2)),
        "failure": None if outcome == "passed" else {"message": _ERROR, "file": file, "line": 5 + number},
    }


def _run(chance, number, created, tests):
    """The TestRun, and its results."""
    uid, project = str(uuid.UUID(int=chance.getrandbits(128))), "admin" if number % 10 == 9 else "web"
    commit = hashlib.sha1(str(number).encode()).hexdigest()
    broken = chance.sample(range(tests), min(tests, 3)) if chance.random() < 0.15 else []
    rows = [_result(chance, uid, each, broken) for each in range(tests)]
    counts = {outcome: sum(row["outcome"] == outcome for row in rows) for outcome in ("passed", "failed", "flaky")}
    branch, phase = "main" if number % 3 == 0 else f"feature-{number // 30}", "Failed" if broken else "Passed"
    name = f"{project}-{commit[:7]}-{uid[:8]}"
    run = {
        "metadata": {"name": name, "namespace": NAMESPACE, "uid": uid, "creationTimestamp": created},
        "spec": {
            "project": project,
            "shards": _SHARDS,
            "source": {"git": {"url": f"https://github.com/acme/{project}.git", "revision": commit}},
            "trigger": {"event": "push", "commit": commit, "ref": f"refs/heads/{branch}"},
        },
        "status": {
            "phase": phase,
            "reason": f"Tests{phase}",
            "message": f"{len(broken)} of {tests} tests failed." if broken else f"{tests} tests passed.",
            "summary": {"total": tests, **counts},
            "startTime": created + timedelta(seconds=2),
            "completionTime": created + timedelta(seconds=chance.randint(120, 180)),
            "commit": commit,
        },
    }
    return TestRun.model_validate(run), rows


def _shard(run, index):
    start, end = run.status.start_time, run.status.completion_time - timedelta(seconds=4 * index)
    return Shard(
        pod=f"{run.metadata.name}-{index}",
        last_seen=end + timedelta(seconds=3),
        prepared=Prepared("1.56.0", run.commit),
        ended=Ended("passed"),
        uploaded=Uploaded(),
        first_seen=start + timedelta(seconds=5 + index),
        prepared_at=start + timedelta(seconds=25 + 2 * index),
        ended_at=end,
        uploaded_at=end + timedelta(seconds=3),
    )


def _deliver(db, run):
    trigger, name, now = run.spec.trigger, run.metadata.name, run.metadata.creation_timestamp
    push = Push(ref=trigger.ref, commit=trigger.commit, before="0" * 40, forced=False, files=None)
    event = GitHubEvent(name="push", repository=f"acme/{run.spec.project}", default_branch="main", subject=push)
    delivery = deliveries.add(db, run.metadata.uid, f"{NAMESPACE}.{run.spec.project}", event, now, now)
    deliveries.settle(db, delivery, Ruling(Decision.STARTED, f"started {name}"))
    deliveries.claim(db, delivery, [Claim(name, trigger.commit, trigger.ref, None, None)])


def fill(db, runs=10_000, tests=100):
    """Finished runs of the last 30 days, of the projects `web` and `admin`, whose TestRuns are gone."""
    chance, now = random.Random(0), datetime.now(UTC)
    for number in range(runs):
        created = now - timedelta(minutes=5) - timedelta(days=30) * (runs - 1 - number) / runs
        run, rows = _run(chance, number, created, tests)
        uid, ended = run.metadata.uid, run.status.completion_time
        records.save(db, run)
        settled = {"created_at": created.timestamp(), "stored": True, "archived_at": ended.timestamp()}
        db.execute(update(tables.runs).filter_by(uid=uid).values(settled))
        db.execute(insert(tables.tests), rows)
        for index in range(_SHARDS):
            shards.save(db, uid, index, _shard(run, index))
        _deliver(db, run)
        (history.remember if runs - number <= 20 else flakes.note)(db, run, ended)


async def measure(database):
    (failed,) = (await database.read(catalog.page, None, project="web", phase="Failed", limit=1)).items
    run = (await database.read(catalog.find, NAMESPACE, failed.uid)).resource
    deep = (await database.read(catalog.page, None, limit=5000)).next
    month = datetime.now(UTC) - timedelta(days=30)
    queries = {
        "runs": lambda db: catalog.page(db, [NAMESPACE]),
        "runs, after the first 5,000": lambda db: catalog.page(db, [NAMESPACE], after=deep),
        "runs, with a filter that none matches": lambda db: catalog.page(db, [NAMESPACE], branch="x", phase="Error"),
        "namespaces": catalog.namespaces,
        "branches": lambda db: catalog.branches(db, [NAMESPACE], "web"),
        "one run": lambda db: catalog.find(db, NAMESPACE, failed.name),
        "its tests": lambda db: catalog.results_of(db, run),
        "pass rate and duration": lambda db: trends.days(db, NAMESPACE, "web", month),
        "slowest tests": lambda db: trends.slowest(db, NAMESPACE, "web"),
        "flakiest tests": lambda db: trends.flakiest(db, NAMESPACE, "web"),
        "one test's history": lambda db: trends.of_test(db, NAMESPACE, "web", "test-7"),
        "the history of an unknown test": lambda db: trends.of_test(db, NAMESPACE, "web", "x"),
        "deliveries": lambda db: catalog.deliveries_of(db, [NAMESPACE], "web"),
    }
    for name, query in queries.items():
        times = []
        for _ in range(11):
            began = time.perf_counter()
            await database.read(query)
            times.append(1000 * (time.perf_counter() - began))
        print(f"{name}: median {statistics.median(times):.0f} ms, worst {max(times):.0f} ms")


async def main(runs=10_000, tests=100):
    with tempfile.TemporaryDirectory() as folder, closing(Database(Path(folder, "testrun.db"))) as database:
        await database.write(fill, runs, tests)
        print(f"{runs} runs of {tests} tests")
        await measure(database)


if __name__ == "__main__":
    asyncio.run(main(*map(int, sys.argv[1:])))
