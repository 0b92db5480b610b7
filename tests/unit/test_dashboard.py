"""The dashboard's pages, over HTTP."""

import asyncio
import html
import json
import re

import pytest

from bench.catalog import fill
from testrun.adapters.database import deliveries, results, runs
from testrun.api.resources import TestRun
from testrun.core import names
from testrun.core.decisions import ignored
from testrun.runner import protocol
from testrun.runner.protocol import Batch, Failure, Noted, Planned, Result, TestCase
from testrun.server.dashboard import rendering
from tests.unit.builders import SHA, T0
from tests.unit.served import READ, STORED, serve

MARKUP = "\"'></pre></title><script>alert(1)</script>{{7*7}}"
TRACE = "attachments/shard-0/1-trace.zip"
STREAM = {"Accept": "text/event-stream"}


@pytest.fixture
async def site(tmp_path):
    async with serve(tmp_path, reports_url="https://*.reports.example") as site:
        await sign_in(site, "admin")
        yield site


async def sign_in(site, token, **query):
    return await site.http.post("/sign-in", params=query, data={"token": token}, allow_redirects=False)


async def text(site, path, status=200):
    answer = await site.http.get(path)
    assert (answer.status, answer.content_type) == (status, "text/html"), await answer.text()
    return await answer.text()


async def add_run(site, name="run", phase="Failed", failing=(), noted=(), **more):
    ended = {"completionTime": "2030-01-01T00:00:09Z", "conditions": [STORED]} if phase != "Running" else {}
    status = {"phase": phase, "startTime": T0.isoformat(), "summary": {"total": len(failing), "failed": len(failing)}}
    run = await site.add_run(name, "blog", status=status | ended, **more)
    events = [
        Planned([TestCase(title, title, title, line, title) for line, title in enumerate(failing)]),
        *(Result(title, "failed", failure=Failure(title, title), attachments=[TRACE]) for title in failing),
        Noted(list(map(Failure, noted))),
    ]
    await site.database.write(results.record, run, 0, Batch("pod", 0, events), T0)
    return run


def links(page, label="[^<]*"):
    return [html.unescape(link) for link in re.findall(rf'<a [^>]*href="(/[^"]*)"[^>]*>{label}', page)]


async def test_every_link_of_a_full_dashboard_leads_to_a_page(tmp_path, storage):
    async with serve(tmp_path, api_requests_per_minute=0, **storage) as site:
        await sign_in(site, "admin")
        await site.database.write(fill, 12, 8)
        site.add_project()
        seen, todo = set(), ["/", "/projects"]
        while todo:
            seen.add(path := todo.pop())
            found = {link for link in links(await text(site, path)) if not link.endswith("/open")}
            todo += found - seen - set(todo)
    assert {path.partition("?")[0].rpartition("/")[2] for path in seen} >= {"logs", "deliveries", "test", "web"}


async def test_signing_in_leads_back_to_the_page_and_signing_out_ends_it(site):
    await add_run(site)
    await site.http.post("/sign-out")
    asked = await site.http.get("/runs/blog/run/tests?q=a+b")
    assert asked.url.path == "/sign-in"
    assert "is not valid" in await (await sign_in(site, "nobody")).text()
    answer = await sign_in(site, " ad\r\nmin\n", next=asked.url.query["next"])
    assert answer.headers["Location"] == "/runs/blog/run/tests?q=a+b"
    assert "Sign out" in await text(site, "/")
    assert (await sign_in(site, "admin", next="//other.example")).headers["Location"] == "/"


async def test_an_expired_token_is_named_as_the_cause(site):
    site.kubernetes.rights.clear()
    await asyncio.sleep(0.3)
    assert "Your sign-in has expired" in await text(site, "/projects")
    assert (await site.http.get("/", headers=STREAM)).status == 401


async def test_a_viewer_sees_only_their_namespace_and_no_buttons(site):
    await site.database.write(fill, 3, 2)
    await add_run(site, failing=["a"])
    assert "Re-run failed" in await text(site, "/runs/blog/run")
    site.kubernetes.rights["viewer"] = {"blog": READ}
    await sign_in(site, "viewer")
    assert not re.search("shop|web|feature", await text(site, "/") + await text(site, "/projects"))
    assert "Re-run" not in await text(site, "/runs/blog/run")
    assert (await site.http.post("/runs/blog/run/rerun")).status == 403
    for page in ("", "/runs", "/deliveries", "/test?id=test-1"):
        assert "may not" in await text(site, f"/projects/shop/web{page}", 403)
    for page in ("/?namespace=shop", "/runs/shop/missing"):
        assert "may not" in await text(site, page, 403)


@pytest.mark.parametrize(
    ("path", "status", "said"),
    [
        ("/", 200, "No runs yet"),
        ("/?phase=failed", 200, "No run matches"),
        ("/projects", 200, "No projects yet"),
        ("/?phase=Green", 400, "must be one of Queued"),
        ("/?continue=x", 400, "continue is not a token"),
        ("/runs/blog/missing", 404, "no run missing"),
        ("/projects/blog/missing", 404, "no TestProject missing"),
        ("/projects/blog/missing/test", 404, "has this test"),
        ("/nowhere", 404, "no page"),
    ],
)
async def test_a_page_with_nothing_to_show_says_why(site, path, status, said):
    assert said in await text(site, path, status)


async def test_users_text_stays_text(site):
    site.add_project("shop", "blog")
    trigger = {"event": "push", "commit": SHA, "ref": f"refs/heads/{MARKUP}"}
    files = {"logs/pod/runner.log": f"T {MARKUP}\n".encode(), 'attachments/"><script>': b""}
    await add_run(site, failing=[MARKUP], noted=[MARKUP], files=files, project="shop", trigger=trigger, args=[MARKUP])
    (history,) = links(await text(site, "/runs/blog/run"), "History")
    for path in ("/", history, *(f"/runs/blog/run{page}" for page in ("", "/tests", "/logs", "/artifacts"))):
        answer = await site.http.get(path)
        page = await answer.text()
        assert "&lt;script&gt;alert(1)&lt;/script&gt;{{7*7}}" in page
        assert page.count("<script") == 1
        assert "unsafe" not in answer.headers["Content-Security-Policy"]


async def test_paging_reaches_every_failure_once(site):
    await add_run(site, failing=[f"case-{number}" for number in range(25)])
    pages, following = [], ["/runs/blog/run"]
    while following:
        page = await text(site, following[0])
        pages.append(re.findall(r"<h2>case-(\d+)</h2>", page))
        following = links(page, "More failures")
    assert list(map(len, pages)) == [10, 10, 5]
    assert sorted(int(number) for page in pages for number in page) == list(range(25))
    assert (await text(site, "/runs/blog/run/tests?q=CASE-2&outcome=failed")).count('<tr id="test-') == 6


async def test_a_trace_opens_on_the_other_origin_once_it_is_stored(site):
    run = await add_run(site, phase="Running", failing=["a"])
    (link,) = links(await text(site, "/runs/blog/run"), "Open trace")
    assert "It may come once the run has ended" in await text(site, link, 404)
    for path in (TRACE, protocol.VIEWER_INDEX):
        await site.store.put(f"{names.artifacts(run)}/{path}", b"x", 1)
    answer = await site.http.get(link, allow_redirects=False)
    assert answer.headers["Location"].startswith(f"https://{run.metadata.uid}.reports.example/")


async def test_the_buttons_cancel_and_repeat_but_not_from_another_site(site):
    await add_run(site, "going", "Running")
    await add_run(site, failing=["a"])
    assert (await site.http.post("/runs/blog/going/cancel", headers={"Sec-Fetch-Site": "same-site"})).status == 403
    assert (await site.http.post("/runs/blog/going/cancel")).url.path == "/runs/blog/going"
    assert site.kubernetes.objects["testruns", "blog", "going"]["spec"] == {"cancel": True}
    assert "has ended" in await (await site.http.post("/runs/blog/run/cancel")).text()

    answer = await site.http.post("/runs/blog/run/rerun?failed=1", allow_redirects=False)
    repeated = list(site.kubernetes.objects.values())[-1]
    assert answer.headers["Location"] == f"/runs/blog/{repeated['metadata']['uid']}"
    assert repeated["spec"]["rerun"] == {"of": "run", "failedOnly": True}


async def test_a_live_page_is_sent_again_when_it_changes_until_the_run_is_stored(site, monkeypatch):
    monkeypatch.setattr(rendering, "REFRESH_SECONDS", 0.01)
    run = await add_run(site, phase="Running")
    stream = await site.http.get("/runs/blog/run", headers=STREAM)
    first = json.loads((await stream.content.readline()).removeprefix(b"data: "))
    assert "<title>Running" in first
    assert "data-live" in first

    status = {"phase": "Passed", "startTime": T0, "completionTime": T0, "conditions": [STORED]}
    await site.database.write(runs.save, TestRun.model_validate(run.to_json() | {"status": status}))
    last = json.loads((await stream.text()).rpartition("\ndata: ")[2])
    assert "<title>Passed" in last
    assert "data-live" not in last


async def test_a_delivery_is_replayed_and_a_run_started_from_a_project(site):
    site.add_project(suspend=True)
    await site.database.write(fill, 1, 1)
    page = await text(site, "/projects/shop/web/deliveries")
    trigger, replay = re.findall(r'method="post" action="(/projects[^"]*)"', page)
    assert "is suspended" in await (await site.http.post(trigger, data={"ref": SHA})).text()
    site.add_project()
    answer = await site.http.post(trigger, data={"ref": f" {SHA} "}, allow_redirects=False)
    started = list(site.kubernetes.objects.values())[-1]
    assert answer.headers["Location"] == f"/runs/shop/{started['metadata']['uid']}"
    assert started["spec"]["trigger"]["commit"] == SHA

    replaying = asyncio.create_task(site.http.post(replay))
    while len(due := await site.database.read(deliveries.newest, 2)) < 2 and not replaying.done():
        await asyncio.sleep(0.02)
    await site.database.write(deliveries.settle, due[0], ignored("the filter has changed"))
    assert "the filter has changed" in await (await replaying).text()


@pytest.mark.parametrize(
    ("denied", "path", "shown"),
    [("testprojects", "/projects/blog/web", "that you may read"), ("testruns", "/projects", "may not list its runs")],
)
async def test_a_right_on_only_runs_or_only_projects_shows_those(site, denied, path, shown):
    site.add_project("web", "blog")
    await add_run(site, project="web")
    site.kubernetes.denied.add(denied)
    await sign_in(site, "bob")
    assert shown in await text(site, path)
