"""The first seeds of scripts/fuzz.py, which raises on any error that is not our own."""

import pytest

from scripts.fuzz import TARGETS, attempt

ONCE_FAULTY = {"ledger": [28599], "lists": [23334]}


@pytest.mark.parametrize("target", TARGETS)
def test_damaged_input_gives_a_result_or_our_own_error(target):
    for seed in [*range(150), *ONCE_FAULTY.get(target, ())]:
        attempt(target, seed)
