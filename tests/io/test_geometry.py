"""The geometry contract, from a file to its mask's file, as nibabel and ITK read both."""

import itertools

import nibabel
import numpy as np
import SimpleITK
from hypothesis import given, settings
from hypothesis import strategies as st
from monai.transforms import Compose
from scipy import ndimage
from scipy.spatial.transform import Rotation

from awnet_monai import LoadScand, PrepareScand
from awnet_monai.inference.restoring import Probabilities
from awnet_monai.io.labels.files import read_tones
from awnet_monai.model.declaration import ScanPreparation
from tests.samples import enhanced, save_dicom, save_series, slices


def in_itk(image):
    index = ndimage.maximum_position(SimpleITK.GetArrayFromImage(image))[::-1]
    return image.TransformIndexToPhysicalPoint([int(at) for at in index])


@settings(max_examples=80)
@given(
    axes=st.sampled_from(list(itertools.permutations(range(3)))),
    signs=st.tuples(*[st.sampled_from([-1, 1])] * 3),
    spacing=st.tuples(*[st.floats(2, 9)] * 3),
    tilt=st.tuples(*[st.floats(-25, 25)] * 3),
    shear=st.sampled_from([0, 0, 0.3]),
    codes=st.sampled_from([(1, 1), (2, 1), (2, 2), (0, 1), (1, 0), (4, 1)]),
    shift=st.sampled_from([0, 39]),
    order=st.permutations(range(11)),
    mark=st.tuples(st.integers(4, 12), st.integers(4, 9), st.integers(2, 8)),
    kind=st.sampled_from(["series", "enhanced", "nifti", "nifti", "nrrd", "mha"]),
    ending=st.sampled_from(["nii.gz", "nrrd", "mha"]),
)
def test_a_marked_voxel_lies_at_the_same_place_in_the_scan_and_the_mask(
    tmp_path_factory, axes, signs, spacing, tilt, shear, codes, shift, order, mark, kind, ending
):
    folder = tmp_path_factory.mktemp("geometry")
    turn = Rotation.from_euler("xyz", tilt, degrees=True).as_matrix() @ np.eye(3)[:, axes] * signs
    upright = nibabel.affines.from_matvec(turn * spacing, [31, -17, 250])
    affine = upright @ (np.eye(4) + np.diag([0, shear * (kind == "series" or (kind == "nifti" and all(codes))), 0], 1))
    scan = np.zeros((17, 14, 11), np.float32)
    scan[2:, 1:-2, 1:] = np.random.default_rng(0).integers(200, 230, (15, 11, 10))
    scan[mark] = 330
    if kind == "series":
        path = save_series([slices(scan, affine, InstanceNumber=k)[k] for k in order], folder / "series")
        seen = SimpleITK.ReadImage(SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(path)))
    elif kind == "enhanced":
        path, seen = save_dicom(enhanced([scan], affine, order), folder / "a.dcm"), None
    else:
        image = nibabel.Nifti1Image(scan, None)
        image.header.set_sform(affine, codes[0])
        image.header.set_qform(upright + np.diag([shift * all(codes)], 3), codes[1])
        nibabel.save(image, path := folder / "a.nii.gz")
        seen = SimpleITK.ReadImage(path)
        if kind != "nifti":
            SimpleITK.WriteImage(seen, path := folder / f"a.{kind}")

    prepare = PrepareScand("image", ScanPreparation(spacing=[[1.9, 1.9]] * 3, body_only=True))
    data = Compose([LoadScand(), prepare])({"image": path})
    # In place of a network: what is brighter than the rest of the body, as it reached the working grid.
    subject, bright = data["subject"], (data["view"].cut(data["subject"].volume.array) - 230).clamp(min=0)
    subject.write(Probabilities(data["view"], ["mark"], bright[None])["mark"], out := folder / f"out.{ending}")

    place = nibabel.affines.apply_affine(affine, mark)
    expected = place * [-1, -1, 1] if seen is None else np.array(in_itk(seen))
    np.testing.assert_allclose(in_itk(SimpleITK.ReadImage(out)), expected, atol=0.01)
    if ending == "nii.gz":
        written = nibabel.load(out)
        found = nibabel.affines.apply_affine(written.affine, ndimage.maximum_position(written.get_fdata()))
        np.testing.assert_allclose(found, expected * [-1, -1, 1] if kind in ("nrrd", "mha") else place, atol=0.01)
    if seen is not None:
        SimpleITK.WriteImage(seen > 300, label := folder / f"label.{ending}")
        assert subject.volume.array[read_tones(label, subject).array > 0].tolist() == [330]
