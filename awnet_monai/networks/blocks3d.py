"""The convolutional module and the attention gate of the 3D Attention W-Net."""

from __future__ import annotations

import torch
from torch import nn
from torch.nn import functional

__all__ = ["AttentionGate", "ConvLayer", "conv_module", "upsample"]


def upsample(x: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
    """Trilinear interpolation of ``x`` to the size of ``like``."""
    x = x.contiguous(memory_format=torch.channels_last_3d)  # torch's convolutions lose that layout on small maps
    return functional.interpolate(x, size=like.shape[2:], mode="trilinear", align_corners=False)


class ConvLayer(nn.Module):
    """A 3×3×3 convolution, PReLU and instance normalisation.

    A ``planar`` one stays within each slice.
    With a ``fold`` over 1, it takes steps that long across each slice, with a kernel that is widened to match.
    It steps round two faults of torch on the CPU, each of which gives wrong gradients and no error.
    """

    def __init__(self, in_channels: int, out_channels: int, fold: int = 1, planar: bool = False) -> None:
        super().__init__()
        kernel = (fold + 2, fold + 2, 1 if planar else 3)
        self.conv = nn.Conv3d(in_channels, out_channels, kernel, (fold, fold, 1), (1, 1, kernel[2] // 2))
        self.activation = nn.PReLU()
        # One group per channel is instance normalisation. InstanceNorm3d goes wrong channels-last at batch size 1.
        self.norm = nn.GroupNorm(out_channels, out_channels)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if not torch.jit.is_scripting() and self.training:
            return self._forward_in_training(x)
        return self._normalise(self.activation(self.conv(x)))

    def _normalise(self, x: torch.Tensor) -> torch.Tensor:
        # Unlike the module, the function accepts a map that pooling has brought down to one voxel.
        return torch.group_norm(x, self.norm.num_groups, self.norm.weight, self.norm.bias)

    @torch.jit.unused
    def _forward_in_training(self, x: torch.Tensor) -> torch.Tensor:
        if min(x.shape[2:]) <= 2:  # the bfloat16 weight gradient is garbage on a map two voxels deep
            with torch.autocast(x.device.type, enabled=False):
                x = self.conv(x.to(self.conv.weight.dtype))
        else:
            x = self.conv(x)
        # Both backward passes are ten times faster channels-first, even with both copies.
        return self._normalise(self.activation(x.contiguous())).contiguous(memory_format=torch.channels_last_3d)


def conv_module(in_channels: int, out_channels: int, fold: int = 1, planar: bool = False) -> nn.Sequential:
    """One of the paper's 18 modules."""
    return nn.Sequential(
        ConvLayer(in_channels, out_channels, fold, planar), ConvLayer(out_channels, out_channels, 1, planar)
    )


class AttentionGate(nn.Module):
    """Oktay et al.'s gate, ``skip * sigmoid(psi(ReLU(Wx skip + Wg gating)))``, decided on the coarser grid."""

    def __init__(self, skip_channels: int, gating_channels: int) -> None:
        super().__init__()
        self.from_skip = nn.Conv3d(skip_channels, skip_channels, 1, bias=False)
        self.from_gating = nn.Conv3d(gating_channels, skip_channels, 1)
        self.psi = nn.Conv3d(skip_channels, 1, 1)

    def forward(self, skip: torch.Tensor, pooled_skip: torch.Tensor, gating: torch.Tensor) -> torch.Tensor:
        attention = self.psi((self.from_skip(pooled_skip) + self.from_gating(gating)).relu()).sigmoid()
        return skip * upsample(attention, skip).to(skip.dtype)
