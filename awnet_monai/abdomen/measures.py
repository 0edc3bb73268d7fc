"""Measuring a scan's masks, whoever made them, and saying when they deserve a look."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from awnet_monai.io.images.subjects import Scan
from awnet_monai.model.declaration import Declaration
from awnet_monai.segmentation import Doubt, Findings

__all__ = ["OrganMeasures"]


class OrganMeasures:
    """Each structure's volume in millilitres. One that is outside its declared size, or is cut off, is doubtful."""

    def __init__(self, model: Declaration) -> None:
        self.model = model

    def __call__(self, scan: Scan, masks: Mapping[str, np.ndarray]) -> Findings:
        measures, doubts = {}, []
        for structure in (structure for structure in self.model.active if structure.name in masks):
            mask, size = masks[structure.name], structure.size
            millilitres = float(np.count_nonzero(mask) * abs(np.linalg.det(scan.affine)) / 1000)
            measures[structure.size_column or f"{structure.name}_ml"] = millilitres
            if size and not size[0] <= millilitres <= size[1]:
                doubts.append(
                    Doubt(f"the mask is {millilitres:.0f} ml, outside {size[0]:g}–{size[1]:g} ml", structure.name)
                )
            if any(_is_cut(mask, axis) for axis in range(3)):
                doubts.append(Doubt("the scan ends in the middle of the organ", structure.name))
        return Findings(measures, tuple(doubts))


def _is_cut(mask: np.ndarray, axis: int) -> bool:
    areas = np.count_nonzero(mask, axis=tuple(other for other in range(3) if other != axis))
    return bool(max(areas[0], areas[-1]) > 0.75 * areas.max())
