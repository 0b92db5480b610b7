"""The API's routes, and the section in a pull request's check."""

import asyncio
import base64
import io
import random
import subprocess
import tarfile
from contextlib import aclosing, asynccontextmanager, closing
from types import SimpleNamespace

import pytest
from aiohttp import web

from testrun.adapters import volume
from testrun.adapters.database.engine import Database
from testrun.adapters.github.client import GitHub
from testrun.api.exchange import ApiError
from testrun.api.workloads import Secret
from testrun.controller.cache import Cache
from testrun.controller.reporter import Reporter
from testrun.core import advice
from testrun.core.check import Check
from testrun.suggest import SuggestError, jobs, worker
from testrun.suggest.jobs import Job, Jobs
from tests.packaging.test_chart import env_of, pod_of, render
from tests.standins import github as standin
from tests.standins import models
from tests.standins.github.accounts import authorize, identify
from tests.suggest.apps import SITE
from tests.unit.builders import SETTINGS, metadata, project, run
from tests.unit.served import serve
from tests.unit.test_reporter import until
from tests.unit.test_uploads import archive as packed


async def call(served, user, path, **options):
    method, headers = "POST" if options else "GET", {"Authorization": f"Bearer {user}"}
    answer = await served.http.request(method, f"/api/v1/{path}", headers=headers, **options)
    return answer.status, await answer.json()


async def question(served):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for name, text in SITE.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            tar.addfile(entry, io.BytesIO(text.encode()))
    _, uploaded = await call(served, "ann", "namespaces/shop/uploads", data=archive.getvalue())
    return {"namespace": "shop", "upload": uploaded["id"], "changed_files": ["parts/sum.tsx"], "commit_sha": "abc1234"}


async def test_an_upload_is_analysed_for_those_who_may_use_it(tmp_path):
    async with serve(tmp_path, suggestions_enabled=True) as served:
        asked = await question(served)
        assert await call(served, "ann", "health") == (200, {"status": "ok"})
        assert await call(served, "ann", "provider") == (200, {"name": "offline"})
        answers = [call(served, "ann", path, json=asked) for path in ("analyze", "suggest-tests", "generate-tests")]
        (_, analysis), (_, suggested), (_, generated) = await asyncio.gather(*answers)
        assert len(analysis["routes"]) == 4
        assert (suggested["commit_sha"], suggested["suggestions"][0]["route"]) == ("abc1234", "/cart")
        assert generated["drafts"][0]["file"] == "e2e/cart.spec.ts"

        assert (await call(served, "bob", "analyze", json=asked))[0] == 403
        assert (await call(served, "bob", "analyze", json=asked | {"namespace": "blog"}))[0] == 404
        assert (await call(served, "ann", "analyze", json=asked | {"upload": "../testrun.db"}))[0] == 400


async def test_the_api_answers_during_an_analysis_and_logs_the_providers_failure(tmp_path, openai, caplog):
    async with serve(tmp_path, suggestions_enabled=True) as served:
        loop, asked = asyncio.get_running_loop(), await question(served)
        meanwhile = []

        def refuse(_):
            meanwhile.append(asyncio.run_coroutine_threadsafe(call(served, "ann", "provider"), loop).result(10))
            return models.REFUSE

        openai.will(refuse)
        status, answer = await call(served, "ann", "suggest-tests", json=asked)
        assert (status, answer["message"]) == (502, "The model's provider failed. The operator's log has its answer.")
        assert "refused: I cannot help" in caplog.text
        assert meanwhile[0][1]["url"] == openai.url


async def test_they_are_off_unless_the_chart_says_otherwise(tmp_path):
    async with serve(tmp_path, api_requests_per_minute=3) as served:
        status, answer = await call(served, "ann", "analyze", json=await question(served))
        assert (status, "suggestions.enabled" in answer["message"]) == (404, True)
        assert [(await call(served, "ann", "health"))[0] for _ in range(2)] == [404, 429]
    assert "TESTRUN_SUGGESTIONS_ENABLED" not in env_of(pod_of(render())["containers"][0])
    operator, webhook = pod_of(render({"suggestions": {"enabled": True, "secretName": "keys"}}))["containers"]
    assert env_of(operator)["TESTRUN_SUGGESTIONS_ENABLED"] == "true"
    assert (operator["envFrom"], webhook.get("envFrom")) == ([{"secretRef": {"name": "keys"}}], None)


async def test_the_wait_counts_and_no_namespace_takes_every_place(monkeypatch):
    async def stalled():
        yield await asyncio.Future()

    monkeypatch.setattr(jobs, "_SECONDS", 0.5)
    queue = Jobs()
    asked = [queue.answer(namespace, Job(task="analyze"), stalled()) for namespace in "aaaaabbbbcd"]
    refusals = await asyncio.wait_for(asyncio.gather(*asked, return_exceptions=True), 4)
    assert [each.status for each in refusals] == [504] * 4 + [503] + [504] * 5 + [503]
    with pytest.raises(ApiError, match="longer than"):
        await queue.answer("a", Job(task="analyze"), stalled())


def test_unpacking_stops_before_the_disk_is_full(tmp_path, monkeypatch):
    monkeypatch.setattr(volume, "room", lambda _: 100)
    with pytest.raises(SuggestError, match="free disk"):
        worker._unpack(packed(tmp_path / "a.tar.gz", {"small": b"a", "large": bytes(101)}), tmp_path / "source", 0)
    assert [each.name for each in (tmp_path / "source").iterdir()] == ["small"]


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda whole: b"", id="empty"),
        pytest.param(lambda whole: b"<html>Unicorn!</html>", id="not gzip"),
        pytest.param(lambda whole: whole[: len(whole) // 2], id="cut in a file"),
        pytest.param(lambda whole: whole[:-4], id="cut at the end"),
        pytest.param(lambda whole: whole[:2000] + bytes(8) + whole[2008:], id="changed"),
    ],
)
def test_a_damaged_archive_is_refused_before_any_of_it_is_analysed(tmp_path, damage):
    archive = packed(tmp_path / "a.tar.gz", {"shop/a": random.Random(0).randbytes(50_000), "shop/b": b"b"})
    archive.write_bytes(damage(archive.read_bytes()))
    with pytest.raises(SuggestError, match="archive cannot be analysed"):
        worker._unpack(archive, tmp_path / "source", 1)


async def test_an_archive_that_broke_off_is_a_refusal_and_no_fault_of_the_operator(tmp_path, caplog):
    async def broken_off():
        yield packed(tmp_path / "a.tar.gz", {"shop/a": b"a"}).read_bytes()[:40]

    with pytest.raises(ApiError, match=r"it is not a whole tar\.gz") as refusal:
        await Jobs().answer("shop", Job(task="analyze", strip=1), broken_off())
    assert (refusal.value.status, caplog.text) == (422, "")


class WithArchives(standin.GitHub):
    """As GitHub does, it redirects to an archive whose files are all in one folder."""

    archives = "served"

    def _handler(self, serve):
        async def with_archives(call, request):
            repo = self.repositories["acme/shop"]
            if "/tarball/" in request.path:
                authorize(identify(self, request.headers.get("Authorization")), repo, "contents:read", True)
                await asyncio.sleep(60 if self.archives == "slow" else 0)
                location = f"/acme/shop/legacy.tar.gz/{request.path.rpartition('/')[2]}"
                return web.Response(status=500 if self.archives == "broken" else 302, headers={"Location": location})
            if "/legacy.tar.gz/" in request.path:
                command = [
                    "git",
                    "archive",
                    "--format=tar.gz",
                    "--prefix=acme-shop-1/",
                    request.path.rpartition("/")[2],
                ]
                return web.Response(body=subprocess.check_output(command, cwd=repo.path))
            return await serve(call, request)

        return super()._handler(with_archives)


@asynccontextmanager
async def pull_request(folder, archives, **spec):
    with WithArchives() as github, closing(Database(folder / "testrun.db")) as database:
        github.archives = archives
        repo = github.create_repository("acme/shop", private=True)
        repo.commit(SITE)
        commit = repo.commit({"parts/price.ts": "export const price = () => 2"}, "topic")
        trigger = {"event": "pull_request", "commit": commit, "pullRequest": repo.open_pull("topic").number}
        values = {"appId": str(github.app_id), "privateKey": github.private_key}
        data = {key: base64.b64encode(value.encode()).decode() for key, value in values.items()}
        cache = Cache()
        cache.projects.put("ns", project(github={"apiURL": github.api_url}, **spec))

        async def get(*_):
            return Secret.model_validate({"metadata": metadata("github"), "data": data})

        async with GitHub.connect(guard=None) as client:
            settings = SETTINGS.model_copy(update={"suggestions_enabled": True})
            parts = {"cache": cache, "database": database, "github": client, "kube": SimpleNamespace(get=get)}
            reporter = Reporter(
                SimpleNamespace(**parts, settings=settings, token_key=b"k", analyses=Jobs(), accesses={}), print
            )
            async with aclosing(reporter.queue):
                reporter.publish(run(status={"phase": "Running"}, project="shop", trigger=trigger), new=True)
                await until(lambda: repo.check_runs)
                yield reporter
                reporter.publish(run(status={"phase": "Passed"}, project="shop", trigger=trigger), new=False)
                await until(lambda: reporter.state("uid-run").concluded)
                reporter.check = repo.check_runs[0]
                reporter.forget("uid-run")
        assert (reporter.check.conclusion, github.violations) == ("success", [])


@pytest.mark.parametrize(("archives", "said"), [("served", "- ` /cart `: "), ("broken", "None could be made")])
async def test_a_check_shows_what_its_pull_request_leaves_untested(tmp_path, archives, said):
    async with pull_request(tmp_path, archives, suggestTests=True) as reporter:
        await asyncio.wait(reporter._advice._tasks.values())
    section = reporter.check.summary.partition("### Suggested tests")[2]
    assert (said in section, "/about" in section) == (True, False)


@pytest.mark.parametrize(("archives", "spec"), [("slow", {"suggestTests": True}), ("served", {})])
async def test_a_check_waits_for_none_and_has_none_unasked(tmp_path, archives, spec):
    async with pull_request(tmp_path, archives, **spec) as reporter:
        assert bool(reporter._advice._tasks) == bool(spec)
    assert "Suggested" not in reporter.check.summary


def test_the_section_gives_way_to_the_failures():
    full = Check("name", "sha", "key", "completed", "title", "é" * 32_760)
    assert advice.added(full, advice.failure("no")) == full
