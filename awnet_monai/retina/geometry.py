"""The shape of a vessel tree, from its mask."""

from __future__ import annotations

from dataclasses import dataclass
from math import nan

import cv2
import numpy as np

__all__ = ["VesselGeometry", "vessel_geometry"]

_DIAMETER = 1024  # a larger field of view is brought down to this before it is thinned
_SMOOTHING = 0.9  # pixels that a centreline's polygon may stray from it, which takes out the grid's staircase
_JUNCTION = 1 / 250  # of the diameter: the radius within which forks are one, and stubs are none
_SHORTEST = 1 / 40  # of the diameter: shorter branches are too short to bend
_BOXES = (16, 32, 64, 128, 256)  # across the diameter


@dataclass(frozen=True)
class VesselGeometry:
    """``total_length`` and ``mean_calibre`` are in the mask's pixels. What a mask leaves undefined is NaN."""

    total_length: float
    mean_calibre: float
    tortuosity: float
    fractal_dimension: float
    branch_points: int


def vessel_geometry(mask: np.ndarray, diameter: float) -> VesselGeometry:
    """Measure a boolean mask whose field of view has this ``diameter``."""
    from skimage.morphology import skeletonize  # slow to import

    left, top, width, height = cv2.boundingRect(np.ascontiguousarray(mask).view(np.uint8))
    if not width:
        return VesselGeometry(0.0, nan, nan, nan, 0)
    vessels = mask[top : top + height, left : left + width].view(np.uint8) * np.uint8(255)
    shrink = max(1.0, diameter / _DIAMETER)
    small = _shrunk(vessels, shrink)
    # Under a half, so that a vessel thinner than the new pixels stays whole.
    skeleton = np.pad(skeletonize(small > 80), 1).view(np.uint8)
    length = shrink * sum(_length(outline) for outline in _outlines(skeleton))
    branches, branch_points = _cut_at_junctions(skeleton, max(1, round(_JUNCTION * diameter / shrink)))
    return VesselGeometry(
        total_length=length,
        mean_calibre=np.count_nonzero(vessels) / length if length else nan,
        tortuosity=_tortuosity(branches, _SHORTEST * diameter / shrink),
        fractal_dimension=_box_dimension(small, diameter / shrink),
        branch_points=branch_points,
    )


def _shrunk(image: np.ndarray, factor: float) -> np.ndarray:
    size = [max(1, round(length / factor)) for length in image.shape[::-1]]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def _outlines(lines: np.ndarray) -> list[np.ndarray]:
    """Walking round lines one pixel wide passes along each of them exactly twice."""
    return list(cv2.findContours(lines, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0])


def _length(outline: np.ndarray) -> float:
    return cv2.arcLength(cv2.approxPolyDP(outline, _SMOOTHING, True), True) / 2


def _cut_at_junctions(skeleton: np.ndarray, radius: int) -> tuple[np.ndarray, int]:
    """The skeleton without its junctions, and how many of those have three or more branches."""
    crowd = cv2.boxFilter(skeleton, -1, (3, 3), normalize=False, borderType=cv2.BORDER_CONSTANT)
    forks = ((crowd > 3) & skeleton.view(bool)).view(np.uint8)
    junctions = cv2.dilate(forks, np.ones((2 * radius + 1, 2 * radius + 1), np.uint8))
    branches = skeleton * (junctions == 0)
    surroundings = cv2.dilate(junctions, np.ones((3, 3), np.uint8))
    stumps = branches & surroundings
    places = np.flatnonzero(stumps)
    junction, stump = (cv2.connectedComponents(pieces)[1].ravel()[places] for pieces in (surroundings, stumps))
    return branches, int(np.count_nonzero(np.bincount(junction[np.unique(stump, return_index=True)[1]]) >= 3))


def _tortuosity(branches: np.ndarray, shortest: float) -> float:
    arcs = chords = 0.0
    for outline in _outlines(branches):
        if len(outline) >= shortest * 2**0.5 and (arc := _length(outline)) >= shortest:
            ring = np.concatenate([outline[-1:], outline, outline[:1]])[:, 0]
            ends = ring[1:-1][(ring[:-2] == ring[2:]).all(1)]  # where the walk turns back
            if len(ends) == 2:
                chord = float(np.hypot(*(ends[0] - ends[1])))
                arcs, chords = arcs + max(arc, chord), chords + chord
    return arcs / chords if chords else nan


def _box_dimension(vessels: np.ndarray, diameter: float) -> float:
    rows, columns = np.divmod(np.flatnonzero(vessels > 80), vessels.shape[1])
    grids = [boxes for boxes in _BOXES if boxes <= diameter]
    if len(grids) < 2 or not len(rows):
        return nan
    scale = grids[-1] / diameter
    filled = np.zeros([int(length * scale) + 1 for length in vessels.shape], bool)
    filled[(rows * scale).astype(int), (columns * scale).astype(int)] = True
    counts = []
    for _ in grids:
        counts.append(np.count_nonzero(filled))
        filled = np.pad(filled, [(0, length % 2) for length in filled.shape])
        filled = filled[::2, ::2] | filled[1::2, ::2] | filled[::2, 1::2] | filled[1::2, 1::2]
    return float(np.polyfit(np.log(grids[::-1]), np.log(counts), 1)[0])
