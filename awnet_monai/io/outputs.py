"""The files written for each case. A config lists the ones that it wants."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from awnet_monai.errors import UsageError
from awnet_monai.io.dicom_seg import write_seg
from awnet_monai.io.pictures import write_picture
from awnet_monai.io.volume_files import write_volume_file

__all__ = ["Output", "PhotoOutput", "VolumeOutput"]


class Output(Protocol):
    """Writes one file of a case. Its name ends in ``ending``, and results.csv lists it under ``column``."""

    column: str
    ending: str

    def __call__(self, data: Mapping[str, Any], path: Path) -> None: ...


class _ArrayOutput:
    extensions: Mapping[str, str]

    def __init__(self, column: str, format: str, segment: str = "") -> None:
        if format not in self.extensions:
            raise UsageError(f"format must be one of {', '.join(self.extensions)}, not {format!r}")
        if column != "mask" and format == "dicom-seg":
            format = next(iter(self.extensions))
        self.column, self.ending, self.segment = column, f"_{column}{self.extensions[format]}", segment


class PhotoOutput(_ArrayOutput):
    """``mask`` as a PNG of 0 and 255 or a DICOM SEG of ``segment``, or ``probability`` as a 16-bit PNG."""

    extensions = {"png": ".png", "dicom-seg": ".dcm"}

    def __call__(self, data: Mapping[str, Any], path: Path) -> None:
        array = data[self.column]
        if path.suffix == ".dcm":
            write_seg(array[None], data["source"], self.segment, path)
        elif array.dtype == bool:
            write_picture(array.view(np.uint8) * np.uint8(255), path)
        else:
            write_picture((array * 65535 + 0.5).astype(np.uint16), path)


class VolumeOutput(_ArrayOutput):
    """A uint8 ``mask`` or ``clusters``, or a float32 ``probability``, on the input's own grid."""

    extensions = {"nifti": ".nii.gz", "nrrd": ".nrrd", "metaimage": ".mha", "dicom-seg": ".dcm"}

    def __call__(self, data: Mapping[str, Any], path: Path) -> None:
        array = data[self.column]
        if path.suffix == ".dcm":
            write_seg(array.T, data["source"], self.segment, path)
        else:
            write_volume_file(array.view(np.uint8) if array.dtype == bool else array, data["volume"], path)
