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
from awnet_monai.inference.separable import along_axes, blur, resize
from awnet_monai.inference.transforms import plain

__all__ = ["RandContrastd", "RandRemapd", "RandWarpd"]

Sample = dict[str, Any]


class RandWarpd(MapTransform, RandomizableTransform):
    """Turn, scale, shift, bend and crop a sample in one resampling, onto a grid of at most ``size``.

    Sizes are rounded to a multiple of 8, because torch prepares its kernels anew for each shape.

    Args:
        size: the largest output. A larger volume is cropped at random.
        degrees: the greatest turn about the last axis.
        scale: the greatest change of scale, as a fraction. The last axis gets double.
        bend: the standard deviation of the smooth displacement, as a fraction of the output's size.
        keys: what to move. Those that a sample lacks are passed over. Each spans the same box, on any grid.
        slice_mm: imitate slices whose step is anywhere in this range.
        whole_slices: how often slices are only picked, and not blended, so that they stay as sharp as a real scan's.
        partial: how often to keep only a slab, or a part of each slice.
    """

    def __init__(
        self,
        size: Sequence[int],
        degrees: float = 12,
        scale: float = 0.14,
        bend: float = 0.025,
        keys: KeysCollection = ("image", "body", "label"),
        slice_mm: Sequence[float] | None = None,
        whole_slices: float = 0,
        partial: float = 0,
    ) -> None:
        MapTransform.__init__(self, keys, allow_missing_keys=True)
        RandomizableTransform.__init__(self)
        self.size, self.degrees, self.scale, self.bend = size, degrees, scale, bend
        self.slice_mm, self.whole_slices, self.partial = slice_mm, whole_slices, partial

    def __call__(self, data: Sample) -> Sample:
        tensors = {str(key): plain(data[str(key)]) for key in self.keys if key in data}
        shape, steps = np.array(next(iter(tensors.values())).shape[1:]), np.ones(3)
        if self.slice_mm and self.R.rand() < 0.5:
            steps[2] = self.R.uniform(self.slice_mm[0], self.slice_mm[1]) / float(data["spacing"][2])
        size = np.minimum(self.size, shape / steps)
        if self.R.rand() < self.partial:
            axis = self.R.choice(3, p=(0.1, 0.15, 0.75))
            size[axis] *= self.R.uniform(0.25 if axis == 2 else 0.6, 0.8)
        size = np.minimum(self.size, np.maximum(np.round(size / 8).astype(int) * 8, 8))
        grid = self._grid(shape, size, steps)
        by_shape: dict[torch.Size, list[str]] = {}
        for key, tensor in tensors.items():
            by_shape.setdefault(tensor.shape[1:], []).append(key)
        for keys in by_shape.values():
            warped = functional.grid_sample(torch.cat([tensors[key] for key in keys])[None], grid, align_corners=False)
            data = data | dict(zip(keys, warped[0].split([len(tensors[key]) for key in keys]), strict=True))
        return data

    def _grid(self, shape: np.ndarray, size: np.ndarray, steps: np.ndarray) -> torch.Tensor:
        """Where each new voxel lies in the sample, between -1 and 1 and last axis first, as grid_sample wants."""
        angle = np.radians(self.R.uniform(-self.degrees, self.degrees))
        linear = np.eye(3)
        linear[:2, :2] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
        linear[2, :2] = self.R.normal(0, 0.8 * size[2] / size[0] * np.radians(self.degrees) / 2, 2)
        linear *= steps * np.exp(self.scale * (self.R.uniform(-0.7, 0.7) + self.R.uniform(-1, 1, 3) * (0.6, 0.6, 1.6)))
        share = size * steps / shape
        slack = np.maximum(1 - share, 0) + np.minimum(share, 1) * (0.06, 0.06, 0.15)
        # Control points, 5 × 5 × 5. Those of a warp that only turns and scales lie on a lattice, which linear
        # interpolation fills in exactly.
        lattice = np.stack(np.meshgrid(*(np.linspace(-half, half, 5) for half in (size - 1) / 2), indexing="ij"), -1)
        points = lattice @ linear.T * 2 / shape + self.R.uniform(-slack, slack)
        points += self.R.normal(0, 2 * self.bend, points.shape) * share
        coarse = torch.from_numpy(points[..., ::-1].astype(np.float32)).permute(3, 0, 1, 2)
        grid = along_axes(coarse, [_interpolation(5, length) for length in size])
        if self.R.rand() < self.whole_slices:
            slices = ((grid[0].mean((0, 1)) + 1) * shape[2] / 2).floor()
            grid[0] = (2 * slices + 1) / shape[2] - 1
        return grid.permute(1, 2, 3, 0)[None]


class RandRemapd(RandEachd):
    """Invent a contrast: give each brightness a new one, in no particular order, and differently from place to place.

    Each organ, as ``label`` marks it, is shifted on its own, since it may be darker or brighter than tissue that it
    matched before. So the network has to go by shape and place.
    """

    def change(self, image: torch.Tensor, data: Sample) -> torch.Tensor:
        inside, is_suppressed = image > 0, self.R.rand() < 0.6
        # Noise would otherwise come out as texture, the steeper the curve the more.
        smooth = blur(image, (0.6, 0.6, 0))
        levels = (smooth * 255).long()
        place = resize(torch.from_numpy(self.R.normal(0, 2, (6, 5, 4))).float(), image.shape[1:]).sigmoid()
        remapped = torch.lerp(self._curve(is_suppressed)[levels], self._curve(is_suppressed)[levels], place)
        for organ in plain(data["label"]).nan_to_num(0).split(1) if "label" in data else ():
            if self.R.rand() < 0.7 and (count := organ.sum()) > 0:
                level = self.R.uniform(0.1, 0.5) if self.R.rand() < 0.55 else self.R.uniform(0.1, 0.95)
                texture = (smooth - (smooth * organ).sum() / count) * self.R.uniform(-2, 1.2) * level**0.5
                remapped.lerp_(texture.add_(level), organ)
        brightest = (remapped * inside).flatten()[::37].quantile(0.995).clamp(min=0.05)
        return remapped.div_(brightest).clamp_(1e-3, 1) * inside

    def _curve(self, is_suppressed: bool) -> torch.Tensor:
        """With fat suppressed, as in most T2, air and fat are dark, and what was dim in T1 is bright."""
        knots = np.linspace(0, 1, 7)
        knots[1:-1] += self.R.uniform(-0.07, 0.07, 5)
        least, most = (0, 0.1, 0.15, 0.1, 0.1, 0.05, 0.03), (0.15, 1, 1, 0.6, 0.5, 0.4, 0.35)
        levels = self.R.uniform(least, most) if is_suppressed else self.R.uniform(0.05, 1, 7)
        return torch.from_numpy(np.interp(np.linspace(0, 1, 256), knots, levels)).float()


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
        if self.R.rand() < 0.2:
            image = blur(image, (self.strength * self.R.uniform(0, (1.2, 1.2, 0.4))).tolist())
        field = torch.from_numpy(self.R.normal(0, self.strength * self.R.uniform(0, 0.3), (4, 4, 3))).float()
        image = image ** np.exp(self.R.normal(0, 0.22 * self.strength)) * resize(field, image.shape[1:]).exp()
        generator = torch.Generator().manual_seed(self.R.randint(2**31))
        noise = torch.randn(image.shape, generator=generator) * self.strength * self.R.uniform(0, 0.04)
        return (image + noise).clamp(0, 1) * inside


def _interpolation(points: int, length: int) -> torch.Tensor:
    return (1 - (torch.linspace(0, points - 1, length)[:, None] - torch.arange(points)).abs()).clamp(min=0)
