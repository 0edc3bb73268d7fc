import json

import cv2
import numpy as np
import pytest
import skimage.data
import torch
from pydicom.uid import SecondaryCaptureImageStorage as CAPTURE

from awnet_monai import AttentionWNet2D, RandPatchd, Segmenter, measure
from awnet_monai.bundle.configs import open_config
from awnet_monai.bundle.location import find_bundle
from awnet_monai.retina.explanation import explain
from tests.helpers import awnet, dice, read, results
from tests.samples import drawn_fundus, fundus, fundus_dicom, photo_set, save, save_dicom


@pytest.fixture(scope="module")
def segment():
    return Segmenter("retina")


def test_a_tiny_run_learns(tmp_path):
    settings = {"epochs": 2, "epoch_length": 50, "patch_size": 32, "widths": [8, 8], "learning_rate": 0.01}
    assert (
        awnet("train", "retina", photo_set(tmp_path / "data"), "-o", tmp_path / "b", diameters="null", **settings)[0]
        == 0
    )
    photo, vessels = drawn_fundus(seed=99)
    assert dice(Segmenter("retina", tmp_path / "b")(photo).mask, vessels) > 0.85


def test_the_papers_recipe_is_as_written_and_runs(tmp_path):
    config = open_config(find_bundle("retina"), "train", ["paper"], {})
    assert sum(p.numel() for p in config.get_parsed_content("network").parameters()) == 1_419_636
    assert [step["prob"] for step in config["augmentations"][1:]] == [0.5] * 5 + [0.8] * 3
    schedule = config.get_parsed_content("schedule")
    assert [schedule(epoch, 300) for epoch in (0, 99.9, 100, 249, 250)] == [1e-3, 1e-3, 1e-4, 1e-4, 5e-5]
    data, short = photo_set(tmp_path / "data", 2), {"epochs": 1, "epoch_length": 2, "batch_size": 8}
    assert awnet("train", "retina", data, "-o", tmp_path / "b", "--config", "paper", **short) == (0, "")
    inferer = Segmenter("retina", tmp_path / "b").analysis.pipeline.inferer
    assert (inferer.window, inferer.stride) == (48, 5)
    assert awnet("evaluate", "retina", data, "-o", tmp_path / "out", "--bundle", tmp_path / "b") == (0, "")


def test_patches_keep_the_label_on_the_image():
    label = torch.from_numpy(drawn_fundus(0)[1]).float()[None]
    cut = RandPatchd(48, (0.5, 1.35)).set_random_state(0)
    for _ in range(20):
        patch = cut({"image": label.expand(3, -1, -1).contiguous(), "label": label})
        assert (patch["image"][0] - patch["label"][0]).abs().max() < 0.3


def test_the_mask_follows_the_photo_through_scale_depth_and_colour(segment):
    plain = segment(fundus(700, 660))
    assert plain.doubts == ()
    assert dice(segment(fundus(700, 660).astype(np.uint16) * 16).mask, plain.mask) > 0.98
    assert dice(segment(fundus(700, 660)[..., 1]).mask, plain.mask) > 0.85
    assert dice(segment(np.rot90(fundus(700, 660))).mask, np.rot90(plain.mask)) > 0.85
    assert dice(segment(fundus(2100, 1980)).mask[1::3, 1::3], plain.mask) > 0.8


@pytest.mark.parametrize("name", ["astronaut", "camera", "brick", "coffee", "grass", "moon", "immunohistochemistry"])
def test_other_pictures_are_never_ok(segment, name):
    assert segment(getattr(skimage.data, name)()).doubts


def test_a_photo_with_too_little_light_is_doubtful(segment):
    noise = np.random.default_rng(0).normal(0.5, 1, fundus().shape)
    bright, dark = (segment((gain * fundus() + noise).clip(0, 255).astype(np.uint8)) for gain in (1, 0.03))
    assert not bright.doubts and "dark" in dark.reasons


def test_a_photo_out_of_focus_is_doubtful(segment):
    assert "blurred" in segment(cv2.GaussianBlur(fundus(), (0, 0), 3)).reasons


def test_a_rim_that_fades_out_is_no_vessel(segment):
    disc = cv2.circle(np.zeros((700, 700), np.float32), (350, 350), 320, 1, -1)
    light = cv2.GaussianBlur(disc, (0, 0), 5)
    mask = segment((fundus(700, 700) * light[..., None]).astype(np.uint8)).mask
    assert mask[(light > 0.1) & (light < 0.7)].mean() < 0.02


def test_the_users_field_of_view_wins(tmp_path):
    half = np.zeros((512, 540), bool)
    half[100:400, 100:270] = True
    save(fundus(), tmp_path / "in/a.png")
    save(half, tmp_path / "fov/a_mask.gif")
    assert awnet("segment", "retina", tmp_path / "in", "-o", tmp_path / "out", "--fov", tmp_path / "fov") == (0, "")
    mask = read(tmp_path / "out/a_mask.png")
    assert mask[half].any()
    assert not mask[~half].any()


@pytest.mark.parametrize(
    ("tags", "setting", "expected"),
    [
        ({"PixelSpacing": [0.02, 0.02]}, None, 20),
        ({"PixelSpacing": [0.02, 0.02]}, 15, 20),
        ({}, 15, 15),
        ({"PixelSpacing": [1, 1]}, 15, 15),
        ({"PixelSpacing": [1, 1]}, None, None),
        ({"PixelSpacing": [0.2646, 0.2646]}, None, None),
        ({"PixelSpacing": [0.02, 0.02], "SOPClassUID": CAPTURE}, None, None),
        ({"PixelSpacing": [0.02, 0.02], "SOPClassUID": CAPTURE, "PixelSpacingCalibrationType": "GEOMETRY"}, None, 20),
    ],
)
def test_a_photos_own_plausible_scale_wins(tmp_path, tags, setting, expected):
    path, mask = save_dicom(fundus_dicom(fundus(), **tags), tmp_path / "a.dcm"), np.zeros((512, 540), bool)
    mask[:] = Segmenter("retina", structures="vessels")(fundus()).mask
    measures = measure("retina", path, mask, pixel_um=setting).measures
    for name in ("total_length", "mean_calibre"):
        assert measures.get(f"{name}_um") == (expected and pytest.approx(expected * measures[f"{name}_px"]))


def test_seg_grad_cam_at_the_last_block_is_the_heads_own_weighting(segment, tmp_path):
    torch.manual_seed(0)
    network = AttentionWNet2D(3, widths=(8,) * 5).eval()  # not halved, so its last block feeds the head
    network.head.bias.data[1], network.head.weight.data[1, :4] = 9, 1
    image = segment.analysis.pipeline.preprocessing({"image": fundus()})["image"][:, 150:300, 50:200]
    expected = (network(image[None])[0, 1] - network.head.bias[1]).relu().detach()
    maps = explain(network, image, "second.up.3.block", segment.model)
    np.testing.assert_allclose(maps["Seg-Grad-CAM"], expected / expected.max(), atol=1e-3)
    assert len(maps) == 9
    assert awnet("explain", save(fundus(), tmp_path / "a.png"), "-o", tmp_path) == (0, "")
    assert read(tmp_path / results(tmp_path)[0]["explanation"]).std() > 10


@pytest.mark.slow
@pytest.mark.parametrize(("name", "least"), [("CHASE_DB1", 0.80), ("HRF", 0.78)])
def test_the_shipped_weights_on_the_test_splits(shared, tmp_path, name, least):
    assert awnet("evaluate", "retina", shared / "data" / name, "-o", tmp_path) == (0, "")
    assert json.loads((tmp_path / "metrics.json").read_text())["pooled"]["f1"] >= least
    assert {row["status"] for row in results(tmp_path)} == {"ok"}
