"""The convolutional module and the attention gate of the 3D Attention W-Net."""

from __future__ import annotations

import torch
from torch import nn
from torch.nn import functional

__all__ = ["AttentionGate", "ConvLayer", "Pointwise", "conv_module", "upsample"]


def upsample(x: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
    """Trilinear interpolation of ``x`` to the size of ``like``."""
    x = x.contiguous(memory_format=torch.channels_last_3d)  # torch's convolutions lose that layout on small maps
    return functional.interpolate(x, size=like.shape[2:], mode="trilinear", align_corners=False)


class Pointwise(nn.Conv3d):
    """A 1×1×1 convolution as a matrix product. It stays channels-last, where torch's own goes to and fro."""

    def __init__(self, in_channels: int, out_channels: int, bias: bool = True) -> None:
        super().__init__(in_channels, out_channels, 1, bias=bias)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return functional.linear(x.permute(0, 2, 3, 4, 1), self.weight.flatten(1), self.bias).permute(0, 4, 1, 2, 3)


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
        # Unlike the module, the function accepts a map that pooling has brought down to one voxel.
        return torch.group_norm(self.activation(self.conv(x)), self.norm.num_groups, self.norm.weight, self.norm.bias)

    @torch.jit.unused
    def _forward_in_training(self, x: torch.Tensor) -> torch.Tensor:
        if self.conv.kernel_size[2] == 1:  # as a batch of slices, the backward pass is faster
            slices = x.permute(0, 4, 2, 3, 1).flatten(0, 1).contiguous().movedim(-1, 1)
            slices = functional.conv2d(slices, self.conv.weight[..., 0], self.conv.bias, self.conv.stride[:2], 1)
            x = slices.unflatten(0, (len(x), -1)).movedim(1, -1)
        elif min(x.shape[2:]) <= 2:  # the bfloat16 weight gradient is garbage on a map two voxels deep
            with torch.autocast(x.device.type, enabled=False):
                x = self.conv(x.to(self.conv.weight.dtype))
        else:
            x = self.conv(x)
        # The two modules' backward passes are very slow channels-last. On a table with a row for each voxel, and a
        # column for each sample's channel, batch normalisation is the same as theirs and many times faster.
        voxels = x.movedim(1, -1)
        table = voxels.flatten(1, 3).transpose(0, 1).flatten(1).contiguous()
        table = torch.lerp(table.relu(), table, self.activation.weight.to(table.dtype))
        scale, shift = self.norm.weight.repeat(len(x)), self.norm.bias.repeat(len(x))
        table = torch.batch_norm(table, scale, shift, None, None, True, 0, self.norm.eps, False)
        return table.unflatten(1, x.shape[:2]).transpose(0, 1).flatten().view(voxels.shape).movedim(-1, 1)


def conv_module(in_channels: int, out_channels: int, fold: int = 1, planar: bool = False) -> nn.Sequential:
    """One of the paper's 18 modules."""
    return nn.Sequential(
        ConvLayer(in_channels, out_channels, fold, planar), ConvLayer(out_channels, out_channels, 1, planar)
    )


class AttentionGate(nn.Module):
    """Oktay et al.'s gate, ``skip * sigmoid(psi(ReLU(Wx skip + Wg gating)))``, decided on the coarser grid."""

    def __init__(self, skip_channels: int, gating_channels: int) -> None:
        super().__init__()
        self.from_skip = Pointwise(skip_channels, skip_channels, bias=False)
        self.from_gating = Pointwise(gating_channels, skip_channels)
        self.psi = Pointwise(skip_channels, 1)

    def forward(self, skip: torch.Tensor, pooled_skip: torch.Tensor, gating: torch.Tensor) -> torch.Tensor:
        attention = self.psi((self.from_skip(pooled_skip) + self.from_gating(gating)).relu()).sigmoid()
        return skip * upsample(attention, skip).to(skip.dtype)
