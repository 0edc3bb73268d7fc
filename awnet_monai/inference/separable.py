"""Resizing and blurring as one small matrix per axis: exact, differentiable, and the same on any device."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache

import torch

from awnet_monai.inference.morphology import bounding_box

__all__ = ["along_axes", "blur", "gaussian_matrix", "resize", "resize_part"]


def along_axes(tensor: torch.Tensor, matrices: Sequence[torch.Tensor | None]) -> torch.Tensor:
    """Apply an ``(out, in)`` matrix, or with None nothing, along each of the last axes."""
    steps = [(axis, matrix) for axis, matrix in enumerate(matrices, tensor.ndim - len(matrices)) if matrix is not None]
    # Shrinking first and growing last keeps the intermediate tensors small.
    for axis, matrix in sorted(steps, key=lambda step: step[1].shape[0] / step[1].shape[1]):
        before, after = tensor.shape[:axis], tensor.shape[axis + 1 :]
        if after:
            product = matrix.to(tensor) @ tensor.reshape(math.prod(before), -1, math.prod(after))
        else:
            product = tensor @ matrix.to(tensor).T
        tensor = product.view(*before, -1, *after)
    return tensor


def gaussian_matrix(length: int, sigma: float) -> torch.Tensor:
    """``exp(-(i - j)² / 2σ²)``, not normalised, with its far tails zero so that no denormal number arises."""
    distance = (torch.arange(length)[:, None] - torch.arange(length)) / max(sigma, 1e-6)
    return torch.exp(-0.5 * distance**2) * (distance.abs() < 5)


def blur(tensor: torch.Tensor, sigmas: Sequence[float]) -> torch.Tensor:
    """The Gaussian-weighted mean around each element, along the last axes."""
    matrices = [gaussian_matrix(n, sigma) for n, sigma in zip(tensor.shape[-len(sigmas) :], sigmas, strict=True)]
    return along_axes(tensor, [matrix / matrix.sum(1, keepdim=True) for matrix in matrices])


def resize(tensor: torch.Tensor, size: Sequence[int]) -> torch.Tensor:
    """Resample the last axes over the same extent: linearly to enlarge, and by area to shrink."""
    pairs = zip(tensor.shape[-len(size) :], size, strict=True)
    return along_axes(tensor, [None if old == new else _resize_matrix(old, new) for old, new in pairs])


def resize_part(tensor: torch.Tensor, size: Sequence[int]) -> tuple[tuple[slice, ...], torch.Tensor]:
    """Resize every axis as :func:`resize` does, but make only the box that is not 0. Returns it and its content."""
    used = bounding_box(tensor.cpu().numpy() != 0)
    matrices = [_resize_matrix(old, new)[:, own] for old, new, own in zip(tensor.shape, size, used, strict=True)]
    box = tuple(bounding_box(matrix.numpy() > 0)[0] for matrix in matrices)
    cut = zip(matrices, box, tensor.shape, size, strict=True)
    return box, along_axes(tensor[used], [None if old == new else matrix[own] for matrix, own, old, new in cut])


@lru_cache(maxsize=16)
def _resize_matrix(old: int, new: int) -> torch.Tensor:
    scale = old / new
    distance = ((torch.arange(new, dtype=torch.float64)[:, None] + 0.5) * scale - (torch.arange(old) + 0.5)).abs()
    overlap = ((max(scale, 1) + 1) / 2 - distance).clamp(0, 1)
    return overlap / overlap.sum(1, keepdim=True)
