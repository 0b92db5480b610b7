"""Each target's seeds, among which are the inputs that once failed."""

import pytest

from tests.fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_no_seed_finds_a_fault(name):
    check, seeds = TARGETS[name]
    assert seeds
    for seed in seeds:
        check(seed)
