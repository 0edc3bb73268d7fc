"""Volumes that are one file: NIfTI through nibabel, and NRRD and MetaImage through ITK."""

from __future__ import annotations

import math
import re
import threading
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from awnet_monai.errors import InputError, NotForThisTask, UsageError
from awnet_monai.io.images.limits import check_size

__all__ = ["LPS_TO_RAS", "VOLUME_SUFFIXES", "Volume", "VolumeFile", "write_volume_file"]

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
_NIFTI_SUFFIXES = (".nii", ".nii.gz")
VOLUME_SUFFIXES = (*_NIFTI_SUFFIXES, ".nrrd", ".nhdr", ".mha", ".mhd")

_MILLIMETRES = {"meter": 1000.0, "micron": 0.001}
_MAX_VOLUMES = 1000
_DATA_FILE = re.compile(r"^(?:ElementDataFile\s*=|data ?file:)(.+)$", re.MULTILINE)
_ITK_LOCK = threading.Lock()  # ITK loads its modules on first use, and not safely from two threads


@dataclass(frozen=True)
class Volume:
    """A scan in memory.

    Attributes:
        array: float32, indexed by the file's own axes.
        affine: from those indices to RAS millimetres.
        header: a NIfTI's own, so that its mask can copy both of its forms.
        doubts: what the user should know about how it was read.
    """

    array: np.ndarray
    affine: np.ndarray
    header: Any = None
    doubts: tuple[str, ...] = ()


@dataclass(frozen=True)
class VolumeFile:
    """Volume number ``index`` of a file, which may hold several."""

    path: Path
    index: int = 0

    def __str__(self) -> str:
        return str(self.path)

    def files(self) -> list[Path]:
        """Its file and, where that is only a header, those that may hold its voxels."""
        if self.path.suffix.lower() not in (".mhd", ".nhdr") or not self.path.is_file():
            return [self.path]
        named = _DATA_FILE.search(self.path.read_text(errors="replace"))
        if named and (data := self.path.parent / named[1].strip()).is_file():
            return [self.path, data]
        return sorted(file for file in self.path.parent.iterdir() if file.is_file())  # a list or a pattern

    def count(self) -> int:
        """How many volumes the file holds, from its header alone."""
        if _is_nifti(self.path):
            shape = _open_nifti(self.path).shape
        else:
            header = _itk_header(self.path)
            sizes = [header.GetDimensions(axis) for axis in range(header.GetNumberOfDimensions())]
            shape = (*sizes, *[1] * (3 - len(sizes)), header.GetNumberOfComponents())
        if len(shape) < 3 or min(shape[:3]) < 2:
            raise NotForThisTask("a single slice, not a volume")
        count = math.prod(shape[3:])
        if count > _MAX_VOLUMES:
            raise InputError(f"its {count} volumes are over the limit of {_MAX_VOLUMES} in a file")
        # ITK reads all of a file's volumes at once.
        check_size(shape[:3] if _is_nifti(self.path) or count == 1 else (*shape[:3], count))
        return count

    def read(self) -> Volume:
        self.count()
        return _read_nifti(self.path, self.index) if _is_nifti(self.path) else _read_with_itk(self.path, self.index)


def write_volume_file(array: np.ndarray, like: Volume, path: Path) -> None:
    """Write ``array`` on the grid of ``like``, in the format that the extension names."""
    if not _is_nifti(path):
        return _write_with_itk(array, like.affine, path)
    image = (nibabel.Nifti2Image if isinstance(like.header, nibabel.Nifti2Header) else nibabel.Nifti1Image)(array, None)
    header: Any = image.header
    if like.header is None:
        header.set_sform(like.affine, "scanner")
        header.set_qform(like.affine, "scanner")
        header.set_xyzt_units("mm")
    else:  # the geometry alone: descriptions and extensions may name the patient
        for field in like.header:
            if field.startswith(("qform", "sform", "quatern", "qoffset", "srow", "xyzt_units")):
                header[field] = like.header[field]
        header["pixdim"][:4] = like.header["pixdim"][:4]
    nibabel.save(image, path)


def _is_nifti(path: Path) -> bool:
    return path.name.lower().endswith(_NIFTI_SUFFIXES)


def _open_nifti(path: Path) -> Any:
    try:
        return nibabel.load(path, mmap=False)
    except (nibabel.filebasedimages.ImageFileError, nibabel.spatialimages.HeaderDataError) as error:
        raise InputError("is damaged, or is not NIfTI") from error


def _read_nifti(path: Path, index: int) -> Volume:
    image = _open_nifti(path)
    if image.get_data_dtype().kind not in "uif":
        raise NotForThisTask("a colour or complex volume, not a magnitude image")
    place = np.unravel_index(index, image.shape[3:]) if image.ndim > 3 else ()
    try:
        with nibabel.openers.ImageOpener(str(path)) as file:
            array = np.asarray(type(image).from_stream(file.fobj).dataobj[(..., *map(int, place))], np.float32)
            while path.suffix.lower() == ".gz" and file.read(2**24):  # its checksum is only compared at its end
                pass
    except (EOFError, OSError, ValueError, zlib.error) as error:
        raise InputError("is cut short or damaged") from error
    header, doubts = image.header, tuple[str, ...]()
    affine = header.get_best_affine()
    if not header["sform_code"] and not header["qform_code"]:
        affine = np.diag([*header.get_zooms()[:3], 1.0])
        doubts = ("the header gives no orientation, so its axes were taken as right, front, up",)
    affine[:3] *= _MILLIMETRES.get(header.get_xyzt_units()[0], 1.0)
    return Volume(array, affine, header, doubts)


def _itk() -> Any:
    try:
        import itk
    except ImportError as error:
        raise UsageError("NRRD and MetaImage need the itk-io package") from error
    return itk


def _itk_header(path: Path) -> Any:
    with _ITK_LOCK:
        header = _itk_format(path)
        header.SetFileName(str(path))
        try:
            header.ReadImageInformation()
        except RuntimeError as error:
            raise InputError("its header is damaged") from error
    return header


def _itk_format(path: Path) -> Any:
    return (_itk().MetaImageIO if path.suffix.lower() in (".mha", ".mhd") else _itk().NrrdImageIO).New()


def _read_with_itk(path: Path, index: int) -> Volume:
    with _ITK_LOCK:
        itk = _itk()
        try:
            image = itk.imread(str(path), imageio=_itk_format(path))
        except (RuntimeError, KeyError, TypeError) as error:
            raise InputError("is cut short, damaged, or of a pixel type that ITK cannot read") from error
        array = itk.array_view_from_image(image)
        size = tuple(itk.size(image))[:3][::-1]
        volumes = array.reshape(-1, *size, image.GetNumberOfComponentsPerPixel())
        affine = np.eye(4)
        affine[:3, :3] = itk.array_from_matrix(image.GetDirection())[:3, :3] * tuple(image.GetSpacing())[:3]
        affine[:3, 3] = tuple(image.GetOrigin())[:3]
        volume, component = divmod(index, volumes.shape[-1])
        return Volume(np.array(volumes[volume, ..., component], np.float32).T, LPS_TO_RAS @ affine)


def _write_with_itk(array: np.ndarray, affine: np.ndarray, path: Path) -> None:
    affine = LPS_TO_RAS @ affine
    spacing = nibabel.affines.voxel_sizes(affine)
    with _ITK_LOCK:
        itk = _itk()
        image = itk.image_from_array(np.ascontiguousarray(array.T))
        image.SetSpacing(spacing.tolist())
        image.SetOrigin(affine[:3, 3].tolist())
        image.SetDirection(itk.matrix_from_array(np.ascontiguousarray(affine[:3, :3] / spacing)))
        try:
            itk.imwrite(image, str(path), compression=True, imageio=_itk_format(path))
        except RuntimeError as error:
            raise OSError("ITK could not write it") from error
