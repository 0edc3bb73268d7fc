"""Scoring organ masks against labels, on the scan's own grid."""

from __future__ import annotations

import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage, spatial

from awnet_monai.engines.cohort.scoring import Scorer
from awnet_monai.inference.morphology import bounding_box
from awnet_monai.io.images.subjects import Subject

__all__ = ["OrganScorer"]


class OrganScorer(Scorer):
    """Dice, IoU, and the CHAOS challenge's three other scores.

    RAVD is the relative absolute volume difference, in percent. ASSD and MSSD are the average and the maximum
    symmetric distance between the two surfaces, in millimetres. They are NaN for an empty mask, and all are NaN
    for an organ that the label lacks.
    """

    def score(
        self, subject: Subject, mask: np.ndarray, probability: np.ndarray, label: np.ndarray, unknown: np.ndarray | None
    ) -> tuple[dict[str, float], np.ndarray]:
        assert subject.affine is not None
        mask = mask if unknown is None else mask & ~unknown
        found, shared = np.count_nonzero(mask), np.count_nonzero(mask & label)
        true = np.count_nonzero(label) or np.nan
        distances = np.array([np.nan])
        if found and label.any():
            ours, theirs = (_surface(voxels, subject.affine) for voxels in (mask, label))
            distances = np.concatenate([spatial.KDTree(theirs).query(ours)[0], spatial.KDTree(ours).query(theirs)[0]])
        scores = {
            "dice": 2 * shared / (found + true),
            "iou": shared / (found + true - shared),
            "ravd_percent": 100 * abs(found - true) / true,
            "assd_mm": distances.mean(),
            "mssd_mm": distances.max(),
        }
        return {name: float(value) for name, value in scores.items()}, np.zeros(0)


def _surface(mask: np.ndarray, affine: np.ndarray) -> np.ndarray:
    """Where, in millimetres, the voxels lie that have a face on the outside."""
    box = bounding_box(mask)
    shell = mask[box] & ~ndimage.binary_erosion(mask[box])
    return np.asarray(apply_affine(affine, np.argwhere(shell) + [part.start for part in box]))
