"""Scoring the network on held-out cases during training."""

from __future__ import annotations

from typing import Any

import torch
from monai.engines import Evaluator
from monai.inferers import Inferer
from torch import nn

from awnet_monai.engines.samples import SampleSet

__all__ = ["Validator"]


class Validator(Evaluator):
    """Mean Dice (which is F1) of the foreground at working scale, as ``state.metrics["dice"]``."""

    def __init__(self, device: torch.device, dataset: SampleSet, network: nn.Module, inferer: Inferer) -> None:
        super().__init__(device=device, val_data_loader=[], decollate=False)
        self.dataset, self.network, self.inferer = dataset, network, inferer
        self._scores: list[float] = []

    def run(self, global_epoch: int = 1) -> None:  # type: ignore[override]
        self.data_loader, self.state.epoch_length, self._scores = range(len(self.dataset)), len(self.dataset), []
        with self.mode(self.network):
            super().run(global_epoch)
        self.state.metrics["dice"] = sum(self._scores) / len(self._scores)

    def _iteration(self, engine: Any, batchdata: Any) -> dict[str, Any]:
        case = self.dataset[batchdata]
        predicted = self.inferer(case["image"][None].to(self.state.device), self.network)[0, 1].cpu() > 0.5
        label = case["label"][0] > 0.5
        self._scores.append(float(2 * (predicted & label).sum() / (predicted.sum() + label.sum()).clamp(min=1)))
        return {}
