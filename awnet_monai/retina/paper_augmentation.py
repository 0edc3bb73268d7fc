"""The two augmentations of the paper's Table I that MONAI lacks. It gives no strengths, so these are mild."""

from __future__ import annotations

from typing import Any

import torch
from monai.transforms import RandomizableTransform
from torch.nn import functional

__all__ = ["RandBrightnessContrastd", "RandOpticalDistortiond"]


class RandOpticalDistortiond(RandomizableTransform):
    """Barrel or pincushion distortion of ``image`` and ``label``: radius r shows what was at ``r (1 + k r²)``.

    ``k`` is uniform within ``limit`` of 0, and r is 1 at the middle of each side.
    """

    def __init__(self, prob: float, limit: float = 0.1) -> None:
        super().__init__(prob)
        self.limit = limit

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        if self.R.rand() >= self.prob:
            return data
        grid = functional.affine_grid(torch.eye(2, 3)[None], [1, *data["image"].shape], align_corners=False)
        grid = grid * (1 + self.R.uniform(-self.limit, self.limit) * grid.square().sum(-1, keepdim=True))
        return {
            key: functional.grid_sample(data[key][None], grid, padding_mode="reflection", align_corners=False)[0]
            for key in ("image", "label")
        }


class RandBrightnessContrastd(RandomizableTransform):
    """Multiply ``image`` by up to ``1 ± limit``, add up to ``± limit``, and clip to 0–1."""

    def __init__(self, prob: float, limit: float = 0.2) -> None:
        super().__init__(prob)
        self.limit = limit

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        if self.R.rand() >= self.prob:
            return data
        contrast, brightness = self.R.uniform(-self.limit, self.limit, 2)
        return {**data, "image": (data["image"] * (1 + contrast) + brightness).clamp(0, 1)}
