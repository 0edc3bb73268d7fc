"""The 3D Attention W-Net: a U-Net that clusters a volume, and a second that rebuilds it from the clusters."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional

from awnet_monai.networks.blocks3d import AttentionGate, Pointwise, conv_module, upsample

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
        fold: the first level has one voxel for each square of so many in a slice, and the last layer unfolds it.
            With 2, outlines are twice as fine for nearly the same work.
        planar: that level works within each slice, which suits thick ones, and on a volume centred on its greys.
        features: the second U-Net also rebuilds so many features of each voxel.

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
        fold: int = 1,
        planar: bool = False,
        features: int = 0,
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
            "fold": fold,
            "planar": planar,
            "features": features,
        }
        unet = partial(_UNet, widths=widths, attention=attention, fold=fold, planar=planar)
        self.planar, self.encoder = planar, unet(in_channels, out_channels)
        self.decoder: nn.Module | None = None
        if reconstruction and features:  # these come with many clusters, too many for a 3×3×3 convolution
            self.decoder = nn.Sequential(Pointwise(out_channels, widths[0]), unet(widths[0], in_channels + features))
        elif reconstruction:
            self.decoder = unet(out_channels, in_channels)

    __jit_unused_properties__ = ("head",)

    @property
    def head(self) -> nn.Conv3d:
        """The layer that gives the logits."""
        return self.encoder.head

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.encoder((x - 0.4) * 4 if self.planar else x)

    def reconstruct(self, probabilities: torch.Tensor) -> torch.Tensor:
        """Rebuild the volume, between 0 and 1, and after it any features, from probabilities ``(B, K, X, Y, Z)``."""
        if self.decoder is None:
            raise ValueError("this network was built with reconstruction=False")
        rebuilt, channels = self.decoder(probabilities).float(), self.encoder.in_channels
        return torch.cat([rebuilt[:, :channels].sigmoid(), rebuilt[:, channels:]], 1)


class _Up(nn.Module):
    def __init__(self, width: int, below: int, attention: bool, planar: bool) -> None:
        super().__init__()
        self.narrow = Pointwise(below, width)
        self.gate = AttentionGate(width, below) if attention else None
        self.module = conv_module(2 * width, width, planar=planar)

    def forward(self, skip: torch.Tensor, pooled_skip: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
        if self.gate is not None:
            skip = self.gate(skip, pooled_skip, x)
        return self.module(torch.cat([skip, upsample(self.narrow(x), skip).to(skip.dtype)], dim=1))


class _UNet(nn.Module):
    def __init__(
        self, in_channels: int, out_channels: int, widths: Sequence[int], attention: bool, fold: int, planar: bool
    ) -> None:
        super().__init__()
        self.in_channels, self.step = in_channels, fold
        first = conv_module(in_channels, widths[0], fold, planar)
        self.down = nn.ModuleList([first, *(conv_module(*pair) for pair in pairwise(widths[:-1]))])
        self.bottom = conv_module(widths[-2], widths[-1])
        levels = reversed(list(enumerate(pairwise(widths))))
        self.up = nn.ModuleList(_Up(width, below, attention, planar and at == 0) for at, (width, below) in levels)
        self.head = Pointwise(widths[0], out_channels * fold**2)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if self.step == 1:
            return self._levels(x)
        width, height, step = x.shape[2], x.shape[3], self.step
        folded = self._levels(
            functional.pad(x, [0, 0, 0, (step - height % step) % step, 0, (step - width % step) % step])
        )
        squares = folded.unflatten(1, (-1, step, step)).permute(0, 1, 4, 2, 5, 3, 6)
        return squares.flatten(4, 5).flatten(2, 3)[:, :, :width, :height]

    def _levels(self, x: torch.Tensor) -> torch.Tensor:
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
