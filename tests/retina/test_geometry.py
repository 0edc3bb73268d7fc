"""Drawn shapes with known measures, at several rotations and scales."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from awnet_monai.retina.geometry import Tree
from awnet_monai.retina.graph import trace
from awnet_monai.retina.voting import vote_along_vessels
from tests.retina.drawn import ALONG, cover

everywhere = pytest.mark.parametrize(("size", "degrees"), [(500, 0), (500, 45), (1000, 22), (1000, 100), (2500, 63)])
LINE = 0.8 * ALONG - 0.4 + 0j


def measure(curves, size, degrees, width=0.012):
    filled = cover([(curve * np.exp(1j * np.radians(degrees)), width) for curve in curves], size)
    return Tree.of(filled > 0.5, 100 - 30 * filled, size)


@everywhere
def test_a_straight_vessel(size, degrees):
    found = measure([LINE], size, degrees)
    assert found.lengths.sum() == pytest.approx(0.8 * size, rel=0.02)
    assert found.mean_calibre() == pytest.approx(0.012 * size, rel=0.015, abs=0.2)
    assert found.tortuosity() == pytest.approx(1, abs=0.002)
    assert found.segment_tortuosity() == pytest.approx(1, abs=0.01)
    assert found.branch_points == 0


@pytest.mark.parametrize("pixels", [3.3, 4.6, 7.25, 11.8])
@pytest.mark.parametrize("fault", ["none", "wide mask", "thin mask", "blur", "streak", "slope"])
def test_calibre_is_the_photos_to_a_fraction_of_a_pixel(pixels, fault):
    def drawn(width):
        return cover([(LINE * np.exp(0.4j), width / 600)], 600)

    grey, mask = 100 - 30 * drawn(pixels), drawn(pixels * {"wide mask": 1.5, "thin mask": 0.7}.get(fault, 1)) > 0.5
    grey = cv2.GaussianBlur(grey, (0, 0), pixels / 6) if fault == "blur" else grey
    grey += 12 * drawn(pixels / 5) * (fault == "streak") + np.arange(600, dtype=np.float32) / 5 * (fault == "slope")
    assert Tree.of(mask, grey, 600).mean_calibre() == pytest.approx(pixels, abs=0.25)


def test_a_mask_where_the_photo_shows_nothing_has_no_calibre():
    assert np.isnan(Tree.of(cover([(LINE, 0.01)], 500) > 0.5, np.full((500, 500), 90, np.float32), 500).mean_calibre())


@everywhere
def test_a_half_circle(size, degrees):
    found = measure([0.3 * np.exp(1j * np.pi * ALONG)], size, degrees)
    assert found.lengths.sum() == pytest.approx(0.3 * np.pi * size, rel=0.02)
    assert found.segment_tortuosity() == pytest.approx(np.pi / 2, rel=0.03)


@pytest.mark.parametrize("radius", [0.025, 0.05])
def test_tortuosity_is_that_of_a_stretch_of_a_circle(radius):
    found = measure([radius * np.exp(5j * ALONG)], 1000, 0, 0.005)
    half_angle = 1 / 25 / radius / 2
    assert found.tortuosity() - 1 == pytest.approx(half_angle / np.sin(half_angle) - 1, rel=0.3)


@everywhere
def test_three_forks_and_a_crossing(size, degrees):
    twigs = [start + 0.2 * ALONG * np.exp(1j * angle) for start, angle in [(-0.3, 1), (-0.1, -1.2), (0.05, 0.9)]]
    found = measure([LINE, *twigs, 0.3 + 0.3j * (ALONG - 0.5)], size, degrees)
    assert found.branch_points == 4
    assert found.lengths.sum() == pytest.approx(1.7 * size, rel=0.03)


@pytest.mark.parametrize("angle", [50, 75, 100])
@pytest.mark.parametrize("degrees", [0, 33])
def test_a_branching_angle(angle, degrees):
    branches = [0.3 * ALONG * np.exp(1j * np.radians(way)) for way in (180, angle / 2, -angle / 2)]
    assert measure(branches, 1000, degrees, 0.005).branching_angle() == pytest.approx(angle, abs=7)


@everywhere
def test_fractal_dimensions(size, degrees):
    koch = np.array([-0.45, 0.45], complex)
    for _ in range(7):
        pieces = koch[:-1, None] + np.diff(koch)[:, None] * [0, 1 / 3, 0.5 + 1j * 3**0.5 / 6, 2 / 3]
        koch = np.append(pieces, koch[-1])
    line, curve = (
        measure([shape], size, degrees, 1.5 / min(size, 1024)).fractal_dimension() for shape in (LINE * 9 / 8, koch)
    )
    assert line == pytest.approx(1, abs=0.1)
    assert curve == pytest.approx(np.log(4) / np.log(3), abs=0.1)


def test_an_empty_mask():
    found = Tree.of(np.zeros((50, 50), bool), np.ones((50, 50), np.float32), 50)
    assert (found.lengths.sum(), found.branch_points) == (0, 0)
    assert np.isnan(
        [found.mean_calibre(), found.tortuosity(), found.fractal_dimension(), found.branching_angle()]
    ).all()


@given(seed=st.integers(0, 10**6), sigma=st.floats(0.3, 3), level=st.floats(0.2, 0.9), reach=st.floats(1, 4))
def test_any_mask_is_traced_as_unbroken_paths_that_lie_on_it(seed, sigma, level, reach):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).random((60, 70)), sigma)
    graph = trace(mask := noise > np.quantile(noise, level), reach)
    is_inner = np.ones(len(graph.points), bool)
    is_inner[graph.ends] = False
    assert (np.diff(graph.segment) >= 0).all()
    assert set(graph.segment) == set(range(len(graph.forks)))
    is_free = (graph.forks[graph.segment] < 0).all(1)  # a fork's centre may lie between the paths that it joins
    assert (np.abs(np.diff(graph.points))[(np.diff(graph.segment) == 0) & is_free[1:]] < 1.5).all()
    away = ndimage.distance_transform_edt(~mask)[tuple(np.rint([graph.points.imag, graph.points.real]).astype(int))]
    assert (away[is_free] < 3).all()


def test_a_vessel_keeps_its_class_through_a_doubtful_stretch_and_a_crossing():
    artery, vein = (cover([(LINE * turn, 0.012)], 400) > 0.5 for turn in (1, np.exp(1.2j)))
    chances = np.stack([np.where(artery, 0.9, 0.1), np.where(vein, 0.9, 0.1)])
    chances[:, :, 260:] = np.where(artery, [[[0.4]], [[0.6]]], chances)[:, :, 260:]
    wins = vote_along_vessels(mask := artery | vein, chances[:, mask])
    assert np.mean(wins[0] == artery[mask]) > 0.98
    assert np.mean(wins[1] == vein[mask]) > 0.98
