"""Judging the network's output for a photo, and bringing it back to the photo's own size."""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np
import torch
from monai.config import KeysCollection
from monai.transforms import MapTransform

from awnet_monai.inference.transforms import ModelTransform, found, plain
from awnet_monai.model.declaration import Declaration
from awnet_monai.retina.preprocessing import rescale
from awnet_monai.segmentation import Doubt, Findings

__all__ = ["AssessTreesd", "ClearRimd", "RestorePhotod"]

Data = dict[Any, Any]

_LEAST_SHARPNESS = 0.3
_LEAST_DARKNESS = 1  # in the spread of local contrast
_RIM = 1 / 90  # of the field's width


class ClearRimd(ModelTransform):
    """The field's edge looks like a vessel. So in its rim, keep of a tree only what comes from further in.

    The rest is put under the threshold, in the same order.
    """

    def apply(self, pred: torch.Tensor, data: Data) -> torch.Tensor:
        inside = data["view"].inside[0].numpy().view(np.uint8)
        if (width := int(_RIM * max(inside.shape))) < 2:
            return pred
        square, cleared = np.ones((2 * width + 1,) * 2, np.uint8), pred.cpu().clone()
        core = cv2.erode(inside, square, borderValue=0)
        for structure, probability in zip(self.model.active, cleared.numpy(), strict=True):
            if structure.shape == "tree":
                reach = cv2.dilate((probability > structure.threshold / 2).view(np.uint8) & core, square)
                probability[(reach == 0) & (core == 0)] *= structure.threshold / 2
        return cleared


class AssessTreesd(ModelTransform):
    """Doubt a structure that is declared a tree if it is in pieces, faint or out of focus.

    Args:
        keys: probabilities at working scale, a channel for each structure. They are not changed.
        model: declares the structures.
        least_connected: the ordinary least share of a tree that lies in long pieces.
    """

    def __init__(self, keys: KeysCollection, model: Declaration, least_connected: float) -> None:
        super().__init__(keys, model)
        self.least_connected = least_connected

    def apply(self, pred: torch.Tensor, data: Data) -> torch.Tensor:
        for structure, probability in zip(self.model.active, pred.cpu().numpy(), strict=True):
            if structure.shape == "tree" and (doubt := self._doubt(probability > 0.5, plain(data["image"]).numpy())):
                data.update(found(data, Findings(doubts=(Doubt(*doubt, structure.name),))))
        return pred

    def _doubt(self, tree: np.ndarray, image: np.ndarray) -> tuple[str, str] | None:
        pieces = cv2.connectedComponentsWithStats(tree.view(np.uint8))[2][1:]
        long = pieces[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max(1) > 0.25 * max(tree.shape)
        if pieces[long, cv2.CC_STAT_AREA].sum() < self.least_connected * np.count_nonzero(tree):
            return "fragmented", "the vessels found do not join up into a tree"
        if len(image) == 3 and tree.any() and -image[1][tree].mean() < _LEAST_DARKNESS:
            return "faint", "what it found is hardly darker than its background, unlike vessels"
        if _is_blurred(image, tree):
            return "blurred", "it is out of focus, or highly magnified, so fine vessels will be missing"
        return None


class RestorePhotod(MapTransform):
    """Undo ``PreparePhotod``: bring each channel of ``keys`` to the photo's size, with 0 outside the field of view."""

    def __call__(self, data: Data) -> Data:
        photo = data["view"].photo
        fov = photo.fov[photo.box]

        def restored(pred: torch.Tensor) -> torch.Tensor:
            whole = np.zeros((len(pred), *photo.shape), np.float32)
            for channel, working in zip(whole, pred.float().cpu().numpy(), strict=True):
                np.multiply(rescale(working, fov.shape[::-1]), fov, out=channel[photo.box])
            return torch.from_numpy(whole)

        return data | {key: restored(plain(data[key])) for key in self.keys}


def _is_blurred(image: np.ndarray, vessels: np.ndarray) -> bool:
    """The network is confident about blurred vessels. They give themselves away by losing little to a further blur."""
    if len(image) != 3:  # the paper's preprocessing keeps the background, so it has no contrast to lose
        return False
    green = np.ascontiguousarray(image[1])
    smooth = cv2.GaussianBlur(green, (0, 0), max(green.shape) / 200)
    return bool(abs(smooth[vessels].sum()) > (1 - _LEAST_SHARPNESS) * abs(green[vessels].sum()))
