"""Volumes that are one file, or a header and its voxels."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from awnet_monai.errors import InputError, NotForThisTask
from awnet_monai.io.images import itk_files, nifti, nrrd_files
from awnet_monai.io.images.limits import check_size
from awnet_monai.io.images.volume import Volume

__all__ = ["VOLUME_SUFFIXES", "VolumeFile", "write_volume_file"]

_FORMATS: dict[str, Any] = {suffix: kind for kind in (nifti, nrrd_files, itk_files) for suffix in kind.SUFFIXES}
VOLUME_SUFFIXES = tuple(_FORMATS)

_MAX_VOLUMES = 1000
_DATA_FILE = re.compile(r"^(?:ElementDataFile\s*=|data ?file:)(.+)$", re.MULTILINE)


@dataclass(frozen=True)
class VolumeFile:
    """Volume number ``index`` of a file, which may hold several."""

    path: Path
    index: int = 0

    def __str__(self) -> str:
        return str(self.path)

    def files(self) -> list[Path]:
        """Its file and, where that is only a header, those that may hold its voxels."""
        suffix = self.path.suffix.lower()
        if suffix not in (".mhd", ".nhdr", ".hdr") or not self.path.is_file():
            return [self.path]
        named = _DATA_FILE.search(self.path.read_text(errors="replace"))
        data = self.path.parent / named[1].strip() if named else self.path.with_suffix(".img")
        if data.is_file():
            return [self.path, data]
        return sorted(file for file in self.path.parent.iterdir() if file.is_file())  # a list or a pattern

    def count(self, flat: bool = False) -> int:
        """How many volumes the file holds, from its header alone. One slice is a volume only if it may be ``flat``."""
        kind = _format_of(self.path)
        shape = kind.shape_of(self.path)
        if min(shape, default=0) < 1:
            raise InputError("its header is damaged")
        if not flat and (len(shape) < 3 or min(shape[:3]) < 2):
            raise NotForThisTask("a single slice, not a volume")
        count = math.prod(shape[3:])
        if count > _MAX_VOLUMES:
            raise InputError(f"its {count} volumes are over the limit of {_MAX_VOLUMES} in a file")
        # Only NIfTI's volumes are read one at a time.
        check_size(shape[:3] if kind is nifti or count == 1 else (*shape[:3], count))
        return count

    def read(self, flat: bool = False) -> Volume:
        self.count(flat)
        volume: Volume = _format_of(self.path).read(self.path, self.index)
        return volume


def write_volume_file(array: np.ndarray, like: Volume, path: Path) -> None:
    """Write ``array`` on the grid of ``like``, in the format that the extension names."""
    (nifti if _format_of(path) is nifti else itk_files).write(array, like, path)


def _format_of(path: Path) -> Any:
    return next(kind for suffix, kind in _FORMATS.items() if path.name.lower().endswith(suffix))
