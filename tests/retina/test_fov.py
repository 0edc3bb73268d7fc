import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from awnet_monai import Segmenter
from awnet_monai.io.images.photos import read_photo
from awnet_monai.io.labels.files import read_field_of_view
from awnet_monai.retina.fov import find_field_of_view
from tests.helpers import awnet, dice, read, results
from tests.retina.surrounds import SURROUNDS, captioned
from tests.samples import fundus, save


@given(
    radius=st.integers(170, 330),
    centre=st.tuples(st.integers(280, 320), st.integers(230, 270)),
    grey=st.integers(0, 25),
)
def test_a_disc_whole_or_cut_with_a_caption(radius, centre, grey):
    disc = cv2.circle(np.zeros((500, 600), np.uint8), centre, radius, 1, -1)
    shading = np.linspace(0.35, 1, 600)[:, None] * [210, 100, 40]
    found = find_field_of_view(captioned((grey + disc[..., None] * shading).astype(np.uint8)))
    assert dice(found.mask, disc) >= 0.99
    assert found.diameter == pytest.approx(2 * radius, rel=0.02)


def test_a_crop_from_inside_the_disc_is_all_field():
    assert find_field_of_view(np.random.default_rng(0).integers(90, 140, (200, 300, 3), np.uint8)).mask.all()


@pytest.mark.parametrize("change", ["none", "caption", "cropped to the disc", "cropped into it"])
def test_the_reference_masks(shared, change):
    data = shared / "data"
    pairs = [(path, next(data.glob(f"CHASE_DB1_fov/**/{path.stem}*"))) for path in data.glob("CHASE_DB1/**/*.jpg")]
    pairs += [(path, data / f"HRF/mask/{path.stem}_mask.tif") for path in data.glob("HRF/images/*")]
    assert len(pairs) == 52
    for path, reference in sorted(pairs)[:: 1 if change == "none" else 4]:
        photo = read_photo(path)
        truth = read_field_of_view(reference, photo.shape[:2])
        left, top, width, height = cv2.boundingRect(truth.view(np.uint8))
        cut = width // 16 * (change == "cropped into it")
        box = np.s_[top + cut : top + height - cut, left + cut : left + width - cut] if "crop" in change else ...
        found = find_field_of_view((captioned(photo) if change == "caption" else photo)[box])
        assert dice(found.mask, truth[box]) >= 0.99, path.name


@pytest.mark.parametrize("surround", SURROUNDS)
def test_any_surround(surround):
    field = cv2.circle(np.zeros((512, 540), np.uint8), (270, 260), 240, 1, -1) > 0
    photo, field = SURROUNDS[surround](fundus() * field[..., None], field)
    found = find_field_of_view(photo)
    assert dice(found.mask, field) > 0.993
    assert found.diameter == pytest.approx(480 * 0.7**0.5 if surround == "stretched" else 480, rel=0.01)
    assert found.count == 1 + (surround == "pair")


def test_an_optic_disc_is_not_a_field():
    assert find_field_of_view(fundus(1400, 1400)[420:860, 100:540]).mask.mean() > 0.98


def test_a_shadow_stays_inside():
    clean = find_field_of_view(fundus()).mask
    shaded = fundus() * np.interp(np.arange(540), [200, 260], [0.02, 1])[:, None]
    assert dice(find_field_of_view(shaded.astype(np.uint8)).mask, clean) > 0.99


def test_it_is_written_and_measured(tmp_path):
    field = cv2.circle(np.zeros((512, 540), np.uint8), (270, 260), 240, 1, -1) > 0
    save(fundus() * field[..., None], tmp_path / "a.png")
    assert awnet("segment", "retina", tmp_path / "a.png", "-o", tmp_path / "out", write_fov=True) == (0, "")
    (row,) = results(tmp_path / "out")
    assert dice(read(tmp_path / "out" / row["fov_mask"]), field) > 0.995
    assert float(row["fov_diameter_px"]) == pytest.approx(481, abs=2)


def test_real_surrounds_change_no_measure(shared):
    segment, photos = Segmenter("retina"), shared / "inputs/failing/photos"
    names = ("vessel_density", "total_length_px", "mean_calibre_px", "fractal_dimension", "crae_px", "crve_px", "avr")
    clean = {name: value for name, value in segment(photos / "clean.jpg").measures.items() if name in names}
    for name in ("four_captions", "navy_surround"):
        found = segment(photos / f"{name}.jpg").measures
        assert {key: found[key] for key in clean} == pytest.approx(clean, rel=0.02)
    assert "several_fields" in segment(photos / "stereo_pair.jpg").reasons
    mask = segment(photos / "flat_edges.jpg").mask
    rows = np.flatnonzero(mask.any(1))
    assert max(mask[rows[:12]].sum(1).max(), mask[rows[-12:]].sum(1).max()) < 250  # each flat edge is 700 long
