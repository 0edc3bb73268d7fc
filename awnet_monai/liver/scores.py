"""Scoring organ masks against labels, on the scan's own grid."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage, spatial

from awnet_monai.errors import InputError
from awnet_monai.io.results import METRICS, write_metrics

__all__ = ["OrganScorer"]


class OrganScorer:
    """Dice, IoU, and the CHAOS challenge's three other scores.

    RAVD is the relative absolute volume difference, in percent. ASSD and MSSD are the average and the maximum
    symmetric distance between the two surfaces, in millimetres. They are NaN for an empty mask.
    """

    files: Sequence[str] = (METRICS,)

    def __call__(self, data: dict[str, Any]) -> tuple[dict[str, float], np.ndarray]:
        mask, label = data["mask"], data["label"]
        found, true, shared = (np.count_nonzero(voxels) for voxels in (mask, label, mask & label))
        if not true:
            raise InputError("its label is empty; is label_values right?")
        distances = np.array([np.nan])
        if found:
            ours, theirs = (_surface(voxels, data["volume"].affine) for voxels in (mask, label))
            distances = np.concatenate([spatial.KDTree(theirs).query(ours)[0], spatial.KDTree(ours).query(theirs)[0]])
        scores = {
            "dice": 2 * shared / (found + true),
            "iou": shared / (found + true - shared),
            "ravd_percent": 100 * abs(found - true) / true,
            "assd_mm": distances.mean(),
            "mssd_mm": distances.max(),
        }
        return {name: float(value) for name, value in scores.items()}, np.zeros(0)

    def summarise(self, scores: Sequence[dict[str, float]], counts: np.ndarray, folder: Path) -> str:
        return write_metrics(scores, folder)


def _surface(mask: np.ndarray, affine: np.ndarray) -> np.ndarray:
    """Where, in millimetres, the voxels lie that have a face on the outside."""
    (box,) = ndimage.find_objects(mask.view(np.uint8))
    shell = mask[box] & ~ndimage.binary_erosion(mask[box])
    return np.asarray(apply_affine(affine, np.argwhere(shell) + [part.start for part in box]))
