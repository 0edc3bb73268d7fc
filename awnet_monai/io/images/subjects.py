"""A case's image as it was read: what masks are measured on, drawn over and written for."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from awnet_monai.io.fingerprint import fingerprint
from awnet_monai.io.images.pictures import write_picture
from awnet_monai.io.images.volume import Volume
from awnet_monai.io.images.volume_files import write_volume_file

__all__ = ["Photo", "Scan", "Subject"]

_LEAST_COLOUR = 0.025


@dataclass(frozen=True, eq=False)
class Photo:
    """A fundus photograph.

    Attributes:
        source: its file, or the caller's array.
        pixels: ``(height, width, 1 or 3)``.
        fov: its field of view, boolean.
        diameter: that of the field's whole disc, in pixels.
        fields: how many such discs it shows.
        pixel_um: its pixels' size, if a manifest gives it.
    """

    source: Any
    pixels: np.ndarray
    fov: np.ndarray
    diameter: float
    fields: int = 1
    pixel_um: float | None = None

    affine = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.pixels.shape[:2]

    @cached_property
    def box(self) -> tuple[slice, slice]:
        """The rows and columns around the field of view."""
        left, top, width, height = cv2.boundingRect(np.ascontiguousarray(self.fov).view(np.uint8))
        return np.s_[top : top + height, left : left + width]

    @property
    def has_colour(self) -> bool:
        """Whether its channels say different things. A grey photo that was saved as RGB, or tinted, has none."""
        sample = self.pixels[self.box][::9, ::9][self.fov[self.box][::9, ::9]].astype(float)
        spreads = np.linalg.svd(sample - sample.mean(0), compute_uv=False) if len(sample) else np.zeros(0)
        return len(spreads) == 3 and bool(spreads[1] > _LEAST_COLOUR * spreads[0])

    def digest(self) -> str:
        """Tells this image from others, under any name."""
        return _digest(*np.moveaxis(self.pixels, 2, 0))

    def write(self, array: np.ndarray, path: Path) -> None:
        """Write a mask as 0 and 255, or a probability in 16 bits."""
        is_mask = array.dtype == bool
        write_picture(
            array.view(np.uint8) * np.uint8(255) if is_mask else (array * 65535 + 0.5).astype(np.uint16), path
        )


@dataclass(frozen=True)
class Scan:
    """An MRI ``volume``, and the file, DICOM stack or array that is its ``source``."""

    source: Any
    volume: Volume

    @property
    def shape(self) -> tuple[int, ...]:
        return self.volume.array.shape

    @property
    def affine(self) -> np.ndarray:
        return self.volume.affine

    def digest(self) -> str:
        """Tells this image from others, under any name."""
        return _digest(self.volume.array)

    def write(self, array: np.ndarray, path: Path) -> None:
        """Write a mask as 0 and 1, or any other array as it is, on the scan's own grid."""
        write_volume_file(array.view(np.uint8) if array.dtype == bool else array, self.volume, path)


Subject = Photo | Scan


def _digest(*channels: np.ndarray) -> str:
    """Sums ignore the order of pixels, so a turned or converted copy has the same. They give nothing of it away."""
    bits = [channel.view(f"u{channel.itemsize}") for channel in channels]
    return fingerprint([(int(b.sum(dtype=np.uint64)), int(np.count_nonzero(b)), b.size) for b in bits])[:16]
