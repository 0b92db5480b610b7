"""Signed links, finding the operator, and logs that start over."""

from hypothesis import given
from hypothesis import strategies as st

from testrun.core import browsers, operators
from testrun.core.links import Pass
from testrun.core.loglines import Repeats
from testrun.core.operators import Operator

_PASSES = st.builds(Pass, st.uuids().map(str), st.sampled_from(["user", "public"]), st.integers(0, 2**33))


@given(_PASSES, st.integers(0, 90), st.integers(0, 2), st.text(max_size=2))
def test_a_pass_holds_only_unchanged_and_under_its_key(ticket, start, length, other):
    signed = ticket.signed(b"key")
    changed = signed[:start] + other + signed[start + length :]
    assert Pass.verified(b"key", changed) == (ticket if changed == signed else None)
    assert Pass.verified(b"another", signed) is None


@given(st.text(max_size=8), st.sampled_from([".html", ".HTM", ".svg", ".xml", ".js", ".pdf", ".png.html", "."]))
def test_no_file_that_can_run_a_script_keeps_its_type(name, suffix):
    assert browsers.inert_type(name + suffix) == browsers.OPAQUE


@given(st.lists(st.text(max_size=40), max_size=3))
def test_the_operator_that_names_a_namespace_comes_before_the_clusters(noise):
    listed = ["*", *noise, "/testrun.dev/operators/team/testrun/shop", "/testrun.dev/operators/team/testrun/blog"]
    both = [*listed, "/testrun.dev/operators/ops/testrun"]
    team, ops = [Operator("team", "testrun")], [Operator("ops", "testrun")]
    assert [operators.serving(both, each) for each in ("shop", "other", None)] == [team, ops, ops]
    assert [operators.serving(listed, each) for each in ("shop", "other", None)] == [team, [], team]


@given(st.lists(st.integers(0, 4), max_size=12).map(sorted), st.lists(st.integers(0, 12), max_size=3))
def test_each_line_comes_once_however_often_the_stream_is_cut(seconds, cuts):
    lines = [f"2030-01-01T00:00:0{second}.000000000Z line {number}\r\n" for number, second in enumerate(seconds)]
    repeats, passed_on = Repeats(), ""
    for cut in [*cuts, len(lines)]:
        passed_on += repeats.without("pod/runner", "".join(lines[:cut]))
        repeats.start_over()
    assert passed_on == "".join(lines)
