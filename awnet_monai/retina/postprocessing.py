"""From the network's output to a mask of the photo's own size, and whether to trust it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from monai.transforms import Transform

from awnet_monai.errors import UsageError

__all__ = ["AssessVesselsd", "VesselMaskd"]


class VesselMaskd(Transform):
    """Undo ``PreparePhotod``: set ``probability`` and ``mask``, ``(height, width)`` and 0 outside the field of view.

    ``pred`` becomes the mask in MONAI's order, width first, for MONAI Label. ``working`` keeps the network's output.
    """

    def __init__(self, threshold: float = 0.5) -> None:
        if not 0 < threshold < 1:
            raise UsageError(f"threshold must be between 0 and 1, not {threshold}")
        self.threshold = threshold

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        fov, box = data["fov"], data["box"]
        working = data["pred"][1].cpu().numpy() * data["inside"]
        probability = np.zeros(fov.shape, np.float32)
        size = fov[box].shape[::-1]
        interpolation = cv2.INTER_AREA if size[0] < working.shape[1] else cv2.INTER_LINEAR
        np.multiply(cv2.resize(working, size, interpolation=interpolation), fov[box], out=probability[box])
        mask = probability > self.threshold
        return {**data, "working": working, "probability": probability, "mask": mask, "pred": mask.view(np.uint8).T}


class AssessVesselsd(Transform):
    """Measure ``vessel_density`` and ``confidence``, and add to ``doubts`` if the result is unlike a retina's.

    Args:
        density: the ordinary range of the share of the field of view that is vessel.
        least_confidence: confidence is the F1 that the mask would have if the probabilities were exactly right.
        least_connected: the ordinary least share of the vessels that lies in long pieces.
    """

    def __init__(self, density: Sequence[float], least_confidence: float, least_connected: float) -> None:
        self.density, self.least_confidence, self.least_connected = density, least_confidence, least_connected

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        working, doubts = data["working"], list(data.get("doubts", ()))
        vessels = working > 0.5
        density = np.count_nonzero(data["mask"]) / np.count_nonzero(data["fov"])
        confidence = float(2 * working[vessels].sum() / max(working.sum() + np.count_nonzero(vessels), 1))
        pieces = cv2.connectedComponentsWithStats(vessels.view(np.uint8))[2][1:]
        long = pieces[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max(1) > 0.25 * max(vessels.shape)
        connected = pieces[long, cv2.CC_STAT_AREA].sum() / max(np.count_nonzero(vessels), 1)
        colour = data["photo"][::16, ::16][data["fov"][::16, ::16]].sum(0, np.float64)
        if len(colour) == 3 and colour[2] > 1.1 * colour[0]:
            doubts.append("it is more blue than red, unlike a fundus (an array must be RGB, not BGR)")
        if not self.density[0] <= density <= self.density[1]:
            doubts.append(f"vessels cover {density:.1%} of the field of view, which is unlike a retina")
        elif connected < self.least_connected:
            doubts.append("the vessels found do not join up into a tree")
        if confidence < self.least_confidence:
            doubts.append(f"the network's confidence is low ({confidence:.2f})")
        return {**data, "doubts": doubts, "measures": {"confidence": confidence, "vessel_density": float(density)}}
