from math import isnan

import numpy as np
import pytest

from awnet_monai import Measurer

AFFINE = np.diag([3, 3, 5, 1])
PLACES = (np.indices((60, 60, 40)).T - [29.5, 29.5, 19.5]).T * np.diag(AFFINE)[:3, None, None, None]
BALL = np.linalg.norm(PLACES, axis=0) < 70
SCAN = np.random.default_rng(0).random(BALL.shape) + BALL


@pytest.fixture(scope="module")
def measure():
    return Measurer("liver")


def test_a_whole_organ_has_its_volume_and_an_absent_one_has_none(measure):
    result = measure(SCAN, {"liver": BALL, "spleen": BALL & False}, affine=AFFINE)
    assert result.measures["volume_ml"] == pytest.approx(4 / 3 * np.pi * 7**3, rel=0.01)
    assert (result.reasons, isnan(result.measures["spleen_ml"])) == (("spleen:absent",), True)


@pytest.mark.parametrize("how", ["cropped", "blanked"])
@pytest.mark.parametrize("side", [-1, 1])
@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize(("reach_mm", "reasons"), [(52, ("cut",)), (72, ())])
def test_an_organ_that_is_cut_on_any_side_is_doubtful(measure, how, side, axis, reach_mm, reasons):
    kept = side * PLACES[axis] < reach_mm
    planes = kept.any(tuple({0, 1, 2} - {axis}))
    scan, mask = (array.compress(planes, axis) if how == "cropped" else array * kept for array in (SCAN, BALL))
    assert measure(scan, {"liver": mask}, affine=AFFINE).reasons == reasons
