"""The optic disc and the fovea as places, and what follows from them."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

__all__ = ["ZONES", "Disc", "centre_of", "centred_on", "disc_of", "eye_of"]

# From the disc's centre, in its diameters. B is a half to one from its margin, and C a half to two.
ZONES = {"b": (1.0, 1.5), "c": (1.0, 2.5)}
_CUT = 0.1  # of a disc's outline: with more on the field's edge, some of it is out of view


@dataclass(frozen=True)
class Disc:
    """Its ``centre`` as ``x + iy``, and its ``diameter``."""

    centre: complex
    diameter: float

    def reach(self, places: np.ndarray) -> np.ndarray:
        """How far they are from its centre, in its diameters."""
        return np.abs(places - self.centre) / self.diameter

    def holds(self, zone: str, places: np.ndarray) -> np.ndarray:
        reach = self.reach(places)
        return np.asarray((reach >= ZONES[zone][0]) & (reach < ZONES[zone][1]))


def centre_of(mask: np.ndarray) -> complex | None:
    left, top, width, height = cv2.boundingRect(np.ascontiguousarray(mask).view(np.uint8))
    rows, columns = np.nonzero(mask[top : top + height, left : left + width])
    return complex(left + columns.mean(), top + rows.mean()) if width else None


def disc_of(mask: np.ndarray, fov: np.ndarray) -> Disc | None:
    """The circle of the mask's area or, where the field's edge cuts it, the circle through the rest of its outline."""
    if (centre := centre_of(mask)) is None:
        return None
    area = Disc(centre, 2 * (np.count_nonzero(mask) / np.pi) ** 0.5)
    outlines = cv2.findContours(np.ascontiguousarray(mask).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    x, y = max(outlines, key=len)[:, 0].T
    beyond = centre + 1.2 * (x + 1j * y - centre)
    rows, columns = np.rint(beyond.imag).astype(int), np.rint(beyond.real).astype(int)
    is_free = (rows >= 0) & (rows < fov.shape[0]) & (columns >= 0) & (columns < fov.shape[1])
    is_free[is_free] = fov[rows[is_free], columns[is_free]]
    if not 0.3 < is_free.mean() < 1 - _CUT:
        return area
    x, y = x[is_free], y[is_free]
    (a, b, c), *_ = np.linalg.lstsq(np.column_stack([2 * x, 2 * y, np.ones(len(x))]), x**2 + y**2, rcond=None)
    diameter = 2 * (c + a**2 + b**2) ** 0.5 + 1
    return Disc(complex(a, b), float(diameter)) if area.diameter < diameter < 1.6 * area.diameter else area


def eye_of(disc: Disc | None, fovea: complex | None) -> str:
    """The disc lies towards the nose, which is on the right of a right eye's photo."""
    if disc is None or fovea is None or abs((way := disc.centre - fovea).real) < abs(way.imag):
        return ""
    return "right" if way.real > 0 else "left"


def centred_on(disc: Disc | None, fovea: complex | None, middle: complex, diameter: float) -> str:
    """Whichever is nearer the ``middle`` of a field of this ``diameter``, if it is in the inner half."""
    places = {"disc": disc.centre if disc else None, "macula": fovea}
    near = {name: abs(place - middle) for name, place in places.items() if place is not None}
    return min(near, key=near.__getitem__) if near and min(near.values()) < diameter / 4 else ""
