"""Drawn shapes with known measures, at several rotations and scales."""

import numpy as np
import pytest
from scipy.spatial import KDTree

from awnet_monai.retina.geometry import vessel_geometry

everywhere = pytest.mark.parametrize(("size", "degrees"), [(500, 0), (500, 45), (1000, 22), (1000, 100), (2500, 63)])
ALONG = np.linspace(0, 1, 3000)


def measure(curves, size, degrees, width=0.012):
    """Curves are complex, in units of the field's diameter and about its centre."""
    points = (np.concatenate(curves) * np.exp(1j * np.radians(degrees)) + 0.5 + 0.5j) * size
    mask, reach = np.zeros((size, size), bool), width * size / 2
    around = np.indices((int(2 * reach) + 4,) * 2).reshape(2, -1).T - int(reach) - 1
    centres = np.column_stack([points.imag, points.real])
    mask[tuple((centres[::5].astype(int)[:, None] + around).reshape(-1, 2).T)] = True
    mask[mask] = KDTree(centres).query(np.argwhere(mask) + 0.5)[0] <= reach
    return vessel_geometry(mask, size)


@everywhere
def test_a_straight_vessel(size, degrees):
    found = measure([0.8 * ALONG - 0.4 + 0j], size, degrees)
    assert found.total_length == pytest.approx(0.8 * size, rel=0.02)
    assert found.mean_calibre == pytest.approx(0.012 * size, rel=0.08)
    assert found.tortuosity == pytest.approx(1, abs=0.01)
    assert found.branch_points == 0


@everywhere
def test_a_half_circle(size, degrees):
    found = measure([0.3 * np.exp(1j * np.pi * ALONG)], size, degrees)
    assert found.total_length == pytest.approx(0.3 * np.pi * size, rel=0.02)
    assert found.tortuosity == pytest.approx(np.pi / 2, rel=0.03)


@everywhere
def test_three_forks_and_a_crossing(size, degrees):
    twigs = [start + 0.2 * ALONG * np.exp(1j * angle) for start, angle in [(-0.3, 1), (-0.1, -1.2), (0.05, 0.9)]]
    found = measure([0.8 * ALONG - 0.4 + 0j, *twigs, 0.3 + 0.3j * (ALONG - 0.5)], size, degrees)
    assert found.branch_points == 4
    assert found.total_length == pytest.approx(1.7 * size, rel=0.03)


@everywhere
def test_fractal_dimensions(size, degrees):
    koch = np.array([-0.45, 0.45], complex)
    for _ in range(7):
        pieces = koch[:-1, None] + np.diff(koch)[:, None] * [0, 1 / 3, 0.5 + 1j * 3**0.5 / 6, 2 / 3]
        koch = np.append(pieces, koch[-1])
    line, curve = (
        measure([shape], size, degrees, 1.5 / min(size, 1024)).fractal_dimension
        for shape in (0.9 * ALONG - 0.45 + 0j, koch)
    )
    assert line == pytest.approx(1, abs=0.1)
    assert curve == pytest.approx(np.log(4) / np.log(3), abs=0.1)
    assert vessel_geometry(np.ones((size, size), bool), size).fractal_dimension == pytest.approx(2, abs=0.03)


def test_an_empty_mask():
    found = vessel_geometry(np.zeros((50, 50), bool), 50)
    assert (found.total_length, found.branch_points) == (0, 0)
    assert np.isnan([found.mean_calibre, found.tortuosity, found.fractal_dimension]).all()
