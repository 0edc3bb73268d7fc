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
# Disc diameters:
_RIM = 0.12  # a circle keeps so far from the field's edge
_LEAST_HORIZON = 0.95  # nearer the disc, trunks run side by side and arteries come out too wide


def knudtson(calibres: Sequence[float], coefficient: float) -> float:
    """Join the widest of the six widest with the narrowest, and so on inwards, until one trunk is left."""
    trunks = sorted(calibres)[-_WIDEST:]
    while (count := len(trunks)) > 1:
        pairs = [coefficient * hypot(trunks[at], trunks[-1 - at]) for at in range(count // 2)]
        trunks = sorted(pairs + [trunks[count // 2]] * (count % 2))
    return float(trunks[0])


def equivalent(tree: Tree, disc: Disc, horizon: np.ndarray, coefficient: float) -> float:
    """The mean, over circles across zone B, of the formula on the vessels that cross each.

    A circle meets each vessel once, however many segments forks and crossings have cut it into. Where it would leave
    the field of view, it runs along the edge instead, so that it still meets every trunk. ``horizon`` is how far that
    edge is, in disc diameters and in evenly spaced directions from +x.
    """
    if horizon.min() < _LEAST_HORIZON:
        return nan
    reach, values = disc.reach(tree.places), []
    turns = np.angle(tree.places - disc.centre) / (2 * np.pi)
    furthest = np.interp(turns, np.arange(len(horizon)) / len(horizon), horizon - _RIM, period=1)
    is_outward = np.abs(np.diff(reach)) * disc.diameter > _SLANT * np.abs(np.diff(tree.places))
    is_step = (np.diff(tree.graph.segment) == 0) & is_outward & np.isfinite(tree.calibre[1:])
    for radius in np.linspace(*ZONES["b"], _CIRCLES):
        crosses = is_step & np.diff(reach <= np.minimum(radius, furthest))
        if len(calibres := tree.calibre[1:][crosses]) >= _FEWEST:
            values.append(knudtson(calibres.tolist(), coefficient))
    return float(np.mean(values)) if len(values) > _CIRCLES / 2 else nan
