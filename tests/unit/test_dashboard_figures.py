from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from yarl import URL

from testrun.adapters.database.catalog import as_result
from testrun.api.status import Summary
from testrun.api.views import Day
from testrun.server.dashboard import attachments, charts, figures, formats, paths
from tests.unit.builders import T0, at, record

counts = st.integers(0, 200_000)
seconds = st.floats(0, 10**7)


@given(counts, counts, counts, counts)
def test_a_meter_is_full_and_hides_no_outcome(passed, failed, flaky, not_run):
    parts = {"passed": passed, "failed": failed, "flaky": flaky, "not_run": not_run}
    spans = charts.meter(Summary(total=sum(parts.values()), **parts))
    assert len(spans) == sum(map(bool, parts.values()))
    assert all(span.length > 1 for span in spans)
    assert sum(span.length for span in spans) == pytest.approx(100 * bool(spans), abs=0.05)


@given(st.lists(seconds, max_size=100))
def test_columns_fit_their_axis_and_do_not_overlap(values):
    axis = charts.time_axis(max(values, default=0))
    assert axis.top >= max(values, default=0)
    assert 2 <= len(set(axis.labels)) == len(axis.labels) <= 5
    columns = charts.columns([charts.Point(value, "good", "") for value in values], axis)
    edges = [0, *(edge for column in columns for edge in (column.x, column.x + column.width)), 100]
    assert len(columns) == len(values)
    assert edges == sorted(edges)
    assert all(0 < column.height <= 100 for column in columns)


@given(st.lists(st.tuples(st.integers(-50, 150), st.integers(-50, 150))))
def test_a_lane_stays_on_its_axis_whatever_the_clocks_say(times):
    spans = charts.lane([(at(since), at(until), "", "busy") for since, until in times], T0, charts.time_axis(100))
    assert all(0 <= span.start < span.start + span.length <= 100.01 for span in spans)


def test_a_day_without_runs_is_a_gap_and_a_day_without_passes_is_not():
    days = [
        Day(start=T0 - timedelta(days=2), runs=4, passed=3, pass_rate=0.75),
        Day(start=T0, runs=1, passed=0, pass_rate=0),
    ]
    before, today = figures.pass_rate(days, at(3600)).columns
    assert (before.height, before.point.label) == (75, "30 Dec: 75%, 3 of 4 runs")
    assert today.x - before.x == pytest.approx(200 / 30, abs=0.02)
    assert today.height > 0


@pytest.mark.parametrize(
    ("value", "text"),
    [(-1, "0s"), (0.25, "250ms"), (0.9999, "1s"), (9.96, "10s"), (59.6, "1m"), (61, "1m 1s"), (3725, "1h 2m")],
)
def test_durations_are_rounded_to_what_matters(value, text):
    assert formats.duration(value) == text


@given(counts, counts)
def test_rounding_hides_neither_a_failure_nor_a_pass(passed, failed):
    shown = formats.percent(passed / max(passed + failed, 1))
    assert (shown == "0%", shown == "100%") == (not passed, bool(passed and not failed))


@given(st.text())
def test_marking_an_error_keeps_all_of_it(message):
    assert "".join(line for _, line in formats.error_lines(message)) == message


def test_a_log_reads_as_in_a_terminal():
    text = "T1 \x1b[31mred\x1b[0m\r\nT2 10%\r100%\nT3 \nT4   indented\n"
    assert formats.log_lines(text) == [("T1", "red"), ("T2", "100%"), ("T3", ""), ("T4", "  indented")]


@given(st.text("/\\\t\n :@.a?#é"))
def test_signing_in_never_leads_to_another_site(target):
    path = paths.local(target)
    assert not set(path) & set("\\\t\n ")
    assert URL("http://dashboard/").join(URL(path)).host == "dashboard"


@given(st.text(min_size=1))
def test_any_test_id_survives_its_link(test):
    link = paths.at("projects", "ns", "shop", "test", id=test)
    assert paths.local(link) == link
    assert URL(link, encoded=True).query["id"] == test


@pytest.mark.parametrize(
    ("outcome", "attempts", "names", "trace", "screenshot"),
    [
        ("failed", 2, "1-screenshot.png 2-trace.zip 3-screenshot.png 4-trace.zip", "4-trace.zip", "3-screenshot.png"),
        ("flaky", 2, "1-trace.zip 2-trace.zip", "1-trace.zip", None),
        ("flaky", 2, "1-screenshot.png 2-trace.zip 3-logo.png", "2-trace.zip", "1-screenshot.png"),
        ("failed", 1, "1-home-diff.png 2-screenshot.png 3-export.zip 4-x.svg", None, "1-home-diff.png"),
    ],
)
def test_the_trace_and_screenshot_are_those_of_the_failure(outcome, attempts, names, trace, screenshot):
    test = as_result(record("a", outcome, attempts=attempts, attachments=names.split()))
    assert (attachments.trace(test), attachments.screenshot(test)) == (trace, screenshot)
