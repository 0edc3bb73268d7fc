"""From a scan's files to the network's input."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from monai.transforms import Transform
from scipy import ndimage

from awnet_monai.errors import InputError, NotForThisTask
from awnet_monai.io.dicom_stacks import Stack
from awnet_monai.io.volumes import one_volume, read_volume, read_volume_label
from awnet_monai.liver.grid import Grid, bounding_box
from awnet_monai.liver.morphology import fill_slices, largest_component

__all__ = ["PrepareVolumed", "ReadVolumed", "scale_intensity"]

_WILD = 4  # times the ordinary range of values
_MAX_EXTENT_MM = 2500


class ReadVolumed(Transform):
    """Read ``image`` as ``volume``, with its bad values mended, and ``label`` if the case has one.

    Args:
        label_values: the organ's values in labels that have several.
        other_body_parts: DICOM's names for parts of the body that this bundle refuses.
    """

    def __init__(self, label_values: int | Sequence[int] | None = None, other_body_parts: Sequence[str] = ()) -> None:
        self.label_values = None if label_values is None else np.ravel(label_values).tolist()
        self.other_body_parts = other_body_parts

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        source = one_volume(data["image"]) if isinstance(data["image"], str | Path) else data["image"]
        if isinstance(source, Stack) and source.frames[0].body_part in self.other_body_parts:
            raise InputError(f"its header says that it shows the {source.frames[0].body_part.lower()}")
        volume = read_volume(source)
        volume = replace(volume, array=_mend(volume.array))
        result = {**data, "source": source, "volume": volume, "doubts": list(volume.doubts)}
        if data.get("label") is not None:
            values = data.get("label_values") or self.label_values
            result["label"] = read_volume_label(data["label"], data.get("label_named_after", source), volume, values)
        return result


class PrepareVolumed(Transform):
    """Put ``volume`` on a working grid, cropped to the body and scaled to 0–1, as ``image`` with its ``body``.

    ``grid``, ``box`` and ``levels`` record the resampling, the crop and the scaling, for the way back.

    Args:
        spacing: the least and greatest working step in millimetres, left to right, back to front and foot to head.
            An axis between them, or with None, keeps the scan's step.
        body_only: crop to the body, blank the air, and scale to the body's 99th percentile. Otherwise keep
            everything and scale to the extremes, as the paper does.
        training: return only ``image``, ``body`` and any ``label``, the share of each voxel that is organ.
    """

    def __init__(
        self, spacing: Sequence[Sequence[float] | None], body_only: bool = True, training: bool = False
    ) -> None:
        self.spacing, self.body_only, self.training = spacing, body_only, training

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        volume = data["volume"]
        grid = Grid.over(volume.array.shape, volume.affine, self.spacing)
        extent = np.multiply(grid.size, grid.spacing)
        if extent.max() > _MAX_EXTENT_MM or extent.min() < 1:
            raise InputError(f"its header makes it {'×'.join(f'{mm:.3g}' for mm in extent)} mm; check its units")
        scan = grid.from_native(volume.array)
        if self.body_only:
            voxels = scan.numpy()
            low, tissue = np.percentile(voxels, 1), np.median(voxels[voxels >= min(voxels.mean(), voxels.max())])
            body = _find_body(voxels > low + 0.2 * (tissue - low))
            if not body.any():
                raise InputError("it is blank, or too small to show a body")
            high = np.percentile(voxels[body], 99)
        else:
            low, high, body = scan.min(), scan.max(), np.ones(grid.size, bool)
        levels, box = (float(low), float(high)), bounding_box(torch.from_numpy(body))
        sample = {"body": torch.from_numpy(body[box]).float()[None]}
        sample["image"] = scale_intensity(scan[box], levels) * sample["body"]
        if not self.training:
            return {**data, **sample, "grid": grid, "box": box, "levels": levels}
        if data.get("label") is not None:
            sample["label"] = grid.from_native(data["label"])[box][None]
        return sample


def scale_intensity(scan: torch.Tensor, levels: Sequence[float]) -> torch.Tensor:
    """Map the two ``levels`` to 0 and 1, and clip."""
    return ((scan - levels[0]) / max(levels[1] - levels[0], 1e-30)).clamp_(0, 1)


def _find_body(tissue: np.ndarray) -> np.ndarray:
    """The opening parts the arms from the trunk."""
    return fill_slices(largest_component(ndimage.binary_opening(fill_slices(tissue), np.ones((3, 3, 1)))))


def _mend(array: np.ndarray) -> np.ndarray:
    """Refuse what is plainly not MRI. Replace voxels that are not finite, or are wild, by their neighbours' median."""
    step = math.ceil((array.size / 500_000) ** (1 / 3))
    sample = array[::step, ::step, ::step]
    sample = sample[np.isfinite(sample)]
    if len(levels := np.unique(sample)) < 2:
        raise InputError("the volume is blank")
    if len(levels) <= 16 and (levels == levels.round()).all():
        raise NotForThisTask("a label map, not a scan")
    if min(np.mean(np.abs(sample + 1000) < 60), np.mean(np.abs(sample) < 150)) > 0.08:
        raise InputError("its values are Hounsfield units: this is CT, not MRI")
    low, high = np.percentile(sample, (0.1, 99.9))
    least, most = low - _WILD * (high - low), high + _WILD * (high - low)
    if array.min() >= least and array.max() <= most:  # False with a NaN
        return array
    good = (array >= least) & (array <= most)
    mended = np.where(good, array, np.float32(low))
    if array.size - np.count_nonzero(good) <= array.size // 100:  # more is a masked background, not damage
        places = np.argwhere(~good)
        around = np.clip(places[:, None] + [[1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0]], 0, np.array(array.shape) - 1)
        mended[tuple(places.T)] = np.median(mended[tuple(around.T)], axis=0)
    return mended
