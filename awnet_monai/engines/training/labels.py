"""A training label: a channel for each structure, with NaN where it is not known.

Any spatial transform, MONAI's own included, then moves what is unknown along with the rest.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import torch
from monai.config import KeysCollection
from monai.transforms import MapTransform

from awnet_monai.errors import InputError
from awnet_monai.inference.transforms import plain
from awnet_monai.io.labels.reader import LabelReader, Labels
from awnet_monai.losses.objectives import among_classes
from awnet_monai.model.declaration import Declaration

__all__ = ["KnownOnlyd", "LoadLabelsd", "resample_label"]

Data = dict[Any, Any]

_TOUCHING = 0.02  # masks that were drawn apart share this much along their borders


class LoadLabelsd(MapTransform):
    """Read the labels of ``case``, if it has any, onto the grid of ``subject``, under the one key of ``keys``."""

    def __init__(self, keys: KeysCollection, reader: LabelReader) -> None:
        super().__init__(keys)
        self.reader = reader

    def __call__(self, data: Data) -> Data:
        case, subject, model = data["case"], data["subject"], self.reader.model
        if not case.labels:
            return data
        labels = self.reader(case, subject, case.labels)
        for (name, mask), (other, its) in (
            combinations(labels.masks.items(), 2) if model.activation == "softmax" else ()
        ):
            if np.count_nonzero(mask & its) > _TOUCHING * min(np.count_nonzero(mask), np.count_nonzero(its)):
                raise InputError(f"its labels of {name} and {other} overlap; to learn that, set activation to sigmoid")
        return {**data, self.keys[0]: _channels(labels, model, subject.shape)}


def _channels(labels: Labels, model: Declaration, shape: Sequence[int]) -> np.ndarray:
    """Under softmax, the structures that claim a pixel share it."""
    order: Any = "F" if any(mask.flags.f_contiguous for mask in labels.masks.values()) else "C"  # as they are stored
    claims = np.zeros(shape, np.uint8, order)
    channels = np.full((len(model.names), claims.size), np.nan, np.float32).reshape((-1, *shape), order=order)
    for name, mask in labels.masks.items():
        channel = channels[model.number(name) - 1]
        channel[...] = mask
        if name in labels.unknown:
            channel[labels.unknown[name]] = np.nan
        claims += channel == 1
    if model.activation == "softmax":
        shared = np.nonzero(claims > 1)
        for channel in channels:
            channel[shared] /= claims[shared]
    return channels


def resample_label(label: Any, resample: Callable[[np.ndarray], torch.Tensor]) -> torch.Tensor:
    """Apply a linear ``resample`` to each channel. A new pixel is known if most of it is."""

    def one(channel: np.ndarray) -> torch.Tensor:
        if not (unknown := np.isnan(channel)).any():
            return resample(channel)
        if unknown.all():
            return torch.full_like(resample(channel), torch.nan)
        known = 1 - resample(unknown.astype(np.float32))
        return (resample(np.where(unknown, 0, channel)) / known).clamp(0, 1).masked_fill(known <= 0.5, torch.nan)

    return torch.stack([one(channel) for channel in np.asarray(label)])


class KnownOnlyd(MapTransform):
    """Make ``keys``, a prediction and then its label, into masks that are empty where the label is not known.

    The classes that ``model`` declares ``within`` a structure are known only there.
    """

    def __init__(self, keys: KeysCollection, model: Declaration | None = None) -> None:
        super().__init__(keys)
        self.are_classes = bool(model and model.main.within)

    def __call__(self, data: Data) -> Data:
        if self.are_classes:
            data = {**data, self.keys[-1]: among_classes(plain(data[self.keys[-1]]), 0)}
        known = ~plain(data[self.keys[-1]]).isnan()
        return data | {key: ((plain(data[key]) > 0.5) & known).float() for key in self.keys}
