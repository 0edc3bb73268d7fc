"""Measuring a photo's masks, whoever made them, and saying when they deserve a look."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from math import isnan, nan
from typing import Any

import numpy as np

from awnet_monai.io.images.photos import read_eye
from awnet_monai.io.images.subjects import Photo
from awnet_monai.model.declaration import Declaration
from awnet_monai.model.structures import Structure
from awnet_monai.retina.equivalents import COEFFICIENTS, equivalent
from awnet_monai.retina.geometry import Tree
from awnet_monai.retina.landmarks import ZONES, centred_on, eye_of
from awnet_monai.retina.survey import Survey
from awnet_monai.segmentation import Doubt, Findings

__all__ = ["PhotoMeasures"]

Measures = dict[str, Any]

_LEAST_DIAMETER = 256
_LEAST_USABLE = {"field": 0.3, "b": 0.6, "c": 0.4}  # with a smaller share, its measures are left empty
_MOST_LOST = 0.05  # of zone B. More could hide a trunk, which the equivalents would then lack
_EQUIVALENTS = {"artery": "crae", "vein": "crve"}
_ORDINARY_AVR = 0.4, 1.15


class PhotoMeasures:
    """Each structure's share of the field, the trees' geometry, the landmarks and the photo's quality.

    Lengths end in their unit. A measure that the photo cannot support is NaN.

    Args:
        model: declares the structures.
        pixel_um: a pixel's side in micrometres, for photos that have no plausible one of their own.
        geometry: measure the trees.
        usable_only: leave out the part of the field that is blurred, dark, burnt or hidden.
    """

    def __init__(
        self, model: Declaration, pixel_um: float | None = None, geometry: bool = True, usable_only: bool = True
    ) -> None:
        self.model, self.pixel_um, self.geometry, self.usable_only = model, pixel_um, geometry, usable_only

    def survey(self, photo: Photo, masks: Mapping[str, np.ndarray]) -> Survey:
        spots = [structure.name for structure in self.model.active if structure.shape == "spot"]
        return Survey(photo, masks, self.pixel_um, self.usable_only, spots)

    def __call__(self, photo: Photo, masks: Mapping[str, np.ndarray]) -> Findings:
        survey = self.survey(photo, masks)
        quality, findings = survey.quality, Findings(doubts=(*_doubts(photo), *survey.quality.doubts()))
        for structure in self.model.active:
            if structure.name in masks and structure.shape != "spot":
                findings += self._structure(survey, structure)
        if {"crae_px", "crve_px"} <= findings.measures.keys():
            findings += _ratio(findings.measures["crae_px"] / findings.measures["crve_px"])
        overall = {
            "usable_share": 1.0 - sum(quality.faults.values()),
            "focus": quality.focus,
            "exposure": quality.exposure,
        }
        return findings + Findings({**self._landmarks(survey), **overall, "fov_diameter_px": photo.diameter})

    def _structure(self, survey: Survey, structure: Structure) -> Findings:
        name, fov = structure.name, survey.photo.fov[survey.photo.box]
        area = survey.area if structure.shape == "tree" else fov
        share = np.count_nonzero(survey.masks[name] & area) / max(pixels := int(np.count_nonzero(area)), 1)
        measures: Measures = {structure.size_column or f"{name}_density": float(share)}
        if self.geometry and structure.shape == "tree":
            measures |= self._tree(survey, structure, survey.tree(name))
        if pixels < _LEAST_USABLE["field"] * np.count_nonzero(fov) or (structure.within and not share):
            return Findings(dict.fromkeys(measures, nan))
        if not structure.size or structure.size[0] <= share <= structure.size[1]:
            return Findings(measures)
        text = f"the mask covers {share:.1%} of the field of view, which is unlike a retina's {structure.title}"
        return Findings(measures, (Doubt("size", text, name) if share else Doubt("absent", "it was not found", name),))

    def _tree(self, survey: Survey, structure: Structure, tree: Tree) -> Measures:
        length = float(tree.lengths.sum())
        own = {
            **survey.lengths("total_length", length),
            **survey.lengths("mean_calibre", tree.mean_calibre()),
            "mask_width_px": float(tree.cover.sum()) / 255 * tree.scale**2 / length if length else nan,
            "tortuosity": tree.tortuosity(),
            "segment_tortuosity": tree.segment_tortuosity(),
            "fractal_dimension": tree.fractal_dimension(),
            "branch_points": tree.branch_points,
            "branching_angle": tree.branching_angle(),
        }
        equivalents: Measures = {}
        if (column := _EQUIVALENTS.get(structure.name)) and "disc" in survey.masks:
            trunk = nan
            if survey.disc and survey.lost("b") <= _MOST_LOST:
                trunk = equivalent(tree, survey.disc, survey.horizon, COEFFICIENTS[structure.name])
            equivalents = survey.lengths(column, trunk)
            own |= {f"zone_{zone}_{name}": value for zone in ZONES for name, value in _zone(survey, tree, zone).items()}
        return equivalents | {self.model.column(structure, name): value for name, value in own.items()}

    def _landmarks(self, survey: Survey) -> Measures:
        measures, photo, disc, places = Measures(), survey.photo, survey.disc, survey.spots
        if "disc" in survey.masks:
            places = {"disc": disc.centre if disc else None, **places}
        for name, place in places.items():
            place = complex(nan, nan) if place is None else place + survey.origin
            measures |= {f"{name}_x": place.real, f"{name}_y": place.imag}
        if "disc" in survey.masks:
            measures |= survey.lengths("disc_diameter", disc.diameter if disc else nan)
            measures.pop("disc_diameter_dd", None)
            if "fovea" in survey.masks:
                distance = abs(disc.centre - survey.fovea) if disc and survey.fovea is not None else nan
                middle = complex(*survey.area.shape[::-1]) / 2
                measures |= survey.lengths("disc_to_fovea", distance)
                measures |= {
                    "eye": eye_of(disc, survey.fovea),
                    "centred_on": centred_on(disc, survey.fovea, middle, photo.diameter),
                }
        return measures | ({"eye": eye} if (eye := read_eye(photo.source)) else {})


def _zone(survey: Survey, tree: Tree, zone: str) -> Measures:
    density = calibre = tortuosity = dimension = nan
    if survey.disc and survey.zone(zone, tree)[1] >= _LEAST_USABLE[zone]:
        area, where = survey.zone(zone, tree)[0], survey.disc.holds(zone, tree.places)
        density, dimension = float(tree.cover[area].mean()) / 255, tree.fractal_dimension(area)
        calibre, tortuosity = tree.mean_calibre(where), tree.tortuosity(where)
    return {
        "density": density,
        **survey.lengths("mean_calibre", calibre),
        "tortuosity": tortuosity,
        "fractal_dimension": dimension,
    }


def _ratio(avr: float) -> Findings:
    is_odd = not isnan(avr) and not _ORDINARY_AVR[0] <= avr <= _ORDINARY_AVR[1]
    text = f"its ratio to the veins is {avr:.2f}; are some of them swapped?"
    return Findings({"avr": avr}, (Doubt("ratio", text, "artery"),) * is_odd)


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
