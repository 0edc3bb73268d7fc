"""The 2D Attention W-Net: two chained U-Nets with attention on their skip connections."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import get_args

import torch
from torch import nn

from awnet_monai.networks.blocks2d import Attention, AttentionBlock, ResidualBlock, SumBlock

__all__ = ["AttentionWNet2D"]

_SPREAD = 8  # features for each of the image's pixels, in a halved network


class AttentionWNet2D(nn.Module):
    """The network of "Attention W-Net: Improved Skip Connections for Better Representations".

    With no arguments it is the paper's, with 1,419,636 parameters.
    ``AttentionWNet2D(batch_norm=False, attention="none")`` is LadderNet.

    Args:
        in_channels: channels of the image.
        out_channels: classes, the background included.
        widths: features at each level, from the finest to the bottom.
        dropout: probability of dropping a feature map inside a residual block.
        batch_norm: use BatchNorm in the residual blocks.
        share_weights: use one convolution twice in each residual block.
        attention: ``"type2"`` (the paper's), ``"type1"`` or ``"none"``.
        halved: both U-Nets work on a grid half as fine as the image's. A strided stem packs each neighbourhood
            into features, and a transposed convolution spreads them out again.

    Shape:
        ``(B, in_channels, H, W)`` to logits ``(B, out_channels, H, W)``, for any ``H`` and ``W``.
    """

    def __init__(
        self,
        in_channels: int = 1,
        out_channels: int = 2,
        widths: Sequence[int] = (10, 20, 40, 80, 160),
        dropout: float = 0.25,
        batch_norm: bool = True,
        share_weights: bool = True,
        attention: Attention = "type2",
        halved: bool = False,
    ) -> None:
        super().__init__()
        if attention not in get_args(Attention):
            raise ValueError(f"attention must be one of {get_args(Attention)}, not {attention!r}")
        if len(widths) < 2:
            raise ValueError(f"widths must give at least two levels, not {widths!r}")
        self.arguments = {
            "in_channels": in_channels,
            "out_channels": out_channels,
            "widths": list(widths),
            "dropout": dropout,
            "batch_norm": batch_norm,
            "share_weights": share_weights,
            "attention": attention,
            "halved": halved,
        }
        block = partial(ResidualBlock, dropout=dropout, batch_norm=batch_norm, share_weights=share_weights)
        self.stem = nn.Conv2d(in_channels, widths[0], 5, 2, 2) if halved else nn.Conv2d(in_channels, widths[0], 3, 1, 1)
        self.first = _UNet(widths, block, attention)
        self.bridge = block(widths[0])
        self.second = _UNet(widths, block, attention)
        self.spread = nn.ConvTranspose2d(widths[0], _SPREAD, 4, stride=2, padding=1) if halved else None
        self.head = nn.Conv2d(_SPREAD if halved else widths[0], out_channels, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        decoded = self.first(self.stem(x).relu_(), None)
        features = self.second(self.bridge(decoded[0]), decoded)[0]
        if self.spread is not None:
            features = self.spread(features).relu_()
        return self.head(features)[:, :, : x.shape[2], : x.shape[3]]


class _Down(nn.Module):
    def __init__(self, width: int, below: int, block: nn.Module) -> None:
        super().__init__()
        self.block = block
        self.shrink = nn.Conv2d(width, below, 3, stride=2, padding=1)

    def forward(self, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        skip = self.block(x)
        return skip, self.shrink(skip).relu_()


class _Up(nn.Module):
    def __init__(self, width: int, below: int, block: nn.Module, attention: Attention) -> None:
        super().__init__()
        self.grow = nn.ConvTranspose2d(below, width, 3, stride=2, padding=1, output_padding=1)
        self.merge = SumBlock() if attention == "none" else AttentionBlock(width, gate_skip=attention == "type2")
        self.block = block

    def forward(self, skip: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
        # An odd size was rounded up on the way down, so it comes back one too large.
        grown = self.grow(x)[:, :, : skip.shape[2], : skip.shape[3]]
        return self.block(self.merge(skip, grown))


class _UNet(nn.Module):
    """Returns its decoder's features at each level, finest first, for the next U-Net to add to its encoder's."""

    def __init__(self, widths: Sequence[int], block: Callable[[int], nn.Module], attention: Attention) -> None:
        super().__init__()
        levels = list(pairwise(widths))
        self.down = nn.ModuleList(_Down(width, below, block(width)) for width, below in levels)
        self.bottom = block(widths[-1])
        self.up = nn.ModuleList(_Up(width, below, block(width), attention) for width, below in reversed(levels))

    def forward(self, x: torch.Tensor, previous: list[torch.Tensor] | None) -> list[torch.Tensor]:
        skips: list[torch.Tensor] = []
        for level, down in enumerate(self.down):
            skip, x = down(x if previous is None else x + previous[level])
            skips.append(skip)
        x = self.bottom(x)
        decoded: list[torch.Tensor] = []
        for up in self.up:
            x = up(skips.pop(), x)
            decoded.insert(0, x)
        return decoded
