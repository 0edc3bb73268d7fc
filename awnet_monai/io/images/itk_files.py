"""What is ITK's to say: MetaImage, and where the programs that are built on it, such as 3D Slicer, place an image."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from nibabel.affines import from_matvec, voxel_sizes

from awnet_monai.errors import InputError
from awnet_monai.io.images.volume import LPS_TO_RAS, Volume

__all__ = ["SUFFIXES", "affine_in_itk", "picture_affine", "read", "shape_of", "write"]

SUFFIXES = (".mha", ".mhd")
_ORIENTATION = re.compile(rb"^AnatomicalOrientation\s*=\s*([RLAPIS]{3})\s*$", re.MULTILINE)


def shape_of(path: Path) -> tuple[int, ...]:
    """A MetaImage's three axes of space, and then any others."""
    header = _header(path)
    return (*header.GetSize(), *[1] * (3 - header.GetDimension()), header.GetNumberOfComponents())


def read(path: Path, index: int) -> Volume:
    """Where it has no matrix of its own, ``AnatomicalOrientation`` names the side that each axis starts from."""
    header, shape = _header(path), shape_of(path)
    try:
        image = header.Execute()
    except RuntimeError as error:
        raise InputError("is cut short or damaged") from error
    volume, component = divmod(index, shape[-1])
    array = _itk().GetArrayViewFromImage(image).reshape(-1, *shape[2::-1], shape[-1])[volume, ..., component]
    affine, doubts = _affine(header), tuple[str, ...]()
    with path.open("rb") as file:
        named = _ORIENTATION.search(file.read(2**14))
    sides = (
        named[1].decode() if named and np.allclose(header.GetDirection(), np.eye(image.GetDimension()).flat) else "RAI"
    )
    if sides != "RAI":
        towards = np.transpose([[(side == low) - (side == high) for low, high in ("LR", "PA", "IS")] for side in sides])
        affine[:3, :3] = towards * header.GetSpacing()[:3]
        doubts = (f"its header has no matrix, so its axes were taken to start from the sides {sides}",)
    return Volume(np.array(array, np.float32).T, affine, None, doubts, path)


def write(array: np.ndarray, like: Volume, path: Path) -> None:
    """Write NRRD or MetaImage, where ITK places ``like``."""
    affine, image = LPS_TO_RAS @ affine_in_itk(like), _itk().GetImageFromArray(array.T)
    image.SetSpacing((spacing := voxel_sizes(affine)).tolist())
    image.SetOrigin(affine[:3, 3].tolist())
    image.SetDirection((affine[:3, :3] / spacing).ravel().tolist())
    try:
        _itk().WriteImage(image, str(path), useCompression=True, compressionLevel=1)
    except RuntimeError as error:
        raise OSError("ITK could not write it") from error


def affine_in_itk(volume: Volume) -> np.ndarray:
    """ITK may take a NIfTI's other form, ignores some units, and stands the slices of a sheared stack upright."""
    if volume.path:
        with contextlib.suppress(InputError):  # it cannot open the scan, so there is nothing to agree with
            return _affine(_header(volume.path))
    affine, normal = volume.affine.copy(), np.cross(*volume.affine[:3, :2].T)
    affine[:3, 2] = normal * np.copysign(voxel_sizes(affine)[2], normal @ affine[:3, 2]) / np.linalg.norm(normal)
    return affine


def picture_affine(path: Path) -> np.ndarray:
    """ITK takes a picture's resolution in print, or a DICOM photo's spacing, for the size of its pixels."""
    with contextlib.suppress(InputError):
        return _affine(_header(path))
    return LPS_TO_RAS


def _itk() -> Any:
    import SimpleITK  # slow to import

    SimpleITK.ProcessObject.SetGlobalWarningDisplay(False)
    return SimpleITK


def _header(path: Path) -> Any:
    header = _itk().ImageFileReader()
    header.SetFileName(str(path))
    try:
        header.ReadImageInformation()
    except RuntimeError as error:
        raise InputError("its header is damaged") from error
    return header


def _affine(header: Any) -> np.ndarray:
    def three(values: Sequence[float], rest: float) -> list[float]:
        return [*values, rest][:3]

    count, direction = header.GetDimension(), np.eye(3)
    direction[:count, :count] = np.reshape(header.GetDirection(), (count, count))[:3, :3]
    return np.asarray(LPS_TO_RAS @ from_matvec(direction * three(header.GetSpacing(), 1), three(header.GetOrigin(), 0)))
