"""The 3D Attention W-Net: a U-Net that clusters a volume, and a second that rebuilds it from the clusters."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional

from awnet_monai.networks.blocks3d import AttentionGate, conv_module, upsample

__all__ = ["AttentionWNet3D"]


class AttentionWNet3D(nn.Module):
    """The network of "Upgraded W-Net with Attention Gates and its Application in Unsupervised 3D Liver Segmentation".

    With no arguments it is the paper's. ``forward`` runs only the first U-Net, which is all that inference needs.
    Training also passes its softmax to :meth:`reconstruct`.

    Args:
        in_channels: channels of the volume.
        out_channels: the number of clusters, K.
        widths: features at each level, from full resolution to the bottom.
        attention: gate the skip connections.
        reconstruction: build the second U-Net. Training on masks has no use for it.

    Shape:
        ``(B, in_channels, X, Y, Z)`` to logits ``(B, out_channels, X, Y, Z)``, for any size.
    """

    def __init__(
        self,
        in_channels: int = 1,
        out_channels: int = 15,
        widths: Sequence[int] = (64, 128, 256, 512, 1024),
        attention: bool = True,
        reconstruction: bool = True,
    ) -> None:
        super().__init__()
        if len(widths) < 2:
            raise ValueError(f"widths must give at least two levels, not {widths!r}")
        self.arguments = {
            "in_channels": in_channels,
            "out_channels": out_channels,
            "widths": list(widths),
            "attention": attention,
            "reconstruction": reconstruction,
        }
        self.encoder = _UNet(in_channels, out_channels, widths, attention)
        self.decoder = _UNet(out_channels, in_channels, widths, attention) if reconstruction else None

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.encoder(x)

    def reconstruct(self, probabilities: torch.Tensor) -> torch.Tensor:
        """Rebuild the volume, between 0 and 1, from cluster probabilities ``(B, K, X, Y, Z)``."""
        if self.decoder is None:
            raise ValueError("this network was built with reconstruction=False")
        return self.decoder(probabilities).float().sigmoid()


class _Up(nn.Module):
    def __init__(self, width: int, below: int, attention: bool) -> None:
        super().__init__()
        self.narrow = nn.Conv3d(below, width, 1)
        self.gate = AttentionGate(width, below) if attention else None
        self.module = conv_module(2 * width, width)

    def forward(self, skip: torch.Tensor, pooled_skip: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
        if self.gate is not None:
            skip = self.gate(skip, pooled_skip, x)
        return self.module(torch.cat([skip, upsample(self.narrow(x), skip).to(skip.dtype)], dim=1))


class _UNet(nn.Module):
    def __init__(self, in_channels: int, out_channels: int, widths: Sequence[int], attention: bool) -> None:
        super().__init__()
        self.down = nn.ModuleList(conv_module(*pair) for pair in pairwise([in_channels, *widths[:-1]]))
        self.bottom = conv_module(widths[-2], widths[-1])
        self.up = nn.ModuleList(_Up(width, below, attention) for width, below in reversed(list(pairwise(widths))))
        self.head = nn.Conv3d(widths[0], out_channels, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        skips: list[tuple[torch.Tensor, torch.Tensor]] = []
        for down in self.down:
            skip = down(x)
            x = functional.max_pool3d(skip, 2, ceil_mode=True).to(skip.dtype)
            skips.append((skip, x))
        x = self.bottom(x)
        for up in self.up:
            skip, pooled_skip = skips.pop()
            x = up(skip, pooled_skip, x)
        return self.head(x)
