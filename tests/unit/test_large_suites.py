"""A large suite passes through the operator in pieces."""

import io
import json
import tracemalloc
from dataclasses import asdict, replace
from types import SimpleNamespace

import pytest
from aiohttp.test_utils import TestClient, TestServer
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from testrun.adapters import listings, reporting
from testrun.adapters.database import history, results, runs
from testrun.core import names, tokens
from testrun.runner import protocol
from testrun.runner.protocol import Batch, Listed, Listing, Prepared, Result
from testrun.runner.sender import encode
from testrun.server.runners import RunnerEndpoint
from tests.unit.builders import T0, run

KEY = b"key"


def listing(count, pod="pod"):
    ids = (f"{n:020x}-{n:020x}" for n in range(count))
    return Listing(pod, 1, "", [Listed(test, "", "a.ts", n, f"shop › {n}", test, test) for n, test in enumerate(ids)])


def read(body):
    rest, tests = listings.read(io.BytesIO(body))
    assert len(tests) == len(list(tests))
    return replace(rest, tests=list(tests))


def outcome(parse, body):
    try:
        return parse(body)
    except ValidationError as error:
        return [(each["loc"], each["msg"]) for each in error.errors()]


awkward = st.lists(st.sampled_from(['"', "\\", "},{", "]", '"tests":[', ",", "é", "\n", "a" * 40])).map("".join)


@given(
    st.lists(awkward, max_size=8),
    st.sampled_from([None, 1]),
    st.booleans(),
    st.none() | st.tuples(st.floats(0, 1), st.integers(0, 3), st.sampled_from([b"", b",", b'"', b"}", b"]", b"\xff"])),
)
def test_a_listing_that_is_read_in_pieces_means_what_it_does_whole(titles, indent, sort_keys, damage):
    tests = [Listed(str(n), "", "a.ts", n, title, "0", "0") for n, title in enumerate(titles)]
    sent = asdict(Listing("".join(titles[:1]), 1, "", tests, files={"tests": "1"}))
    body = json.dumps(sent, indent=indent, sort_keys=sort_keys, ensure_ascii=sort_keys).encode()
    if damage:
        place = int(damage[0] * len(body))
        body = body[:place] + damage[2] + body[place + damage[1] :]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(listings, "_PIECE_BYTES", 300)
        assert outcome(read, body) == outcome(TypeAdapter(Listing).validate_json, body)


@pytest.fixture
async def operator(database, store):
    server = TestServer(RunnerEndpoint(database, store, KEY, None, None, lambda _: None).application())
    async with TestClient(server) as client:

        async def begin(started):
            await database.write(runs.save, started)
            for index in range(started.pods):
                await database.write(results.record, started, index, Batch("pod", 0, [Prepared("1")]), T0)

        def ask(asking, path, body=None):
            uid = asking.metadata.uid
            headers = {"Authorization": f"Bearer {tokens.for_run(KEY, uid)}"}
            return client.request("POST" if body else "GET", f"/runner/v1/runs/{uid}{path}", data=body, headers=headers)

        yield SimpleNamespace(begin=begin, ask=ask)


async def in_pieces(body):
    for start in range(0, len(body), 65536):
        yield body[start : start + 65536]


async def test_a_suite_of_many_pieces_is_shared_and_accounted_for_whole(operator, database, store):
    large, suite, shared = run(shards=2), listing(1600), []
    await operator.begin(large)
    for index, tests in enumerate([suite.tests, suite.tests[::-1]]):
        answer = await operator.ask(large, f"/shards/{index}/share", encode(replace(suite, tests=tests)))
        shared += (await answer.json())["tests"]
    assert sorted(shared) == [test.id for test in suite.tests]

    ledger = TypeAdapter(protocol.Ledger).validate_json(await (await operator.ask(large, "/ledger")).read())
    assert [entry.title for entry in ledger.tests] == [test.title for test in suite.tests]
    await reporting.store_reports(database, store, large, merged=True)
    _, junit = await store.get(f"{names.artifacts(large)}/junit.xml")
    written = b"".join([chunk async for chunk in junit])
    assert (b'name="a.ts" tests="1600"' in written, written.count(b'<testcase classname="a.ts"')) == (True, 1600)


@pytest.mark.parametrize("storage", ["volume"], indirect=True)
async def test_a_bad_listing_is_refused_with_the_place_of_its_fault(operator, monkeypatch):
    await operator.begin(large := run())
    body = encode(listing(1600))
    answer = await operator.ask(large, "/shards/0/share", body.replace(b'"line":900,', b'"line":"x",'))
    assert (answer.status, (await answer.text()).partition(":")[0]) == (400, "tests.900.line")
    assert (await operator.ask(large, "/shards/0/share", body[:-1])).status == 400
    monkeypatch.setattr(protocol, "MAX_LISTING_BYTES", len(body) - 1)
    assert (await operator.ask(large, "/shards/0/share", in_pieces(body))).status == 413


@pytest.mark.parametrize("storage", ["volume"], indirect=True)
async def test_a_listing_that_stalls_keeps_nobody_from_writing(operator, database):
    await operator.begin(large := run())
    body = encode(listing(1600))

    async def stalling():
        yield body[:-1000]
        assert (await operator.ask(large, "/shards/0/events", encode(Batch("pod", 1, [Prepared("2")])))).status == 200
        yield body[-1000:]

    assert (await operator.ask(large, "/shards/0/share", stalling())).status == 200
    assert (await database.read(results.progress_of, large)).prepared == [Prepared("2")]


@pytest.mark.parametrize("storage", ["volume"], indirect=True)
async def test_memory_hardly_follows_the_number_of_tests(operator, database, store):
    async def peak(count):
        large, suite = run(f"of-{count}", project="shop"), listing(count)
        body, passed = encode(suite), Batch("pod", 1, [Result(test.id, "passed") for test in suite.tests])
        await operator.begin(large)

        async def fetch(*request):
            answer = await operator.ask(large, *request)
            assert sum([len(chunk) async for chunk in answer.content.iter_any()]) > 40 * count

        async def traced(*steps):
            tracemalloc.start()
            try:
                for step in steps:
                    await step
                return tracemalloc.get_traced_memory()[1]
            finally:
                tracemalloc.stop()

        sharing = await traced(fetch("/shards/0/share", in_pieces(body)))
        await database.write(results.record, large, 0, passed, T0)
        return sharing, await traced(fetch("/ledger"), database.write(history.remember, large, T0))

    await peak(1)  # statements are compiled once
    for few, many in zip(await peak(2000), await peak(6000), strict=True):
        assert (many - few) / 4000 < 350  # bytes for each test, most of them in buffers that are not yet full
