"""From a scan's files to the network's input."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from monai.config import KeysCollection
from monai.transforms import MapTransform
from scipy import ndimage

from awnet_monai.abdomen.grid import Grid, ScanView
from awnet_monai.engines.training.labels import resample_label
from awnet_monai.errors import InputError, Stray
from awnet_monai.inference.morphology import bounding_box, fill_slices, largest_pieces
from awnet_monai.inference.transforms import found
from awnet_monai.io.dicom.stacks import Stack
from awnet_monai.io.images.subjects import Scan
from awnet_monai.io.images.volumes import one_volume, read_volume
from awnet_monai.model.declaration import ScanPreparation
from awnet_monai.segmentation import Doubt, Findings

__all__ = ["LoadScand", "PrepareScand"]

Data = dict[Any, Any]

_WILD = 4  # times the ordinary range of values
_ABDOMINAL = (
    "ABD",
    "LIVER",
    "KIDNEY",
    "RENAL",
    "SPLEEN",
    "PANCREAS",
    "GALL",
    "BIL",
    "STOMACH",
    "BOWEL",
    "BODY",
    "TRUNK",
)
_MAX_EXTENT_MM, _MAX_LITRES = 2500, 750


class LoadScand(MapTransform):
    """Read a scan as ``subject``, with its bad values mended, and put its array in its source's place.

    Args:
        keys: the one key of its path, its DICOM stack or its volume.
        other_body_parts: DICOM's names for parts of the body that this bundle refuses. Any other but the abdomen
            and its organs is doubtful.
    """

    def __init__(self, keys: KeysCollection = "image", other_body_parts: Sequence[str] = ()) -> None:
        super().__init__(keys)
        self.other_body_parts = other_body_parts

    def __call__(self, data: Data) -> Data:
        (key,) = self.keys
        source = one_volume(data[key]) if isinstance(data[key], str | Path) else data[key]
        if (part := source.frames[0].body_part if isinstance(source, Stack) else "") in self.other_body_parts:
            raise InputError(f"its header says that it shows the {part.lower()}")
        volume = read_volume(source)
        volume = replace(volume, array=_mend(volume.array))
        doubts = [Doubt("header", text) for text in volume.doubts]
        if part and not any(word in part for word in _ABDOMINAL):
            doubts.append(Doubt("body_part", "its header names another part of the body than the abdomen"))
        data = {**data, key: volume.array[None], "subject": Scan(source, volume)}
        return found(data, Findings(doubts=tuple(doubts)))


class PrepareScand(MapTransform):
    """Put a scan on a working grid, cropped to the ``body`` and scaled to 0–1. ``view`` records how.

    Args:
        keys: the scan, and then any labels.
        preparation: from the model's declaration.
        least_body_mm: a narrower body is doubtful, since it is likely to be a head or a limb.
    """

    def __init__(self, keys: KeysCollection, preparation: ScanPreparation, least_body_mm: float = 0) -> None:
        super().__init__(keys, allow_missing_keys=True)
        self.preparation, self.least_body_mm = preparation, least_body_mm

    def __call__(self, data: Data) -> Data:
        key, *labels = self.key_iterator(data)
        native = np.asarray(data[key])[0]
        grid = Grid.over(native.shape, data["subject"].affine, self.preparation.spacing)
        extent = np.multiply(grid.size, grid.spacing)
        if extent.max() > _MAX_EXTENT_MM or extent.min() < 1 or extent.prod() > _MAX_LITRES * 1e6:
            raise InputError(f"its header makes it {'×'.join(f'{mm:.3g}' for mm in extent)} mm; check its units")
        scan = grid.from_native(native)
        if self.preparation.body_only:
            voxels = scan.numpy()
            low, tissue = np.percentile(voxels, 1), np.median(voxels[voxels >= min(voxels.mean(), voxels.max())])
            body = _find_body(voxels > low + 0.2 * (tissue - low))
            if not body.any():
                raise InputError("it is blank, or too small to show a body")
            high = np.percentile(voxels[body], 99)
        else:
            low, high, body = scan.min(), scan.max(), np.ones(grid.size, bool)
        box = bounding_box(body)
        view = ScanView(native, (float(low), float(high)), grid, box, torch.from_numpy(body[box]).float()[None])
        data = {**data, key: view.scaled(scan[box]) * view.inside, "body": view.inside, "view": view}
        data["spacing"] = torch.tensor(grid.spacing)
        data |= {label: resample_label(data[label], view.cut) for label in labels}
        width = view.inside.shape[1] * grid.spacing[0]
        doubt = Doubt("narrow_body", f"the body is only {width:.0f} mm wide")
        return found(data, Findings(doubts=(doubt,) * (width < self.least_body_mm)))


def _find_body(tissue: np.ndarray) -> np.ndarray:
    """The opening parts the arms from the trunk."""
    return fill_slices(largest_pieces(ndimage.binary_opening(fill_slices(tissue), np.ones((3, 3, 1)))))


def _without_fill(array: np.ndarray, sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Padding, or the background of a scan that was standardised, is one value that is not air's. Make it air's."""
    values, counts = np.unique(array[np.ix_(*[[0, -1]] * 3)], return_counts=True)
    fill = values[counts.argmax()]
    rest = sample[sample != fill]
    low, dark, high = np.percentile(rest, (0.1, 5, 99.9))
    if counts.max() < 4 or len(rest) > 0.98 * len(sample) or low - (high - low) / 3 <= fill <= dark + (high - low) / 30:
        return array, sample
    return np.where(array == fill, np.float32(low), array), rest


def _mend(array: np.ndarray) -> np.ndarray:
    """Refuse what is plainly not MRI. Replace voxels that are not finite, or are wild, by their neighbours' median."""
    step = math.ceil((array.size / 500_000) ** (1 / 3))
    sample = array[::step, ::step, ::step]
    sample = sample[np.isfinite(sample)]
    if len(levels := np.unique(sample)) < 2:
        raise InputError("the volume is blank")
    if len(levels) <= 16 and (levels == levels.round()).all():
        raise Stray("a label map, not a scan")
    if min(np.mean(np.abs(sample + 1000) < 60), np.mean(np.abs(sample) < 150)) > 0.08:
        raise InputError("its values are Hounsfield units: this is CT, not MRI")
    array, sample = _without_fill(array, sample)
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
