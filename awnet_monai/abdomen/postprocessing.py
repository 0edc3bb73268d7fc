"""From the network's output for a scan, on the box of its ``view``, to the scan's own grid."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from monai.config import KeysCollection
from monai.transforms import MapTransform
from torch.nn import functional

from awnet_monai.abdomen.grid import Grid, ScanView
from awnet_monai.inference.crf import DenseCRF
from awnet_monai.inference.morphology import bounding_box
from awnet_monai.inference.separable import resize, resize_part
from awnet_monai.inference.transforms import plain
from awnet_monai.model.declaration import Declaration

__all__ = ["ClusterCRFd", "ClusterMapd", "DenseCRFd"]

Data = dict[Any, Any]


class DenseCRFd(MapTransform):
    """Move the structures' probabilities to a finer grid, and refine each there along the scan's edges.

    Args:
        spacing: the finer grid's least and greatest steps in mm. Thick slices keep theirs, and thin ones are averaged.
        keys: the one key of the probabilities.
        model: this does nothing if it declares no ``crf``, or is ``as_written`` and so has ``ClusterCRFd``.
            Its ``crf_settings`` win over these.
        settings: the arguments of :class:`DenseCRF`, and three more. The CRF runs only ``margin_mm`` around a
            structure. ``trust`` is the greatest probability that any label starts with: under 1, the CRF may overrule
            a confident voxel. ``appearance_mm`` is for a structure of ``for_ml``, if that is given, and follows each
            one's own volume: a kernel that is wide enough to complete a liver would dissolve a kidney.
    """

    def __init__(
        self,
        spacing: Sequence[Sequence[float] | None] = ((1.4, 2.5), (1.4, 2.5), (4, 12)),
        keys: KeysCollection = "pred",
        model: Declaration | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(keys)
        settings |= model.crf_settings if model else {}
        self.margin_mm, self.trust = settings.pop("margin_mm", 15), settings.pop("trust", 1)
        self.spacing, self.for_ml, self.crf = spacing, settings.pop("for_ml", None), DenseCRF(**settings)
        self.acts = model is None or (model.crf and not model.as_written)

    def __call__(self, data: Data) -> Data:
        (key,) = self.keys
        if not self.acts or not (is_found := plain(data[key]).flatten(1).amax(1) > 0.5).any():
            return data
        coarse, near = plain(data[key]), torch.zeros_like(plain(data[key]))
        reach = [self.margin_mm / step + 3 for step in data["view"].grid.spacing]
        for at, channel in enumerate(coarse.cpu().numpy()):  # only this much need be moved to the finer grid
            box = bounding_box(channel > (0.25 if is_found[at] else 0), reach)
            near[at][box] = coarse[at][box]
        view, pred, image = _regridded({**data, key: near}, key, self.spacing)
        margin = [self.margin_mm / step for step in view.grid.spacing]
        is_likely = pred.cpu().numpy() > 0.25
        around = bounding_box(is_likely.max(0), margin)
        for channel in is_found.nonzero()[:, 0].tolist():
            box = bounding_box(is_likely[channel], margin)
            pair = torch.stack([1 - pred[channel][box], pred[channel][box]]) * (2 * self.trust - 1) + (1 - self.trust)
            millilitres = float(pred[channel][box].sum()) * math.prod(view.grid.spacing) / 1000
            scale = min(max((millilitres / self.for_ml) ** 0.5, 0.25), 1.25) if self.for_ml else 1
            crf = replace(self.crf, appearance_mm=scale * self.crf.appearance_mm)
            pred[channel] = 0
            pred[channel][box] = crf(pair, image[box], view.grid.spacing)[1]
        crop = (slice(None), *around)
        return {**data, key: pred[crop], "view": replace(view, box=around, inside=view.inside[crop])}


class ClusterCRFd(MapTransform):
    """The 3D paper's CRF, for a ``model`` that is ``as_written``: on all the clusters, at the scan's own spacing."""

    def __init__(self, keys: KeysCollection, model: Declaration, **crf: Any) -> None:
        super().__init__(keys)
        self.acts, self.crf = model.crf and model.as_written, DenseCRF(**crf)

    def __call__(self, data: Data) -> Data:
        (key,) = self.keys
        if not self.acts:
            return data
        view, pred, image = _regridded(data, key, [None] * 3)
        pred[0] = 1 - pred[1:].sum(0)  # what was cropped away
        return {**data, key: self.crf(pred, image, view.grid.spacing), "view": view}


class ClusterMapd(MapTransform):
    """Make one channel on the scan's own grid: each voxel's likeliest cluster from 1 up, and 0 outside the body.

    A scan far finer than the W-Net's grid has its clusters compared on a grid between the two.
    """

    def __call__(self, data: Data) -> Data:
        (key,), view = self.keys, data["view"]
        finest = np.multiply(view.grid.size, (4, 4, 2))[np.argsort(view.grid.axes)]
        size = tuple(np.minimum(view.native.shape, finest).tolist())
        between = replace(view, grid=replace(view.grid, native_size=size))
        (best,), (clusters,) = between.blank(1, np.float32), between.blank(1, np.uint8)
        box, body = between.restored_part(view.inside[0])
        best[...], best[box] = np.inf, np.where(body > 0.5, 0, np.inf)
        for number, cluster in enumerate(plain(data[key]), 1):
            box, probability = between.restored_part(cluster)
            clusters[box][probability > best[box]] = number
            np.maximum(best[box], probability, out=best[box])
        stored = torch.from_numpy(clusters.T)[None, None]
        whole = functional.interpolate(stored, view.native.shape[::-1], mode="nearest-exact")[0]
        return {**data, key: whole.permute(0, 3, 2, 1)}


def _regridded(data: Data, key: Any, spacing: Any) -> tuple[ScanView, torch.Tensor, torch.Tensor]:
    """A view of the whole scan at ``spacing``, with the probabilities and the scan on it."""
    old, pred = data["view"], plain(data[key])
    grid = Grid.over(old.native.shape, data["subject"].affine, spacing)
    view = replace(old, grid=grid, box=(slice(None),) * 3, inside=resize(old.uncropped(old.inside), grid.size))
    moved = pred.new_zeros(len(pred), *grid.size)
    for whole, channel in zip(moved, old.uncropped(pred), strict=True):
        box, part = resize_part(channel, grid.size)
        whole[box] = part
    return view, moved, view.scaled(view.cut(view.native)).to(pred.device)
