"""Judging the network's word on each organ: how sure it is, and whether the organ is there at all."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from monai.config import KeysCollection

from awnet_monai.inference.morphology import bounding_box, largest_pieces
from awnet_monai.inference.transforms import ModelTransform, confidence_of, found, judged, plain
from awnet_monai.model.declaration import Declaration
from awnet_monai.segmentation import Doubt, Findings

__all__ = ["AssessOrgansd"]

_LIVER_ML = 1500
_MOST_LEEWAY = 1.5
_NEAR_MM, _RIVAL = 20, 0.3
_UNFAMILIAR, _UNFAMILIAR_MAIN = 0.015, 0.04  # shortfalls of confidence: the organs' mean, and the main one's
_LAG = 0.03  # any shortfall of the main one counts if it is so far behind the others
_FINE_MM, _COARSE_MM, _LEAST_SHARPNESS = 5, 20, 0.125


class AssessOrgansd(ModelTransform):
    """Find each organ's ``confidence``, doubt one that has too little, and drop one that is only a guess.

    Args:
        keys: probabilities, a channel for each structure.
        model: declares the structures.
        least: the least confidence of an organ as large as a liver. A small one is mostly edge, and may have less.
        least_present: an organ with less than the first is absent, and so is a scrap of one with less than the second.
            That holds only if the model takes a ``second_look``.
    """

    def __init__(
        self, keys: KeysCollection, model: Declaration, least: float, least_present: Sequence[float] = (0, 0)
    ) -> None:
        super().__init__(keys, model)
        self.least, self.least_present = least, least_present

    def apply(self, pred: torch.Tensor, data: dict[str, Any]) -> torch.Tensor:
        findings, pred, spacing = Findings(), pred.clone(), data["view"].grid.spacing
        found_with: dict[str, tuple[float, float]] = {}
        for at, structure in enumerate(self.model.active):
            probability = pred[at].cpu().numpy()
            mask = largest_pieces(probability > 0.5, structure.pieces)
            confidence = (
                _confidence(probability, mask, spacing) if self.model.second_look else confidence_of(probability, mask)
            )
            millilitres = np.count_nonzero(mask) * math.prod(spacing) / 1000
            is_scrap = bool(structure.size and millilitres < structure.size[0] / 2)
            if self.model.second_look and confidence < self.least_present[is_scrap]:
                pred[at], least = 0, 0.0
            else:
                least = 1 - (1 - self.least) * _leeway(millilitres)
                found_with |= {} if is_scrap else {structure.name: (confidence, least)}
            findings += judged(self.model, structure, confidence, least)
        if _sharpness(plain(data["image"])[0].cpu().numpy(), spacing) < _LEAST_SHARPNESS:
            findings += Findings(doubts=(Doubt("blurred", "it is too blurred to show the organs' edges"),))
        if _is_unfamiliar(found_with, self.model.main.name):
            text = "the scan is unlike those that it knows; is its orientation right?"
            findings += Findings(doubts=(Doubt("unfamiliar", text),))
        data.update(found(data, findings))
        return pred


def _is_unfamiliar(organs: dict[str, tuple[float, float]], main: str) -> bool:
    """From each one's confidence, and the least that it needs.

    In a mirrored scan both kidneys are found with confidence, each under the other's name. Only the liver shows it.
    """
    if len(organs) < 2:
        return False
    confidence, least = organs.get(main, (1, 0))
    others = np.mean([own for name, (own, _) in organs.items() if name != main])
    shortfall = np.mean([needed - own for own, needed in organs.values()])
    return bool(shortfall > _UNFAMILIAR or confidence < max(least - _UNFAMILIAR_MAIN, min(least, others - _LAG)))


def _sharpness(image: np.ndarray, spacing: Sequence[float]) -> float:
    """How much the brightness bends over a short way across a slice, as a share of how much over a long way."""

    def bend(axis: int, mm: float) -> float:
        rows, step = image.swapaxes(0, axis)[:, ::3], max(1, round(mm / spacing[axis]))
        before, middle, after = rows[: -2 * step], rows[step:-step], rows[2 * step :]
        is_inside = (before > 0) & (middle > 0) & (after > 0)
        return float((np.abs(before + after - 2 * middle) * is_inside).sum() / max(is_inside.sum(), 1))

    return sum(bend(axis, _FINE_MM) / coarse if (coarse := bend(axis, _COARSE_MM)) else 1 for axis in (0, 1)) / 2


def _leeway(millilitres: float) -> float:
    """How many times a liver's errors an organ of this size may have."""
    return float(np.clip((_LIVER_ML / max(millilitres, 1)) ** (1 / 6), 1, _MOST_LEEWAY))


def _confidence(probability: np.ndarray, mask: np.ndarray, spacing: Sequence[float]) -> float:
    """Stray guesses far from the organ grow with the scan's length, and count only if they rival it."""
    if mask.any():
        near = bounding_box(mask, [_NEAR_MM / step for step in spacing])
        if np.count_nonzero(probability > 0.5) - np.count_nonzero(probability[near] > 0.5) < _RIVAL * mask.sum():
            return confidence_of(probability[near], mask[near])
    return confidence_of(probability, mask)
