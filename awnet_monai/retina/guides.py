"""The layers that show a reviewer where a photo was measured."""

from __future__ import annotations

import cv2
import numpy as np

from awnet_monai.io.images.subjects import Photo
from awnet_monai.io.study.outputs import Outcome
from awnet_monai.report.views import Layer
from awnet_monai.retina.landmarks import ZONES
from awnet_monai.retina.measures import PhotoMeasures

__all__ = ["PhotoGuides"]


class PhotoGuides:
    """The circles that bound the zones, and the part of the field that ``measures`` leaves out."""

    def __init__(self, measures: PhotoMeasures) -> None:
        self.measures = measures

    def __call__(self, outcome: Outcome) -> dict[str, Layer]:
        photo = outcome.subject
        assert isinstance(photo, Photo)
        survey = self.measures.survey(photo, outcome.segmentation.masks)
        unusable, rings = photo.fov.copy(), np.zeros(photo.shape, np.uint8)
        unusable[photo.box] &= ~survey.area
        layers: dict[str, Layer] = {"unusable": (unusable, (204, 121, 167), False)}
        if disc := survey.disc:
            centre, width = disc.centre + survey.origin, max(1, round(photo.diameter / 600))
            for radius in {radius for radii in ZONES.values() for radius in radii}:
                cv2.circle(rings, (round(centre.real), round(centre.imag)), round(radius * disc.diameter), 1, width)
            layers["zones"] = rings.view(bool) & photo.fov, (220, 220, 220), True
        return layers
