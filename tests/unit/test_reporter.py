"""The pace of a check's updates, against the stand-in with GitHub's real limits."""

import asyncio
import base64
from contextlib import aclosing, closing
from types import SimpleNamespace

import pytest

from testrun.adapters.database.engine import Database
from testrun.adapters.github.client import GitHub
from testrun.api.workloads import Secret
from testrun.controller.cache import Cache
from testrun.controller.reporter import Reporter
from testrun.core.check import Findings, for_run
from tests.standins import github as standin
from tests.unit.builders import SETTINGS, SHA, metadata, project, run


async def until(probe):
    async with asyncio.timeout(60):
        while not probe():
            await asyncio.sleep(0.02)


async def test_progress_is_coalesced_but_arrives_and_so_does_the_conclusion(tmp_path):
    with standin.GitHub() as github, closing(Database(tmp_path / "testrun.db")) as database:
        repo = github.create_repository("acme/shop")
        trigger = {"event": "push", "commit": repo.commit({"a": "b"})}
        values = {"appId": str(github.app_id), "privateKey": github.private_key}
        data = {key: base64.b64encode(value.encode()).decode() for key, value in values.items()}
        cache = Cache()
        cache.projects.put("ns", project(github={"apiURL": github.api_url}))

        reads = []

        async def get(*what):
            reads.append(what)
            return Secret.model_validate({"metadata": metadata("github"), "data": data})

        def at_stage(phase, passed):
            summary = {"total": 100, "passed": passed, "notRun": 100 - passed}
            return run(status={"phase": phase, "summary": summary}, project="shop", trigger=trigger)

        async with GitHub.connect() as client:
            context = SimpleNamespace(
                cache=cache,
                database=database,
                github=client,
                kube=SimpleNamespace(get=get),
                settings=SETTINGS.model_copy(update={"api_url": "https://tests.example.com"}),
                token_key=b"key",
            )
            reporter = Reporter(context, on_change=lambda _: None)
            async with aclosing(reporter.queue):
                reporter.publish(at_stage("Running", 0), new=True)
                await until(lambda: reporter.state("uid-run").url)
                (check,) = repo.check_runs
                for passed in range(1, 100):
                    reporter.publish(at_stage("Running", passed), new=False)
                    await asyncio.sleep(0.002)
                await until(lambda: check.title == "Running: 99 passed, 1 to go")
                reporter.publish(at_stage("Passed", 100), new=False)
                await until(lambda: reporter.state("uid-run").concluded)

        assert check.history == [("in_progress", None), ("in_progress", None), ("completed", "success")]
        assert len(reads) == len(check.history)
        assert check.details_url == "https://tests.example.com/runs/ns/uid-run"
        assert github.violations == []


@pytest.mark.parametrize(("kept", "footer"), [(3, "repeats the failures of ` first `."), (0, "repeats ` first `.")])
def test_a_rerun_that_fell_back_to_all_tests_does_not_claim_to_repeat_only_failures(kept, footer):
    trigger = {"event": "push", "commit": SHA, "rerunOf": "first", "failedOnly": True}
    assert for_run(project(), run(project="shop", trigger=trigger), Findings(kept=kept)).summary.endswith(footer)
