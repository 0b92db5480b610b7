"""The HTTP API, as its client and a browser use it."""

import asyncio
import base64
import re
import shutil
from datetime import UTC, datetime, timedelta

import aiohttp
import jsonschema
import pytest
from aiohttp import web
from aiohttp.test_utils import make_mocked_request
from yarl import URL

from bench.catalog import fill
from testrun.adapters import logs, signin, uploads
from testrun.adapters.database import deliveries, results, runs
from testrun.api.exchange import ApiError
from testrun.api.resources import TestRun
from testrun.api.status import TestRunStatus
from testrun.api.suggestions import Question
from testrun.core import links, names, requests
from testrun.core.decisions import Decision, Ruling
from testrun.runner.protocol import Batch, Failure, Planned, Prepared, Result, TestCase
from testrun.server import gate
from testrun.server.forwarder import forwarding
from testrun.server.operations import OPERATIONS
from tests.unit.builders import SHA
from tests.unit.served import STORED, serve
from tests.unit.test_uploads import archive

RUN = "/api/v1/namespaces/shop/runs/run"
RUNNING = {"phase": "Running"}
FILES = {
    "report/index.html": b"<a href='/x'>report</a>",
    "report/trace/index.html": b"viewer",
    "report/trace/sw.bundle.js": b"worker",
    "attachments/trace.zip": b"0123456789",
    "attachments/a b%20#?é.png": b"pixels",
    "attachments/drawing.svg": b"<svg/>",
    "attachments/empty": b"",
    "logs/pod/runner.log": b"t1 one\nt2 two\n",
}


def by(user):
    return {"Authorization": f"Bearer {user}"}


@pytest.fixture
async def served(tmp_path, storage):
    async with serve(tmp_path, reports_url="http://*.reports.test", suggestions_enabled=True, **storage) as served:
        yield served


async def refused(call):
    with pytest.raises(ApiError) as caught:
        await (anext(call) if hasattr(call, "__anext__") else call)
    return caught.value.status, str(caught.value)


def path_of(operation, **values):
    values = {"namespace": "shop", "project": "web", "run": "run", "guid": "g", "path": "report/index.html"} | values
    return "/api/v1" + operation.path.format(**values) + ("?test=test-1" if operation.path.endswith("history") else "")


async def finish(served, run):
    status = TestRunStatus.model_validate({"phase": "Failed", "conditions": [STORED]})
    await served.database.write(runs.mark_stored, run.metadata.uid)
    await served.database.write(runs.save, run.model_copy(update={"status": status}))


async def test_every_operation_needs_a_token_and_rights_in_its_namespace(served):
    served.add_project()
    await served.add_run(files=FILES)
    for operation in OPERATIONS:
        callers = [({}, 401), (by("stranger"), 401)]
        callers += [(by("bob"), 403)] if "{namespace}" in operation.path else []
        callers += [(by("viewer"), 403)] if operation.method == "POST" else []
        body = {"namespace": "shop", "upload": "0" * 64} if operation.body is Question else None
        for headers, status in callers:
            answer = await served.http.request(operation.method, path_of(operation), headers=headers, json=body)
            assert answer.status == status, operation.path


async def test_lists_hold_only_the_callers_namespaces_and_are_paged(served):
    await served.database.write(fill, runs=7, tests=2)
    await served.add_run("theirs", "blog")
    served.add_project(), served.add_project("admin"), served.add_project("posts", "blog")
    for user, expected in {"ann": (7, 2, 7), "bob": (1, 1, 0), "admin": (8, 3, 7)}.items():
        api = await served.api(user)
        lists = [[each async for each in api.all(call, limit=1)] for call in (api.runs, api.projects, api.deliveries)]
        assert tuple(len({item.model_dump_json() for item in each}) for each in lists) == expected
    bob = await served.api("bob")
    assert await refused(bob.runs("shop")) == (403, "bob may not list testruns in namespace shop.")
    assert (await refused(bob.run("blog", lists[0][-1].uid)))[0] == 404


async def test_an_operator_of_listed_namespaces_shows_no_other(tmp_path):
    async with serve(tmp_path, namespaces=["shop"]) as served:
        await served.add_run(), await served.add_run("left-over", "blog")
        for api in (await served.api("ann"), admin := await served.api("admin")):
            assert [run.name for run in (await api.runs()).items] == ["run"]
        assert await refused(admin.run("blog", "left-over")) == (404, "This operator does not serve namespace blog.")


async def test_the_answers_are_those_that_the_openapi_document_describes(served):
    await served.database.write(fill, runs=3, tests=10)
    served.add_project()
    await served.add_run(files=FILES)
    document = await (await served.http.get("/api/v1/openapi.json")).json()
    assert set(re.findall(r"#/components/schemas/([^']+)", str(document))) <= document["components"]["schemas"].keys()
    for operation in (each for each in OPERATIONS if each.method == "GET" and each.media == "json"):
        answer = await served.http.get(path_of(operation), headers=by("ann"))
        described = document["paths"]["/api/v1" + operation.path]["get"]["responses"][str(answer.status)]
        schema = described["content"][answer.content_type]["schema"] | {"components": document["components"]}
        jsonschema.validate(await answer.json(content_type=None), schema)


@pytest.mark.parametrize(
    ("request_line", "body", "status", "cause"),
    [
        ("GET /api/v1/runs?limit=0", None, 400, "limit"),
        ("GET /api/v1/runs?phase=Green", None, 400, "phase"),
        ("GET /api/v1/runs?brnach=main", None, 400, "brnach"),
        ("GET /api/v1/runs?continue=nonsense", None, 400, "continue"),
        ("GET /api/v1/projects?continue=%ff", None, 400, "continue"),
        ("GET /api/v1/runs?namespace=No/Such", None, 400, "namespace"),
        ("GET /api/v1/namespaces/shop/projects/typo/tests", None, 404, "no TestProject typo"),
        (f"GET {RUN}%00", None, 404, "no run"),
        (f"GET {RUN}/tests?outcome=red", None, 400, "outcome"),
        (f"GET {RUN}/log?name=typo", None, 404, "no log typo"),
        (f"GET {RUN}/artifacts/report%2F..%2F..%2Fother", None, 400, "relative"),
        (f"GET {RUN}/artifacts/report", None, 404, "no file report"),
        (f"GET {RUN}/artifacts/report/index.html/x", None, 404, "no file"),
        (f"GET {RUN}/open?path=logs/pod/runner.log", None, 400, "under report/"),
        (f"POST {RUN}/rerun", b"{", 400, "Invalid JSON"),
        (f"POST {RUN}/rerun", b'{"failed": true}', 400, "failed"),
        (f"POST {RUN}/cancel", None, 409, "has ended"),
        ("POST /api/v1/namespaces/shop/projects/web/trigger", b'{"ref": "../../x"}', 400, "not the name"),
        ("POST /api/v1/namespaces/shop/projects/web/deliveries/g/replay", None, 404, "no delivery"),
        ("POST /api/v1/namespaces/shop/uploads", b"text", 400, "tar.gz"),
        (f"DELETE {RUN}", None, 405, "openapi.json"),
    ],
)
async def test_bad_input_is_refused_with_its_cause(served, request_line, body, status, cause):
    served.add_project()
    await served.add_run(files=FILES)
    method, path = request_line.split()
    answer = await served.http.request(method, URL(path, encoded=True), data=body, headers=by("ann"))
    assert (answer.status, cause in (await answer.json())["message"]) == (status, True), await answer.text()


async def test_the_limit_is_for_each_user_and_spares_files_and_other_callers(served):
    await served.add_run(files=FILES)

    async def statuses(number, headers, path="/api/v1/whoami"):
        return [(await served.http.get(path, headers=headers)).status for _ in range(number)]

    assert await statuses(61, by("ann")) == [200] * 60 + [429]
    assert 50 < int((await served.http.get("/api/v1/runs", headers=by("ann"))).headers["Retry-After"]) <= 60
    assert await statuses(70, by("ann"), f"{RUN}/artifacts/attachments/trace.zip") == [200] * 70
    assert await statuses(61, by("stranger")) == [401] * 60 + [429]
    assert await statuses(1, by("bob")) == [200]
    for _ in range(2):  # two people who sign in as the shared account
        api = await served.through_kubernetes()
        await asyncio.wait_for(asyncio.gather(*(api.whoami() for _ in range(40))), 20)


async def test_a_cookie_signs_in_but_no_other_site_can_use_it(served):
    await served.add_run(status=RUNNING)
    request, response = make_mocked_request("POST", "/", app=served.http.app), web.Response()
    await gate.sign_in(request, response, "\ufeffann\r\n")
    (cookie,) = response.cookies.values()
    assert (cookie["httponly"], cookie["samesite"], len(cookie.value)) == (True, "Lax", 43)
    headers = {"Cookie": f"{cookie.key}={cookie.value}"}
    for forged in ({"Sec-Fetch-Site": "same-site"}, {"Origin": "http://x.reports.test"}, {"Origin": "null"}):
        assert (await served.http.post(f"{RUN}/cancel", headers=headers | forged)).status == 403
    assert (await served.http.post(f"{RUN}/cancel", headers=headers | {"Sec-Fetch-Site": "same-origin"})).status == 204
    body = served.kubernetes.objects["testruns", "shop", "run"]
    assert (body["spec"]["cancel"], TestRun.model_validate(body).metadata.cancel_reason) == (True, "Cancelled by ann.")

    gate.sign_out(make_mocked_request("POST", "/", headers, app=served.http.app), web.Response())
    assert (await served.http.get(RUN, headers=headers)).status == 401


async def test_a_new_run_is_not_mistaken_for_an_older_one_of_its_name(served):
    old, api = await served.add_run(live=False), await served.api("ann")
    new = TestRun.model_validate(served.kubernetes.add("testruns", "shop", "run"))
    asked = asyncio.gather(*(api.run("shop", each) for each in ("run", new.metadata.uid, old.metadata.uid)))
    await asyncio.sleep(0.2)
    await served.database.write(runs.save, new)
    assert [each.uid for each in await asked] == [new.metadata.uid, new.metadata.uid, old.metadata.uid]


async def test_a_rerun_needs_no_trigger_and_no_testrun_and_keeps_the_commit(served):
    status = {"phase": "Failed", "commit": SHA, "summary": {"failed": 1}}
    source = {"git": {"url": "https://git.test/x", "revision": "main"}}
    earlier = await served.add_run(live=False, status=status, source=source, cancel=True)
    started = await (await served.api("ann")).rerun("shop", "run", failed_only=True)
    run = TestRun.model_validate(served.kubernetes.objects["testruns", "shop", started.name])
    assert (run.spec.repeats.of, run.spec.repeats.failed_only) == ("run", True)
    assert (run.spec.source.git.revision, run.spec.cancel) == (SHA, False)
    assert requests.can_carry_over(earlier, run)
    unpinned = run.model_copy(update={"spec": earlier.spec})
    assert not requests.can_carry_over(earlier, unpinned)


async def test_a_project_is_triggered_repeated_and_replayed(served):
    await served.database.write(fill, runs=1, tests=1)
    served.add_project()
    api = await served.api("ann")
    (earlier,), (delivery,) = (await api.runs()).items, (await api.deliveries("shop", "web")).items

    manual, again = await api.trigger("shop", "web", SHA.upper()), await api.rerun("shop", earlier.name)
    triggers = [served.kubernetes.objects["testruns", "shop", each.name]["spec"]["trigger"] for each in (manual, again)]
    assert triggers == [{"event": "manual", "commit": SHA}, earlier.trigger.to_json() | {"rerunOf": earlier.name}]
    assert again.name in (await api.deliveries()).items[0].runs

    replayed = asyncio.create_task(api.replay("shop", "web", delivery.guid))
    while not (due := await served.database.read(deliveries.due, datetime.now(UTC), [])):
        await asyncio.sleep(0.02)
    await served.database.write(deliveries.settle, due[0], Ruling(Decision.IGNORED, "again"))
    assert (await replayed).reason == "again"

    served.add_project(suspend=True)
    assert await refused(api.trigger("shop", "web", SHA)) == (409, "TestProject web is suspended.")


async def test_a_watch_tells_each_failure_once_and_survives_a_cut_and_an_expired_token(served):
    run, api = await served.add_run(status=RUNNING), await served.through_kubernetes()

    async def report(first, *events):
        await served.database.write(results.record, run, 0, Batch("pod", first, list(events)), datetime.now(UTC))

    def failure(test):
        return Result(test, "failed", 1, 5, Failure("boom", "a.spec.ts", 1))

    await report(0, Prepared("1"), Planned([TestCase(each, "", "a.spec.ts", 1, each) for each in "ab"]), failure("a"))
    updates = api.watch("shop", "run")
    assert [test.id for test in (await anext(updates)).failures] == ["a"]
    served.kubernetes.issued.clear()
    await asyncio.sleep(0.3)
    await report(3, failure("b"))
    await finish(served, run)
    rest = [update async for update in updates]
    assert ([test.id for update in rest for test in update.failures], rest[-1].run.phase) == (["b"], "Failed")


async def test_logs_are_followed_redacted_and_whole_across_their_move_to_the_store(served):
    served.kubernetes.add("secrets", "shop", "db", data={"password": base64.b64encode(b"hunter2-hunter2").decode()})
    run = await served.add_run(status=RUNNING, envFrom=[{"secretRef": {"name": "db"}}])
    api, pod = await served.api("ann"), logs.spool_of(served.settings, run) / "pod"
    pod.mkdir(parents=True)
    (pod / "db.log").write_text("t1 ready\nt2 password hunter2-")
    following = api.log("shop", "run", follow=True)
    assert (await anext(following)).to_json() == {"name": "pod/db", "text": "t1 ready\n"}
    listed = await served.http.get("/api/v1/namespaces/shop/runs/run/logs", headers=by("ann"))
    assert [each["name"] for each in (await listed.json())["items"]] == ["pod/db"]

    with (pod / "db.log").open("a") as file:
        file.write("hunter2\nt3 no newline")
    for name, text in {"pod/db": b"t1 ready\n", "late/runner": b"t1 one\nt2 two\n"}.items():
        await served.store.put(f"{logs.stored_at(run)}/{name}.log", text, len(text))
    await finish(served, run)
    shutil.rmtree(pod.parent)
    rest = "".join([part.text async for part in following])
    assert re.fullmatch(r"t2 password \S+\nt3 no newlinet1 one\nt2 two\n", rest)
    assert "hunter2" not in rest
    for tail, text in {0: "", 6: "", 7: "t2 two\n", 13: "t2 two\n", 99: "t1 one\nt2 two\n"}.items():
        assert "".join([part.text async for part in api.log("shop", "run", "late/runner", tail=tail)]) == text


async def test_on_the_apis_origin_no_artifact_is_a_page(served):
    await served.add_run(files=FILES)
    api = await served.through_kubernetes("ann")
    assert {each.path: each.size async for each in api.all(api.artifacts, "shop", "run", limit=3)} == {
        path: len(content) for path, content in FILES.items()
    }
    for path, content in FILES.items():
        assert b"".join([chunk async for chunk in api.artifact("shop", "run", path)]) == content
        answer = await served.http.get(URL(links.artifact("shop", "run", path), encoded=True), headers=by("ann"))
        assert answer.content_type == ("image/png" if path.endswith(".png") else "application/octet-stream")
        assert answer.headers["X-Content-Type-Options"] == "nosniff"


async def fetch(served, link, **headers):
    url = URL(link, encoded=True)
    return await served.reports.get(url.relative(), headers={"Host": url.host} | headers)


async def test_a_link_opens_one_runs_report_on_its_own_host_for_a_time(served):
    run, other = await served.add_run(files=FILES), await served.add_run("other", files=FILES)
    link = (await served.http.get(f"{RUN}/open", headers=by("viewer"), allow_redirects=False)).headers["Location"]
    base, uid = link.removesuffix("report/index.html"), run.metadata.uid
    assert link.startswith(f"http://{uid}.reports.test/")
    assert (await fetch(served, link)).content_type == "text/html"
    assert (await fetch(served, base + "report/trace/sw.bundle.js")).content_type == "text/javascript"
    ranges = {"2-4": (206, b"234"), "-3": (206, b"789"), "8-99": (206, b"89"), "10-": (416, b"")}
    for wanted, expected in (ranges | {"1-2,4-5": (200, b"0123456789")}).items():
        answer = await fetch(served, base + "attachments/trace.zip", Range=f"bytes={wanted}")
        assert (answer.status, await answer.read()) == expected

    old = links.Pass.for_user(uid, datetime.now(UTC) - timedelta(hours=8))
    closed = {
        link.replace(uid, other.metadata.uid): 403,
        link.replace(uid, other.metadata.uid, 1): 403,
        links.to_file(served.settings.reports_url, b"key", old, "report/index.html"): 403,
        base + "logs/pod/runner.log": 404,
        base + f"report/..%2F..%2F..%2Fother%2F{other.metadata.uid}%2Freport/index.html": 400,
    }
    assert {each: (await fetch(served, each)).status for each in closed} == closed


async def test_a_public_link_holds_only_while_the_project_allows_it(served):
    run = await served.add_run(files=FILES, project="web")
    link = links.public_report(served.settings, b"key", served.add_project(publicLinks="1h"), run)
    assert (await fetch(served, link)).status == 200
    assert links.public_report(served.settings, b"key", served.add_project(), run) is None
    served.add_project("web", "blog", publicLinks="1h")
    assert (await fetch(served, link)).status == 403


async def test_the_forwarder_signs_in_its_own_browser_and_gives_each_run_an_origin(served):
    await served.add_run(files=FILES), await served.add_run("other", files=FILES)
    async with (
        forwarding(await served.through_kubernetes("ann")) as local,
        aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)) as browser,
    ):
        assert (await browser.get(local.origin + RUN)).status == 401
        answer = await browser.get(local.url("/api/v1/whoami"))
        assert ((await answer.json())["user"], answer.url.query_string) == ("ann", "")
        assert (await browser.get(local.origin + RUN, headers={"Host": "rebound.test"})).status == 403
        assert (await browser.post(f"{local.origin}{RUN}/rerun", headers={"Sec-Fetch-Site": "same-site"})).status == 403

        page = await browser.get(f"{local.origin}{RUN}/open")
        assert (page.content_type, await page.read()) == ("text/html", FILES["report/index.html"])
        assert (page.url.host, "Cookie" in page.request_info.headers) == ("localhost", False)
        opened = await browser.get(f"{local.origin}{RUN}/open?trace=attachments/trace.zip", allow_redirects=False)
        viewer = URL(opened.headers["Location"])
        assert await (await browser.get(viewer.query["trace"])).read() == b"0123456789"

        other = URL(await local.report("shop", "other"))
        assert page.url.port == viewer.port != other.port
        assert (await browser.get(other.with_port(viewer.port))).status == 404
        assert (await browser.get(URL(f"{page.url}%2F..%2F..%2F..%2F..%2F..%2Fx", encoded=True))).status == 400


async def test_an_upload_stays_in_its_namespace_for_as_long_as_a_run_names_it(served, tmp_path):
    api, file = await served.through_kubernetes("ann"), tmp_path / "upload.tar.gz"
    used, unused = [await api.upload("shop", archive(file, {"a.txt": text})) for text in (b"used", b"unused")]
    run = await served.add_run(source={"upload": {"id": used.id}})
    await served.add_run("theirs", "blog", source={"upload": {"id": unused.id}})
    assert (await refused((await served.api("bob")).rerun("blog", "theirs")))[0] == 410

    async def left_after(hours):
        await uploads.remove_unused(served.store, served.database, datetime.now(UTC) + timedelta(hours=hours))
        return {path.rpartition("/")[2] for path in await served.store.list(names.UPLOADS)}

    assert await left_after(0) == {used.id, unused.id}
    assert await left_after(2) == {used.id}
    await served.database.write(runs.remove, run.metadata.uid)
    assert await left_after(2) == set()


async def test_only_uploads_that_no_run_names_meet_the_namespaces_budget(tmp_path):
    async with serve(tmp_path, storage_size=100) as served:
        api, file = await served.api("admin"), tmp_path / "upload.tar.gz"
        for name in "abc":
            uploaded = await api.upload("shop", archive(file, {name: b""}))
            await served.add_run(name, source={"upload": {"id": uploaded.id}})
        await api.upload("shop", archive(file, {"unused": b""}))
        status, message = await refused(api.upload("shop", archive(file, {"more": b""})))
        assert (status, "no run names" in message, len(await served.store.list(names.UPLOADS))) == (507, True, 4)
        await api.upload("blog", file)


async def test_a_flood_of_invalid_tokens_keeps_nobody_out_and_its_abandoned_ones_cost_no_review(served):
    async def status(token):
        return (await served.http.get("/api/v1/whoami", headers=by(token))).status

    reviewed = served.kubernetes.reviewed
    assert [await status(token) for token in ["stale"] * 10 + ["ann"]] == [401] * 10 + [200]
    assert reviewed.count("stale") == 2
    *junk, known, new = await asyncio.gather(*map(status, [*(f"junk{number}" for number in range(30)), "ann", "bob"]))
    assert (set(junk), known, new) == ({401}, 200, 200)

    flood = [asyncio.create_task(status(f"flood{number}")) for number in range(90)]
    await asyncio.wait(flood, return_when=asyncio.FIRST_COMPLETED)
    for request in flood:
        request.cancel()
    assert await status("viewer") == 200
    assert len({token for token in reviewed if token.startswith("flood")}) < 45


async def test_a_caller_holds_only_so_many_streams(tmp_path):
    async with serve(tmp_path, api_requests_per_minute=2) as served:
        run = await served.add_run(status=RUNNING)

        async def stream(path, user="ann"):
            return await served.http.get(path, headers=by(user) | {"Accept": "text/event-stream"})

        watch, page = await stream(f"{RUN}/watch"), await stream("/")
        assert [(await stream(path)).status for path in (f"{RUN}/watch", f"{RUN}/log?follow=true", "/")] == [429] * 3
        assert (watch.status, page.status, (await stream(f"{RUN}/watch", "viewer")).status) == (200, 200, 200)
        await finish(served, run)
        await watch.read()
        assert (await stream(f"{RUN}/watch")).status == 200


async def test_ones_own_token_is_the_kubeconfigs(served):
    assert await signin.own_token(await served.kube_with("viewer")) == "viewer"
    assert "has no token" in (await refused(signin.own_token(await served.kube_with())))[1]
