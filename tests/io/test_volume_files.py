import nibabel
import numpy as np
import pytest
import SimpleITK as itk
from scipy.spatial.transform import Rotation

from awnet_monai import find_volumes
from awnet_monai.errors import InputError
from awnet_monai.io.images.volume_files import write_volume_file
from awnet_monai.io.images.volumes import read_volume
from tests.samples import AFFINE, NUMBERED, save

OBLIQUE = nibabel.affines.from_matvec(Rotation.from_euler("xyz", (20, 10, 15), degrees=True).as_matrix()) @ AFFINE
SHEARED = AFFINE + np.diag([0, 1.5, 0], 1)
METRES = np.diag([1e-3, 1e-3, 1e-3, 1]) @ AFFINE


@pytest.mark.parametrize(
    ("sform", "qform", "unit", "expected"),
    [
        (OBLIQUE, OBLIQUE, "mm", OBLIQUE),
        (None, OBLIQUE, "mm", OBLIQUE),
        (AFFINE, OBLIQUE, "unknown", AFFINE),
        (SHEARED, None, "mm", SHEARED),
        (METRES, METRES, "meter", AFFINE),
        (None, None, "mm", np.eye(4)),
    ],
)
def test_nifti_geometry_is_read_and_both_forms_are_copied(tmp_path, sform, qform, unit, expected):
    image = nibabel.Nifti1Image(NUMBERED, None)
    image.header.set_sform(sform, 0 if sform is None else 2)
    image.header.set_qform(qform, 0 if qform is None else 1)
    image.header.set_xyzt_units(unit)
    image.header["descrip"] = "a patient's name"
    nibabel.save(image, tmp_path / "scan.nii.gz")
    volume = read_volume(tmp_path / "scan.nii.gz")
    np.testing.assert_allclose(volume.affine, expected, atol=1e-4)
    assert bool(volume.doubts) == (sform is None and qform is None)
    write_volume_file(NUMBERED.astype(np.uint8), volume, tmp_path / "mask.nii.gz")
    ours, theirs = (nibabel.load(tmp_path / name).header for name in ("mask.nii.gz", "scan.nii.gz"))
    for form in ("get_sform", "get_qform", "get_xyzt_units", "get_zooms"):
        np.testing.assert_equal(getattr(ours, form)(), getattr(theirs, form)())
    assert (ours["sform_code"], ours["qform_code"], ours["descrip"]) == (
        theirs["sform_code"],
        theirs["qform_code"],
        b"",
    )


@pytest.mark.parametrize("count", [1, 3])
def test_each_volume_of_a_4d_file_is_a_case(tmp_path, count):
    cases = find_volumes(save(NUMBERED[..., None] + 1000 * np.arange(count), tmp_path / "a.nii.gz"))
    assert [read_volume(case.image).array[0, 0, 0] for case in cases] == [1, 1001, 2001][:count]


@pytest.mark.parametrize("name", ["a.nrrd", "a.mha"])
def test_itks_formats_agree_with_its_own_reading_of_nifti(tmp_path, name):
    reference = itk.ReadImage(save(NUMBERED, tmp_path / "a.nii.gz", OBLIQUE))
    itk.WriteImage(reference, tmp_path / name)
    volume = read_volume(tmp_path / name)
    np.testing.assert_array_equal(volume.array, NUMBERED)
    np.testing.assert_allclose(volume.affine, OBLIQUE, atol=1e-4)
    write_volume_file(NUMBERED, volume, tmp_path / f"out-{name}")
    written = itk.ReadImage(tmp_path / f"out-{name}")
    assert written.GetPixel([3, 2, 1]) == NUMBERED[3, 2, 1]
    places = [list(image.TransformIndexToPhysicalPoint([3, 2, 1])) for image in (written, reference)]
    np.testing.assert_allclose(*places, atol=1e-4)


def test_the_voxel_limit_is_checked_from_the_header(tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((1000, 1000, 1000))
    (tmp_path / "a.nii").write_bytes(header.binaryblock + bytes(4))
    (tmp_path / "b.nrrd").write_text(
        "NRRD0004\ntype: float\ndimension: 3\nsizes: 999 999 999\nendian: little\nencoding: raw\n\n"
    )
    assert ["300 million voxels" in str(case.fault) for case in find_volumes(tmp_path)] == [True, True]


def test_a_file_cut_short(tmp_path):
    path = save(np.random.default_rng(0).random((30, 30, 30), np.float32), tmp_path / "a.nii.gz")
    path.write_bytes(path.read_bytes()[:50_000])
    with pytest.raises(InputError, match="cut short"):
        read_volume(path)
