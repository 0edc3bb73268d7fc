"""The central retinal artery and vein equivalents of Knudtson et al. (2003)."""

from __future__ import annotations

from collections.abc import Sequence
from math import hypot, nan

import numpy as np

from awnet_monai.retina.geometry import Tree
from awnet_monai.retina.landmarks import ZONES, Disc

__all__ = ["COEFFICIENTS", "equivalent", "knudtson"]

COEFFICIENTS = {"artery": 0.88, "vein": 0.95}
_WIDEST, _FEWEST, _CIRCLES = 6, 3, 21
_SLANT = 0.3  # the least cosine between a vessel and the way out from the disc


def knudtson(calibres: Sequence[float], coefficient: float) -> float:
    """Join the widest of the six widest with the narrowest, and so on inwards, until one trunk is left."""
    trunks = sorted(calibres)[-_WIDEST:]
    while (count := len(trunks)) > 1:
        pairs = [coefficient * hypot(trunks[at], trunks[-1 - at]) for at in range(count // 2)]
        trunks = sorted(pairs + [trunks[count // 2]] * (count % 2))
    return float(trunks[0])


def equivalent(tree: Tree, disc: Disc, coefficient: float) -> float:
    """The mean, over circles across zone B, of the formula on the vessels that cross each.

    A circle meets each vessel once, however many segments forks and crossings have cut it into.
    """
    reach, values = disc.reach(tree.places), []
    is_outward = np.abs(np.diff(reach)) * disc.diameter > _SLANT * np.abs(np.diff(tree.places))
    is_step = (np.diff(tree.graph.segment) == 0) & is_outward & np.isfinite(tree.calibre[1:])
    inner, outer = (own(reach[:-1], reach[1:])[is_step] for own in (np.minimum, np.maximum))
    for radius in np.linspace(*ZONES["b"], _CIRCLES):
        if len(calibres := tree.calibre[1:][is_step][(inner <= radius) & (radius < outer)]) >= _FEWEST:
            values.append(knudtson(calibres.tolist(), coefficient))
    return float(np.mean(values)) if len(values) > _CIRCLES / 2 else nan
