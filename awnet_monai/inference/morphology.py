"""Binary morphology on pictures, and on volumes whose last axis crosses the axial slices."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

__all__ = ["fill_slices", "largest_pieces"]

_IN_PLANE = ndimage.generate_binary_structure(2, 1)[..., None] & np.array([False, True, False])


def largest_pieces(mask: np.ndarray, count: int | None = 1) -> np.ndarray:
    """So many of the largest face-connected pieces, or with None all. An empty mask stays empty."""
    if count is None:
        return mask
    pieces, found = ndimage.label(mask)
    return np.isin(pieces, np.argsort(-np.bincount(pieces[mask]), kind="stable")[:count]) if found > count else mask


def fill_slices(mask: np.ndarray) -> np.ndarray:
    """Fill what a picture or each axial slice encloses, such as vessels in an organ or lungs in the body."""
    gaps, count = ndimage.label(~np.atleast_3d(mask), _IN_PLANE)
    enclosed = np.ones(count + 1, bool)
    enclosed[gaps[[0, -1]]] = enclosed[gaps[:, [0, -1]]] = False
    return mask | enclosed[gaps].reshape(mask.shape)
