"""Users' text stays text, in the check and in every report."""

import json
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from testrun.api.status import Phase
from testrun.core import check, reports
from testrun.runner.protocol import Failure
from tests.unit.builders import SHA, project, record, run

PIECES = [
    "`",
    "```",
    "~~~",
    "\n",
    "\r",
    "\n\n",
    " ",
    "@octocat",
    "<img src=x>",
    "[a](b)",
    "# ",
    "\\",
    "\x1b",
    "界",
    "]]>",
    '"',
]
hostile = st.lists(st.sampled_from(PIECES), max_size=8).map(lambda pieces: "".join(pieces) + "MARK")


def ended(phase="Failed", reason="TestsFailed", message="x", **summary):
    status = {
        "phase": phase,
        "reason": reason,
        "message": message,
        "summary": {"total": sum(summary.values())} | summary,
    }
    return run(status=status, project="shop", trigger={"event": "push", "commit": SHA})


@given(hostile, hostile, hostile)
def test_titles_and_errors_appear_only_as_code_in_a_check(title, error, message):
    tests = [
        record(title, failure=Failure(error)),
        record(title, "flaky"),
        record(title, failure=Failure(error), quarantined=True),
    ]
    made = check.for_run(
        project(),
        ended("TimedOut", "DeadlineExceeded", message, failed=1, flaky=1, quarantined=1),
        check.Findings(tests),
    )
    tokens = [each for block in MarkdownIt().parse(made.summary) for each in block.children or [block]]
    assert {token.type for token in tokens if "MARK" in token.content or "@" in token.content} == {
        "fence",
        "code_inline",
    }
    assert not {token.type for token in tokens} & {"html_inline", "html_block", "link_open", "image"}
    assert "MARK" not in made.title


def test_a_summary_has_failures_then_flaky_tests_then_totals_and_fits_githubs_limit():
    failed = [record(f"{n} {'界' * 500}", failure=Failure("界`" * 4000)) for n in range(500)]
    flaky = [record(f"{n} {'界' * 500}", "flaky") for n in range(500)]
    made = check.for_run(
        project(), ended("TimedOut", "x", "`" * 2000, failed=900, flaky=500), check.Findings(failed + flaky)
    )
    assert len(made.summary.encode()) <= 65_535
    places = [made.summary.index(part) for part in ("### Failed", "more are in", "### Flaky", "**1400 tests**")]
    assert places == sorted(places)
    assert max(len(each.title) for each in made.annotations) <= 255


@pytest.mark.parametrize("phase", [phase for phase in Phase if phase != Phase.PASSED])
def test_only_a_pass_gives_a_conclusion_that_github_counts_as_one(phase):
    assert check.for_run(project(), ended(phase, passed=3), check.Findings()).conclusion not in (
        "success",
        "neutral",
        "skipped",
    )


@given(hostile, hostile)
def test_reports_stay_well_formed(title, error):
    failed, tests = ended(failed=1), [record(title, failure=Failure(error), file=title)]
    case = ElementTree.fromstring("".join(reports.junit(failed, tests))).find(".//testcase")
    assert case.get("name").endswith("MARK")
    assert case.find("failure").text.endswith("MARK")
    assert json.loads("".join(reports.results(failed, tests)))["tests"][0]["title"] == title
    assert "<img" not in "".join(reports.html(failed, tests))
    assert "\x1b" not in "".join(reports.text(failed, tests))


def test_junit_is_not_green_when_the_run_is_not():
    lost = ElementTree.fromstring("".join(reports.junit(ended("Error", "PodLost", passed=1), [record("a", "passed")])))
    assert (lost.get("errors"), lost.find(".//error").get("type")) == ("1", "PodLost")


def test_a_check_says_what_is_known_of_each_failure_and_links_to_the_run():
    tests = [record("a"), record("b"), record("c"), record("d", quarantined=True)]
    found = check.Findings(tests, {"a": "new", "b": "knownFlaky", "c": "failingOnDefault"})
    made = check.for_run(project(), ended(failed=3, quarantined=1), found, "https://tests.example.com/")
    order = ["› a", "New failure", "› b", "Known to be flaky", "› c", "default branch too", "### Quarantined", "› d"]
    assert sorted(order, key=made.summary.index) == order
    assert (made.title, [each.title for each in made.annotations]) == ("3 failed, 1 quarantined", ["a", "b", "c"])
    assert made.url == "https://tests.example.com/runs/ns/uid-run"
