"""The residual and attention blocks of the 2D Attention W-Net."""

from __future__ import annotations

from typing import Literal

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

__all__ = ["Attention", "AttentionBlock", "ResidualBlock", "SumBlock"]

Attention = Literal["none", "type1", "type2"]


class ResidualBlock(nn.Module):
    """Convolution, BatchNorm, ReLU, dropout, the same convolution again, plus the input, ReLU.

    Args:
        channels: features in and out.
        dropout: probability of dropping a whole feature map.
        batch_norm: normalise after the first convolution. LadderNet does not.
        share_weights: use one convolution twice, rather than two.
    """

    def __init__(self, channels: int, dropout: float, batch_norm: bool, share_weights: bool) -> None:
        super().__init__()
        self.first = nn.Conv2d(channels, channels, 3, padding=1)
        self.norm: nn.Module = nn.BatchNorm2d(channels) if batch_norm else nn.Identity()
        self.dropout = nn.Dropout2d(dropout)
        self.second = None if share_weights else nn.Conv2d(channels, channels, 3, padding=1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        inner = self.dropout(self.norm(self.first(x)).relu_())
        outer = self.first(inner) if self.second is None else self.second(inner)
        return outer.add_(x).relu_()

    def fold(self) -> None:
        """Absorb BatchNorm into a copy of the first convolution. For inference only."""
        if isinstance(self.norm, nn.BatchNorm2d):
            self.second = self.second or self.first
            self.first, self.norm = fuse_conv_bn_eval(self.first, self.norm), nn.Identity()


class SumBlock(nn.Module):
    """LadderNet's skip connection: the sum of the encoder's and the decoder's features."""

    def forward(self, skip: torch.Tensor, decoded: torch.Tensor) -> torch.Tensor:
        return skip + decoded


class AttentionBlock(nn.Module):
    """A skip connection weighted by ``p = sigmoid(psi(ReLU(W1 skip + W2 decoded)))`` (Eq. 2).

    Args:
        channels: features of both inputs.
        gate_skip: return ``skip * p + decoded`` (Type 2, Eq. 3) rather than ``decoded * p`` (Type 1).
    """

    def __init__(self, channels: int, gate_skip: bool = True) -> None:
        super().__init__()
        self.gate_skip = gate_skip
        self.from_skip = _projection(channels, channels)
        self.from_decoded = _projection(channels, channels)
        self.psi = _projection(channels, 1)

    def forward(self, skip: torch.Tensor, decoded: torch.Tensor) -> torch.Tensor:
        p = self.psi(self.from_skip(skip).add_(self.from_decoded(decoded)).relu_()).sigmoid_()
        return decoded.addcmul(skip, p) if self.gate_skip else decoded * p

    def fold(self) -> None:
        """Absorb each BatchNorm into its convolution, and give ``p`` a copy for each channel. For inference only."""
        for projection in (self.from_skip, self.from_decoded, self.psi):
            convolution, norm = projection
            if isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                projection[0], projection[1] = fuse_conv_bn_eval(convolution, norm), nn.Identity()
        # The copies cost the convolution nothing, and a product that broadcasts over a few channels is slow.
        channels = self.psi[0].in_channels
        for parameter in self.psi.parameters():
            parameter.data = parameter.data.repeat_interleave(channels, 0)  # type: ignore[arg-type]


def _projection(in_channels: int, out_channels: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(in_channels, out_channels, 1), nn.BatchNorm2d(out_channels))
