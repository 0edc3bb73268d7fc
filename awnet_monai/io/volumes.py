"""Volumes and their labels, from files or DICOM series."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from nibabel import orientations

from awnet_monai.errors import InputError, describe
from awnet_monai.io.cases import VolumeSource, find_volumes
from awnet_monai.io.dicom_stacks import Stack
from awnet_monai.io.files import Companions, stem
from awnet_monai.io.limits import check_size
from awnet_monai.io.photos import read_photo
from awnet_monai.io.pictures import PICTURE_SUFFIXES
from awnet_monai.io.volume_files import Volume, VolumeFile

__all__ = ["one_volume", "read_volume", "read_volume_label", "volume_from_array"]


def one_volume(path: str | Path) -> VolumeSource:
    """The only volume in a file or folder, whatever its modality."""
    cases = find_volumes(path, modalities=None)
    usable = [case for case in cases if "fault" not in case]
    if len(usable) > 1:
        names = "; ".join(f"{case['input']} {case['series']}".strip() for case in usable[:4])
        raise InputError(f"{path} holds {len(usable)} volumes ({names}), where one is needed")
    if not usable:
        raise InputError(f"{path}: {cases[0]['fault'] if cases else 'there is no volume here'}")
    source: VolumeSource = usable[0]["image"]
    return source


def volume_from_array(array: np.ndarray, affine: np.ndarray) -> Volume:
    """A volume that the caller has in memory."""
    if array.ndim != 3 or np.shape(affine) != (4, 4):
        raise InputError(f"a volume has three axes and a 4×4 affine, not {array.shape} and {np.shape(affine)}")
    check_size(array.shape)
    return Volume(np.asarray(array, np.float32), np.array(affine, np.float64))


def read_volume(source: VolumeSource | Volume | str | Path) -> Volume:
    """Read a source that ``find_volumes`` gave, or the only volume at a path."""
    source = one_volume(source) if isinstance(source, str | Path) else source
    if isinstance(source, Stack):
        affine = source.affine()
        volume = Volume(source.array(), affine)
    else:
        volume = source.read() if isinstance(source, VolumeFile) else source
    if not np.isfinite(volume.affine).all() or np.linalg.matrix_rank(volume.affine[:3, :3]) < 3:
        raise InputError("its header's geometry is degenerate: a voxel has no size")
    return volume


def read_volume_label(path: str | Path, source: object, volume: Volume, values: Sequence[int] | None) -> np.ndarray:
    """Return a label as a boolean array on the grid of ``volume``, which was read from ``source``.

    Args:
        path: a volume on the same grid, in any order of axes, or a folder with a picture for each DICOM file.
        source: gives the order of those files.
        volume: the scan.
        values: which values are the organ. With None, the label may have only one value besides 0.
    """
    path = Path(path)
    pictures = [file for file in path.glob("[!.]*") if file.name.lower().endswith(PICTURE_SUFFIXES)]
    try:
        label = _stack_pictures(pictures, source) if pictures else _align(read_volume(path), volume)
    except (InputError, OSError) as error:
        raise InputError(f"its label {path}: {describe(error)}") from error
    if label.shape != volume.array.shape:
        sizes = ["×".join(map(str, array.shape)) for array in (label, volume.array)]
        raise InputError(f"its label {path} is {sizes[0]}, but the scan is {sizes[1]}")
    if values is not None:
        return np.isin(label, values)
    if len(present := np.unique(label[label != 0])) > 1:
        listed = ", ".join(f"{value:g}" for value in present[:8])
        raise InputError(f"its label {path} has several values ({listed}); set label_values to the organ's")
    return label != 0


def _stack_pictures(pictures: list[Path], source: object) -> np.ndarray:
    if not isinstance(source, Stack):
        raise InputError("a folder of pictures can only label a DICOM series")
    by_name, slices = Companions(pictures), []
    for frame in source.frames:
        if (picture := by_name.find(stem(frame.path))) is None:
            raise InputError(f"no picture is named after {frame.path.name}")
        slices.append(read_photo(picture).max(2))
        if slices[-1].shape != (frame.rows, frame.columns):
            raise InputError(f"{picture.name} is not {frame.columns}×{frame.rows}, as its slice is")
    return np.stack(slices).T


def _align(label: Volume, volume: Volume) -> np.ndarray:
    """Flip and swap the label's axes to the scan's. The grids must then agree to a quarter of a voxel."""
    turn = orientations.io_orientation(np.linalg.inv(volume.affine) @ label.affine)
    array = orientations.apply_orientation(label.array, turn)
    to_scan = np.linalg.inv(volume.affine) @ label.affine @ orientations.inv_ornt_aff(turn, label.array.shape)
    corners = np.array([[0, 0, 0, 1], *np.column_stack([np.diag(array.shape), np.ones(3)])]).T
    if array.shape == volume.array.shape and np.abs(to_scan @ corners - corners).max() > 0.25:
        raise InputError("it does not lie on the scan's grid: their origins, spacings or directions differ")
    return np.asarray(array)
