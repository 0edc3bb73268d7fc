"""Structural similarity, for the reconstruction loss."""

from __future__ import annotations

import torch

from awnet_monai.inference.separable import blur

__all__ = ["ssim_map"]


def ssim_map(x: torch.Tensor, y: torch.Tensor, sigma: float = 1.5) -> torch.Tensor:
    """SSIM (Eq. 4) around every voxel of two ``(B, C, *size)`` images between 0 and 1.

    The Gaussian window is applied one axis at a time and cut at the border. MONAI's ``SSIMLoss`` applies it whole,
    which is slow in 3D, and refuses a volume thinner than the window.
    """
    c1, c2 = 0.01**2, 0.03**2
    mean_x, mean_y, squares, product = blur(torch.stack([x, y, x * x + y * y, x * y]), [sigma] * (x.ndim - 2))
    squared_means, covariance = mean_x**2 + mean_y**2, product - mean_x * mean_y
    return (2 * mean_x * mean_y + c1) * (2 * covariance + c2) / ((squared_means + c1) * (squares - squared_means + c2))
