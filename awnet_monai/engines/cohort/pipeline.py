"""One case, from its file to its masks, by the four parts of a config that MONAI Label also runs.

MONAI's dictionary passes between them, with these keys:

    image        the source, and then the channel-first array that the network will see
    case         its ``Case``, except under MONAI Label
    subject      the ``Photo`` or ``Scan``, as it was read
    view         how ``image`` was cut from that, for the way back
    pred         the network's probabilities; then a channel for each structure; at the end, their masks
    probability  what those masks were thresholded from, by name
    findings     confidence and doubts
"""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from monai.inferers import Inferer
from monai.transforms import Compose
from torch import nn

from awnet_monai.errors import UsageError
from awnet_monai.io.cases.case import Case
from awnet_monai.io.fingerprint import fingerprint
from awnet_monai.model.declaration import Declaration
from awnet_monai.segmentation import Findings, Segmentation

__all__ = ["Data", "Pipeline", "segmentation_of"]

Data = dict[str, Any]


class Pipeline:
    """Runs ``preprocessing``, ``network`` through ``inferer`` on ``device``, and ``postprocessing``."""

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
    def __call__(self, case: Case) -> Data:
        data = self.preprocessing({"image": case.image, "case": case})
        data["pred"] = self.inferer(torch.as_tensor(data["image"])[None].to(self.device), self.network)[0]
        result: Data = self.postprocessing(data)
        return result

    @property
    def steps(self) -> list[Any]:
        """Its transforms and its inferer, in order."""
        before = [own for step in self.preprocessing.transforms for own in getattr(step, "transforms", [step])]
        return [*before, self.inferer, *self.postprocessing.transforms]

    def fingerprint(self) -> str:
        """Changes with the weights and with any setting of any part."""
        return fingerprint(self.network.state_dict(), self.steps)


def segmentation_of(data: Data, model: Declaration) -> Segmentation:
    """The masks that ``pred`` holds at the end of a pipeline."""
    names, subject, pred = [s.name for s in model.active], data["subject"], np.asarray(data["pred"])
    if pred.shape != (len(names), *subject.shape):
        raise UsageError(
            f"postprocessing must end with a mask for each structure, of the image's size, not {pred.shape}"
        )
    is_binary = pred.dtype == np.uint8 and pred.max() <= 1
    masks = dict(zip(names, pred.view(bool) if is_binary else pred > 0.5, strict=True))
    probabilities = data.get("probability") or dict(zip(names, pred, strict=True))
    return Segmentation(masks, probabilities, subject.affine, data.get("findings", Findings()))
