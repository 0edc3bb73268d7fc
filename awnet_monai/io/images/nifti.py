"""NIfTI and Analyze, through nibabel."""

from __future__ import annotations

import zlib
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from awnet_monai.errors import InputError, NotForThisTask
from awnet_monai.io.images.itk_files import affine_in_itk
from awnet_monai.io.images.volume import NO_ORIENTATION, Volume

__all__ = ["SUFFIXES", "read", "shape_of", "write"]

SUFFIXES = (".nii", ".nii.gz", ".hdr")
_MILLIMETRES = {1: 1000.0, 3: 0.001}  # by the code of the unit
_MOST_CHANNELS = 4


def shape_of(path: Path) -> tuple[int, ...]:
    """Its three axes of space, and then any others."""
    shape: tuple[int, ...] = _open(path).shape
    if len(shape) == 4 and shape[0] <= _MOST_CHANNELS < min(shape[1:]):
        size = "×".join(map(str, shape))
        raise InputError(f"is {size}, with its channel first, but NIfTI's first three axes are space; save it so")
    return shape


def read(path: Path, index: int) -> Volume:
    image = _open(path)
    if image.get_data_dtype().kind not in "uif":
        raise NotForThisTask("a colour or complex volume, not a magnitude image")
    place = (..., *map(int, np.unravel_index(index, image.shape[3:]) if image.ndim > 3 else ()))
    try:
        with nibabel.openers.ImageOpener(str(path)) as file:
            is_packed = path.suffix.lower() == ".gz"
            stored = (type(image).from_stream(file.fobj) if is_packed else image).dataobj[place]
            while is_packed and file.read(2**24):  # its checksum is only compared at its end
                pass
    except (EOFError, OSError, ValueError, zlib.error) as error:
        raise InputError("is cut short or damaged") from error
    array, header = np.require(stored, np.float32, "W").reshape((*stored.shape, 1)[:3]), image.header
    if not isinstance(header, nibabel.Nifti1Header):
        return Volume(array, image.affine, None, (NO_ORIENTATION.format("left, front, up"),), path)
    is_placed = header["sform_code"] or header["qform_code"]
    affine = image.affine.copy() if is_placed else np.diag([*header["pixdim"][1:4], 1.0])
    affine[:3] *= _MILLIMETRES.get(header["xyzt_units"] % 8, 1.0)
    return Volume(array, affine, header, () if is_placed else (NO_ORIENTATION.format("right, front, up"),), path)


def write(array: np.ndarray, like: Volume, path: Path) -> None:
    """Where ITK places ``like`` elsewhere, the qform says so, since ITK prefers that to an sform that is aligned."""
    image = (nibabel.Nifti2Image if isinstance(like.header, nibabel.Nifti2Header) else nibabel.Nifti1Image)(array, None)
    header: Any = image.header
    if like.header is None:
        in_itk = affine_in_itk(like)
        header.set_sform(like.affine, "scanner" if np.allclose(in_itk, like.affine, atol=1e-3) else "aligned")
        header.set_qform(in_itk, "scanner")
        header.set_xyzt_units("mm")
    else:  # the geometry alone: descriptions and extensions may name the patient
        for field in like.header:
            if field.startswith(("qform", "sform", "quatern", "qoffset", "srow", "xyzt_units")):
                header[field] = like.header[field]
        header["pixdim"][:4] = like.header["pixdim"][:4]
    nibabel.save(image, path)


def _open(path: Path) -> Any:
    try:
        return nibabel.load(path, mmap=False)
    except OSError:
        raise
    except Exception as error:
        with path.open("rb") as file:
            if (is_packed := file.read(2) == b"\x1f\x8b") != (path.suffix.lower() == ".gz"):
                cause = "is gzipped; add .gz to its name" if is_packed else "is not gzipped; take .gz off its name"
                raise InputError(cause) from error
        raise InputError("is damaged, or is not NIfTI") from error
