"""Scoring vessel masks against labels, inside the field of view."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from awnet_monai.io.results import METRICS, write_metrics
from awnet_monai.report.roc import draw_roc

__all__ = ["VesselScorer", "roc_curve", "scores_of"]

_BINS = 2**14


class VesselScorer:
    """F1, AUC, accuracy, sensitivity, specificity and clDice: for each photo, and pooled over all their pixels.

    All of them follow from counts that can be added up, so pooling needs no photo to stay in memory.
    """

    files: Sequence[str] = (METRICS, "roc.png")

    def __call__(self, data: dict[str, Any]) -> tuple[dict[str, float], np.ndarray]:
        from skimage.morphology import skeletonize  # slow to import

        fov = data["fov"]
        mask, label = data["mask"] & fov, data["label"] & fov
        # A square root spreads the bins where most pixels are, near 0.
        bins = (np.sqrt(data["probability"][fov]) * (_BINS - 1)).astype(np.int32)
        histograms = np.bincount(bins + _BINS * label[fov], minlength=2 * _BINS)
        confusion = np.bincount(2 * label[fov].view(np.uint8) + mask[fov], minlength=4)
        ours, theirs = skeletonize(mask), skeletonize(label)
        centrelines = [np.count_nonzero(pixels) for pixels in (ours & label, ours, theirs & mask, theirs)]
        counts = np.concatenate([confusion, centrelines, histograms]).astype(np.float64)
        return scores_of(counts), counts

    def summarise(self, scores: Sequence[dict[str, float]], counts: np.ndarray, folder: Path) -> str:
        pooled = scores_of(counts)
        draw_roc(*roc_curve(counts), pooled["auc"], folder / "roc.png")
        return write_metrics(scores, folder, pooled=pooled)


def roc_curve(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """False and true positive rates, as the threshold falls."""
    passed = np.pad(counts[8:].reshape(2, _BINS)[:, ::-1].cumsum(1), ((0, 0), (1, 0)))
    return passed[0] / passed[0, -1], passed[1] / passed[1, -1]


@np.errstate(invalid="ignore")
def scores_of(counts: np.ndarray) -> dict[str, float]:
    """A score that is undefined, such as sensitivity with no vessel, is NaN."""
    true_negative, false_positive, false_negative, true_positive = counts[:4]
    precision, recall = counts[[4, 6]] / counts[[5, 7]].clip(min=1)
    false_rate, true_rate = roc_curve(counts)
    scores = {
        "f1": 2 * true_positive / (2 * true_positive + false_positive + false_negative),
        "auc": np.diff(false_rate) @ (true_rate[1:] + true_rate[:-1]) / 2,
        "accuracy": (true_positive + true_negative) / counts[:4].sum(),
        "sensitivity": true_positive / (true_positive + false_negative),
        "specificity": true_negative / (true_negative + false_positive),
        "cldice": 2 * precision * recall / max(precision + recall, 1e-12),
    }
    return {name: float(value) for name, value in scores.items()}
