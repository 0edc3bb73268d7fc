import json

import nibabel
import numpy as np
import pytest
import skimage.data
from scipy import ndimage

from awnet_monai import AwnetError, Segmenter
from scripts.phantom import phantom
from tests.helpers import awnet, dice, read, results
from tests.samples import canonical, save, save_series, slices

SCAN, LIVER, AFFINE = phantom(spacing=(3, 3, 8))


@pytest.fixture(scope="module")
def segment():
    return Segmenter("liver")


@pytest.fixture(scope="module")
def clean(segment):
    return segment(SCAN, affine=AFFINE)


def test_the_phantom_and_its_volume(clean):
    assert dice(clean.mask, LIVER) > 0.85
    assert clean.measures["volume_ml"] == pytest.approx(clean.mask.sum() * 3 * 3 * 8 / 1000)
    np.testing.assert_array_equal(clean.mask, clean.probability > 0.5)


@pytest.mark.parametrize("kind", ["nifti", "dicom"])
def test_any_orientation_gives_the_same_mask_on_its_own_grid(tmp_path, kind):
    turned = nibabel.Nifti1Image(SCAN.round(), AFFINE).as_reoriented([[2, -1], [0, 1], [1, -1]])
    array = turned.get_fdata(dtype=np.float32)
    save(SCAN.round(), tmp_path / "in/a.nii.gz", AFFINE)
    if kind == "nifti":
        save(array, tmp_path / "in/b.nii.gz", turned.affine)
    else:
        save_series(slices(array, turned.affine), tmp_path / "in/b")
    assert awnet("segment", "liver", tmp_path / "in", "-o", tmp_path / "out") == (0, "")
    first, second = (nibabel.load(tmp_path / f"out/{name}_mask.nii.gz") for name in "ab")
    assert (second.get_data_dtype(), sorted(second.shape)) == (np.uint8, sorted(array.shape))
    mask, affine = canonical(second.dataobj, second.affine)
    np.testing.assert_allclose(affine, AFFINE, atol=1e-3)
    assert dice(mask, first.dataobj) > 0.998


@pytest.mark.parametrize("fault", ["nan", "hot", "tiny", "huge"])
def test_bad_values_give_the_clean_mask(segment, clean, fault):
    scan = SCAN * {"tiny": 1e-7, "huge": 1e7}.get(fault, 1)
    scan[90, 50, 17] = {"nan": np.nan, "hot": 1e9}.get(fault, scan[90, 50, 17])
    assert dice(segment(scan, affine=AFFINE).mask, clean.mask) > 0.998


@pytest.mark.parametrize("fill", [0, -9, 40])
def test_a_standardised_or_padded_scan_gives_the_clean_mask(segment, clean, fill):
    body = ndimage.binary_fill_holes(SCAN > 100, np.ones((3, 3, 1)))
    scan = np.where(body, (SCAN - SCAN[body].mean()) / SCAN[body].std(), fill)
    assert dice(segment(scan, affine=AFFINE).mask, clean.mask) > 0.98


def test_white_is_zero_gives_the_clean_mask(segment, tmp_path):
    positive = save_series(slices(SCAN, AFFINE), tmp_path / "a")
    negative = save_series(slices(4000 - SCAN, AFFINE, PhotometricInterpretation="MONOCHROME1"), tmp_path / "b")
    assert dice(segment(negative).mask, segment(positive).mask) > 0.995


def test_a_wrong_checksum_is_refused(segment, tmp_path):
    content = bytearray((path := save(SCAN, tmp_path / "a.nii.gz", AFFINE)).read_bytes())
    content[-6] ^= 1
    path.write_bytes(content)
    with pytest.raises(AwnetError, match="damaged"):
        segment(path)


def test_a_small_array_of_huge_voxels_is_refused(segment):
    with pytest.raises(AwnetError, match="check its units"):
        segment(SCAN, affine=np.diag([12, 12, 48, 1]))


def test_a_scan_larger_than_the_window(clean):
    assert (
        dice(Segmenter("liver", window=[120, 96, 24], stride=[24, 24, 8])(SCAN, affine=AFFINE).mask, clean.mask) > 0.85
    )


def test_the_wrong_kind_of_scan_is_never_ok(segment, tmp_path):
    head = (
        ndimage.zoom(skimage.data.shepp_logan_phantom(), 0.25, order=1)[..., None] * np.hanning(40)
        + 0.01 * SCAN[0, :100, :1]
    )
    assert segment(head, affine=np.diag([2, 2, 4, 1])).doubts
    assert segment(np.random.default_rng(0).random(SCAN.shape), affine=AFFINE).doubts
    assert segment(SCAN[..., :16], affine=AFFINE).doubts
    with pytest.raises(AwnetError, match="CT, not MRI"):
        segment(np.where(SCAN > 100, SCAN / 5 - 60, SCAN - 1010), affine=AFFINE)
    with pytest.raises(AwnetError, match="shows the head"):
        segment(save_series(slices(SCAN, AFFINE, BodyPartExamined="HEAD"), tmp_path))


def test_a_nifti_with_no_orientation_is_doubtful(segment, tmp_path):
    image = nibabel.Nifti1Image(SCAN, None)
    image.header.set_zooms((3, 3, 8))
    nibabel.save(image, tmp_path / "a.nii")
    assert "no orientation" in segment(tmp_path / "a.nii").doubts[0]


@pytest.mark.parametrize("format", ["nrrd", "metaimage"])
def test_other_formats_go_out_and_in(tmp_path, clean, format):
    save(SCAN, tmp_path / "a.nii.gz", AFFINE)
    assert awnet("segment", "liver", tmp_path / "a.nii.gz", "-o", tmp_path / "out", "--format", format) == (0, "")
    cases = [{"image": "a.nii.gz", "label": f"out/{results(tmp_path / 'out')[0]['mask']}"}]
    (tmp_path / "list.json").write_text(json.dumps({"test": cases}))
    assert awnet("evaluate", "liver", tmp_path / "list.json", "-o", tmp_path / "scores") == (0, "")
    assert results(tmp_path / "scores")[0]["dice"] == "1"
    assert dice(read(tmp_path / "scores/a_mask.nii.gz"), clean.mask) > 0.998


@pytest.mark.slow
def test_the_shipped_weights_on_the_test_subjects(shared, tmp_path):
    assert awnet("evaluate", "liver", shared / "data/CHAOS/MR", "-o", tmp_path) == (0, "")
    assert [row["input"][:2] for row in results(tmp_path)] == ["15", "21", "34", "38", "39"]
    mean = json.loads((tmp_path / "metrics.json").read_text())["mean"]
    assert (mean["dice"] > 0.94, mean["right_kidney_dice"] > 0.9, mean["spleen_dice"] > 0.85) == (True,) * 3


def test_the_label_free_model_finds_four_organs_of_a_subject_it_never_saw(shared, tmp_path):
    assert awnet("evaluate", "liver", shared / "data/CHAOS/MR/21", "-o", tmp_path, "--config", "label_free") == (0, "")
    (row,) = results(tmp_path)
    assert (float(row["dice"]) > 0.85, row["seen_in_training"]) == (True, "no")
    assert set(np.unique(read(tmp_path / row["organs"]))) == {0, 1, 2, 3, 4}


def test_each_organ_of_a_real_scan_has_a_status_to_trust(segment, shared):
    volumes = shared / "inputs/failing/volumes"
    image = nibabel.as_closest_canonical(nibabel.load(volumes / "clean.nii.gz"))
    scan, clean = image.get_fdata(), segment(volumes / "clean.nii.gz")
    assert clean.reasons == ()
    assert segment(volumes / "cut_in_front.nii.gz").reasons == ("liver:cut",)
    assert {"liver:cut", "spleen:cut"} <= set(segment(volumes / "cut_below.nii.gz").reasons)
    for axis in (0, 1):
        mirrored = segment(np.flip(scan, axis), affine=image.affine)
        assert {mirrored.findings.status(name) for name in mirrored.masks} == {"doubtful"}
    lowest = np.flatnonzero(segment(scan, affine=image.affine).mask.any((0, 1)))[0]
    below = segment(scan[..., : lowest - 1], affine=image.affine)
    assert ("liver:absent" in below.reasons, np.isnan(below.measures["volume_ml"])) == (True, True)


@pytest.mark.parametrize(("mm", "is_doubted"), [(2, False), (10, True)])
def test_a_scan_without_edges_is_doubted(segment, mm, is_doubted):
    blurred = ndimage.gaussian_filter(SCAN, (mm / 3, mm / 3, 0))
    assert ("blurred" in segment(blurred, affine=AFFINE).reasons) == is_doubted
