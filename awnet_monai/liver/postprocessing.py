"""From the network's output to a mask on the scan's own grid.

Until ``OrganMaskd``, ``pred`` holds probabilities ``(labels, X, Y, Z)`` on the ``box`` of the working ``grid``.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from monai.transforms import Transform

from awnet_monai.errors import UsageError
from awnet_monai.inference.crf import DenseCRF
from awnet_monai.inference.separable import resize
from awnet_monai.liver.grid import Grid, bounding_box
from awnet_monai.liver.morphology import fill_slices, largest_component
from awnet_monai.liver.preprocessing import scale_intensity

__all__ = ["ClusterMapd", "DenseCRFd", "MergeClustersd", "OrganMaskd"]

Data = dict[str, Any]


class MergeClustersd(Transform):
    """Reduce ``pred`` to two labels: all else, and the sum of ``clusters``, numbered from 1, inside the body."""

    def __init__(self, clusters: int | Sequence[int] | None) -> None:
        if clusters is None:
            raise UsageError(
                "these weights' clusters are not named yet; see them with `awnet clusters`, and set clusters"
            )
        self.clusters: list[int] = np.ravel(clusters).tolist()

    def __call__(self, data: Data) -> Data:
        pred = data["pred"]
        if not self.clusters or not set(self.clusters) <= set(range(1, len(pred) + 1)):
            raise UsageError(f"clusters must be numbers from 1 to {len(pred)}, not {self.clusters}")
        organ = pred[[number - 1 for number in set(self.clusters)]].sum(0) * data["body"][0].to(pred.device)
        return {**data, "pred": torch.stack([1 - organ, organ])}


class DenseCRFd(Transform):
    """Move ``pred`` to a finer grid, and refine it there along the scan's edges.

    Args:
        spacing: the finer grid's least and greatest steps. Thick slices keep their own, and thin ones are averaged.
        margin_mm: with two labels, the CRF runs only this far around the second.
        trust: the greatest probability that any label starts with. Under 1, the CRF may overrule a confident voxel.
        crf: the arguments of :class:`DenseCRF`.
    """

    def __init__(
        self, spacing: Sequence[Sequence[float] | None], margin_mm: float = 15, trust: float = 1, **crf: Any
    ) -> None:
        self.spacing, self.margin_mm, self.trust, self.crf = spacing, margin_mm, trust, DenseCRF(**crf)

    def __call__(self, data: Data) -> Data:
        volume, pred = data["volume"], data["pred"]
        if not (pred[0] < 0.5).any():
            return data
        grid = Grid.over(volume.array.shape, volume.affine, self.spacing)
        rest = resize(_uncropped(pred[1:], data), grid.size)
        margin = [self.margin_mm / step for step in grid.spacing]
        box = bounding_box(rest[0] > 0.25, margin) if len(pred) == 2 else (slice(None),) * 3
        crop: Any = (..., *box)
        rest = rest[crop]
        doubt = (1 - self.trust) / (len(pred) - 1)
        pred = torch.cat([1 - rest.sum(0, keepdim=True), rest]) * (self.trust - doubt) + doubt
        image = scale_intensity(grid.from_native(volume.array)[box], data["levels"]).to(pred.device)
        body = resize(_uncropped(data["body"], data), grid.size)[crop]
        return {**data, "pred": self.crf(pred, image, grid.spacing), "body": body, "grid": grid, "box": box}


class OrganMaskd(Transform):
    """Set ``probability`` and ``mask`` on the scan's own grid, from two-label ``pred``.

    ``pred`` becomes the mask as uint8, with its place and a default file type beside it, for MONAI Label.

    Args:
        tidy: keep only the largest piece, and fill what each axial slice encloses, such as vessels.
            The probability is made to agree, so the mask is always where it is over 0.5.
    """

    def __init__(self, tidy: bool = True) -> None:
        self.tidy = tidy

    def __call__(self, data: Data) -> Data:
        organ = data["pred"][1].cpu().numpy()
        if self.tidy:
            found = organ > 0.5
            kept = fill_slices(largest_component(found))
            organ = np.where(found == kept, organ, kept.astype(np.float32))
        probability = data["grid"].to_native(_uncropped(torch.from_numpy(organ), data))
        mask = probability > 0.5
        answer = {
            "pred": mask.view(np.uint8),
            "image_meta_dict": {"original_affine": data["volume"].affine},
            "result_extension": data.get("result_extension") or ".nii.gz",
        }
        return {**data, **answer, "probability": probability, "mask": mask}


class ClusterMapd(Transform):
    """Set ``clusters`` on the scan's own grid: each voxel's likeliest cluster from 1 up, and 0 outside the body."""

    def __call__(self, data: Data) -> Data:
        grid = data["grid"]
        best = np.zeros(grid.native_size, np.float32, order="F")
        clusters = np.zeros(grid.native_size, np.uint8, order="F")
        for number, cluster in enumerate(data["pred"], 1):
            probability = grid.to_native(_uncropped(cluster, data))
            clusters[probability > best] = number
            np.maximum(best, probability, out=best)
        return {**data, "clusters": clusters * (grid.to_native(_uncropped(data["body"][0], data)) > 0.5)}


def _uncropped(tensor: torch.Tensor, data: Data) -> torch.Tensor:
    whole = tensor.new_zeros(*tensor.shape[:-3], *data["grid"].size)
    whole[(..., *data["box"])] = tensor
    return whole
