"""Files that others wrote: vendors' series with a reference conversion, and a collection of awkward cases."""

from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest

from awnet_monai import find_photos, find_volumes
from awnet_monai.io.dicom.pixels import decode
from awnet_monai.io.images.photos import read_photo
from awnet_monai.io.images.volumes import read_volume
from awnet_monai.io.labels.files import read_field_of_view
from tests.helpers import awnet, results
from tests.samples import AFFINE, NUMBERED, assert_same_in_space


@pytest.fixture
def made(shared):
    return shared / "inputs/made"


def volumes(path):
    return [read_volume(case.image) for case in find_volumes(path, None) if not case.fault]


def test_each_public_series_matches_its_reference(shared):
    root = shared / "inputs/public/dicom2nifti"
    pairs = [(path.with_name(path.name.removesuffix("_ground_truth.nii.gz")), path) for path in root.rglob("*.nii.gz")]
    lossless = root / "generic/compressed_jpegls/001_ground_truth.nii.gz"
    pairs += [(root / f"generic/compressed_{name}/001", lossless) for name in ("j2k", "jpeg", "rle")]
    assert len(pairs) == 9
    for series, path in pairs:
        reference = nibabel.load(path)
        arrays = np.moveaxis(reference.get_fdata().reshape(*reference.shape[:3], -1), 3, 0)
        for volume, array in zip(volumes(series), arrays, strict=True):
            assert_same_in_space(volume.array, volume.affine, array, reference.affine, atol=0.01)


@pytest.mark.parametrize(
    ("name", "offsets"),
    [
        *[(name, [0]) for name in ("reversed", "interleaved", "emptyinst", "enh.dcm", "enh_desc.dcm", "nested")],
        *[(name, [0]) for name in ("noext", "stray", "name [1]", "localizer", "dups", "perslice_slope")],
        *[(name, [0, 1000]) for name in ("two_series", "two_echo", "two_phase")],
        ("enh_2echo.dcm", [0, 0]),
    ],
)
def test_made_series(made, name, offsets):
    for volume, offset in zip(volumes(made / name), offsets, strict=True):
        assert_same_in_space(volume.array, volume.affine, NUMBERED + offset, AFFINE)


@pytest.mark.parametrize("name", ["qonly", "qs_disagree", "qs_disagree_code2", "pixdim_disagree", "metres", "4d1"])
def test_made_nifti(made, name):
    (volume,) = volumes(made / f"{name}.nii.gz")
    assert_same_in_space(volume.array, volume.affine, NUMBERED, np.diag([-1, -1, 1, 1]) @ AFFINE)


def test_made_photos(made):
    rgb, same = (
        read_photo(made / "rgb.png") / 255,
        ["rgb.*", "UP.JPG", "lzw.tif", "dpi.tif", "jpg_named.png", "rgba.png"],
    )
    same += ["cmyk.jpg", "pal.png", "rgb12in16.*", "op_[jpry]*.dcm", "op_noext", "sc_palette.dcm"]
    expected = {**dict.fromkeys(same, rgb), "exif3.*": np.rot90(rgb, 2), "exif6.*": np.rot90(rgb, -1)}
    expected |= dict.fromkeys(["g16.png", "miniswhite.tif", "op_mono1.dcm"], rgb[..., 1:2] / rgb[..., 1].max())
    for pattern, picture in expected.items():
        assert (paths := list(made.glob(pattern)))
        for path in paths:
            photo = read_photo(path)
            assert np.abs(photo / photo.max() - picture).mean() < 0.02, path.name
    np.testing.assert_array_equal(
        *(read_field_of_view(made / name, (64, 96)) for name in ("mask_white0.gif", "mask1bit.png"))
    )
    assert len(find_photos(made / "op_two_eyes")) == 2


def test_both_echoes_of_a_chaos_subject(shared):
    assert [case.input for case in find_volumes(shared / "data/CHAOS/MR/15/T1DUAL/DICOM_anon")] == [
        "InPhase",
        "OutPhase",
    ]


@pytest.mark.parametrize("task", ["retina", "liver"])
def test_nothing_in_the_collection_is_ok_or_a_crash(shared, tmp_path, task):
    """None of these is a usable fundus photograph or abdominal scan."""
    (tmp_path / "in").mkdir()
    for name in ("made", "public"):
        (tmp_path / "in" / name).symlink_to(shared / "inputs" / name)
    assert awnet("segment", task, tmp_path / "in", "-o", tmp_path)[0] == 1
    rows = results(tmp_path)
    assert {row["status"] for row in rows} == {"doubtful", "failed", "skipped"}
    assert [row for row in rows if "Error" in row["message"] or not row["message"]] == []


@pytest.mark.filterwarnings("ignore:Expected explicit VR")
@pytest.mark.parametrize("name", ["SC_rgb_jpeg", "SC_jpeg_no_color_transform", "SC_jpeg_no_color_transform_2"])
def test_a_jpeg_that_was_never_converted_stays_rgb(name):
    """pydicom ships each with what dcmtk makes of it."""
    files = Path(pydicom.__file__).parent / "data/test_files"
    expected = pydicom.dcmread(files / f"SC_rgb_jpeg{'_app14' * name.endswith('2')}_dcmd.dcm").pixel_array
    assert np.abs(decode(pydicom.dcmread(files / f"{name}.dcm"))[0] - expected.astype(int)).mean() < 1
