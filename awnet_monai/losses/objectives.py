"""What a training step minimises: each objective maps ``(network, batch)`` to one number."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import torch
from torch import nn

from awnet_monai.inference.crf import DenseCRF
from awnet_monai.losses.ncut import SoftNCutLoss
from awnet_monai.losses.ssim import ssim_map
from awnet_monai.model.declaration import Declaration
from awnet_monai.networks.wnet3d import AttentionWNet3D

__all__ = ["SupervisedObjective", "WNetObjective"]

_NEVER = -1e4  # a logit whose probability is exactly 0


class SupervisedObjective:
    """Apply ``loss`` to the network's logits and the batch's ``label``, wherever that is known.

    ``label`` has a channel for each structure: the share of each pixel that is that structure, or NaN where that
    is not known. ``loss`` always gets logits for a softmax, and shares that sum to 1, with the background first.
    Under softmax, a structure joins the background where it is unknown. Under sigmoid,
    each channel is a problem of two classes, and an unknown pixel is certain background.
    """

    def __init__(self, loss: Callable[[torch.Tensor, torch.Tensor], torch.Tensor], model: Declaration) -> None:
        self.loss, self.activation = loss, model.activation
        self.channels = [list(structure.channels) for structure in model.structures]

    def __call__(self, network: nn.Module, batch: Mapping[str, torch.Tensor]) -> torch.Tensor:
        logits, label = network(batch["image"]).float().contiguous(), batch["label"].contiguous()
        used = {channel for channels in self.channels for channel in channels}
        groups = [[channel for channel in range(logits.shape[1]) if channel not in used], *self.channels]
        if groups != [[channel] for channel in range(logits.shape[1])]:
            logits = torch.stack([logits[:, channels].logsumexp(1) for channels in groups], 1)
        if self.activation == "sigmoid":
            label = torch.cat([1 - label.amax(1, keepdim=True), label], 1)
            pairs = zip(logits.split(1, 1), label.split(1, 1), strict=True)
            losses = [self._loss(torch.zeros_like(logit), logit, share) for logit, share in pairs]
            return torch.stack(losses).mean()
        return self._loss(logits[:, :1], logits[:, 1:], label)

    def _loss(self, background: torch.Tensor, logits: torch.Tensor, label: torch.Tensor) -> torch.Tensor:
        if (unknown := label.isnan()).any():
            background = torch.cat([background, logits.masked_fill(~unknown, _NEVER)], 1).logsumexp(1, keepdim=True)
            logits, label = logits.masked_fill(unknown, _NEVER), label.nan_to_num(0)
        return self.loss(torch.cat([background, logits], 1), torch.cat([1 - label.sum(1, keepdim=True), label], 1))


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
