"""Masks and clusters drawn over their images, for checking by eye."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from nibabel import affines, orientations

from awnet_monai.io.pictures import write_picture

__all__ = ["ClusterPicture", "PhotoOverlay", "VolumeOverlay"]

_PHOTO_SIDE = 1200
_PANEL = 360
_GREEN = np.array([0, 255, 110], np.float32)


class PhotoOverlay:
    """An output: the photo, at most 1200 pixels across, with its mask in green."""

    column, ending = "overlay", "_overlay.jpg"

    def __call__(self, data: Mapping[str, Any], path: Path) -> None:
        scale = min(1, _PHOTO_SIDE / max(data["mask"].shape))
        size = [max(1, round(scale * length)) for length in data["mask"].shape[::-1]]
        photo = np.atleast_3d(cv2.resize(data["photo"], size, interpolation=cv2.INTER_AREA))
        mask = cv2.resize(data["mask"].view(np.uint8) * np.uint8(255), size, interpolation=cv2.INTER_AREA)
        white = 255 if photo.dtype == np.uint8 else max(float(photo.max()), 1e-12)
        write_picture(_tint(photo * np.float32(255 / white), mask * np.float32(0.8 / 255), _GREEN), path)


class VolumeOverlay:
    """An output: the axial, coronal and sagittal slices that hold most of the mask, with the mask in green."""

    column, ending = "overlay", "_overlay.jpg"

    def __call__(self, data: Mapping[str, Any], path: Path) -> None:
        scan, mask, spacing = _upright(data, "mask")
        panels = []
        for axis in (2, 1, 0):
            areas = np.count_nonzero(mask, axis=tuple(other for other in range(3) if other != axis))
            index = int(areas.argmax()) if areas.any() else len(areas) // 2
            grey, filled = _slice(scan, mask, spacing, axis, index, data["levels"])
            outline = cv2.morphologyEx(filled, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))
            panels.append(_tint(grey, np.maximum(0.2 * filled, outline), _GREEN))
        write_picture(np.hstack(panels), path)


class ClusterPicture:
    """An output: five axial slices of the scan, and under each its clusters, coloured and numbered."""

    column, ending = "picture", "_clusters.png"

    def __call__(self, data: Mapping[str, Any], path: Path) -> None:
        from matplotlib import colormaps  # slow to import

        scan, clusters, spacing = _upright(data, "clusters")
        palette = 255 * colormaps["tab20"](np.r_[0:20:2, 1:20:2])[:, :3].astype(np.float32)
        columns = []
        for height in np.linspace(0.2, 0.8, 5):
            grey, numbers = _slice(scan, clusters, spacing, 2, int(height * scan.shape[2]), data["levels"])
            painted = _tint(grey, 0.6 * (numbers > 0), palette[numbers % len(palette)])
            for number in np.unique(numbers[numbers > 0]):
                depth = cv2.distanceTransform((numbers == number).view(np.uint8), cv2.DIST_L2, 3)
                _, deepest, _, (x, y) = cv2.minMaxLoc(depth)
                for colour, thickness in (((0, 0, 0), 4), ((255, 255, 255), 1)) if deepest >= 2 else ():
                    cv2.putText(painted, str(number), (x - 8, y + 6), cv2.FONT_HERSHEY_SIMPLEX, 0.6, colour, thickness)
            columns.append(np.vstack([_tint(grey, np.zeros(numbers.shape), _GREEN), painted]))
        write_picture(np.hstack(columns), path)


def _tint(image: np.ndarray, opacity: np.ndarray, colour: np.ndarray) -> np.ndarray:
    tinted: np.ndarray = image + opacity[..., None].astype(np.float32) * (colour - image)
    return tinted.clip(0, 255).astype(np.uint8)


def _upright(data: Mapping[str, Any], key: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The scan and ``data[key]`` with axes that run left, back and down, as radiologists view them."""
    volume = data["volume"]
    turn = orientations.ornt_transform(orientations.io_orientation(volume.affine), orientations.axcodes2ornt("LPI"))
    scan, labels = (orientations.apply_orientation(array, turn) for array in (volume.array, data[key]))
    return scan, labels, affines.voxel_sizes(volume.affine)[np.argsort(turn[:, 0])]


def _slice(
    scan: np.ndarray, labels: np.ndarray, spacing: np.ndarray, axis: int, index: int, levels: Sequence[float]
) -> tuple[np.ndarray, np.ndarray]:
    """One slice of each, to scale, in the middle of a square panel."""
    place = (*[slice(None)] * axis, index)
    extent = np.delete(spacing * scan.shape, axis)
    size = np.maximum(np.round(extent * _PANEL / extent.max()), 1).astype(int)
    padding = [((_PANEL - length) // 2, (_PANEL - length + 1) // 2) for length in size[::-1]]
    grey = (scan[place].T - levels[0]) * (255 / max(levels[1] - levels[0], 1e-30))
    numbers = cv2.resize(labels[place].T.astype(np.uint8), size.tolist(), interpolation=cv2.INTER_NEAREST_EXACT)
    return np.pad(cv2.resize(grey.clip(0, 255), size.tolist()), padding)[..., None], np.pad(numbers, padding)
