"""Training volumes that look as if they came from other patients and other scanners."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from monai.config import KeysCollection
from monai.transforms import MapTransform, RandomizableTransform
from torch.nn import functional

from awnet_monai.engines.training.augmentation import RandEachd
from awnet_monai.inference.separable import blur, resize
from awnet_monai.inference.transforms import plain

__all__ = ["RandContrastd", "RandRemapd", "RandWarpd"]

Sample = dict[str, Any]


class RandWarpd(MapTransform, RandomizableTransform):
    """Turn, scale, shift and bend a sample in one resampling, onto a grid of at most ``size``.

    Sizes are rounded to a multiple of 8, because torch prepares its kernels anew for each shape.

    Args:
        size: the largest output. A larger volume is cropped at random.
        degrees: the greatest turn about the last axis.
        scale: the greatest change of scale, as a fraction. The last axis, where slice steps vary, gets double.
        bend: the standard deviation of the smooth displacement, as a fraction of the volume's size.
        keys: what to move. Those that a sample lacks are passed over.
    """

    def __init__(
        self,
        size: Sequence[int],
        degrees: float = 12,
        scale: float = 0.14,
        bend: float = 0.025,
        keys: KeysCollection = ("image", "body", "label"),
    ) -> None:
        MapTransform.__init__(self, keys, allow_missing_keys=True)
        RandomizableTransform.__init__(self)
        self.size, self.degrees, self.scale, self.bend = size, degrees, scale, bend

    def __call__(self, data: Sample) -> Sample:
        tensors = {str(key): plain(data[str(key)]) for key in self.keys if key in data}
        stacked = torch.cat(list(tensors.values()))[None]
        shape = np.array(stacked.shape[2:])
        size = np.minimum(self.size, np.maximum(np.round(shape / 8).astype(int) * 8, 8))
        angle = np.radians(self.R.uniform(-self.degrees, self.degrees))
        linear = np.eye(3)
        linear[:2, :2] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
        linear[2, :2] = self.R.normal(0, 0.03, 2)
        linear *= np.exp(self.scale * (self.R.uniform(-0.7, 0.7) + self.R.uniform(-1, 1, 3) * (0.6, 0.6, 1.6)))
        slack = np.maximum(shape - size, 0) / shape + (0.06, 0.06, 0.2)
        # Where 5 × 5 × 5 control points fall, between -1 and 1, as grid_sample wants. Those of a warp that only
        # turns and scales lie on a lattice, which linear interpolation fills in exactly.
        lattice = np.stack(np.meshgrid(*(np.linspace(-half, half, 5) for half in (size - 1) / 2), indexing="ij"), -1)
        points = lattice @ linear.T * 2 / shape + self.R.uniform(-slack, slack)
        points += self.R.normal(0, 2 * self.bend, points.shape)
        coarse = torch.from_numpy(points[..., ::-1].astype(np.float32)).permute(3, 0, 1, 2)[None]
        grid = functional.interpolate(coarse, size.tolist(), mode="trilinear", align_corners=True)
        warped = functional.grid_sample(stacked, grid.permute(0, 2, 3, 4, 1), align_corners=False)[0]
        return data | dict(zip(tensors, warped.split([len(value) for value in tensors.values()]), strict=True))


class RandRemapd(RandEachd):
    """Imitate another sequence: give each brightness a new one, in no particular order.

    Each organ, as ``label`` marks it, is shifted on its own, since it may be darker or brighter than tissue that it
    matched before. So the network has to go by shape and place.
    """

    def change(self, image: torch.Tensor, data: Sample) -> torch.Tensor:
        inside, knots = image > 0, np.linspace(0, 1, 7)
        knots[1:-1] += self.R.uniform(-0.07, 0.07, 5)
        levels = self.R.uniform(0.05, 1, 7)
        if self.R.rand() < 0.6:  # as in T2 with fat suppressed: air and fat are dark, and what was dim is bright
            levels = self.R.uniform((0, 0.1, 0.3, 0.15, 0.1, 0.05, 0.03), (0.15, 1, 1, 0.6, 0.5, 0.4, 0.35))
        # Noise and the coil's field would otherwise come out as texture, the steeper the curve the more.
        smooth = blur(image, (0.5, 0.5, 0))
        remapped = torch.from_numpy(np.interp(smooth.numpy(), knots, levels)).float()
        for organ in plain(data["label"]).nan_to_num(0).split(1):
            if self.R.rand() >= 0.75:
                continue
            typical = (image * organ).sum() / organ.sum().clamp(min=1)
            level = self.R.uniform(0.12, 0.55) if self.R.rand() < 0.7 else self.R.uniform(0.1, 0.9)
            own = level + (image - typical) * self.R.uniform(-1.5, 1) * level
            remapped = torch.lerp(remapped, own, organ)
        return remapped.clamp(1e-3, 1) * inside


class RandContrastd(RandEachd):
    """Vary the coil's bias field, gamma, sharpness and noise of an image, which stays 0 outside the body.

    Args:
        prob: how often.
        strength: scales every change.
        keys: the images.
    """

    def __init__(self, prob: float, strength: float = 1.0, keys: KeysCollection = "image") -> None:
        super().__init__(prob, keys)
        self.strength = strength

    def change(self, image: torch.Tensor, data: Sample) -> torch.Tensor:
        inside = image > 0
        if self.R.rand() < 0.25:
            image = blur(image, (self.strength * self.R.uniform(0, (0.8, 0.8, 0.4))).tolist())
        field = torch.from_numpy(self.R.normal(0, self.strength * self.R.uniform(0, 0.2), (4, 4, 3))).float()
        image = image ** np.exp(self.R.normal(0, 0.22 * self.strength)) * resize(field, image.shape[1:]).exp()
        generator = torch.Generator().manual_seed(self.R.randint(2**31))
        noise = torch.randn(image.shape, generator=generator) * self.strength * self.R.uniform(0, 0.03)
        return (image + noise).clamp(0, 1) * inside
