"""Measuring a vessel mask, and saying when it deserves a look."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from monai.transforms import Transform

from awnet_monai.errors import UsageError
from awnet_monai.io.photos import read_pixel_size
from awnet_monai.retina.geometry import vessel_geometry

__all__ = ["AssessVesselsd", "MeasureVesselsd"]

_LEAST_DIAMETER = 256
_LEAST_SHARPNESS = 0.3


class AssessVesselsd(Transform):
    """Measure ``vessel_density`` and ``confidence``, and add to ``doubts`` if the result is unlike a retina's.

    Args:
        density: the ordinary range of the share of the field of view that is vessel.
        least_confidence: confidence is the F1 that the mask would have if the probabilities were exactly right.
        least_connected: the ordinary least share of the vessels that lies in long pieces.
    """

    def __init__(self, density: Sequence[float], least_confidence: float, least_connected: float) -> None:
        self.density, self.least_confidence, self.least_connected = density, least_confidence, least_connected

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        working, doubts = data["working"], list(data.get("doubts", ()))
        vessels = working > 0.5
        density = np.count_nonzero(data["mask"]) / np.count_nonzero(data["fov"])
        confidence = float(2 * working[vessels].sum() / max(working.sum() + np.count_nonzero(vessels), 1))
        pieces = cv2.connectedComponentsWithStats(vessels.view(np.uint8))[2][1:]
        long = pieces[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max(1) > 0.25 * max(vessels.shape)
        connected = pieces[long, cv2.CC_STAT_AREA].sum() / max(np.count_nonzero(vessels), 1)
        colour = data["photo"][::16, ::16][data["fov"][::16, ::16]].sum(0, np.float64)
        if len(colour) == 3 and colour[2] > 1.1 * colour[0]:
            doubts.append("it is more blue than red, unlike a fundus (an array must be RGB, not BGR)")
        if data["diameter"] < _LEAST_DIAMETER:
            doubts.append(f"its field of view is only {data['diameter']:.0f} pixels across, too few to show vessels")
        if not self.density[0] <= density <= self.density[1]:
            doubts.append(f"vessels cover {density:.1%} of the field of view, which is unlike a retina")
        elif connected < self.least_connected:
            doubts.append("the vessels found do not join up into a tree")
        elif _is_blurred(data["image"].numpy(), vessels):
            doubts.append("it is out of focus, or highly magnified, so fine vessels will be missing")
        if confidence < self.least_confidence:
            doubts.append(f"the network's confidence is low ({confidence:.2f})")
        return {**data, "doubts": doubts, "measures": {"confidence": confidence, "vessel_density": float(density)}}


def _is_blurred(image: np.ndarray, vessels: np.ndarray) -> bool:
    """The network is confident about blurred vessels. They give themselves away by losing little to a further blur."""
    if len(image) != 3:  # the paper's preprocessing keeps the background, so it has no contrast to lose
        return False
    green = np.ascontiguousarray(image[1])
    smooth = cv2.GaussianBlur(green, (0, 0), max(green.shape) / 200)
    return bool(abs(smooth[vessels].sum()) > (1 - _LEAST_SHARPNESS) * abs(green[vessels].sum()))


class MeasureVesselsd(Transform):
    """Add the geometry of ``mask`` to ``measures``. The names of lengths end in their unit, ``_um`` or ``_px``.

    Args:
        pixel_um: a pixel's side in micrometres. With None it comes from DICOM, if that gives it.
    """

    def __init__(self, pixel_um: float | None = None) -> None:
        if pixel_um is not None and not (isinstance(pixel_um, int | float) and pixel_um > 0):
            raise UsageError(f"pixel_um must be a number over 0, not {pixel_um!r}")
        self.pixel_um = pixel_um

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        geometry = vessel_geometry(data["mask"], data["diameter"])
        pixel_um = self.pixel_um or read_pixel_size(data["source"])
        unit, scale = ("um", pixel_um) if pixel_um else ("px", 1)
        measures = {
            f"total_length_{unit}": geometry.total_length * scale,
            f"mean_calibre_{unit}": geometry.mean_calibre * scale,
            "tortuosity": geometry.tortuosity,
            "fractal_dimension": geometry.fractal_dimension,
            "branch_points": geometry.branch_points,
        }
        return {**data, "measures": {**data.get("measures", {}), **measures}}
