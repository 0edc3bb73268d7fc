"""Judging the network's output for a photo."""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np
import torch
from monai.config import KeysCollection

from awnet_monai.inference.transforms import ModelTransform, found, plain
from awnet_monai.model.declaration import Declaration
from awnet_monai.segmentation import Doubt, Findings

__all__ = ["AssessTreesd", "ClearRimd"]

Data = dict[Any, Any]

_LEAST_DARKNESS = 1  # in the spread of local contrast
_GAP, _MOST_BARE = 0.09, 0.09  # so far from any vessel, in the field's width, lies at most this share of it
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
    """Doubt a structure that is declared a tree if it is in pieces, faint, or missing from much of the field.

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
            is_own_tree = structure.shape == "tree" and structure.source is None
            if is_own_tree and (doubt := self._doubt(probability > 0.5, plain(data["image"]).numpy())):
                data.update(found(data, Findings(doubts=(Doubt(*doubt, structure.name),))))
        return pred

    def _doubt(self, tree: np.ndarray, image: np.ndarray) -> tuple[str, str] | None:
        pieces = cv2.connectedComponentsWithStats(tree.view(np.uint8))[2][1:]
        long = pieces[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max(1) > 0.25 * max(tree.shape)
        if pieces[long, cv2.CC_STAT_AREA].sum() < self.least_connected * np.count_nonzero(tree):
            return "fragmented", "the vessels found do not join up into a tree"
        if len(image) == 3 and tree.any() and -image[1][tree].mean() < _LEAST_DARKNESS:
            return "faint", "what it found is hardly darker than its background, unlike vessels"
        gaps = cv2.distanceTransform((~tree[::2, ::2]).view(np.uint8), cv2.DIST_L2, 3)[image[0, ::2, ::2] != 0]
        if np.count_nonzero(gaps > _GAP * max(tree.shape) / 2) > _MOST_BARE * len(gaps):
            return "bare", "much of the field shows no vessels; is it hidden?"
        return None
