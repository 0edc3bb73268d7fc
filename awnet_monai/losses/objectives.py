"""What a training step minimises: each objective maps ``(network, batch)`` to one number."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional

from awnet_monai.inference.crf import DenseCRF
from awnet_monai.losses.ncut import SoftNCutLoss
from awnet_monai.losses.ssim import ssim_map
from awnet_monai.model.declaration import Declaration
from awnet_monai.model.weights import load_network
from awnet_monai.networks.wnet3d import AttentionWNet3D

__all__ = ["SupervisedObjective", "WNetObjective", "among_classes"]

_NEVER = -1e4  # a logit whose probability is exactly 0
_LEAST_COVER = 0.15  # a thin vessel fills little of a pixel at working scale


def among_classes(label: torch.Tensor, axis: int) -> torch.Tensor:
    """For classes ``within`` a structure: each one's share of what the pixel holds of any, and unknown elsewhere."""
    cover = label.nan_to_num(0).amax(axis, keepdim=True)
    return (label / cover).masked_fill(cover < _LEAST_COVER, torch.nan)


class SupervisedObjective:
    """Apply ``loss`` to the network's logits and the batch's ``label``, wherever that is known.

    ``label`` has a channel for each structure: the share of each pixel that is that structure, or NaN where that
    is not known. ``loss`` always gets logits for a softmax, and shares that sum to 1, with the background first.
    Under softmax, a structure joins the background where it is unknown. Under sigmoid,
    each channel is a problem of two classes, and an unknown pixel is certain background. Classes ``within`` a
    structure are learnt only on it.

    A fine-tuning would so forget a structure that its labels lack. Those that are ``kept`` are therefore held, where
    they are unknown, to what the starting ``weights`` make of the batch.
    """

    def __init__(
        self,
        loss: Callable[[torch.Tensor, torch.Tensor], torch.Tensor],
        model: Declaration,
        weights: Path | None = None,
        kept: Sequence[str] = (),
    ) -> None:
        self.loss, self.activation, self.kept = loss, model.activation, kept
        self._weights, self.are_classes = weights, bool(model.main.within)
        self._start: nn.Module | None = None
        self._is_kept = [name in kept and len(model.names) > 1 for name in model.names]
        self.channels = [list(structure.channels) for structure in model.structures]

    def __call__(self, network: nn.Module, batch: Mapping[str, torch.Tensor]) -> torch.Tensor:
        logits, label = network(batch["image"]).float().contiguous(), batch["label"].contiguous()
        if any(self._is_kept) and not self.are_classes and label.isnan().any():
            label = self._completed(label, batch["image"], type(network))
        used = {channel for channels in self.channels for channel in channels}
        groups = [[channel for channel in range(logits.shape[1]) if channel not in used], *self.channels]
        if groups != [[channel] for channel in range(logits.shape[1])]:
            logits = torch.stack([logits[:, channels].logsumexp(1) for channels in groups], 1)
        if self.activation == "sigmoid":
            background = 1 - label.amax(1, keepdim=True)
            label = torch.cat([background, among_classes(label, 1) if self.are_classes else label], 1)
            pairs = zip(logits.split(1, 1), label.split(1, 1), strict=True)
            losses = [self._loss(torch.zeros_like(logit), logit, share) for logit, share in pairs]
            return torch.stack(losses).mean()
        return self._loss(logits[:, :1], logits[:, 1:], label)

    @torch.no_grad()
    def _completed(self, label: torch.Tensor, image: torch.Tensor, kind: type[nn.Module]) -> torch.Tensor:
        assert self._weights
        self._start = self._start or load_network(kind, self._weights).to(image.device)
        logits, label = self._start(image).float(), label.clone()
        is_shared = self.activation == "softmax"
        own = logits.softmax(1) * (1 - label.nansum(1, keepdim=True)) if is_shared else logits.sigmoid()
        for at in itertools.compress(itertools.count(), self._is_kept):
            label[:, at] = label[:, at].where(~label[:, at].isnan(), own[:, self.channels[at]].sum(1))
        return label

    def _loss(self, background: torch.Tensor, logits: torch.Tensor, label: torch.Tensor) -> torch.Tensor:
        if (unknown := label.isnan()).any():
            background = torch.cat([background, logits.masked_fill(~unknown, _NEVER)], 1).logsumexp(1, keepdim=True)
            logits, label = logits.masked_fill(unknown, _NEVER), label.nan_to_num(0)
        return self.loss(torch.cat([background, logits], 1), torch.cat([1 - label.sum(1, keepdim=True), label], 1))


class WNetObjective:
    """``ncut_weight · N-cut + (1 - SSIM)``, with no labels. Every term counts only the voxels of the batch's ``body``.

    N-cut does not depend on the second U-Net, so the sum trains each U-Net as the paper says.
    With a ``crf``, N-cut judges the refined clusters.

    A batch with ``features`` adds two terms of ours: the squared error of the second U-Net's copy of them, and the
    cross-entropy of the first U-Net's clusters against each voxel's nearest of the ``centres``.
    """

    def __init__(self, ncut: SoftNCutLoss, ncut_weight: float = 1.0, crf: DenseCRF | None = None) -> None:
        self.ncut, self.ncut_weight, self.crf = ncut, ncut_weight, crf
        self.centres: torch.Tensor | None = None

    def __call__(self, network: AttentionWNet3D, batch: Mapping[str, torch.Tensor]) -> torch.Tensor:
        image, body, features = batch["image"], batch["body"], batch.get("features")
        probabilities = network(image).movedim(1, -1).float().softmax(-1).movedim(-1, 1)  # fastest channels-last
        rebuilt = None if network.decoder is None else network.reconstruct(probabilities)
        with torch.autocast(image.device.type, enabled=False):
            errors, channels = torch.zeros_like(body), image.shape[1]
            if rebuilt is not None:
                errors = errors + 1 - ssim_map(rebuilt[:, :channels] * body, image)
            if rebuilt is not None and features is not None:
                errors = errors + (rebuilt[:, channels:] - features).square().sum(1, keepdim=True)
            if self.centres is not None and features is not None:
                centres = self.centres.to(image.device)
                closeness = functional.linear(features.movedim(1, -1), centres, -centres.square().sum(1) / 2)
                errors = errors - (probabilities.gather(1, closeness.max(-1).indices[:, None]) + 1e-12).log()
            loss = (errors * body).sum() / body.sum().clamp(min=1)
            if self.crf is not None:
                spacing = self.ncut.spacing or (1, 1, 1)
                pairs = zip(probabilities, image[:, 0], strict=True)
                probabilities = torch.stack([self.crf(clusters, scan, spacing) for clusters, scan in pairs])
            return loss + self.ncut_weight * self.ncut(probabilities, image, body) if self.ncut_weight else loss
