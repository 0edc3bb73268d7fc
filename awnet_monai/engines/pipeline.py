"""One case, from its files to its mask."""

from __future__ import annotations

from typing import Any

import torch
from monai.inferers import Inferer
from monai.transforms import Compose
from torch import nn

from awnet_monai.io.fingerprint import fingerprint

__all__ = ["Pipeline"]


class Pipeline:
    """The four parts that MONAI Label also runs, in the same order."""

    def __init__(
        self,
        preprocessing: Compose,
        network: nn.Module,
        inferer: Inferer,
        postprocessing: Compose,
        device: torch.device,
    ) -> None:
        self.preprocessing, self.inferer, self.postprocessing = preprocessing, inferer, postprocessing
        self.network, self.device = network.to(device).eval(), device

    @torch.no_grad()
    def __call__(self, case: dict[str, Any]) -> dict[str, Any]:
        data = self.preprocessing(case)
        data["pred"] = self.inferer(data["image"][None].to(self.device), self.network)[0]
        result: dict[str, Any] = self.postprocessing(data)
        return result

    def fingerprint(self) -> str:
        """Changes with the weights and with any setting of any part."""
        parts = (*self.preprocessing.transforms, self.inferer, *self.postprocessing.transforms)
        return fingerprint(self.network.state_dict(), parts)
