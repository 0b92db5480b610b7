import dataclasses
import json
import re
import time
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from testrun.api.evidence import Evidence
from testrun.core import evidence
from testrun.runner import matching
from testrun.runner.redaction import Redactor
from testrun.runner.sightings import Collector, Sightings, merge

CONFIRM = {"method": "POST", "path": "/bookings/{id}/confirm", "status": 202}
NO_ERRORS = {"maxConsoleErrors": 0, "maxPageErrors": 0, "maxFailedRequests": 0, "maxErrorResponses": 0}
SECRET = "canary-0123456789"


def response(path="/bookings/7/confirm", status=202, method="POST", **fields):
    usual = {"kind": "response", "url": f"https://shop.test{path}", "resource": "fetch", "time": 1.0}
    return usual | {"status": status, "method": method} | fields


def failure(text, path="/api", **fields):
    url = f"https://shop.test{path}"
    return {"kind": "failure", "method": "GET", "url": url, "resource": "fetch", "text": text} | fields


def console(text, url="https://shop.test/app.js", native=False):
    return {"kind": "console", "text": text, "url": url, "native": native}


def collect(rules, records):
    collector = Collector(Evidence.model_validate(rules).to_json(), Redactor([SECRET]).text)
    for record in [{"kind": "context"}, *records]:
        collector.add({"type": "seen", "test": "a"} | record)
    return collector.take("a")


def judge(rules, *tests):
    return evidence.judge(Evidence.model_validate(rules), {"": merge(collect(rules, records) for records in tests)})


@pytest.mark.parametrize("path", ["", "bookings", "https://shop.test/a", "/a/{id", "/a/{}", "/{a}-{b}", "/a\n"])
def test_a_malformed_path_is_refused(path):
    with pytest.raises(ValidationError):
        Evidence.model_validate({"requests": [{"path": path}]})


@pytest.mark.parametrize(
    ("template", "path", "matches"),
    [
        ("/", "/", True),
        ("/", "/a", False),
        ("/a/{id}", "/a/7/", True),
        ("/a/{id}/", "/a/7", True),
        ("/a/{id}", "/a/", False),
        ("/a/{id}", "/a/7/b", False),
        ("/a/{id}", "/api/a/7", False),
        ("/a/{name}.json", "/a/b.c.json", True),
        ("/a/{name}.json", "/a/bxjson", False),
        ("/café menu", "/caf%C3%A9%20menu", True),
        ("/caf%C3%A9", "/caf%c3%a9", True),
        ("/a%2Fb", "/a/b", False),
    ],
)
def test_path_templates(template, path, matches):
    assert bool(re.match(matching.path_pattern(template), path)) == matches


segments = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="/{}%"), min_size=1, max_size=8)


@given(st.lists(st.tuples(segments, st.booleans()), min_size=1, max_size=5))
def test_a_template_matches_its_own_path_and_no_longer_one(parts):
    pattern = matching.path_pattern("".join("/{x}" if open_ else f"/{text}" for text, open_ in parts))
    path = "".join(f"/{quote(text)}" for text, _ in parts)
    assert re.match(pattern, path)
    assert not re.match(pattern, f"{path}/more")
    assert not re.match(pattern, f"/more{path}")


@given(st.text("ab*.", max_size=6), st.text("abAB.\n", max_size=10))
def test_an_ignore_pattern_means_what_its_regular_expression_would(pattern, text):
    expression = ".*".join(map(re.escape, pattern.split("*")))
    assert matching.contains_any([pattern], text) == bool(re.search(expression, text, re.I | re.S))


def test_no_pattern_is_slow():
    rules = {"requests": [{"path": "/{a}a" * 50}], "ignore": {"messages": ["a*" * 127 + "b"]}}
    began = time.process_time()
    seen = collect(rules, [response(("/" + "a" * 1000) * 49 + "/b"), console("a" * 64_000), console("#a" * 32_000)])
    assert seen.console_errors.count == 2
    assert time.process_time() - began < 1


@pytest.mark.parametrize(
    ("expected", "actual", "said"),
    [
        ({"a": {"b": 1}}, {"a": {"b": 1.0, "c": 2}, "d": 3}, None),
        ({"a": {"b": 1}}, {"a": {"b": "1"}}, 'a.b is "1", not 1'),
        ({"a": True}, {"a": 1}, "a is 1, not true"),
        ({"a": None}, {}, "a is missing, not null"),
        ({"a": "{id}"}, {"a": 0}, None),
        ({"a": "{id}"}, {"a": None}, "a is null"),
        ({"a": 1}, {"a": {"private": 2}}, "a is an object, not 1"),
        ({"a": [{"b": 2}]}, {"a": [{"b": 1}, {"b": 2}]}, None),
        ({"a": [3]}, {"a": []}, "a is empty"),
        ({"errors": []}, {"errors": ["no"]}, "errors is not empty"),
        ({"a": 2}, [{"a": 1}, {"a": 2}], None),
        ({"a": 2}, [{"a": 1}], "[0].a is 1, not 2"),
        ({"a": 2}, "private", "the body is text, not an object"),
    ],
)
def test_expected_fields(expected, actual, said):
    assert matching.difference(expected, actual) == said


scalars = st.none() | st.booleans() | st.integers() | st.text(max_size=3)
documents = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=3), inner))


@given(documents)
def test_a_body_holds_its_own_fields(value):
    assert matching.difference({"a": value}, {"a": value, "b": 1}) is None
    assert matching.difference({"a": value}, {"b": value})


def test_a_request_in_any_test_satisfies_its_rule():
    report = judge({"requests": [CONFIRM | {"method": "post"}]} | NO_ERRORS, [], [response("/bookings/7/confirm?a=1")])
    assert report.passed
    assert evidence.to_json(report)["findings"][0]["seen"] == "1 request"


@pytest.mark.parametrize(
    ("record", "said"),
    [
        (response(status=500), "saw only: POST https://shop.test/bookings/7/confirm → 500."),
        (response(method="GET"), "saw only: GET https://shop.test/bookings/7/confirm → 202."),
        (response(via="route"), "→ 202 (mocked)"),
        (response(via="api"), "sent by the test"),
        (response(via="worker"), "service worker"),
        (failure("net::ERR_FAILED", "/bookings/7/confirm", method="POST"), "confirm → net::ERR_FAILED"),
        (response("/api/bookings/7/confirm"), "among others: POST https://shop.test/api/bookings/7/confirm → 202; GET"),
        (response(), "gone before it could be read"),
        (response(body="<html>"), "not JSON"),
        (response(body="[" * 100_000), "not JSON"),
        (response(body='\ufeff{"state": "held", "other": 1}'), '(state is "held", not "paid")'),
    ],
)
def test_a_miss_says_what_was_seen_instead(record, said):
    noise = [response(f"/{number}", 200, "GET") for number in range(20)]
    report = judge({"requests": [CONFIRM | {"json": {"state": "paid"}}]}, [*noise, record, *noise], noise)
    assert not report.passed
    assert report.message.startswith("Expected POST /bookings/{id}/confirm → 202 with state, but saw ")
    assert said in report.message


def test_a_rule_with_only_a_path_takes_any_success_but_a_preflight():
    rules = {"requests": [{"path": "/a"}]}
    assert judge(rules, [response("/a", 204, "PUT")]).passed
    assert not judge(rules, [response("/a", 204, "OPTIONS"), response("/a", 302), response("/a", 404)]).passed


def test_each_error_counts_once_and_only_if_it_is_real_and_unwanted():
    ignore = {"urls": ["ads.test/*.js"], "messages": ["resizeobserver"]}
    rules = {"requests": [{"path": "/me", "status": 401}], "ignore": ignore}
    counted = [
        response(status=500),
        response("/me", 403),
        failure("net::ERR_FAILED"),
        console("Failed to load resource"),
    ]
    ignored = [console("x", "https://ads.test/v1/a.js"), {"kind": "pageError", "text": "ResizeObserver loop"}]
    neither = [
        response("/me", 401),
        response(status=500, via="route"),
        response(status=500, via="api"),
        failure("net::ERR_FAILED", via="route"),
        *map(failure, ["net::ERR_ABORTED", "NS_BINDING_ABORTED", "Load request cancelled"]),
        failure("net::ERR_HTTP_RESPONSE_CODE_FAILURE"),
        console("Failed to load resource: the server responded with a status of 500", native=True),
    ]
    findings = judge(rules, counted + ignored + neither).findings[1:]
    assert [each.seen for each in findings] == ["1 (and 1 ignored)", "0 (and 1 ignored)", "1", "2"]


@given(st.lists(st.integers(0, 3), min_size=1, max_size=4), st.none() | st.integers(0, 8))
def test_a_ceiling_holds_for_the_sum_of_all_tests(counts, most):
    report = judge({"maxConsoleErrors": most}, *([console("Oops")] * number for number in counts))
    assert report.passed == (most is None or sum(counts) <= most)
    assert report.findings[0].seen == str(sum(counts))


def test_each_viewport_needs_a_browser_and_its_own_evidence():
    rules = {"requests": [CONFIRM]}
    seen = {"desktop": collect(rules, [response()]), "mobile": collect(rules, []), "800x600": Sightings()}
    report = evidence.judge(Evidence.model_validate(rules), seen)
    assert [each.viewport for each in report.missed] == ["mobile", "800x600"]
    assert "On 800x600, expected a browser to watch" in report.message
    assert not evidence.judge(Evidence.model_validate(NO_ERRORS), {}).passed


def in_order(paths):
    return {"requests": [{"path": f"/{path}"} for path in paths], "ordered": True}


@given(st.text("abc", min_size=1, max_size=4), st.lists(st.tuples(st.sampled_from("abc"), st.booleans()), max_size=12))
def test_order_is_a_subsequence_in_time_across_tests(wanted, made):
    tests = [[], []]
    for moment, (path, test) in enumerate(made):
        tests[test].insert(0, response(f"/{path}", time=moment))
    remaining = iter(path for path, _ in made)
    assert judge(in_order(wanted), *tests).passed == all(path in remaining for path in wanted)


def test_order_within_one_test_survives_any_number_of_other_matches():
    polls = [response("/b", time=moment) for moment in range(200)]
    assert judge(in_order("abc"), [response("/a", time=99.5), response("/c", time=100.5), *polls]).passed
    assert (
        "no /c → 2xx after /b"
        in judge(in_order("abc"), [response(f"/{each}", time=-1) for each in "ac"] + polls).message
    )


def test_taking_forgets_and_keeps_tests_apart():
    collector = Collector({}, str)
    for test in ("a", None, None):
        collector.add({"kind": "context", "test": test})
    assert (collector.take("a").contexts, collector.take("a"), collector.take(None).contexts) == (1, None, 2)


def test_no_secret_or_query_reaches_a_report_even_where_text_is_cut():
    records = [
        response(f"/bookings/{SECRET}/confirm?key=private#private", 500),
        response(body=json.dumps({"state": SECRET, "other": "private"})),
        console("See https://me:private@shop.test/a?key=private and /b#access_token=private"),
    ]
    rules = {"requests": [CONFIRM | {"json": {"state": "paid"}}]}
    for padding in range(150, 250, 5):
        page_error = {"kind": "pageError", "text": "x" * padding + SECRET + "x" * 100}
        stored = json.dumps(evidence.to_json(judge(rules, [*records, page_error])))
        assert "REDACTED" in stored
        assert "canary" not in stored
        assert "private" not in stored


RULES = {"requests": [CONFIRM, {"path": "/{x}"}] * 10, "ordered": True} | NO_ERRORS
texts = st.text(st.characters() | st.sampled_from("|`\\\n\0\ud800<@"), max_size=30).map(lambda text: text * 20)
paths = st.sampled_from(["/bookings/7/confirm", "/a"]) | texts.map("/".__add__)
statuses = st.sampled_from([200, 202, 500])
records = (
    st.builds(response, paths, statuses, time=st.floats(0, 99)) | st.builds(console, texts) | st.builds(failure, texts)
)
sightings = st.lists(records, max_size=30).map(lambda each: collect(RULES, each))


@given(sightings, sightings, sightings)
def test_merging_is_the_same_in_any_order_and_grouping(one, two, three):
    assert merge([merge([one, two]), three]) == merge([three, merge([two, one])]) == merge([one, merge([two, three])])
    assert merge([one, Sightings()]) == one


def test_sightings_stay_small_and_survive_json():
    many = [each for n in range(2000) for each in (response(time=n), response(f"/{n}/a", 500), console(f"{n}" * 999))]
    seen = merge([collect({"requests": [CONFIRM, {"path": "/never"}]}, many)] * 100)
    text = json.dumps(dataclasses.asdict(seen))
    assert (seen.requests[0].count, len(text) < 3000) == (200_000, True)
    assert TypeAdapter(Sightings).validate_json(text) == seen


@given(st.dictionaries(texts, sightings, min_size=1, max_size=3))
def test_the_table_fits_and_users_text_stays_inside_its_cell_and_its_code(seen):
    report = evidence.judge(Evidence.model_validate(RULES), seen)
    table, _, rest = (text := evidence.markdown(report)).partition("\n\n")
    head, _, *rows = table.split("\n")
    assert len(text.encode()) <= 6000
    assert len(report.message.encode()) <= 2500
    assert len(rows) + int(rest.partition(" ")[0] or 0) == len(report.findings)
    assert all(row.startswith("| **Missed**") for row in rows[: len(report.missed)])
    for row in rows:
        cells = re.split(r"(?<!\\)\|", row)
        assert len(cells) == head.count("|") + 1
        for cell in cells:
            outside = re.sub(r"(`+) .*? \1(?!`)", "", cell).replace("<br>", "")
            assert re.fullmatch(r"[A-Za-z0-9 *:,()]*", outside)
