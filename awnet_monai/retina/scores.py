"""Scoring a photo's masks against labels, inside the field of view."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from awnet_monai.engines.cohort.scoring import Scorer, Totals
from awnet_monai.io.images.subjects import Photo, Subject
from awnet_monai.report.roc import draw_roc

__all__ = ["PhotoScorer", "roc_curve", "scores_of"]

_BINS = 2**14


class PhotoScorer(Scorer):
    """F1, AUC, accuracy, sensitivity, specificity and clDice: for each photo, and pooled over all their pixels."""

    figure = "roc.png"

    def score(
        self, subject: Subject, mask: np.ndarray, probability: np.ndarray, label: np.ndarray, unknown: np.ndarray | None
    ) -> tuple[dict[str, float], np.ndarray]:
        from skimage.morphology import skeletonize  # slow to import

        assert isinstance(subject, Photo)
        fov = subject.fov if unknown is None else subject.fov & ~unknown
        mask, label = mask & fov, label & fov
        # A square root spreads the bins where most pixels are, near 0.
        bins = (np.sqrt(probability[fov].clip(0, 1)) * (_BINS - 1)).astype(np.int32)
        histograms = np.bincount(bins + _BINS * label[fov], minlength=2 * _BINS)
        confusion = np.bincount(2 * label[fov].view(np.uint8) + mask[fov], minlength=4)
        ours, theirs = skeletonize(mask), skeletonize(label)
        centrelines = [np.count_nonzero(pixels) for pixels in (ours & label, ours, theirs & mask, theirs)]
        counts = np.concatenate([confusion, centrelines, histograms]).astype(np.float64)
        return scores_of(counts), counts

    def pooled(self, counts: np.ndarray) -> dict[str, float]:
        return scores_of(counts)

    def draw(self, totals: Totals, path: Path) -> None:
        draw_roc(
            {f"{name}, AUC {scores_of(own)['auc']:.4f}": roc_curve(own) for name, own in totals.counts.items()}, path
        )


@np.errstate(invalid="ignore")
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
