"""One case, from its file to its masks, by the four parts of a config that MONAI Label also runs.

MONAI's dictionary passes between them, with these keys:

    image        the source, and then the channel-first array that the network will see
    case         its ``Case``, except under MONAI Label
    subject      the ``Photo`` or ``Scan``, as it was read
    view         how ``image`` was cut from that, for the way back
    pred         the network's probabilities; then a channel for each structure; at the end, their masks
    probability  what those masks were thresholded from
    findings     confidence and doubts
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from monai.inferers import Inferer
from monai.transforms import Compose, Transform
from torch import nn

from awnet_monai.errors import UsageError
from awnet_monai.io.cases.case import Case
from awnet_monai.io.fingerprint import fingerprint
from awnet_monai.model.declaration import Declaration
from awnet_monai.segmentation import Findings, Segmentation

__all__ = ["Data", "Pipeline", "Postprocessing", "segmentation_of"]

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

    def fingerprint(self) -> str:
        """Changes with the weights and with any setting of any part."""
        parts = (*self.preprocessing.transforms, self.inferer, *self.postprocessing.transforms)
        return fingerprint(self.network.state_dict(), parts)


class Postprocessing(Compose):
    """``Compose``, with one more step for MONAI Label, which reads ``transforms`` and runs them itself.

    That step turns the masks into its answer. So any transform can be listed last, and acts in both.
    """

    def __init__(self, transforms: Sequence[Callable[[Data], Data]], model: Declaration) -> None:
        super().__init__([*transforms, _Answer(model)])

    def __call__(self, input_: Any, *args: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        return super().__call__(input_, end=len(self.transforms) - 1)


def segmentation_of(data: Data, model: Declaration) -> Segmentation:
    """The masks that ``pred`` holds at the end of a pipeline."""
    names, subject, pred = [s.name for s in model.active], data["subject"], np.asarray(data["pred"])
    if pred.shape != (len(names), *subject.shape):
        raise UsageError(
            f"postprocessing must end with a mask for each structure, of the image's size, not {pred.shape}"
        )
    masks = dict(zip(names, pred > 0.5, strict=True))
    probabilities = dict(zip(names, np.asarray(data.get("probability", pred)), strict=True))
    return Segmentation(masks, probabilities, subject.affine, data.get("findings", Findings()))


class _Answer(Transform):
    """A label map with no channel, width first, with its place and a file type that loses nothing."""

    def __init__(self, model: Declaration) -> None:
        self.model = model

    def __call__(self, data: Data) -> Data:
        result = segmentation_of(data, self.model)
        labels = result.label_map({name: self.model.number(name) for name in result.masks})
        return {
            **data,
            "image": np.asarray(data["image"]),  # a MetaTensor's own affine would win
            "image_meta_dict": {"original_affine": result.affine},
            "pred": labels.T if result.affine is None else labels,
            "result_extension": data.get("result_extension") or (".png" if result.affine is None else ".nii.gz"),
        }
