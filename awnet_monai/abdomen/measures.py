"""Measuring a scan's masks, whoever made them, and saying when they deserve a look."""

from __future__ import annotations

from collections.abc import Mapping
from math import nan
from typing import Any

import numpy as np
from nibabel.affines import voxel_sizes
from scipy import ndimage

from awnet_monai.io.dicom.stacks import Stack
from awnet_monai.io.images.subjects import Scan
from awnet_monai.model.declaration import Declaration
from awnet_monai.segmentation import Doubt, Findings

__all__ = ["OrganMeasures"]

_EDGE_MM = 4  # a mask that comes this near the scan's end reaches it
_CUT = 0.25  # of its largest section. An egg that ends in so large a one has lost a fiftieth of its volume or more


class OrganMeasures:
    """Each structure's volume in millilitres, and what kind of scan it is. One that is absent has no volume.

    One that is absent, is outside its declared size, or is cut off, is doubtful.
    """

    def __init__(self, model: Declaration) -> None:
        self.model = model

    def __call__(self, scan: Scan, masks: Mapping[str, np.ndarray]) -> Findings:
        measures, doubts, ends = {}, [], _ends(scan)
        for structure in (structure for structure in self.model.active if structure.name in masks):
            name, size = structure.name, structure.size
            areas = _sections(masks[name])
            millilitres = float(areas[0].sum() * abs(np.linalg.det(scan.affine)) / 1000)
            measures[structure.size_column or f"{name}_ml"] = millilitres or nan
            if not millilitres:
                doubts.append(Doubt("absent", "it was not found", name))
            elif size and not size[0] <= millilitres <= size[1]:
                text = f"the mask is {millilitres:.0f} ml, outside {size[0]:g}–{size[1]:g} ml"
                doubts.append(Doubt("size", text, name))
            if any((area[end] > _CUT * area.max()).any() for area, end in zip(areas, ends, strict=True)):
                doubts.append(Doubt("cut", "the scan ends in the middle of the organ", name))
        return Findings(measures | _described(scan), tuple(doubts))


def _described(scan: Scan) -> dict[str, Any]:
    """Its grid, along its own axes, and for DICOM its scanner."""
    sizes = {f"size_{axis}": size for axis, size in zip("xyz", scan.shape, strict=True)}
    steps = {f"spacing_{axis}_mm": float(mm) for axis, mm in zip("xyz", voxel_sizes(scan.affine), strict=True)}
    if not isinstance(scan.source, Stack):
        return sizes | steps
    first = scan.source.frames[0]
    tesla = first.tesla or nan
    return (
        sizes | steps | {"scanner": first.scanner, "field_strength_t": tesla / 10_000 if tesla > 100 else tesla}
    )  # or gauss


def _sections(mask: np.ndarray) -> list[np.ndarray]:
    """The voxels in each plane across each axis."""
    flat = mask.view(np.uint8).sum(2, dtype=np.int32)
    return [flat.sum(1), flat.sum(0), np.array([np.count_nonzero(mask[..., at]) for at in range(mask.shape[2])])]


def _ends(scan: Scan) -> list[np.ndarray]:
    """Along each axis, the planes at which the scan ends: beside its sides, or beside planes that were left blank."""
    array = scan.volume.array
    is_blank = [np.ptp(array, tuple(other for other in range(3) if other != axis)) == 0 for axis in range(3)]
    reaches = [max(1, round(_EDGE_MM / step)) for step in voxel_sizes(scan.affine)]
    return [
        ndimage.binary_dilation(own, iterations=n, border_value=1) for own, n in zip(is_blank, reaches, strict=True)
    ]
