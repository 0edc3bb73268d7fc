"""The soft normalised-cut loss, exact, in memory proportional to voxels × clusters."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import nn
from torch.nn import functional

__all__ = ["SoftNCutLoss"]

# Below e^-60 a weight is nothing, and its products would be denormal numbers, which are very slow.
_LEAST_EXPONENT = -60.0
# Values per pass over the neighbours: on a CPU, few enough to stay in cache.
_CHUNK = {"cpu": 2**19}


class SoftNCutLoss(nn.Module):
    """``K - Σ_k (p_kᵀ W p_k) / (p_kᵀ W 1)`` (Eq. 3), averaged over the batch, for 2D or 3D images.

    ``W[u, v] = exp(-|F_u - F_v|² / σ_I²) · exp(-|X_u - X_v|² / σ_X²)`` where ``|X_u - X_v| < radius``, and
    otherwise 0 (Eq. 1). ``W`` is symmetric, so the gradient of ``pᵀWp`` is ``2Wp``: ``Wp`` is computed once,
    outside autograd, and ``W`` is never stored. No gradient reaches the image. An empty cluster costs 1.

    Args:
        radius: the reach of a voxel's neighbourhood, in the units of ``spacing``.
        sigma_intensity: σ_I, in the image's units.
        sigma_spatial: σ_X, in the units of ``spacing``.
        spacing: the voxel's size along each axis. By default distances are in voxels.
    """

    def __init__(
        self,
        radius: float = 4,
        sigma_intensity: float = 0.05,
        sigma_spatial: float = 4,
        spacing: Sequence[float] | None = None,
    ) -> None:
        super().__init__()
        for name, value in (("radius", radius), ("sigma_intensity", sigma_intensity), ("sigma_spatial", sigma_spatial)):
            if not value > 0:
                raise ValueError(f"{name} must be positive, not {value}")
        self.radius, self.sigma_intensity, self.sigma_spatial = radius, sigma_intensity, sigma_spatial
        self.spacing = spacing

    def forward(
        self, probabilities: torch.Tensor, image: torch.Tensor, mask: torch.Tensor | None = None
    ) -> torch.Tensor:
        """Return the loss.

        Args:
            probabilities: ``(B, K, *size)``, summing to 1 over K.
            image: ``(B, C, *size)``.
            mask: ``(B, 1, *size)``. Voxels where it is 0 are left out of the graph.
        """
        for name, other in (("image", image), ("mask", mask)):
            if other is not None and (len(other), *other.shape[2:]) != (len(probabilities), *probabilities.shape[2:]):
                raise ValueError(f"{name} is {tuple(other.shape)}, but probabilities are {tuple(probabilities.shape)}")
        p = probabilities.as_subclass(torch.Tensor).to(torch.promote_types(probabilities.dtype, torch.float32))
        p = p.contiguous()
        nodes = torch.ones_like(p[:, :1]) if mask is None else mask.as_subclass(torch.Tensor).ne(0).to(p.dtype)
        p = p if mask is None else p * nodes
        with torch.no_grad():
            product = self._multiply(p, nodes, image.as_subclass(torch.Tensor).to(p.dtype))
        return (p.shape[1] - _NormalisedAssociation.apply(p, product).sum(1)).mean()

    def _multiply(self, p: torch.Tensor, nodes: torch.Tensor, image: torch.Tensor) -> torch.Tensor:
        """``W @ [p, nodes]``. On a padded, flattened grid each neighbour is one shift, and serves both of its ends."""
        size = p.shape[2:]
        spacing = [1.0] * len(size) if self.spacing is None else self.spacing
        if len(spacing) != len(size):
            raise ValueError(f"spacing has {len(spacing)} values, but the image has {len(size)} axes")
        reach = [min(math.ceil(self.radius / step) - 1, length - 1) for step, length in zip(spacing, size, strict=True)]
        padding = [side for extra in reversed(reach[1:]) for side in (0, extra)]
        padded = functional.pad(p, [*padding, 0, 0, 0, 1]).contiguous()
        padded[:, -1:] = functional.pad(nodes, padding)
        source, features = padded.flatten(2), (functional.pad(image, padding) / self.sigma_intensity).flatten(2)
        shifts = []
        for offset in itertools.product(*(range(-extra, extra + 1) for extra in reach)):
            distance = math.hypot(*(steps * step for steps, step in zip(offset, spacing, strict=True)))
            shift = sum(steps * stride for steps, stride in zip(offset, _strides(padded.shape[2:]), strict=True))
            if offset > (0,) * len(size) and distance < self.radius:
                shifts.append((shift, -((distance / self.sigma_spatial) ** 2)))
        product, length = source.clone(), source.shape[2]
        chunk = max(1024, _CHUNK.get(source.device.type, source.numel()) // (source.shape[0] * source.shape[1]))
        for start, (shift, closeness) in itertools.product(range(0, length, chunk), shifts):
            stop = max(start, min(start + chunk, length - shift))
            near, far = (..., slice(start, stop)), (..., slice(start + shift, stop + shift))
            exponent = (features[near] - features[far]).square_()
            exponent = exponent.sum(1, keepdim=True) if exponent.shape[1] > 1 else exponent
            weight = exponent.neg_().add_(closeness).clamp_(min=_LEAST_EXPONENT).exp_()
            product[near].addcmul_(weight, source[far])
            product[far].addcmul_(weight, source[near])
        return product.view_as(padded)[(slice(None), slice(None), *(slice(length) for length in size))]


class _NormalisedAssociation(torch.autograd.Function):
    """``pᵀWp / pᵀW1`` for each cluster, given ``[Wp, W1]``, which it overwrites with the gradient."""

    @staticmethod
    def forward(context: Any, p: torch.Tensor, product: torch.Tensor) -> torch.Tensor:
        axes, degree, ratios = tuple(range(1, p.ndim - 1)), product[:, -1], []
        for cluster, neighbours in zip(p.unbind(1), product.unbind(1), strict=False):
            volume = (cluster * degree).sum(axes, keepdim=True).clamp_(min=1e-8)
            ratios.append((cluster * neighbours).sum(axes, keepdim=True) / volume)
            neighbours.mul_(2).addcmul_(ratios[-1], degree, value=-1).div_(volume)
        context.save_for_backward(product[:, :-1])
        return torch.stack(ratios, 1)

    @staticmethod
    def backward(context: Any, upstream: torch.Tensor) -> tuple[torch.Tensor, None]:
        return context.saved_tensors[0] * upstream, None


def _strides(size: Sequence[int]) -> list[int]:
    return [math.prod(size[axis + 1 :]) for axis in range(len(size))]
