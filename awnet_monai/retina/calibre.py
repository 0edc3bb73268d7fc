"""A vessel's calibre from the photo itself: the full width of its shadow at half its depth.

A mask's width follows whoever drew it. Here the mask only says where to look.
"""

from __future__ import annotations

import cv2
import numpy as np

from awnet_monai.retina.graph import Graph

__all__ = ["calibres"]

_SIDE = 16  # samples on each side of the centreline
_RUN = 6  # so many neighbouring profiles are averaged into one
_LEAST_DEPTH = 0.005  # of the background
_BATCH = 30_000  # OpenCV's limit on the rows of a map


def calibres(grey: np.ndarray, graph: Graph, scale: float, reach: np.ndarray) -> np.ndarray:
    """The calibre at each of a graph's points, in the photo's pixels, or NaN along a segment that shows none.

    Args:
        grey: the photo's brightness, as float32.
        graph: the centrelines.
        scale: the photo's pixels to one of the graph's.
        reach: how far to look to each side of each segment, in the graph's pixels.
    """
    if not len(graph.points):
        return np.zeros(0)
    across = (1j * np.exp(1j * np.angle(graph.steps)) * reach[graph.segment] * scale).astype(np.complex64)
    centres = ((graph.points + 0.5 + 0.5j) * scale - 0.5 - 0.5j).astype(np.complex64)
    places = centres[:, None] + across[:, None] * np.linspace(-1, 1, 2 * _SIDE + 1, dtype=np.float32)
    maps = np.split(places[..., None].view(np.float32), range(_BATCH, len(places), _BATCH))
    profiles = np.concatenate([cv2.remap(grey, own, None, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE) for own in maps])

    is_first = (np.arange(len(places)) - graph.ends[graph.segment, 0]) % _RUN == 0
    profiles, segment = np.add.reduceat(profiles, np.flatnonzero(is_first)), graph.segment[is_first]
    widths = (_edge(profiles[:, _SIDE:]) + _edge(profiles[:, _SIDE::-1])) * reach[segment] * scale / _SIDE
    return np.asarray(_steadied(widths, segment)[np.cumsum(is_first) - 1])


@np.errstate(invalid="ignore", divide="ignore")
def _edge(halves: np.ndarray) -> np.ndarray:
    """Where each half of a profile has risen halfway from its trough. A light streak may lie inside that."""
    rows, places = np.arange(len(halves)), np.arange(halves.shape[1])
    trough = halves[:, : _SIDE // 2 + 1].argmin(1)
    is_outward = places > trough[:, None]
    dark, bright = halves[rows, trough], np.where(is_outward, halves, -np.inf).max(1)
    level = (dark + bright) / 2
    past = (is_outward & (halves >= level[:, None])).argmax(1)
    edge = past - (halves[rows, past] - level) / (halves[rows, past] - halves[rows, past - 1])
    return np.where(bright - dark > _LEAST_DEPTH * np.abs(bright), edge, np.nan)


def _steadied(widths: np.ndarray, segment: np.ndarray) -> np.ndarray:
    """The median of five along each segment, which passes over forks and crossings."""
    around = np.arange(len(widths))[:, None] + np.arange(-2, 3)
    is_own = segment.take(around, mode="clip") == segment[:, None]
    values = np.sort(np.where(is_own, widths.take(around, mode="clip"), np.nan))
    count = np.isfinite(values).sum(1, keepdims=True)
    return np.asarray(np.take_along_axis(values, np.hstack([(count - 1) // 2, count // 2]), 1).mean(1))
