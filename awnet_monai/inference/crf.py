"""A fully connected CRF (Krähenbühl and Koltun, 2011) for volumes, by mean-field inference in torch."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from awnet_monai.inference.separable import along_axes, blur, gaussian_matrix

__all__ = ["DenseCRF"]

_CELL = 0.8  # the bilateral grid's cells, in standard deviations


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
        appearance = _BilateralGrid(image, [self.appearance_mm / step for step in spacing], self.appearance_intensity)
        sigmas = [self.smoothness_mm / step for step in spacing]
        unary = probabilities.clamp(min=1e-5).log()
        for _ in range(self.iterations):
            # The labels' messages have a known sum, so the first label's follows from the others'.
            rest = probabilities[1:]
            messages = (self.smoothness_weight * blur(rest, sigmas)).add_(
                appearance(rest), alpha=self.appearance_weight
            )
            first = self.smoothness_weight + self.appearance_weight - messages.sum(0, keepdim=True)
            probabilities = torch.cat([first, messages]).add_(unary).softmax(0)
        return probabilities


class _BilateralGrid:
    """Weighted means over voxels that are close in space and in intensity.

    Each voxel is added to its cell in space and shared between the two nearest in intensity. The grid is blurred,
    and read back the same way. Adding and reading blur a little themselves, so the grid's own blur is that much less.
    """

    def __init__(self, image: torch.Tensor, sigmas: Sequence[float], sigma_intensity: float) -> None:
        level = (image - image.min()) / (_CELL * sigma_intensity)
        levels = int(level.max()) + 2
        self.shape, self.matrices = [levels], [gaussian_matrix(levels, math.sqrt(_CELL**-2 - 1 / 3))]
        index = level.long()
        self.upper = (level - index).flatten()
        self.lower = 1 - self.upper
        for axis, (length, sigma) in enumerate(zip(image.shape, sigmas, strict=True)):
            width = max(1, round(_CELL * sigma))
            self.shape.append(math.ceil(length / width))
            self.matrices.append(gaussian_matrix(self.shape[-1], math.sqrt(sigma**2 - (width**2 - 1) / 6) / width))
            cells = torch.arange(length, device=image.device) // width
            index = index * self.shape[-1] + cells.view(-1, *[1] * (image.ndim - 1 - axis))
        self.index, self.next_level = index.flatten(), math.prod(self.shape[1:])
        self.total = self._filter(torch.ones_like(self.upper))

    def __call__(self, values: torch.Tensor) -> torch.Tensor:
        return torch.stack([self._filter(label) / self.total for label in values.flatten(1)]).view(values.shape)

    def _filter(self, values: torch.Tensor) -> torch.Tensor:
        grid = values.new_zeros(math.prod(self.shape))
        grid.scatter_add_(0, self.index, values * self.lower)
        grid[self.next_level :].scatter_add_(0, self.index, values * self.upper)
        grid = along_axes(grid.view(self.shape), self.matrices).flatten()
        return torch.lerp(grid.gather(0, self.index), grid[self.next_level :].gather(0, self.index), self.upper)
