"""Arteries, veins, landmarks and quality: on drawn eyes of known size, and with the shipped networks on a real one."""

import csv
import json
from functools import cache
from math import hypot, isnan

import cv2
import numpy as np
import pytest

from awnet_monai import Measurer, Segmenter
from awnet_monai.engines.cohort.agreement import agreement, icc
from awnet_monai.io.cases.case import Case
from awnet_monai.retina.equivalents import knudtson
from scripts.spoils import spoilt
from tests.helpers import awnet, results
from tests.retina.drawn import circle, cover, photo_of, spokes
from tests.samples import fundus, fundus_dicom, save, save_dicom

ARTERIES, VEINS = np.array([9, 5, 8, 6, 7, 3, 10]) / 1000, np.array([12, 7, 11, 4, 9, 8, 13]) / 1000


@cache
def eye(size=1000, degrees=0, centre=0.1):
    arteries, veins = cover(spokes(ARTERIES, degrees, centre), size), cover(spokes(VEINS, degrees + 26, centre), size)
    masks = {"artery": arteries > 0.5, "vein": veins > 0.5, "disc": circle(size, centre, 0.12)}
    return photo_of(np.maximum(arteries, veins)), masks | {"fovea": circle(size, centre - 0.3 + 0.02j, 0.03)}


@pytest.fixture(scope="module")
def measure():
    return Measurer("retina", pixel_um=12)


@pytest.fixture(scope="module")
def segment():
    return Segmenter("retina")


def trunk(widths, k):
    """Knudtson's three rounds, written out."""
    a, b, c, d, e, f = sorted(widths)[-6:]
    low, middle, high = sorted([k * hypot(a, f), k * hypot(b, e), k * hypot(c, d)])
    return k * hypot(k * hypot(low, high), middle)


def test_knudtsons_formula():
    assert knudtson([100, 90, 80, 70, 60, 50, 20], 0.88) == pytest.approx(trunk([100, 90, 80, 70, 60, 50], 0.88))
    assert knudtson([3, 4], 0.95) == pytest.approx(4.75)


@pytest.mark.parametrize(("size", "degrees"), [(1000, 0), (600, 17), (2000, 40)])
def test_the_equivalents_and_zones_of_a_drawn_eye(measure, size, degrees):
    found = measure(*eye(size, degrees)).measures
    crae, crve = trunk(ARTERIES * size, 0.88), trunk(VEINS * size, 0.95)
    assert [found["crae_px"], found["crve_px"], found["avr"]] == pytest.approx([crae, crve, crae / crve], rel=0.02)
    assert [found["crae_um"], found["crae_dd"]] == pytest.approx([12 * crae, crae / 0.12 / size], rel=0.02)
    for zone, outer in (("b", 1.5), ("c", 2.5)):
        share = VEINS.sum() * 0.12 * (outer - 1) / (np.pi * 0.12**2 * (outer**2 - 1))
        assert found[f"vein_zone_{zone}_density"] == pytest.approx(share, rel=0.05)
    assert found["total_length_dd"] == pytest.approx(14 * 0.3 / 0.12, rel=0.05)


@pytest.mark.parametrize(("mirrored", "side"), [(False, "right"), (True, "left")])
def test_the_landmarks_of_a_drawn_eye(measure, mirrored, side):
    photo, masks = eye()
    if mirrored:
        photo, masks = photo[:, ::-1], {name: mask[:, ::-1] for name, mask in masks.items()}
    found = measure(photo, masks).measures
    places = [found[name] for name in ("disc_x", "disc_y", "disc_diameter_px", "fovea_x", "fovea_y")]
    expected = [399.5, 499.5, 120, 699.5, 519.5] if mirrored else [599.5, 499.5, 120, 299.5, 519.5]
    assert places == pytest.approx(expected, abs=0.3)
    assert (found["eye"], found["centred_on"]) == (side, "disc")


def test_dicoms_own_eye_wins(measure, tmp_path):
    path = save_dicom(fundus_dicom(eye()[0], ImageLaterality="L"), tmp_path / "a.dcm")
    assert measure(path, eye()[1]).measures["eye"] == "left"


@pytest.mark.parametrize("degrees", [0, 17])
def test_an_edge_through_zone_b_loses_no_trunk(measure, degrees):
    found = measure(*eye(degrees=degrees, centre=0.365)).measures
    expected = trunk(ARTERIES * 1000, 0.88), trunk(VEINS * 1000, 0.95)
    assert (found["crae_px"], found["crve_px"]) == pytest.approx(expected, rel=0.02)
    assert isnan(measure(*eye(degrees=degrees, centre=0.39)).measures["crae_px"])


def test_a_disc_on_the_edge_keeps_its_size_and_has_no_equivalents(measure):
    found = measure(*eye(centre=0.46)).measures
    assert [found["disc_x"], found["disc_diameter_px"]] == pytest.approx([959.5, 120], abs=2)
    assert np.isnan([found["crae_px"], found["avr"], found["artery_zone_b_density"]]).all()


def test_the_table_of_segments(tmp_path):
    photo, masks = eye()
    for name, mask in masks.items():
        save(mask, tmp_path / f"masks/a_{name}.png")
    arguments = save(photo, tmp_path / "a.png"), "--masks", tmp_path / "masks", "-o", tmp_path / "out"
    assert awnet("measure", "retina", *arguments, segments=True) == (0, "")
    with open(tmp_path / "out" / results(tmp_path / "out")[0]["segments"]) as file:
        rows = [row for row in csv.DictReader(file) if row["structure"] == "artery"]
    assert sorted(float(row["calibre_px"]) for row in rows) == pytest.approx(sorted(1000 * ARTERIES), abs=0.25)
    assert [float(row["length_px"]) for row in rows] == pytest.approx([300] * 7, abs=8)


def test_the_icc_of_shrout_and_fleisss_example():
    table = np.array([[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]])
    assert icc(table) == pytest.approx(0.29, abs=0.005)
    figures = agreement([{"a": (ours, 10)} for ours in (10, 12, 14)])["a"]
    assert [figures[name] for name in ("label", "bias", "lower")] == pytest.approx([10, 2, 2 - 1.96 * 2])


def test_an_evaluation_against_its_own_painted_masks_agrees(segment, tmp_path):
    for size in (640, 700, 760):
        masks = segment(save(fundus(size, size), tmp_path / f"images/{size}.png")).masks
        artery, vein = masks["artery"], masks["vein"]
        save(
            np.dstack([artery & ~vein, artery & vein, vein & ~artery]) * np.uint8(255), tmp_path / f"labels/{size}.png"
        )
    assert awnet("evaluate", "retina", tmp_path, "-o", tmp_path / "out") == (0, "")
    scores = json.loads((tmp_path / "out/metrics.json").read_text())
    assert (scores["min"]["artery_f1"], scores["min"]["vein_f1"]) == (1, 1)
    assert scores["min"]["f1"] > 0.99
    assert (scores["agreement"]["crve_px"]["icc"], scores["agreement"]["crve_px"]["bias"]) == pytest.approx((1, 0))
    assert "disc_x" not in scores["agreement"]


def test_a_real_left_eye(segment):
    """The places are read off the photograph."""
    result = segment(fundus(706, 706))
    found, masks = result.measures, result.masks
    assert hypot(found["disc_x"] - 112, found["disc_y"] - 322) < 20
    assert hypot(found["fovea_x"] - 353, found["fovea_y"] - 350) < 30
    assert (found["eye"], found["centred_on"]) == ("left", "macula")
    assert 0.35 < found["artery_density"] / found["vessel_density"] < 0.65
    assert found["artery_mean_calibre_px"] < found["vein_mean_calibre_px"]
    assert np.mean((masks["artery"] | masks["vein"]) != masks["vessels"]) < 0.001


@pytest.mark.parametrize("tint", [None, [1, 1, 1], [0.3, 1, 0.5]])
def test_a_grey_photo_gets_no_classes(segment, tint):
    result = segment(fundus()[..., 1] if tint is None else (fundus()[..., 1:2] * tint).astype(np.uint8))
    assert result.mask.any()
    assert not (result.masks["artery"] | result.masks["vein"]).any()
    assert {"artery:no_colour", "vein:no_colour"} <= set(result.reasons)
    assert isnan(result.measures["avr"]) and isnan(result.measures["artery_density"])


def test_only_the_named_structures_networks_are_loaded(segment):
    alone = Segmenter("retina", structures="vessels")
    assert [step.companions for step in alone.analysis.pipeline.steps if hasattr(step, "companions")] == [[]]
    np.testing.assert_array_equal(alone(fundus()).mask, segment(fundus()).mask)
    np.testing.assert_array_equal(
        *(s(fundus()).masks["vein"] for s in (segment, Segmenter("retina", structures="vein")))
    )


def test_the_disc_alone_needs_no_vessels(segment):
    alone = Segmenter("retina", structures="disc")
    alone.analysis.pipeline.network = None
    np.testing.assert_array_equal(alone(fundus()).mask, segment(fundus()).masks["disc"])


@pytest.mark.parametrize(
    ("kind", "code"),
    [("blur", "blurred"), ("half_shadow", "dark"), ("burn", "burnt"), ("flare", "veiled"), ("noise", "noisy")],
)
def test_a_spoilt_photo_is_doubted_for_its_fault(segment, kind, code):
    photo = segment.analysis.read(Case(fundus(706, 706))).subject
    assert code in segment(spoilt(photo, kind, 0.8)).reasons


def test_an_evenly_soft_photo_keeps_its_widest_vessels(segment):
    photo = segment.analysis.read(Case(fundus(706, 706))).subject
    clean, soft = (segment(own).measures for own in (photo.pixels, spoilt(photo, "blur", 0.26)))
    assert soft["usable_share"] > 0.995 * clean["usable_share"]
    assert 1 < soft["crve_px"] / clean["crve_px"] < 1.15


def test_a_hidden_trunk_leaves_the_equivalents_empty(measure):
    photo, masks = eye()
    shaded = np.where(circle(1000, 0.25, 0.2)[..., None], photo // 40, photo)
    found = measure(shaded, masks, fov=circle(1000, 0, 0.98)).measures
    assert found["usable_share"] > 0.9
    assert isnan(found["crve_px"]) and found["vein_mean_calibre_px"] > 0


def test_a_shadow_is_left_out_of_the_measures(segment, measure):
    clean = segment(photo := fundus(706, 706))
    is_lit = cv2.circle(np.ones((706, 706), np.uint8), (706, 353), 260, 0, -1) > 0
    fov = segment.analysis.read(Case(photo)).subject.fov
    shaded = np.where(is_lit[..., None], photo, photo // 30)
    found = measure(shaded, clean.mask & is_lit, fov=fov).measures
    assert found["usable_share"] == pytest.approx(is_lit[fov].mean(), abs=0.03)
    assert found["vessel_density"] == pytest.approx(clean.mask[fov & is_lit].mean(), rel=0.04)
    whole = Measurer("retina", usable_only=False)(shaded, clean.mask & is_lit, fov=fov).measures
    assert whole["vessel_density"] == pytest.approx((clean.mask & is_lit)[fov].mean())
    assert isnan(measure(photo // 40, clean.mask, fov=fov).measures["vessel_density"])
