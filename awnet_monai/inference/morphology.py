"""Binary morphology on pictures, and on volumes whose last axis crosses the axial slices."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

__all__ = ["bounding_box", "fill_slices", "largest_pieces"]

_IN_PLANE = ndimage.generate_binary_structure(2, 1)[..., None] & np.array([False, True, False])


def bounding_box(mask: np.ndarray, margin: Sequence[float] = (0, 0, 0)) -> tuple[slice, ...]:
    """The slices around a mask, widened by ``margin`` along each axis. An empty one counts as its first element."""
    box: list[slice] = []
    for axis, (length, extra) in enumerate(zip(mask.shape, map(round, margin), strict=False)):
        filled = np.flatnonzero(mask[tuple(box)].any(tuple(np.delete(range(mask.ndim), axis)))).tolist() or [0]
        box.append(slice(max(0, filled[0] - extra), min(length, filled[-1] + 1 + extra)))
    return tuple(box)


def largest_pieces(mask: np.ndarray, count: int | None = 1) -> np.ndarray:
    """So many of the largest face-connected pieces, or with None all. An empty mask stays empty."""
    if count is None:
        return mask
    pieces, found = ndimage.label(mask[box := bounding_box(mask)])
    if found <= count:
        return mask
    is_kept, kept = np.zeros(found + 1, bool), np.zeros_like(mask)
    is_kept[np.argsort(-np.bincount(pieces[mask[box]]), kind="stable")[:count]] = True
    kept[box] = is_kept[pieces]
    return kept


def fill_slices(mask: np.ndarray) -> np.ndarray:
    """Fill what a picture or each axial slice encloses, such as vessels in an organ or lungs in the body."""
    part = (filled := mask.copy("K"))[bounding_box(mask)]
    gaps, count = ndimage.label(~np.atleast_3d(part), _IN_PLANE)
    enclosed = np.ones(count + 1, bool)
    enclosed[gaps[[0, -1]]] = enclosed[gaps[:, [0, -1]]] = False
    part |= enclosed[gaps].reshape(part.shape)
    return filled
