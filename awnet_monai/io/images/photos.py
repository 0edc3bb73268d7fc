"""Photos, from picture files, DICOM or arrays."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pydicom

from awnet_monai.errors import InputError
from awnet_monai.io.dicom.frames import is_dicom, read_dataset, read_frames
from awnet_monai.io.dicom.pixels import decode
from awnet_monai.io.images.limits import check_size
from awnet_monai.io.images.pictures import PICTURE_SUFFIXES, read_picture

__all__ = ["PhotoSource", "is_photo_file", "read_eye", "read_photo", "read_pixel_size"]

PhotoSource = str | Path | np.ndarray


def is_photo_file(path: Path) -> bool:
    """Whether the file is named as a picture, or is DICOM."""
    return path.name.lower().endswith((*PICTURE_SUFFIXES, ".dcm")) or (path.is_file() and is_dicom(path))


def read_photo(source: PhotoSource) -> np.ndarray:
    """Return ``(height, width, 1 or 3)``: grey or RGB as a viewer shows it, as uint8, uint16 or float32."""
    if isinstance(source, np.ndarray):
        photo = np.atleast_3d(source)
        if source.ndim not in (2, 3) or photo.shape[2] not in (1, 3, 4):
            raise InputError(f"a photo must be (height, width) or (height, width, 3), not {source.shape}")
        check_size(photo.shape[:2])
        photo = photo[..., :3]
    else:
        photo = _read_dicom(Path(source)) if is_dicom(Path(source)) else read_picture(Path(source))
    if photo.dtype not in (np.uint8, np.uint16):
        photo = np.nan_to_num(photo.astype(np.float32), posinf=0, neginf=0)
    return photo


def read_pixel_size(source: PhotoSource) -> float | None:
    """The side of a DICOM photo's pixels in micrometres, if its header vouches for it and they are square."""
    if isinstance(source, np.ndarray) or not is_dicom(Path(source)):
        return None
    header = read_dataset(Path(source), stop_before_pixels=True)
    is_capture = f"{header.get('SOPClassUID')}.".startswith(f"{pydicom.uid.SecondaryCaptureImageStorage}.")
    if is_capture and not header.get("PixelSpacingCalibrationType"):  # it is the screen's or the scanner's
        return None
    spacing = read_frames(Path(source))[0].spacing
    return 1000 * spacing[0] if spacing and spacing[0] > 0 and abs(spacing[1] / spacing[0] - 1) < 0.01 else None


def read_eye(source: PhotoSource) -> str | None:
    """``left`` or ``right``, if it is a DICOM photo that says so."""
    if isinstance(source, np.ndarray) or not is_dicom(Path(source)):
        return None
    header = read_dataset(Path(source), stop_before_pixels=True)
    return {"L": "left", "R": "right"}.get(header.get("ImageLaterality") or header.get("Laterality"))


def _read_dicom(path: Path) -> np.ndarray:
    header = read_dataset(path, stop_before_pixels=True)
    check_size((header.Columns, header.Rows))
    if (count := int(header.get("NumberOfFrames") or 1)) > 1:
        raise InputError(f"holds {count} frames, so it is unclear which is the photo; export each as a file")
    dataset = read_dataset(path)
    pixels = decode(dataset)[0]
    is_negative = dataset.PhotometricInterpretation == "MONOCHROME1"
    return np.asarray(2 ** (dataset.BitsStored - dataset.PixelRepresentation) - 1 - pixels if is_negative else pixels)
