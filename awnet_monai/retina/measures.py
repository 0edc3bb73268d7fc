"""Measuring a photo's masks, whoever made them, and saying when they deserve a look."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from awnet_monai.io.images.photos import read_pixel_size
from awnet_monai.io.images.subjects import Photo
from awnet_monai.model.declaration import Declaration
from awnet_monai.retina.geometry import vessel_geometry
from awnet_monai.segmentation import Doubt, Findings

__all__ = ["PhotoMeasures"]

_LEAST_DIAMETER = 256
# A field of view is about 0.3 mm of retina for each degree. Headers that are only filled in give far more.
_FIELD_MM, _MOST_PIXEL_UM = (2, 60), 100


class PhotoMeasures:
    """Each structure's share of the field of view and, for a tree, its geometry. Lengths end in their unit.

    Args:
        model: declares the structures.
        pixel_um: a pixel's side in micrometres, for photos that have no plausible one of their own.
        geometry: measure the trees.
    """

    def __init__(self, model: Declaration, pixel_um: float | None = None, geometry: bool = True) -> None:
        self.model, self.pixel_um, self.geometry = model, pixel_um, geometry

    def __call__(self, photo: Photo, masks: Mapping[str, np.ndarray]) -> Findings:
        measures, doubts, field = {}, list(_doubts(photo)), np.count_nonzero(photo.fov)
        for structure in (structure for structure in self.model.active if structure.name in masks):
            mask = masks[structure.name] & photo.fov
            share = measures[structure.size_column or f"{structure.name}_density"] = float(
                np.count_nonzero(mask) / field
            )
            if structure.size and not structure.size[0] <= share <= structure.size[1]:
                text = f"the mask covers {share:.1%} of the field of view, which is unlike a retina's {structure.title}"
                doubts.append(Doubt("size", text, structure.name))
            if self.geometry and structure.shape == "tree":
                measures |= {
                    self.model.column(structure, name): value for name, value in self._tree(photo, mask).items()
                }
        return Findings({**measures, "fov_diameter_px": photo.diameter}, tuple(doubts))

    def _tree(self, photo: Photo, mask: np.ndarray) -> dict[str, float]:
        tree, own = vessel_geometry(mask, photo.diameter), read_pixel_size(photo.source)
        is_plausible = own and own <= _MOST_PIXEL_UM and _FIELD_MM[0] <= own * photo.diameter / 1000 <= _FIELD_MM[1]
        scales = {"px": 1, "um": own if is_plausible else self.pixel_um}
        lengths = {"total_length": tree.total_length, "mean_calibre": tree.mean_calibre}
        return {
            **{f"{name}_{unit}": px * scale for name, px in lengths.items() for unit, scale in scales.items() if scale},
            "tortuosity": tree.tortuosity,
            "fractal_dimension": tree.fractal_dimension,
            "branch_points": tree.branch_points,
        }


def _doubts(photo: Photo) -> Iterator[Doubt]:
    colour = photo.pixels[::16, ::16][photo.fov[::16, ::16]].sum(0, np.float64)
    if len(colour) == 3 and colour[2] > 1.1 * colour[0]:
        yield Doubt("colour", "it is more blue than red, unlike a fundus (an array must be RGB, not BGR)")
    if photo.fields > 1:
        yield Doubt("several_fields", f"it shows {photo.fields} fields, and they are measured as one")
    if photo.diameter < _LEAST_DIAMETER:
        yield Doubt(
            "small_field", f"its field of view is only {photo.diameter:.0f} pixels across, too few to show vessels"
        )
