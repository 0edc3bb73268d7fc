"""A fully connected CRF (Krähenbühl and Koltun, 2011) for volumes, by mean-field inference in torch."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch.nn import functional

from awnet_monai.inference.separable import gaussian_matrix

__all__ = ["DenseCRF"]

_CELL = 0.8  # the bilateral grid's cells, in standard deviations
_TAIL = 4.5  # where a Gaussian is cut off, likewise
_LANES = 16  # labels are padded to fill whole vector registers


@dataclass(frozen=True)
class DenseCRF:
    """Potts model with a smoothness kernel and an appearance kernel, each normalised to sum to 1 at every voxel.

    Each iteration sets ``Q = softmax(log P + smoothness_weight · G Q + appearance_weight · B Q)``. ``G`` is a
    Gaussian in space and is exact. ``B`` is a Gaussian in space and intensity, computed on a bilateral grid.
    The result is differentiable in ``P``.

    Args:
        iterations: mean-field updates.
        smoothness_weight: strength of ``G``.
        smoothness_mm: its standard deviation.
        appearance_weight: strength of ``B``.
        appearance_mm: its standard deviation in space.
        appearance_intensity: its standard deviation in intensity, for an image between 0 and 1.
    """

    iterations: int = 5
    smoothness_weight: float = 3.0
    smoothness_mm: float = 3.0
    appearance_weight: float = 5.0
    appearance_mm: float = 10.0
    appearance_intensity: float = 0.05

    def __call__(self, probabilities: torch.Tensor, image: torch.Tensor, spacing: Sequence[float]) -> torch.Tensor:
        """Refine ``probabilities`` ``(labels, X, Y, Z)`` along the edges of ``image`` ``(X, Y, Z)``."""
        image = image.to(probabilities.dtype)
        reach = [self.appearance_mm / step for step in spacing]
        appearance = _BilateralGrid(image, reach, self.appearance_intensity, self.appearance_weight)
        sigmas = [self.smoothness_mm / step for step in spacing]
        smoothness = self.smoothness_weight / _gaussian_sum(torch.ones_like(image)[..., None], sigmas)
        # Labels go last, so that a voxel's values move together. Of two, the first follows from the second.
        labels, q = len(probabilities), probabilities.movedim(0, -1)
        is_pair = labels == 2
        q = q if is_pair else functional.pad(q, (0, -labels % _LANES)).contiguous()
        unary = q.clamp(min=1e-5).log_()
        unary[..., labels:] = -math.inf
        if is_pair:  # half the log-odds, less half of what the two labels' messages add up to
            q, unary = q[..., 1:].contiguous(), (unary.diff() - self.smoothness_weight - self.appearance_weight) / 2
        for _ in range(self.iterations):
            energy = appearance(q).add_(unary).addcmul_(_gaussian_sum(q, sigmas), smoothness)
            q = (2 * energy).sigmoid() if is_pair else energy.softmax(-1)
        return (torch.cat([1 - q, q], -1) if is_pair else q[..., :labels]).movedim(-1, 0)


def _gaussian_sum(values: torch.Tensor, sigmas: Sequence[float]) -> torch.Tensor:
    """Filter all but the last axis with a Gaussian that is not normalised, by channels-last convolutions."""
    shape = values.shape
    if shape[-1] == 1:  # one channel would waste the vector registers, so the axis before it stands in
        filtered = values[..., 0] @ gaussian_matrix(shape[-2], sigmas[-1]).to(values)
        return _gaussian_sum(filtered, sigmas[:-1])[..., None] if len(sigmas) > 1 else filtered[..., None]
    for axis, sigma in enumerate(sigmas):
        radius = min(int(_TAIL * sigma), shape[axis] - 1)
        taps = torch.exp(-0.5 * (torch.arange(-radius, radius + 1) / sigma) ** 2).to(values).repeat(shape[-1], 1, 1, 1)
        if axis == len(sigmas) - 1:
            planes, padding = values.reshape(1, -1, *shape[-2:]), (0, radius)
        else:
            planes, padding = values.reshape(math.prod(shape[:axis]), shape[axis], -1, shape[-1]), (radius, 0)
            taps = taps.mT
        values = functional.conv2d(planes.movedim(3, 1), taps, padding=padding, groups=shape[-1]).movedim(1, 3)
    return values.reshape(shape)


class _BilateralGrid:
    """``weight`` times the mean of ``(X, Y, Z, labels)`` over the voxels that are close in space and in intensity.

    Each voxel is added to its cell in space and shared between the two nearest in intensity. The grid is blurred,
    and read back the same way. Adding and reading blur a little themselves, so the grid's own blur is that much less.
    Both are products with a sparse matrix, which ``embedding_bag`` computes.
    """

    def __init__(self, image: torch.Tensor, sigmas: Sequence[float], sigma_intensity: float, weight: float) -> None:
        self.shape, self.sigmas = [], []
        cell = torch.zeros((), dtype=torch.int32, device=image.device)
        for length, sigma in zip(image.shape, sigmas, strict=True):
            width = max(1, round(_CELL * sigma))
            self.shape.append(math.ceil(length / width))
            self.sigmas.append(math.sqrt(sigma**2 - (width**2 - 1) / 6) / width)
            cell = cell[..., None] * self.shape[-1] + torch.arange(length).to(cell) // width
        level = (image - image.min()) / (_CELL * sigma_intensity)
        self.shape.append(int(level.max()) + 2)
        self.sigmas.append(math.sqrt(_CELL**-2 - 1 / 3))
        lower, share = (cell * self.shape[-1] + level.int()).flatten(), level.frac().flatten()
        self.cells, self.shares = torch.stack([lower, lower + 1], 1), torch.stack([1 - share, share], 1)
        order = self.cells.flatten().argsort(stable=True)
        counts = torch.bincount(self.cells.flatten(), minlength=math.prod(self.shape))
        self.voxels, self.starts = (order >> 1).int(), (counts.cumsum(0) - counts).int()
        self.voxel_shares = self.shares.flatten()[order]
        self.shares = self.shares * (weight / self(torch.ones_like(share)[:, None]))

    def __call__(self, values: torch.Tensor) -> torch.Tensor:
        rows = values.reshape(-1, values.shape[-1])
        grid = functional.embedding_bag(
            self.voxels, rows, self.starts, mode="sum", per_sample_weights=self.voxel_shares
        )
        grid = _gaussian_sum(grid.view(*self.shape, -1), self.sigmas).view_as(grid)
        return functional.embedding_bag(self.cells, grid, mode="sum", per_sample_weights=self.shares).view_as(values)
