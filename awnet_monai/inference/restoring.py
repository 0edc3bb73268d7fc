"""From probabilities at working scale to masks on the image's own grid."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
import torch

from awnet_monai.inference.transforms import Box, ModelTransform, threshold_parts

__all__ = ["Probabilities", "RestoreMasksd", "View"]


class View(Protocol):
    """How the network's input was cut from an image."""

    def blank(self, count: int, dtype: type) -> np.ndarray:
        """So many channels of zeros on the image's grid."""

    def restored_part(self, channel: torch.Tensor) -> tuple[Box, np.ndarray]:
        """A box of the image's grid that holds all of a channel that is not 0, and the channel there."""


class Probabilities(Mapping[str, np.ndarray]):
    """Each structure's, by name. On the image's grid they are large and seldom wanted, so each is made when read."""

    def __init__(self, view: View, names: Sequence[str], working: torch.Tensor) -> None:
        self.view, self.working = view, dict(zip(names, working, strict=True))

    def __getitem__(self, name: str) -> np.ndarray:
        box, part = self.view.restored_part(self.working[name])
        (whole,) = self.view.blank(1, np.float32)
        whole[box] = part
        return np.asarray(whole)

    def __iter__(self) -> Iterator[str]:
        return iter(self.working)

    def __len__(self) -> int:
        return len(self.working)


class RestoreMasksd(ModelTransform):
    """Bring each structure to the image's own grid, and threshold it there. ``probability`` keeps what that came from.

    Where two structures exclude each other, a pixel goes to the likelier.
    """

    def apply(self, pred: torch.Tensor, data: dict[str, Any]) -> torch.Tensor:
        view, structures, pred = data["view"], self.model.active, pred.float()
        masks = view.blank(len(structures), np.uint8)
        threshold_parts(self.model, map(view.restored_part, pred), masks)
        data["probability"] = Probabilities(view, [structure.name for structure in structures], pred)
        return torch.from_numpy(masks)
