"""A check's updates and its conclusion, against the stand-in with GitHub's real limits."""

import asyncio
import base64
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, closing
from dataclasses import replace
from types import SimpleNamespace

import pytest

from testrun.adapters.database.engine import Database
from testrun.adapters.github.client import GitHub
from testrun.api.workloads import Secret
from testrun.controller.cache import Cache
from testrun.controller.context import Context
from testrun.controller.reporter import Reporter
from testrun.core.check import Findings, for_run
from testrun.core.observation import Reporting
from tests.standins import github as standin
from tests.unit.builders import SETTINGS, SHA, metadata, project, run


async def until(probe):
    async with asyncio.timeout(60):
        while not probe():
            await asyncio.sleep(0.02)


@pytest.fixture
async def shop(tmp_path):
    with standin.GitHub() as github, closing(Database(tmp_path / "testrun.db")) as database:
        repo, reads = github.create_repository("acme/shop"), []
        trigger = {"event": "push", "commit": repo.commit({"a": "b"})}
        values = {"appId": str(github.app_id), "privateKey": github.private_key}
        data = {key: base64.b64encode(value.encode()).decode() for key, value in values.items()}
        settings = SETTINGS.model_copy(update={"api_url": "https://tests.example.com"})

        async def get(*what):
            reads.append(what)
            return Secret.model_validate({"metadata": metadata("github"), "data": data})

        def at_stage(phase, passed=0):
            summary = {"total": 100, "passed": passed, "notRun": 100 - passed}
            return run(status={"phase": phase, "summary": summary}, project="shop", trigger=trigger)

        def add_project(context, namespace="ns"):
            context.cache.projects.put(namespace, project(github={"apiURL": github.api_url}))

        async with AsyncExitStack() as stack:

            async def process():
                client = await stack.enter_async_context(GitHub.connect(guard=None))
                return Context(settings, SimpleNamespace(get=get), client, None, database, None, Cache(), b"key")

            yield SimpleNamespace(repo=repo, reads=reads, at_stage=at_stage, add_project=add_project, process=process)
        assert github.violations == []


@asynccontextmanager
async def term(context):
    reporter = Reporter(context, on_change=lambda _: None)
    async with aclosing(reporter.queue):
        yield reporter


async def test_progress_is_coalesced_but_arrives_and_so_does_the_conclusion(shop):
    shop.add_project(context := await shop.process())
    async with term(context) as reporter:
        reporter.publish(shop.at_stage("Running"), new=True)
        await until(lambda: reporter.state("uid-run").url)
        (check,) = shop.repo.check_runs
        for passed in range(1, 100):
            reporter.publish(shop.at_stage("Running", passed), new=False)
            await asyncio.sleep(0.002)
        await until(lambda: check.title == "Running: 99 passed, 1 to go")
        reporter.publish(shop.at_stage("Passed", 100), new=False)
        await until(lambda: reporter.state("uid-run").concluded)

    assert check.history == [("in_progress", None), ("in_progress", None), ("completed", "success")]
    assert len(shop.reads) == len(check.history)
    assert check.details_url == "https://tests.example.com/runs/ns/uid-run"


async def open_check(shop):
    """Gives the process that did, as it is once the namespace has gone."""
    shop.add_project(context := await shop.process())
    async with term(context) as reporter:
        reporter.publish(shop.at_stage("Running"), new=True)
        await until(lambda: reporter.state("uid-run").url)
    return replace(context, cache=Cache())


async def test_a_process_that_leads_again_concludes_the_check_of_a_deleted_namespace(shop):
    async with term(context := await open_check(shop)) as reporter:
        reporter.publish(shop.at_stage("Cancelled"), new=False)
        await until(lambda: reporter.state("uid-run") != Reporting())
        assert [check.conclusion for check in shop.repo.check_runs] == ["cancelled"]
        reporter.forget("uid-run")
    assert not context.accesses


async def test_another_process_concludes_it_once_that_project_exists_again_and_with_no_other(shop):
    await open_check(shop)
    shop.add_project(context := await shop.process(), "neighbour")
    async with term(context) as reporter:
        reporter.publish(shop.at_stage("Cancelled"), new=False)
        await until(lambda: reporter.state("uid-run").obstacle)
        assert [check.conclusion for check in shop.repo.check_runs] == [None]
        shop.add_project(context)
        await until(lambda: reporter.state("uid-run").concluded)
    assert [check.conclusion for check in shop.repo.check_runs] == ["cancelled"]


@pytest.mark.parametrize(("kept", "footer"), [(3, "repeats the failures of ` first `."), (0, "repeats ` first `.")])
def test_a_rerun_that_fell_back_to_all_tests_does_not_claim_to_repeat_only_failures(kept, footer):
    trigger = {"event": "push", "commit": SHA, "rerunOf": "first", "failedOnly": True}
    assert for_run(project(), run(project="shop", trigger=trigger), Findings(kept=kept)).summary.endswith(footer)
