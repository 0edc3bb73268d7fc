"""The shape of a vessel tree: its centrelines from a mask, and their calibres from the photo."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from math import nan

import cv2
import numpy as np

from awnet_monai.retina.calibre import calibres
from awnet_monai.retina.graph import Graph, trace

__all__ = ["Tree", "shrunk"]

_DIAMETER = 1024  # a larger field of view is brought down to this before it is thinned
_FILLED = 80  # of 255: under a half, so that a vessel thinner than the new pixels stays whole
# Shares of the diameter:
_FORK = 1 / 250  # the radius within which forks are one
_BESIDE = 1 / 800  # how much further than the mask's own width a profile reaches
_SHORTEST = 1 / 40  # shorter segments are too short to bend
_STRETCH = 1 / 25  # of vessel, over which tortuosity is taken
_ARM = 1 / 60  # how much of each branch gives its direction
_CAP = 95  # the percentile that calibres are held to in a mean: wider ones are two vessels side by side
_BOXES = (16, 32, 64, 128, 256)  # across the diameter

Where = np.ndarray | slice


@dataclass(frozen=True)
class Tree:
    """Lengths and places are in the pixels of the mask that it was made from. What is undefined is NaN.

    Attributes:
        graph: the centrelines, at working scale.
        cover: the share of each pixel at that scale that the mask fills, from 0 to 255.
        scale: the mask's pixels to one of those.
        diameter: the field of view's, at working scale.
        calibre: at each of the graph's points.

    A measure's ``where`` selects among those points.
    """

    graph: Graph
    cover: np.ndarray
    scale: float
    diameter: float
    calibre: np.ndarray

    @classmethod
    def of(cls, mask: np.ndarray, grey: np.ndarray, diameter: float) -> Tree:
        """From a boolean mask, its photo in grey as float32, and the ``diameter`` of their field of view."""
        scale = max(1.0, diameter / _DIAMETER)
        cover, diameter = shrunk(mask, scale), diameter / scale
        graph = trace(is_filled := cover > _FILLED, max(1, _FORK * diameter))
        depth = cv2.distanceTransform(is_filled.view(np.uint8), cv2.DIST_L2, 3)[graph.pixels]
        width = 2 * graph.total(depth) / np.bincount(graph.segment)
        return cls(graph, cover, scale, diameter, calibres(grey, graph, scale, width + _BESIDE * diameter))

    @cached_property
    def places(self) -> np.ndarray:
        """Each point, as ``x + iy``."""
        return (self.graph.points + 0.5 + 0.5j) * self.scale - 0.5 - 0.5j

    @cached_property
    def lengths(self) -> np.ndarray:
        """The length that each point stands for."""
        return np.abs(self.graph.steps) * self.scale

    def mean_calibre(self, where: Where = slice(None)) -> float:
        """Weighted by length and cross-section, so that it hardly matters how many of the finest were found."""
        calibre, lengths = self.calibre[where], self.lengths[where]
        if lengths[np.isfinite(calibre)].sum() <= lengths.sum() / 3:
            return nan
        calibre = np.minimum(calibre, np.nanpercentile(calibre, _CAP))
        return float(np.nansum(lengths * calibre**3) / np.nansum(lengths * calibre**2))

    @cached_property
    def arcs(self) -> np.ndarray:
        """Each segment's length."""
        return self.graph.total(self.lengths)

    @cached_property
    def chords(self) -> np.ndarray:
        """The distance between each segment's ends."""
        return np.abs(np.diff(self.places[self.graph.ends])[:, 0])

    def tortuosity(self, where: Where = slice(None)) -> float:
        """Arc over chord, for stretches of one length. So it does not matter which twigs cut a vessel into segments.

        The root of the excess over 1 goes as a stretch's curvature, and that is what is averaged.
        """
        points, segment, half = self.graph.points, self.graph.segment, max(2, round(_STRETCH * self.diameter / 2))
        along, middles = np.append(0, np.abs(np.diff(points)).cumsum()), np.arange(len(points))[where]
        middles = middles[(middles >= half) & (middles < len(points) - half)]
        middles = middles[segment[middles - half] == segment[middles + half]]
        arcs, chords = (np.abs(own[middles + half] - own[middles - half]) for own in (along, points))
        return float(1 + np.sqrt((arcs / chords.clip(min=1) - 1).clip(0, 1)).mean() ** 2) if len(middles) else nan

    def segment_tortuosity(self) -> float:
        """The segments' total arc over their total chord."""
        is_long = (self.arcs >= _SHORTEST * self.diameter * self.scale) & (self.chords > self.arcs / 10)  # and no ring
        return float(self.arcs[is_long].sum() / self.chords[is_long].sum()) if is_long.any() else nan

    @cached_property
    def _branches(self) -> np.ndarray:
        return np.bincount(self.graph.forks[self.graph.forks >= 0])

    @property
    def branch_points(self) -> int:
        return int(np.count_nonzero(self._branches >= 3))

    def branching_angle(self) -> float:
        """The median over forks of three of the least angle between two branches, in degrees."""
        pairs, arm = self.graph.meetings(), max(3, round(_ARM * self.diameter))
        forks, headings = self.graph.forks.ravel()[pairs[:, 0]], self.graph.headings(arm).ravel()[pairs]
        is_clear = (self._branches[forks] == 3) & (np.diff(self.graph.ends)[pairs // 2, 0] >= arm / 2).all(1)
        angles = np.full(len(self._branches), np.inf)
        np.minimum.at(angles, forks[is_clear], np.abs(np.angle(headings[is_clear, 0] / headings[is_clear, 1], True)))
        whole = np.bincount(forks[is_clear], minlength=len(angles)) == 3
        return float(np.median(angles[whole])) if whole.any() else nan

    def fractal_dimension(self, area: np.ndarray | np.bool_ = np.True_) -> float:
        """By counting boxes, of what lies in an ``area`` at working scale."""
        rows, columns = np.divmod(np.flatnonzero((self.cover > _FILLED) & area), self.cover.shape[1])
        grids = [boxes for boxes in _BOXES if boxes <= self.diameter]
        if len(grids) < 2 or not len(rows):
            return nan
        rows, columns = (((own - own.min()) * (grids[-1] / self.diameter)).astype(int) for own in (rows, columns))
        filled, counts = np.zeros((rows.max() + 1, columns.max() + 1), bool), []
        filled[rows, columns] = True
        for _ in grids:
            counts.append(np.count_nonzero(filled))
            filled = np.pad(filled, [(0, length % 2) for length in filled.shape])
            filled = filled[::2, ::2] | filled[1::2, ::2] | filled[::2, 1::2] | filled[1::2, 1::2]
        return float(np.polyfit(np.log(grids[::-1]), np.log(counts), 1)[0])


def shrunk(mask: np.ndarray, scale: float) -> np.ndarray:
    """The share of each larger pixel that a mask fills, from 0 to 255."""
    share = max(1 / scale, 1 / min(mask.shape))
    return cv2.resize(mask.view(np.uint8) * np.uint8(255), None, fx=share, fy=share, interpolation=cv2.INTER_AREA)
