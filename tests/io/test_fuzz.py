"""The first seeds of scripts/fuzz.py, which raises on any error that is not our own."""

import pytest

from scripts.fuzz import TARGETS, attempt


@pytest.mark.parametrize("target", TARGETS)
def test_damaged_input_gives_a_result_or_our_own_error(target):
    for seed in range(150):
        attempt(target, seed)
