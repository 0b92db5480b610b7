"""Following a run on a cluster to its end, and telling how it stands."""

import asyncio
import contextlib
import signal
from collections.abc import Awaitable, Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from testrun.adapters.kube import Kube, KubeError
from testrun.api.exchange import ApiError, Started
from testrun.api.resources import TestRun
from testrun.api.status import Phase
from testrun.api.views import RunDetail, TestResult
from testrun.cli import files, output
from testrun.cli.display import Display, Failed
from testrun.cli.exits import CommandError
from testrun.cli.options import Format
from testrun.cli.running import Cluster
from testrun.core import requests

_NOTES = {"new": "new", "knownFlaky": "known to be flaky", "failingOnDefault": "fails on the default branch too"}
_FAILURES_SHOWN = 50


@dataclass(frozen=True)
class Manner:
    display: Display
    output: Format
    detach: bool = False
    logs: bool = False
    reports: Path | None = None


def _failed(tests: Iterable[TestResult]) -> Iterator[Failed]:
    for test in tests:
        note = "quarantined" if test.quarantined else _NOTES.get(test.novelty or "", "")
        yield Failed(test.id, test.name, test.error.message if test.error else "", note)


async def start(cluster: Cluster, create: Callable[[], Awaitable[Started]], manner: Manner) -> Phase | None:
    """Ctrl-C cancels the run, and a second one stops waiting for it. None if it is left to run."""
    with _interruptions() as (first, second):  # from before the run exists, so that Ctrl-C never leaves it running
        creating = asyncio.ensure_future(create())
        await _first_of(creating, second.wait())
        if creating.cancelled():
            raise CommandError(f"The run may have been created. See `testrun list -n {cluster.namespace}`.")
        started = creating.result()
        if manner.detach and not first.is_set():
            if manner.output is Format.TABLE:
                print(f"testrun.testrun.dev/{started.name}")
            else:
                output.document(started.to_json(), manner.output)
            return None
        manner.display.say(f"Started {started.name} in namespace {started.namespace}.")
        await _follow(cluster, started, manner, first, second)
    return await show(cluster, started.uid, manner)


@contextlib.contextmanager
def _interruptions() -> Iterator[tuple[asyncio.Event, asyncio.Event]]:
    loop, first, second = asyncio.get_running_loop(), asyncio.Event(), asyncio.Event()
    # Under nohup, SIGHUP is ignored and stays so.
    numbers = [signal.SIGINT, signal.SIGTERM] + [signal.SIGHUP] * (signal.getsignal(signal.SIGHUP) != signal.SIG_IGN)
    for number in numbers:
        loop.add_signal_handler(number, lambda: (second if first.is_set() else first).set())
    try:
        yield first, second
    finally:
        for number in numbers:
            loop.remove_signal_handler(number)


async def _follow(cluster: Cluster, run: Started, manner: Manner, first: asyncio.Event, second: asyncio.Event) -> None:
    say, named = manner.display.say, f"{run.name} -n {run.namespace}"

    async def cancel_when_asked() -> None:
        await first.wait()
        try:
            if await cancel(cluster.kube, run.namespace, run.name, "Ctrl-C"):
                return  # it has ended
        except KubeError:
            say(f"The run was not cancelled, and goes on. Try `testrun cancel {named}`.", "bold red")
            raise
        say("Cancelling. Press Ctrl-C again to stop waiting for it.")
        cancelled.set()

    async def given_up() -> None:
        await asyncio.shield(cancelling)
        if cancelled.is_set():
            await second.wait()

    cancelled, cancelling = asyncio.Event(), asyncio.create_task(cancel_when_asked())
    try:
        await _first_of(_watch(cluster, run.uid, manner), given_up())
    except (ApiError, KubeError):
        if not first.is_set():
            say(f"The run goes on. Follow it with `testrun get --watch {named}`.")
        raise
    finally:
        if first.is_set():
            await cancelling  # whatever became of the watch
        cancelling.cancel()


async def _first_of(*work: Awaitable[object]) -> None:
    tasks = [asyncio.ensure_future(each) for each in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        done.pop().result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


async def cancel(kube: Kube, namespace: str, name: str, how: str) -> str:
    """Through Kubernetes, so that it works while the operator is away. Gives why it could not, or nothing."""
    run = await kube.get(TestRun, namespace, name)
    if run is None:
        return f"There is no TestRun {name} in namespace {namespace}."
    if run.status.finished:
        return f"{name} has ended already, as {run.status.phase}."
    await kube.patch(run, requests.cancellation(f"Cancelled with {how}."))
    return ""


async def _watch(cluster: Cluster, run: str, manner: Manner) -> None:
    display = manner.display

    async def updates() -> None:
        async for update in cluster.api.watch(cluster.namespace, run):
            display.failures(_failed(update.failures))
            display.progress(update.run.resource.status, update.run.shards)

    async def ticks() -> None:
        while True:
            await asyncio.sleep(0.5)
            display.tick()

    with display.live():
        printing = asyncio.ensure_future(files.logs(cluster, run, display.say, follow=True)) if manner.logs else None
        try:
            await _first_of(updates(), ticks())
            if printing:
                await printing
        finally:
            if printing:
                printing.cancel()


async def get(cluster: Cluster, run: str | None, manner: Manner, *, watch: bool) -> Phase:
    uid = (await cluster.run(run)).uid
    if watch:
        await _watch(cluster, uid, manner)
    return await show(cluster, uid, manner, heading=True)


async def show(cluster: Cluster, uid: str, manner: Manner, *, heading: bool = False) -> Phase:
    api, namespace, display = cluster.api, cluster.namespace, manner.display
    detail = await api.run(namespace, uid)
    folder = await files.download(cluster, detail, manner.reports) if manner.reports and detail.stored else None
    if manner.output is not Format.TABLE:
        tests = [
            test.model_dump(mode="json") | {"viewport": test.viewport or None}
            async for test in api.all(api.tests, namespace, uid)
        ]
        where = {"artifacts": str(folder)} if folder else {}
        output.document(output.report(detail.resource, tests) | {"phase": detail.phase.value} | where, manner.output)
        if heading:
            return detail.phase
    if heading:
        _describe(detail, display)
        page = await api.tests(namespace, uid, outcome=["failed", "quarantined"], limit=_FAILURES_SHOWN)
        display.failures(_failed(page.items))
        if page.next:
            display.say("More tests failed. `-o json` has all of them.")
    display.verdict(detail.resource.status)
    if folder:
        display.say(f"Reports: {folder}")
    elif detail.stored and not detail.expired:
        command = "report" if detail.summary.total else "logs"
        display.say(f"See more: testrun {command} {detail.name} -n {namespace}", "dim")
    return detail.phase


def _describe(run: RunDetail, display: Display) -> None:
    status = run.resource.status
    facts = {"Project": run.project, "Branch": run.branch, "Commit": run.commit, "Check": status.check_url}
    for label, value in {"Run": f"{run.namespace}/{run.name}", **facts}.items():
        if value:
            display.say(f"{label + ':':9}{value}")
    display.shards(run.shards)
    display.say("")
