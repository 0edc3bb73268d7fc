import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from awnet_monai.io.images.photos import read_photo
from awnet_monai.io.labels.files import read_field_of_view
from awnet_monai.retina.fov import find_field_of_view
from tests.helpers import dice


def captioned(photo):
    scale = len(photo) / 900
    return cv2.putText(photo.copy(), "DOE^J 2020 OD", (4, int(32 * scale)), 0, scale, (255, 255, 255), 1 + int(scale))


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
