"""A label is read as its author meant, or refused with its values named."""

import json

import cv2
import nibabel
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from awnet_monai import LabelReader, declare
from awnet_monai.errors import InputError
from awnet_monai.io.cases.case import ALL, Case
from awnet_monai.io.images.subjects import Photo, Scan
from awnet_monai.io.images.volume import Volume
from awnet_monai.io.labels.files import read_field_of_view
from tests.helpers import awnet, dice, results
from tests.samples import AFFINE, NUMBERED, TINY_RETINA, canonical, drawn_fundus, photo_set, save

PIXELS, VESSELS = drawn_fundus(0)
LEFT = VESSELS & (np.arange(104) < 50)
PHOTO, SCAN = Photo(None, PIXELS, PIXELS.any(2), 90), Scan(None, Volume(NUMBERED, AFFINE))
ORGAN = NUMBERED % 7 == 0
FITTED = {"retina": {"contrast": "local", "diameters": None}, "liver": {"spacing": [None] * 3, "body_only": False}}


def read(source, subject=PHOTO, structures=None, activation="softmax", **settings):
    task = "retina" if subject is PHOTO else "liver"
    model = declare(task, structures, window=8, stride=8, activation=activation, **FITTED[task])
    return LabelReader(model, **settings)(Case(None), subject, source if isinstance(source, dict) else {ALL: source})


def painted(paper, ink, mask=VESSELS, dtype=np.uint8):
    return np.array([paper, ink], dtype)[mask.astype(int)]


def paletted(indices, palette, path, **options):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette(np.ravel(palette).tolist())
    image.save(path, optimize=False, **options)
    return path


@pytest.mark.parametrize(
    ("paper", "ink"),
    [
        *[(0, 255), (0, 1), (3, 253), (255, 0), (255, 128), (1, 2)],
        *[((0, 0, 0), (255, 0, 0)), ((0, 0, 0), (0, 0, 90)), ((68, 1, 84), (253, 231, 36))],
        *[((255, 255, 255), (255, 0, 0)), ((255, 255, 255), (255, 255, 0))],
        *[((0, 0, 0, 0), (0, 0, 0, 255)), ((255, 255, 255, 0), (255, 255, 255, 255)), ((9, 9, 9, 0), (255, 0, 0, 90))],
        *[((0, 0, 0, 255), (0, 0, 0, 0)), ((0, 0, 0, 255), (255, 255, 255, 255))],
    ],
)
def test_two_tones_of_any_kind(tmp_path, paper, ink):
    np.testing.assert_array_equal(read(save(painted(paper, ink), tmp_path / "a.png")).masks["vessels"], VESSELS)


def test_other_ways_of_storing_a_mask(tmp_path):
    paletted(~VESSELS, [[253] * 3, [3] * 3], tmp_path / "white_first.gif")
    paletted(VESSELS, [[0, 0, 0], [0, 0, 0]], tmp_path / "clear_index.png", transparency=0)
    Image.fromarray(VESSELS).save(tmp_path / "one_bit.png")
    save(painted(0, 65535, dtype=np.uint16), tmp_path / "deep.png")
    save(painted(0, 0.7, dtype=np.float32), tmp_path / "float.tif")
    save(np.dstack([painted(0, 255), painted(0, 255, PHOTO.fov)]), tmp_path / "clear_surround.png")
    for path in tmp_path.iterdir():
        np.testing.assert_array_equal(read(path).masks["vessels"], VESSELS, path.name)


@pytest.mark.parametrize(
    ("paper", "ink"), [(0, 255), (255, 0), ((255, 255, 255), (255, 0, 0)), ((0, 0, 0), (0, 255, 0))]
)
def test_compressed_or_smoothed_masks(tmp_path, paper, ink):
    clean = painted(paper, ink)
    for path in (
        save(clean, tmp_path / "a.jpg", quality=85),
        save(cv2.GaussianBlur(clean, (0, 0), 0.6), tmp_path / "a.png"),
    ):
        assert dice(read(path).masks["vessels"], VESSELS) > 0.9


@pytest.mark.parametrize(
    ("label", "name", "cause"),
    [
        (np.uint8(VESSELS) + LEFT, "a.png", r"several values \(0, 1, 2\); set label_values"),
        (np.uint8(VESSELS) + painted(255, 0, PHOTO.fov), "a.png", r"several values \(0, 1, 255\)"),
        (painted((0, 0, 0), (255, 0, 0)) + painted((0, 0, 0), (0, 0, 255), LEFT), "a.png", r"rgb\(255,0,255\)"),
        (painted(0, 128) + painted(0, 127, LEFT), "a.jpg", "several values"),
        (painted((0, 0, 0), (255, 0, 0), LEFT) + painted((0, 0, 0), (0, 0, 255), VESSELS ^ LEFT), "a.jpg", "several"),
        (PIXELS, "a.png", "several values .* more"),
        (PIXELS[..., 1], "a.png", "several values .* more"),
        (painted(0, 255, PHOTO.fov & ~VESSELS), "a.png", "values 0, 255, and the brighter fills 5"),
        (VESSELS[1:], "a.png", "is 104×95, but the photo is 104×96"),
    ],
)
def test_what_is_ambiguous_is_refused(tmp_path, label, name, cause):
    with pytest.raises(InputError, match=f"its label {name}: .*{cause}"):
        read(save(label, tmp_path / name))


def test_label_values_choose_among_numbers_colours_and_palettes(tmp_path):
    numbers, colours = np.uint8(VESSELS) + LEFT, np.uint8([[255, 255, 255], [255, 0, 0], [0, 128, 255]])
    palette = paletted(numbers, colours, tmp_path / "p.png")
    for source, values, expected in [
        (save(numbers, tmp_path / "n.png"), 2, LEFT),
        (tmp_path / "n.png", [1, 2], VESSELS),
        (save(colours[numbers], tmp_path / "c.png"), "rgb(0,128,255)", LEFT),
        (tmp_path / "c.png", ["red", "rgb(0, 128, 255)"], VESSELS),
        (palette, 2, LEFT),
        (palette, "red", VESSELS ^ LEFT),
        (save(~VESSELS, tmp_path / "b.png"), 0, VESSELS),
    ]:
        np.testing.assert_array_equal(read(source, label_values=values).masks["vessels"], expected)
    with pytest.raises(InputError, match="values 0, 255, and none of them is in label_values"):
        read(tmp_path / "b.png", label_values=1)


@pytest.mark.parametrize(("void", "settings"), [(255, {"label_values": 1}), (7, {"ignore_values": 7})])
def test_pixels_to_ignore_are_unknown(tmp_path, void, settings):
    top = np.arange(96)[:, None] < 20 + np.zeros(104)
    labels = read(save(np.where(top, void, VESSELS).astype(np.uint8), tmp_path / "a.png"), **settings)
    np.testing.assert_array_equal([labels.masks["vessels"], labels.unknown["vessels"]], [VESSELS & ~top, top])


def test_several_structures(tmp_path):
    path, names = save(np.uint8(VESSELS) + LEFT, tmp_path / "a.png"), ["artery", "vein"]
    apart, layered = (read(path, structures=names, activation=kind) for kind in ("softmax", "sigmoid"))
    np.testing.assert_array_equal(list(apart.masks.values()), [VESSELS ^ LEFT, LEFT])
    assert (apart.unknown, list(layered.unknown)) == ({}, ["artery"])
    crossing = read(path, structures=names, label_values={"artery": [1, 2], "vein": 2})
    np.testing.assert_array_equal(list(crossing.masks.values()), [VESSELS, LEFT])
    assert list(read(path, structures=names, label_values={"vein": 2}).masks) == ["vein"]
    assert list(read({"vein": save(LEFT, tmp_path / "b.png")}, structures=names).masks) == ["vein"]
    with pytest.raises(InputError, match=r"values 0, 255, which do not number the structures \(1 artery, 2 vein\)"):
        read(tmp_path / "b.png", structures=names)


@given(
    classes=st.lists(st.integers(1, 3000), min_size=1, max_size=5, unique=True), stored=st.sampled_from(["i2", "u2"])
)
def test_scaled_integers_are_whole(tmp_path_factory, classes, stored):
    label, path = (
        np.array([0, *classes])[NUMBERED.astype(int) % (len(classes) + 1)],
        tmp_path_factory.mktemp("l") / "a.nii",
    )
    image = nibabel.Nifti1Image(label / 1.0, AFFINE)
    image.set_data_dtype(stored)
    nibabel.save(image, path)
    np.testing.assert_array_equal(read(path, SCAN, label_values=classes[0]).masks["liver"], label == classes[0])


def test_a_volume_is_turned_to_the_scan_or_refused(tmp_path):
    def label(array, affine=AFFINE, **settings):
        return read(save(array, tmp_path / "a.nii.gz", affine), SCAN, **settings).masks["liver"]

    np.testing.assert_array_equal(label(*canonical(ORGAN, AFFINE)), ORGAN)
    np.testing.assert_array_equal(label(NUMBERED % 7, label_values=0), ORGAN)
    for arguments, cause in [
        ((ORGAN[1:],), "is 11×10×8, but the scan is 12×10×8"),
        ((ORGAN, AFFINE + np.eye(4, k=3) * 9), "does not lie on the scan's grid"),
        ((NUMBERED % 3,), r"several values \(0, 1, 2\)"),
        ((NUMBERED / 999,), "not all whole"),
        ((~ORGAN,), "the brighter fills 86%"),
    ]:
        with pytest.raises(InputError, match=cause):
            label(*arguments)


def test_a_field_of_view_either_way_round(tmp_path):
    caption = np.ones_like(VESSELS)
    caption[10:20, 10:40] = False
    for drawn, meant in ((PHOTO.fov, PHOTO.fov), (~PHOTO.fov, PHOTO.fov), (caption, caption)):
        np.testing.assert_array_equal(read_field_of_view(save(drawn, tmp_path / "a.png"), VESSELS.shape), meant)


def test_training_reads_labels_as_evaluation_does(tmp_path):
    data = photo_set(tmp_path / "data", 2)
    save(np.uint8(VESSELS) + LEFT, data / "labels/0.png")
    command = ["train", "retina", data, "-o", tmp_path / "b"]
    assert "0.png: its label 0.png: has several values (0, 1, 2)" in awnet(*command, **TINY_RETINA)[1]
    save(np.uint8(VESSELS) + LEFT, data / "labels/1.png")
    assert "none of the 2 training labels has any vessels" in awnet(*command, **TINY_RETINA, label_values=3)[1]
    assert awnet(*command, **TINY_RETINA, label_values=[1, 2]) == (0, "")


def test_the_reported_labels(shared, tmp_path):
    def scores(name, **settings):
        awnet("evaluate", "retina", shared / "inputs/failing/labelled", "-o", tmp_path / name, **settings)
        return {row["input"][7:-4]: row["f1"] or row["message"] for row in results(tmp_path / name)}

    plain = scores("plain")
    assert float(plain["clean"]) > 0.8
    assert {plain[name] for name in ("black_on_white", "red_on_white", "black_on_clear")} == {plain["clean"]}
    assert ("0, 1, 2" in plain["two_classes"], "0, 1, 255" in plain["ignore_255"]) == (True, True)
    chosen = scores("chosen", label_values=[1, 2])
    assert chosen["two_classes"] == plain["clean"]
    assert float(chosen["ignore_255"]) == pytest.approx(float(plain["clean"]), abs=0.01)
    assert awnet("evaluate", "liver", shared / "inputs/failing/scaled_label", "-o", tmp_path, label_values=1) == (0, "")
    assert json.loads((tmp_path / "metrics.json").read_text())["mean"]["dice"] > 0.85


@pytest.mark.parametrize("value", [1, 255])
def test_a_plain_mask_of_the_usual_structure_says_nothing_of_the_others(tmp_path, value):
    labels = read(save(np.uint8(VESSELS) * np.uint8(value), tmp_path / "a.png"), structures=["vessels", "disc"])
    assert list(labels.masks) == ["vessels"]
    np.testing.assert_array_equal(labels.masks["vessels"], VESSELS)


def test_a_models_probability_map_is_not_taken_for_its_mask():
    model = declare("retina", None, window=8, stride=8, **FITTED["retina"])
    probability = np.where(VESSELS, 230, np.arange(104) + 1).astype(np.uint8)
    with pytest.raises(InputError, match="several values"):
        LabelReader(model)(Case(None, model_labelled=True), PHOTO, {"vessels": probability})
