"""What is ITK's to say: MetaImage, and where the programs that are built on it, such as 3D Slicer, place an image."""

from __future__ import annotations

import contextlib
import math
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
_FIELD = re.compile(r"^(\w+)[ \t]*=[ \t]*(.*?)\s*$", re.MULTILINE)


def shape_of(path: Path) -> tuple[int, ...]:
    """A MetaImage's three axes of space, and then any others."""
    fields = _fields(path)
    count, channels, sizes = (
        fields.get("NDims"),
        fields.get("ElementNumberOfChannels", "1"),
        fields.get("DimSize", "").split(),
    )
    # Checked here, since ITK's reader can loop for ever on a count that makes no sense.
    if count not in ("2", "3", "4") or len(sizes) != int(count) or not all(map(str.isdecimal, [channels, *sizes])):
        raise InputError("its header is damaged")
    return (*map(int, sizes), *[1] * (3 - len(sizes)), int(channels))


def read(path: Path, index: int) -> Volume:
    """Where it has no matrix of its own, ``AnatomicalOrientation`` names the side that each axis starts from."""
    shape, header = shape_of(path), _header(path)
    if math.prod(shape) != math.prod(header.GetSize()) * header.GetNumberOfComponents():
        raise InputError("its header is damaged")
    try:
        image = header.Execute()
    except RuntimeError as error:
        raise InputError("is cut short or damaged") from error
    volume, component = divmod(index, shape[-1])
    array = _itk().GetArrayViewFromImage(image).reshape(-1, *shape[2::-1], shape[-1])[volume, ..., component]
    affine, doubts = _affine(header), tuple[str, ...]()
    sides = _fields(path).get("AnatomicalOrientation", "")
    is_unturned = np.allclose(header.GetDirection(), np.eye(image.GetDimension()).flat)
    if is_unturned and sides != "RAI" and re.fullmatch("[RLAPIS]{3}", sides):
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


def _fields(path: Path) -> dict[str, str]:
    with path.open("rb") as file:
        return dict(_FIELD.findall(file.read(2**16).decode("ascii", "replace").partition("ElementDataFile")[0]))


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
