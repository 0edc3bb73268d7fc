"""From the network's output to a mask of the photo's own size."""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np
from monai.transforms import Transform

from awnet_monai.errors import UsageError

__all__ = ["VesselMaskd"]


class VesselMaskd(Transform):
    """Undo ``PreparePhotod``: set ``probability`` and ``mask``, ``(height, width)`` and 0 outside the field of view.

    ``working`` keeps the network's output. For MONAI Label, ``pred`` becomes the mask in MONAI's order, width first,
    and ``result_extension`` defaults to PNG, so that a JPEG does not get a lossy mask.
    """

    def __init__(self, threshold: float = 0.5) -> None:
        if not (isinstance(threshold, float) and 0 < threshold < 1):
            raise UsageError(f"threshold must be between 0 and 1, not {threshold!r}")
        self.threshold = threshold

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        fov, box = data["fov"], data["box"]
        working = data["pred"][1].cpu().numpy() * data["inside"]
        probability = np.zeros(fov.shape, np.float32)
        size = fov[box].shape[::-1]
        interpolation = cv2.INTER_AREA if size[0] < working.shape[1] else cv2.INTER_LINEAR
        np.multiply(cv2.resize(working, size, interpolation=interpolation), fov[box], out=probability[box])
        mask = probability > self.threshold
        answer = {"pred": mask.view(np.uint8).T, "result_extension": data.get("result_extension") or ".png"}
        return {**data, **answer, "working": working, "probability": probability, "mask": mask}
