"""The two augmentations of the paper's Table I that MONAI lacks. It gives no strengths, so these are mild."""

from __future__ import annotations

from typing import Any

import torch
from monai.config import KeysCollection
from monai.transforms import MapTransform, RandomizableTransform
from torch.nn import functional

from awnet_monai.engines.training.augmentation import RandEachd

__all__ = ["RandBrightnessContrastd", "RandOpticalDistortiond"]


class RandOpticalDistortiond(MapTransform, RandomizableTransform):
    """Barrel or pincushion distortion of all ``keys`` alike: radius r shows what was at ``r (1 + k r²)``.

    ``k`` is uniform within ``limit`` of 0, and r is 1 at the middle of each side.
    """

    def __init__(self, prob: float, limit: float = 0.1, keys: KeysCollection = ("image", "label")) -> None:
        MapTransform.__init__(self, keys)
        RandomizableTransform.__init__(self, prob)
        self.limit = limit

    def __call__(self, data: dict[Any, Any]) -> dict[Any, Any]:
        if self.R.rand() >= self.prob:
            return data
        grid = functional.affine_grid(torch.eye(2, 3)[None], [1, *data[self.keys[0]].shape], align_corners=False)
        grid = grid * (1 + self.R.uniform(-self.limit, self.limit) * grid.square().sum(-1, keepdim=True))
        return data | {
            key: functional.grid_sample(data[key][None], grid, padding_mode="reflection", align_corners=False)[0]
            for key in self.keys
        }


class RandBrightnessContrastd(RandEachd):
    """Multiply by up to ``1 ± limit``, add up to ``± limit``, and clip to 0–1."""

    def __init__(self, prob: float, limit: float = 0.2, keys: KeysCollection = "image") -> None:
        super().__init__(prob, keys)
        self.limit = limit

    def change(self, tensor: torch.Tensor, data: dict[str, Any]) -> torch.Tensor:
        contrast, brightness = self.R.uniform(-self.limit, self.limit, 2)
        return (tensor * (1 + contrast) + brightness).clamp(0, 1)
