"""Everything after the network follows the model's declaration."""

import json

import highdicom
import numpy as np
import pytest
from scipy import ndimage

from awnet_monai import Measurer, Segmenter, measure
from tests.helpers import awnet, dice, monai_run, read, results
from tests.samples import TINY_LIVER, fundus, fundus_dicom, save, save_dicom, toy_photo, toy_scan

PHOTO, LABELS = toy_photo(99)
ORGANS = ["liver", "spleen", "cyst"]


def test_overlapping_structures_are_learnt_from_partial_labels(toy):
    result = (segment := Segmenter("retina", toy))(PHOTO)
    assert list(result.masks) == list(result.probabilities) == list(LABELS)
    assert min(dice(result.masks[name], label) for name, label in LABELS.items()) > 0.8
    pairs = [(segment(photo).masks, labels) for photo, labels in map(toy_photo, range(90, 100))]
    found, drawn = np.sum([[(own["vessels"] & own["disc"]).sum() for own in pair] for pair in pairs], 0)
    assert found > 0.5 * drawn > 0
    assert ndimage.label(result.masks["disc"])[1] == 1
    assert result.measures["disc_density"] / result.measures["vessel_density"] == pytest.approx(
        result.masks["disc"].sum() / result.mask.sum()
    )
    alone = Segmenter("retina", toy, structures="disc")(PHOTO)
    assert {"disc_confidence", "disc_density", "confidence", "vessel_density"} & alone.measures.keys() == {
        "disc_confidence",
        "disc_density",
    }
    np.testing.assert_array_equal(alone.mask, result.masks["disc"])


def test_each_has_its_file_its_columns_its_colour_and_its_scores(toy, tmp_path):
    save(PHOTO, tmp_path / "data/images/a.png")
    for name in ("vessels", "blue_spot"):
        save(LABELS[name], tmp_path / f"data/labels/a_{name}.png")
    options = ["-o", tmp_path, "--bundle", toy, "--report"]
    assert awnet("evaluate", "retina", tmp_path / "data", *options, overlay=True, probability=True) == (0, "")
    (row,) = results(tmp_path)
    assert [row[key][7:] for key in ("mask", "disc_mask", "disc_probability")] == [
        "a_mask.png",
        "a_disc.png",
        "a_disc_probability.png",
    ]
    spots = read(tmp_path / row["blue_spot_mask"]) > 0
    assert float(row["blue_spot_f1"]) == pytest.approx(dice(spots, LABELS["blue_spot"]), abs=1e-4)
    assert ("disc_f1" in row, "tortuosity" in row, "disc_tortuosity" in row) == (False, True, False)
    assert json.loads((tmp_path / "metrics.json").read_text())["pooled"]["blue_spot_f1"] > 0.8
    assert (read(tmp_path / row["overlay"]) @ [-1, -1, 1] > 60).sum() > 0.4 * spots.sum()
    page = (tmp_path / "report.html").read_text()
    assert "<h1>Vessels, disc and blue spot</h1>" in page
    assert '"blue spot": [0, 0, 255]' in (tmp_path / row["view"]).read_text()


def test_each_is_a_segment_with_its_own_code(toy, tmp_path):
    source = fundus_dicom(PHOTO)
    options = ["-o", tmp_path, "--bundle", toy, "--format", "dicom-seg"]
    assert awnet("segment", "retina", save_dicom(source, tmp_path / "a.dcm"), *options) == (0, "")
    seg = highdicom.seg.segread(tmp_path / "a_mask.dcm")
    segments = [(s.SegmentLabel, s.SegmentedPropertyTypeCodeSequence[0].CodeValue) for s in seg.SegmentSequence]
    assert segments == [("Vessels", "59820001"), ("Disc", "81016008"), ("Blue spot", "42")]
    # sRGB's blue is L 32.3, a 79.2 and b -107.9.
    lab = np.multiply(seg.SegmentSequence[2].RecommendedDisplayCIELabValue, (100, 255, 255)) / 65535 - (0, 128, 128)
    np.testing.assert_allclose(lab, (32.3, 79.2, -107.9), atol=0.1)
    expected = Segmenter("retina", toy)(PHOTO).masks
    pixels = seg.get_pixels_by_source_instance([source.SOPInstanceUID])[0]
    np.testing.assert_array_equal(np.moveaxis(pixels, 2, 0), list(expected.values()))
    again = measure("retina", tmp_path / "a.dcm", tmp_path / "a_mask.dcm", bundle=toy).masks
    np.testing.assert_array_equal(list(again.values()), list(expected.values()))


def test_measure_gives_what_segment_gave(toy, tmp_path):
    for name in ("p1/a.png", "p2/a.png", "p2/a.jpg"):
        save(toy_photo(len(name) + ord(name[1]) + ord(name[-2]))[0], tmp_path / "in" / name)
    assert awnet("segment", "retina", tmp_path / "in", "-o", tmp_path / "masks", "--bundle", toy) == (0, "")
    save(PHOTO, tmp_path / "in/unmasked.png")
    options = ["--masks", tmp_path / "masks", "-o", tmp_path / "out", "--bundle", toy, "--report"]
    assert awnet("measure", "retina", tmp_path / "in", *options)[0] == 1
    *rows, unmasked = results(tmp_path / "out")
    assert unmasked["message"] == "the folder of masks has none of this name"
    names = ("input", "vessel_density", "mean_calibre_px", "branch_points", "disc_density", "blue_spot_density")
    assert [[row[name] for name in names] for row in rows] == [
        [row[name] for name in names] for row in results(tmp_path / "masks")
    ]


@pytest.mark.slow
def test_foreign_masks_beside_their_scans_under_monai_bundle_run(tmp_path):
    scan, labels, affine = toy_scan(0)
    save(scan, tmp_path / "in/a.nii.gz", affine)
    save(labels, tmp_path / "in/a_seg.nii.gz", affine)
    awnet("copy", "liver", tmp_path)
    words = ["--dataset_dir", tmp_path / "in", "--masks", tmp_path / "in", "--output_dir", tmp_path / "out"]
    monai_run(tmp_path / "liver_mri_segmentation", "measure", *words, "--structures", "spleen", "--label_values", "2")
    (row,) = results(tmp_path / "out")
    assert float(row["spleen_ml"]) == pytest.approx((labels == 2).sum() * 0.36)


def test_measuring_from_python_needs_no_network(monkeypatch):
    monkeypatch.setattr("awnet_monai.AttentionWNet3D.__init__", None)
    scan, labels, affine = toy_scan(0)
    result = Measurer("liver", structures=ORGANS)(scan, labels, affine=affine)
    expected = {name: (labels == n).sum() * 0.36 for n, name in enumerate(("volume_ml", "spleen_ml", "cyst_ml"), 1)}
    assert {name: result.measures[name] for name in expected} == pytest.approx(expected)
    assert (result.doubts, result.probability) == ((), None)


def test_three_organs_and_their_corrected_map(tmp_path):
    for number in range(3):
        scan, labels, affine = toy_scan(number)
        save(scan, tmp_path / f"data/images/{number}.nii.gz", affine)
        save(labels, tmp_path / f"data/labels/{number}.nii.gz", affine)
    options = {**TINY_LIVER, "epoch_length": 150, "learning_rate": 0.02, "widths": [8, 8], "structures": ORGANS}
    options |= {"spacing": [[12, 12]] * 3, "augmentations": [], "cluster_augmentations": []}
    assert awnet("train", "liver", tmp_path / "data", "-o", tmp_path / "b", "--config", "few_labels", **options) == (
        0,
        "",
    )
    command = [
        "segment",
        "liver",
        tmp_path / "data/images/2.nii.gz",
        "-o",
        tmp_path / "out",
        "--bundle",
        tmp_path / "b",
    ]
    assert awnet(*command) == (0, "")
    organs = read(path := tmp_path / "out/2_organs.nii.gz")
    assert min(dice(organs == number, labels == number) for number in (1, 2, 3)) > 0.6
    np.testing.assert_array_equal(read(tmp_path / "out/2_mask.nii.gz"), organs == 1)

    save(np.where(labels == 2, 0, labels), path, affine)
    assert awnet(*command) == (0, "")
    (row,) = results(tmp_path / "out")
    assert [row[key] for key in ("edited", "status", "spleen_status", "spleen_ml")] == ["true", "ok", "doubtful", ""]
    np.testing.assert_array_equal(read(tmp_path / "out/2_cyst.nii.gz"), labels == 3)
    save(labels == 1, tmp_path / "out/2_cyst.nii.gz", affine)
    assert awnet(*command)[0] == 1
    assert "both been edited, and differ on the cyst" in results(tmp_path / "out")[0]["message"]


def test_fine_tuning_for_more_structures_keeps_all_but_the_last_layer(toy, tmp_path):
    options = {"structures": list(LABELS), "epochs": 1, "epoch_length": 1, "patch_size": 32, "diameters": "null"}
    assert awnet("train", "retina", toy.parent / "data", "-o", tmp_path, "--finetune", **options) == (0, "")
    ours, shipped = (Segmenter("retina", bundle).analysis.pipeline.network for bundle in (tmp_path, None))
    assert (ours.head.out_channels, (ours.stem.weight - shipped.stem.weight).abs().max() < 0.01) == (4, True)


@pytest.mark.parametrize("task", ["retina", "liver"])
def test_stock_transforms_have_their_usual_effect(tmp_path, task):
    scan, _, affine = toy_scan(0)
    source = save(fundus(), tmp_path / "a.png") if task == "retina" else save(scan, tmp_path / "a.nii.gz", affine)

    def mask(name, text):
        (tmp_path / "stock.yaml").write_text(text)
        only = {"structures": "vessels"} if task == "retina" else {}
        assert awnet("segment", task, source, "-o", tmp_path / name, "--config", tmp_path / "stock.yaml", **only) == (
            0,
            "",
        )
        (row,) = results(tmp_path / name)
        return read(tmp_path / name / row["mask"]) > 0, float(row.get("volume_ml") or row["vessel_density"])

    plain, size = mask("plain", "workers: 1")
    crop = "{_target_: Lambdad, keys: pred, func: '$lambda x: x * (x.cumsum(1) < 3)'}"
    cropped, smaller = mask("out", f"+postprocessing#transforms: [{crop}]")
    np.testing.assert_array_equal(cropped, plain & (plain.cumsum(0) < 3))
    assert smaller / size == pytest.approx(cropped.sum() / plain.sum(), rel=1e-4)
    largest, _ = mask("out", "+postprocessing#transforms: [{_target_: KeepLargestConnectedComponentd, keys: pred}]")
    assert ndimage.label(largest, np.ones((3,) * plain.ndim))[1] == 1
    blurred, _ = mask("out", "+preprocessing#transforms: [{_target_: GaussianSmoothd, keys: image, sigma: 1.5}]")
    assert 0.3 < dice(blurred, plain) < 0.99
