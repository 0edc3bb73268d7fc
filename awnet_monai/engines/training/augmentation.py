"""The frame of a random change to an image's appearance."""

from __future__ import annotations

from typing import Any

import torch
from monai.config import KeysCollection
from monai.transforms import MapTransform, RandomizableTransform

from awnet_monai.inference.transforms import plain

__all__ = ["RandEachd"]


class RandEachd(MapTransform, RandomizableTransform):
    """With probability ``prob``, apply :meth:`change` to each of ``keys``, with random values of its own."""

    def __init__(self, prob: float = 1.0, keys: KeysCollection = "image") -> None:
        MapTransform.__init__(self, keys)
        RandomizableTransform.__init__(self, prob)

    def __call__(self, data: dict[Any, Any]) -> dict[Any, Any]:
        if self.R.rand() >= self.prob:
            return data
        return data | {key: self.change(plain(data[key]), data) for key in self.keys}

    def change(self, image: torch.Tensor, data: dict[str, Any], /) -> torch.Tensor:
        raise NotImplementedError
