"""A vessel keeps its class along its length, so its pixels vote."""

from __future__ import annotations

import cv2
import numpy as np
from scipy import sparse

from awnet_monai.retina.graph import Graph, trace

__all__ = ["vote_along_vessels"]

_FORK = 1 / 250  # of the picture's width
_STRAIGHT = 0.75  # the least cosine between two segments that are one vessel
_ROUNDS, _NEIGHBOURS = 2, 0.6
_CROSSING = 1 / 300  # of the width: how far a vessel may run on under another
_OWN_SAY = 0.7
_SURE = 1e-3


def vote_along_vessels(mask: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """Which classes each pixel of ``mask`` has, from their ``chances``. Both are ``(classes, pixels)``.

    Each segment takes the class that its own pixels favour, and those of the segments that it runs straight on into.
    A pixel that is sure enough dissents, as where an artery lies along a vein. One where two cross has both.
    """
    evidence = np.log(chances + _SURE)
    graph = trace(mask, max(1, _FORK * max(mask.shape)))
    if len(graph.points):
        segment, links = _nearest_segments(graph, mask), _continuations(graph)
        sums = own = np.column_stack([np.bincount(segment, row, len(graph.forks)) for row in (*evidence, segment >= 0)])
        for _ in range(_ROUNDS):
            sums = own + _NEIGHBOURS * links @ sums
        evidence = _OWN_SAY * evidence + (sums[:, :-1] / sums[:, -1:].clip(min=1))[segment].T
    wins, reach = np.arange(len(chances))[:, None] == evidence.argmax(0), max(1, round(_CROSSING * max(mask.shape)))
    for won, chance in zip(wins, chances, strict=True):
        area = np.zeros(mask.shape, np.uint8)
        area[mask] = won
        won |= (chance > 0.5) & cv2.dilate(area, np.ones((2 * reach + 1,) * 2, np.uint8)).view(bool)[mask]
    return np.asarray(wins)


def _nearest_segments(graph: Graph, mask: np.ndarray) -> np.ndarray:
    is_bare = np.ones(mask.shape, np.uint8)
    is_bare[graph.pixels] = 0
    nearest = cv2.distanceTransformWithLabels(is_bare, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL)[1].astype(int)
    segments = np.zeros(len(graph.points) + 1, int)
    segments[nearest[graph.pixels]] = graph.segment
    return np.asarray(segments[nearest[mask]])


def _continuations(graph: Graph) -> sparse.csr_array:
    """Between segments: 1 where each is the other's straightest way on."""
    pairs, headings = graph.meetings(), graph.headings(15).ravel()
    straightness = -(headings[pairs[:, 0]] * headings[pairs[:, 1]].conj()).real
    best = np.full(len(headings), _STRAIGHT)
    np.maximum.at(best, pairs, straightness[:, None])
    joined = pairs[(best[pairs] == straightness[:, None]).all(1)] // 2
    links = sparse.csr_array((np.ones(len(joined)), joined.T), (len(graph.forks),) * 2)
    return links + links.T
