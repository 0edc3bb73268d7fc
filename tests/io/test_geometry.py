"""The geometry contract, from a file to its mask's file."""

import itertools

import nibabel
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from monai.transforms import Compose
from scipy import ndimage
from scipy.spatial.transform import Rotation

from awnet_monai import LoadScand, PrepareScand, RestoreScand
from awnet_monai.model.declaration import ScanPreparation
from tests.samples import enhanced, save, save_dicom, save_series, slices


@given(
    axes=st.sampled_from(list(itertools.permutations(range(3)))),
    signs=st.tuples(*[st.sampled_from([-1, 1])] * 3),
    spacing=st.tuples(*[st.floats(2, 9)] * 3),
    tilt=st.tuples(*[st.floats(-25, 25)] * 3),
    order=st.permutations(range(11)),
    mark=st.tuples(st.integers(4, 12), st.integers(4, 9), st.integers(2, 8)),
    kind=st.sampled_from(["series", "enhanced", "nifti"]),
)
def test_a_marked_voxel_comes_back_at_the_same_place(tmp_path_factory, axes, signs, spacing, tilt, order, mark, kind):
    folder = tmp_path_factory.mktemp("geometry")
    turn = Rotation.from_euler("xyz", tilt, degrees=True).as_matrix() @ np.eye(3)[:, axes] * signs
    affine = nibabel.affines.from_matvec(turn * spacing, [31, -17, 250])
    scan = np.zeros((17, 14, 11), np.float32)
    scan[2:, 1:-2, 1:] = np.random.default_rng(0).integers(200, 230, (15, 11, 10))
    scan[mark] = 330
    if kind == "series":
        path = save_series([slices(scan, affine)[k] for k in order], folder / "series")
    elif kind == "enhanced":
        path = save_dicom(enhanced([scan], affine, order), folder / "a.dcm")
    else:
        path = save(scan, folder / "a.nii.gz", affine)
    prepare = PrepareScand("image", ScanPreparation(spacing=[[1.9, 1.9]] * 3, body_only=True))
    data = Compose([LoadScand(), prepare])({"image": path})
    # In place of a network: what is brighter than the rest of the body, as it reached the working grid.
    bright = (data["view"].cut(data["subject"].volume.array) - 230).clamp(min=0)
    pred = RestoreScand("pred")({**data, "pred": bright[None]})["pred"]
    data["subject"].write(pred[0].numpy(), folder / "out.nii.gz")
    written = nibabel.load(folder / "out.nii.gz")
    found = nibabel.affines.apply_affine(written.affine, ndimage.maximum_position(written.get_fdata()))
    np.testing.assert_allclose(found, nibabel.affines.apply_affine(affine, mark), atol=0.01)
