"""Masks and clusters drawn over their images, for checking by eye."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from nibabel import affines, orientations

from awnet_monai.io.pictures import write_picture

__all__ = ["ClusterPicture", "Overlay", "Preview", "draw_photo", "draw_volume"]

Data = Mapping[str, Any]
# Draws a case about so many pixels wide, in layers: the image, the mask over it, and with a label the errors.
Draw = Callable[[Data, int], list[np.ndarray]]

_GREEN, _RED, _BLUE = np.array([[0, 255, 110], [255, 40, 40], [40, 130, 255]], np.float32)
_CLUSTER_PANEL = 360


class Overlay:
    """An output: the mask in green over its image."""

    column, ending = "overlay", "_overlay.jpg"

    def __init__(self, draw: Draw) -> None:
        self.draw = draw

    def __call__(self, data: Data, path: Path) -> None:
        write_picture(self.draw(data, 1200)[1], path)


class Preview(Overlay):
    """An output for the report: all the layers, one under another."""

    column, ending = "preview", "_preview.jpg"

    def __call__(self, data: Data, path: Path) -> None:
        write_picture(np.vstack(self.draw(data, 720)), path)


def draw_photo(data: Data, width: int) -> list[np.ndarray]:
    """The field of view alone: the corners may carry a patient's name."""
    box = data["box"]
    scale = min(1, width / max(data["mask"][box].shape))
    size = [max(1, round(scale * length)) for length in data["mask"][box].shape[::-1]]

    def share(mask: np.ndarray) -> np.ndarray:
        return cv2.resize(mask[box].view(np.uint8) * np.uint8(255), size, interpolation=cv2.INTER_AREA) / np.float32(
            255
        )

    photo, inside = (
        np.atleast_3d(cv2.resize(data["photo"][box], size, interpolation=cv2.INTER_AREA)),
        share(data["fov"]),
    )
    white = 255 if photo.dtype == np.uint8 else max(float(photo.max()), 1e-12)
    image, mask = photo * (inside[..., None] * np.float32(255 / white)), share(data["mask"])
    layers = [_tint(image), _tint(image, (0.8 * mask, _GREEN))]
    if data.get("label") is not None:
        layers.append(_errors(0.4 * image, mask, share(data["label"]) * inside))
    return layers


def draw_volume(data: Data, width: int) -> list[np.ndarray]:
    """The axial, coronal and sagittal slices that hold most of the mask, side by side."""
    keys = ["mask"] if data.get("label") is None else ["mask", "label"]
    (scan, *masks), spacing = _upright(data, keys)
    planes = []
    for axis in (2, 1, 0):
        areas = np.count_nonzero(masks[0], axis=tuple(other for other in range(3) if other != axis))
        index = int(areas.argmax()) if areas.any() else len(areas) // 2
        grey, mask, *label = _slices(scan, masks, spacing, axis, index, data["levels"], width // 3)
        outline = cv2.morphologyEx(mask, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))
        planes.append([_tint(grey), _tint(grey, (np.maximum(0.2 * mask, outline), _GREEN))])
        planes[-1] += [_errors(grey, 0.6 * mask, 0.6 * truth) for truth in label]
    return [np.hstack(layer) for layer in zip(*planes, strict=True)]


class ClusterPicture:
    """An output: five axial slices of the scan, and under each its clusters, coloured and numbered."""

    column, ending = "picture", "_clusters.png"

    def __call__(self, data: Data, path: Path) -> None:
        from matplotlib import colormaps  # slow to import

        (scan, clusters), spacing = _upright(data, ["clusters"])
        palette = 255 * colormaps["tab20"](np.r_[0:20:2, 1:20:2])[:, :3].astype(np.float32)
        columns = []
        for height in np.linspace(0.2, 0.8, 5):
            index = int(height * scan.shape[2])
            grey, numbers = _slices(scan, [clusters], spacing, 2, index, data["levels"], _CLUSTER_PANEL)
            painted = _tint(grey, (0.6 * (numbers > 0), palette[numbers % len(palette)]))
            for number in np.unique(numbers[numbers > 0]):
                depth = cv2.distanceTransform((numbers == number).view(np.uint8), cv2.DIST_L2, 3)
                _, deepest, _, (x, y) = cv2.minMaxLoc(depth)
                for colour, thickness in (((0, 0, 0), 4), ((255, 255, 255), 1)) if deepest >= 2 else ():
                    cv2.putText(painted, str(number), (x - 8, y + 6), cv2.FONT_HERSHEY_SIMPLEX, 0.6, colour, thickness)
            columns.append(np.vstack([_tint(grey), painted]))
        write_picture(np.hstack(columns), path)


def _tint(image: np.ndarray, *paints: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """Lay each colour over a grey or RGB image, at its opacity."""
    for opacity, colour in paints:
        image = image + opacity[..., None].astype(np.float32) * (colour - image)
    return np.broadcast_to(image.clip(0, 255), (*image.shape[:2], 3)).astype(np.uint8)


def _errors(image: np.ndarray, mask: np.ndarray, label: np.ndarray) -> np.ndarray:
    agreed = np.minimum(mask, label)
    return _tint(image, (0.5 * agreed, _GREEN), (mask - agreed, _RED), (label - agreed, _BLUE))


def _upright(data: Data, keys: Sequence[str]) -> tuple[list[np.ndarray], np.ndarray]:
    """The scan and each ``data[key]`` with axes that run left, back and down, as radiologists view them."""
    volume = data["volume"]
    turn = orientations.ornt_transform(orientations.io_orientation(volume.affine), orientations.axcodes2ornt("LPI"))
    arrays = [orientations.apply_orientation(array, turn) for array in (volume.array, *(data[key] for key in keys))]
    return arrays, affines.voxel_sizes(volume.affine)[np.argsort(turn[:, 0])]


def _slices(
    scan: np.ndarray,
    masks: Sequence[np.ndarray],
    spacing: np.ndarray,
    axis: int,
    index: int,
    levels: Sequence[float],
    side: int,
) -> list[np.ndarray]:
    """One slice of the scan and of each mask, to scale, in the middle of a square panel."""
    place: Any = (*[slice(None)] * axis, index)
    extent = np.delete(spacing * scan.shape, axis)
    size = np.maximum(np.round(extent * side / extent.max()), 1).astype(int).tolist()
    padding = [((side - length) // 2, (side - length + 1) // 2) for length in size[::-1]]
    grey = (scan[place].T - levels[0]) * (255 / max(levels[1] - levels[0], 1e-30))
    cuts = [cv2.resize(mask[place].T.astype(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT) for mask in masks]
    return [np.pad(cv2.resize(grey.clip(0, 255), size), padding)[..., None], *(np.pad(cut, padding) for cut in cuts)]
