"""Which tests a re-run of failures can leave out."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Listed:
    id: str
    project: str
    group: str  # tests that must run together: a serial block, else the test alone
    selector: str  # what a pattern sees of the test; two tests can have the same


def left_out(tests: Sequence[Listed], needs: Mapping[str, Sequence[str]], accepted: Collection[str]) -> list[str]:
    """Selectors to exclude. `needs` has each project's dependencies and teardown.

    It excludes rather than selects, so that a test which the listing or the earlier run did not know still runs.
    """
    groups = {test.group for test in tests if test.id not in accepted}
    projects = {test.project for test in tests if test.group in groups}
    whole: set[str] = set()
    while more := {needed for project in projects | whole for needed in needs.get(project, ())} - whole:
        whole |= more
    wanted = {test.selector for test in tests if test.group in groups or test.project in whole}
    return sorted({test.selector for test in tests} - wanted)
