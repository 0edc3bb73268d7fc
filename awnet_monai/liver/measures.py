"""Measuring an organ's mask, and saying when it deserves a look."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from monai.transforms import Transform

from awnet_monai.liver.morphology import largest_component

__all__ = ["AssessOrgand", "MeasureOrgand"]

Data = dict[str, Any]


class AssessOrgand(Transform):
    """Before refinement, judge two-label ``pred``: measure ``confidence``, and add to ``doubts``.

    Args:
        least_confidence: confidence is the Dice that the largest piece would have if the probabilities were right.
        least_body_mm: a narrower body is likely to be a head or a limb.
    """

    def __init__(self, least_confidence: float, least_body_mm: float) -> None:
        self.least_confidence, self.least_body_mm = least_confidence, least_body_mm

    def __call__(self, data: Data) -> Data:
        organ, doubts = data["pred"][1].cpu().numpy(), list(data["doubts"])
        piece = largest_component(organ > 0.5)
        confidence = float(2 * organ[piece].sum() / max(organ.sum() + piece.sum(), 1))
        if (width := len(organ) * data["grid"].spacing[0]) < self.least_body_mm:
            doubts.append(f"the body is only {width:.0f} mm wide")
        if confidence < self.least_confidence:
            doubts.append(
                f"the network's confidence is low ({confidence:.2f}); is this the contrast that it was trained on?"
            )
        return {**data, "doubts": doubts, "measures": {"confidence": confidence}}


class MeasureOrgand(Transform):
    """Measure ``volume_ml`` of ``mask``, and add to ``doubts`` if it is outside ``ordinary_ml`` or is cut off."""

    def __init__(self, ordinary_ml: Sequence[float]) -> None:
        self.ordinary_ml = ordinary_ml

    def __call__(self, data: Data) -> Data:
        mask, doubts = data["mask"], list(data["doubts"])
        millilitres = float(np.count_nonzero(mask) * abs(np.linalg.det(data["volume"].affine)) / 1000)
        if not self.ordinary_ml[0] <= millilitres <= self.ordinary_ml[1]:
            doubts.append(f"the mask is {millilitres:.0f} ml, outside {self.ordinary_ml[0]}–{self.ordinary_ml[1]} ml")
        for axis in range(3):
            areas = np.count_nonzero(mask, axis=tuple(other for other in range(3) if other != axis))
            if max(areas[0], areas[-1]) > 0.75 * areas.max():
                doubts.append("the scan ends in the middle of the organ")
                break
        return {**data, "doubts": doubts, "measures": {**data.get("measures", {}), "volume_ml": millilitres}}
