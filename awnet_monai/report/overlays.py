"""Masks, errors and clusters drawn over their images, for checking by eye."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from nibabel import affines, orientations

from awnet_monai.io.images.subjects import Photo, Scan
from awnet_monai.io.study.outputs import Outcome
from awnet_monai.model.structures import Structure

__all__ = ["Slicer", "draw", "draw_clusters", "draw_errors"]

_GREEN, _RED, _BLUE = np.array([[0, 255, 110], [255, 40, 40], [40, 130, 255]], np.float32)
_CLUSTER_PANEL = 360


def draw(outcome: Outcome, structures: Sequence[Structure], width: int) -> list[np.ndarray]:
    """The image about ``width`` pixels wide, and the same with these structures over it."""
    shown = [structure for structure in structures if structure.name in outcome.segmentation.masks]
    image, *masks = _flattened(outcome, [outcome.segmentation.masks[structure.name] for structure in shown], width)
    edges = (cv2.morphologyEx(mask, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8)) for mask in masks)
    opacities = [
        0.8 * mask if structure.shape == "tree" else np.maximum(0.2 * mask, edge)
        for structure, mask, edge in zip(shown, masks, edges, strict=True)
    ]
    return [_tint(image), _tint(image, *zip(opacities, (np.array(s.colour, np.float32) for s in shown), strict=True))]


def draw_errors(outcome: Outcome, width: int) -> np.ndarray:
    """Green where masks and labels agree, red where a mask has more, and blue where a label has."""
    assert outcome.labels is not None
    image, agreed, extra, missed = _flattened(outcome, outcome.labels.against(outcome.segmentation.masks), width)
    image, opacity = (0.4 * image, 1.0) if isinstance(outcome.subject, Photo) else (image, 0.6)
    return _tint(image, (0.5 * opacity * agreed, _GREEN), (opacity * extra, _RED), (opacity * missed, _BLUE))


def draw_clusters(scan: Scan, clusters: np.ndarray) -> np.ndarray:
    """Five axial slices, and under each its clusters, coloured and numbered."""
    from matplotlib import colormaps  # slow to import

    slicer, columns = Slicer(scan), []
    palette = 255 * colormaps["tab20"](np.r_[0:20:2, 1:20:2])[:, :3].astype(np.float32)
    for height in np.linspace(0.2, 0.8, 5):
        grey, numbers = slicer.cut([clusters], 2, int(height * slicer.scan.shape[2]), _CLUSTER_PANEL)
        painted = _tint(grey, (0.6 * (numbers > 0), palette[numbers % len(palette)]))
        for number in np.unique(numbers[numbers > 0]):
            depth = cv2.distanceTransform((numbers == number).view(np.uint8), cv2.DIST_L2, 3)
            _, deepest, _, (x, y) = cv2.minMaxLoc(depth)
            for colour, thickness in (((0, 0, 0), 4), ((255, 255, 255), 1)) if deepest >= 2 else ():
                cv2.putText(painted, str(number), (x - 8, y + 6), cv2.FONT_HERSHEY_SIMPLEX, 0.6, colour, thickness)
        columns.append(np.vstack([_tint(grey), painted]))
    return np.hstack(columns)


def _flattened(outcome: Outcome, masks: Sequence[np.ndarray], width: int) -> list[np.ndarray]:
    """A picture of the image, and the share of each of its pixels that each mask covers."""
    if isinstance(outcome.subject, Photo):
        return _field_of_view(outcome.subject, masks, width)
    # The axial, coronal and sagittal slices that hold most of the case's masks, side by side.
    slicer, planes = Slicer(outcome.subject), []
    own = [slicer.upright(mask) for mask in outcome.segmentation.masks.values()]
    for axis in (2, 1, 0):
        areas = np.sum([np.count_nonzero(mask, axis=tuple({0, 1, 2} - {axis})) for mask in own], 0)
        planes.append(slicer.cut(masks, axis, int(areas.argmax()) if areas.any() else len(areas) // 2, width // 3))
    return [np.hstack(layer) for layer in zip(*planes, strict=True)]


def _field_of_view(photo: Photo, masks: Sequence[np.ndarray], width: int) -> list[np.ndarray]:
    """Nothing else of a photo is shown: the corners may carry a patient's name."""
    shape = photo.fov[photo.box].shape
    size = [max(1, round(min(1, width / max(shape)) * length)) for length in shape[::-1]]

    def shrunk(array: np.ndarray) -> np.ndarray:
        return cv2.resize(array[photo.box], size, interpolation=cv2.INTER_AREA)

    inside, *shares = (shrunk(mask.view(np.uint8) * np.uint8(255)) / np.float32(255) for mask in (photo.fov, *masks))
    pixels = np.atleast_3d(shrunk(photo.pixels))
    white = 255 if pixels.dtype == np.uint8 else max(float(pixels.max()), 1e-12)
    return [pixels * (inside[..., None] * np.float32(255 / white)), *(share * inside for share in shares)]


def _tint(image: np.ndarray, *paints: tuple[np.ndarray, Any]) -> np.ndarray:
    """Lay each colour over a grey or RGB image, at its opacity."""
    for opacity, colour in paints:
        image = image + opacity[..., None].astype(np.float32) * (colour - image)
    return np.broadcast_to(image.clip(0, 255), (*image.shape[:2], 3)).astype(np.uint8)


class Slicer:
    """A scan with axes that run left, back and down, as radiologists view them."""

    def __init__(self, scan: Scan) -> None:
        self.turn = orientations.ornt_transform(
            orientations.io_orientation(scan.affine), orientations.axcodes2ornt("LPI")
        )
        self.scan = self.upright(scan.volume.array)
        self.extent = affines.voxel_sizes(scan.affine)[np.argsort(self.turn[:, 0])] * self.scan.shape
        self.levels = np.percentile(
            self.scan[tuple(slice(None, None, n // 64 + 1) for n in self.scan.shape)], (1, 99.5)
        )

    def upright(self, array: np.ndarray) -> np.ndarray:
        return np.asarray(orientations.apply_orientation(array, self.turn))

    def cut(self, masks: Sequence[np.ndarray], axis: int, index: int, side: int) -> list[np.ndarray]:
        """One slice of the scan and of each mask, to scale, in the middle of a square panel."""
        place: Any = (*[slice(None)] * axis, index)
        extent, (black, white) = np.delete(self.extent, axis), self.levels.tolist()
        size = np.maximum(np.round(extent * side / extent.max()), 1).astype(int).tolist()
        padding = [((side - length) // 2, (side - length + 1) // 2) for length in size[::-1]]
        grey = (self.scan[place].T - black) * (255 / max(white - black, 1e-30))
        planes = [self.upright(mask)[place].T.astype(np.uint8) for mask in masks]
        cuts = [np.pad(cv2.resize(plane, size, interpolation=cv2.INTER_NEAREST_EXACT), padding) for plane in planes]
        return [np.pad(cv2.resize(grey.clip(0, 255), size), padding)[..., None], *cuts]
