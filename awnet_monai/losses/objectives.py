"""What a training step minimises: each objective maps ``(network, batch)`` to one number."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import torch
from torch import nn

from awnet_monai.inference.crf import DenseCRF
from awnet_monai.losses.ncut import SoftNCutLoss
from awnet_monai.losses.ssim import ssim_map
from awnet_monai.networks.wnet3d import AttentionWNet3D

__all__ = ["SupervisedObjective", "WNetObjective"]


class SupervisedObjective:
    """Apply ``loss`` to two-class logits and to ``label``, the share of each pixel that is foreground."""

    def __init__(self, loss: Callable[[torch.Tensor, torch.Tensor], torch.Tensor]) -> None:
        self.loss = loss

    def __call__(self, network: nn.Module, batch: Mapping[str, torch.Tensor]) -> torch.Tensor:
        label = batch["label"].contiguous()
        return self.loss(network(batch["image"]).float().contiguous(), torch.cat([1 - label, label], dim=1))


class WNetObjective:
    """``ncut_weight · N-cut + (1 - SSIM)``, with no labels.

    N-cut does not depend on the second U-Net, so the sum trains each U-Net as the paper says.
    Both terms count only the voxels of the batch's ``body``. With a ``crf``, N-cut judges the refined clusters.
    """

    def __init__(self, ncut: SoftNCutLoss, ncut_weight: float = 1.0, crf: DenseCRF | None = None) -> None:
        self.ncut, self.ncut_weight, self.crf = ncut, ncut_weight, crf

    def __call__(self, network: AttentionWNet3D, batch: Mapping[str, torch.Tensor]) -> torch.Tensor:
        image, body = batch["image"], batch["body"]
        probabilities = network(image).float().softmax(1)
        rebuilt = network.reconstruct(probabilities)
        with torch.autocast(image.device.type, enabled=False):
            similarity = (ssim_map(rebuilt * body, image) * body).sum() / body.sum().clamp(min=1)
            if self.crf is not None:
                spacing = self.ncut.spacing or (1, 1, 1)
                pairs = zip(probabilities.contiguous(), image[:, 0], strict=True)
                probabilities = torch.stack([self.crf(clusters, scan, spacing) for clusters, scan in pairs])
            return self.ncut_weight * self.ncut(probabilities, image, body) + 1 - similarity
