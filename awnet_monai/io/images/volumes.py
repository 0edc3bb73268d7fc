"""Volumes, from files, DICOM series or arrays."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from nibabel import orientations

from awnet_monai.errors import InputError
from awnet_monai.io.cases.finding import find_volumes
from awnet_monai.io.dicom.stacks import Stack
from awnet_monai.io.images.itk_files import affine_in_itk
from awnet_monai.io.images.limits import check_size
from awnet_monai.io.images.volume import Volume
from awnet_monai.io.images.volume_files import VolumeFile

__all__ = ["align", "one_volume", "read_volume", "volume_from_array"]


def one_volume(path: str | Path) -> VolumeFile | Stack:
    """The only volume in a file or folder, whatever its modality."""
    cases = find_volumes(path, modalities=None)
    usable = [case for case in cases if not case.fault]
    if len(usable) > 1:
        raise InputError(f"{path} holds {len(usable)} volumes ({'; '.join(map(str, usable[:4]))}), where one is needed")
    if not usable:
        raise InputError(f"{path}: {cases[0].fault if cases else 'there is no volume here'}")
    source: VolumeFile | Stack = usable[0].image
    return source


def volume_from_array(array: np.ndarray, affine: np.ndarray) -> Volume:
    """A volume that the caller has in memory."""
    if array.ndim != 3 or np.shape(affine) != (4, 4):
        raise InputError(f"a volume has three axes and a 4×4 affine, not {array.shape} and {np.shape(affine)}")
    check_size(array.shape)
    return Volume(np.asarray(array, np.float32), np.array(affine, np.float64))


def read_volume(source: VolumeFile | Stack | Volume | str | Path) -> Volume:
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


def align(label: Volume, volume: Volume) -> np.ndarray:
    """Flip and swap the label's axes to the scan's.

    The grids must then agree to a quarter of a voxel, where the scan's header places it or else where ITK does.
    """
    array = _on_grid(label, volume.affine, volume.array.shape)
    if array is None and (array := _on_grid(label, affine_in_itk(volume), volume.array.shape)) is None:
        raise InputError("it does not lie on the scan's grid: their origins, spacings or directions differ")
    return array


def _on_grid(label: Volume, affine: np.ndarray, shape: tuple[int, ...]) -> np.ndarray | None:
    """None if it lies elsewhere. One of another size is left for the caller to refuse."""
    turn = orientations.io_orientation(np.linalg.inv(affine) @ label.affine)
    array: np.ndarray = orientations.apply_orientation(label.array, turn)
    to_scan = np.linalg.inv(affine) @ label.affine @ orientations.inv_ornt_aff(turn, label.array.shape)
    corners = np.array([[0, 0, 0, 1], *np.column_stack([np.diag(array.shape), np.ones(3)])]).T
    fits = array.shape == shape and np.abs(to_scan @ corners - corners).max() <= 0.25
    return array if fits or sorted(array.shape) != sorted(shape) else None
