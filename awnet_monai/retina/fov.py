"""Finding the field of view: the lit disc of a fundus photograph, whatever surrounds it."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np

from awnet_monai.errors import InputError
from awnet_monai.retina.outlines import Edges, Oval, find_lines, find_oval

__all__ = ["FieldOfView", "find_field_of_view", "measure_field_of_view"]

_SEARCH_SIZE = 500  # the outline is found on a copy at most this wide. Distances here are in its pixels
_CLEAR = 4  # a colour is read this far from an edge
_MOST_FIELDS = 4


@dataclass(frozen=True)
class FieldOfView:
    """``mask`` is boolean and of the photo's size. ``diameter`` is a whole disc's, even if the frame cuts it.

    A stereo pair or a montage has a ``count`` of discs over 1, and they are all in the mask.
    """

    mask: np.ndarray
    diameter: float
    count: int = 1


def find_field_of_view(photo: np.ndarray) -> FieldOfView:
    """Find the disc in a ``(height, width, channels)`` photo.

    It is the circle that the strongest edges lie on, or the ellipse in a stretched photo. So dark sectors stay inside,
    captions and notches outside, and the surround may have any colour. Straight edges with nothing beyond them are
    then cut off. With no such disc, the field is the convex hull of what is not black.
    """
    small, step = _small(photo)
    edges = Edges.of(small)
    is_curved = np.ones(len(edges.points), bool)  # a frame's straight edges would outvote the disc's
    for line, _ in find_lines(edges, small.shape, 0.4 * max(small.shape)):
        is_curved &= ~line
    ovals = _fields(edges[is_curved], small)
    polygons = [_cut(polygon, small, edges) for polygon in [oval.outline(0, 360) for oval in ovals] or [_hull(small)]]
    mask = np.zeros(photo.shape[:2], np.uint8)
    for polygon in polygons:
        cv2.fillConvexPoly(mask, np.round(((polygon + 0.5) * step - 0.5) * 16).astype(np.int32), 1, shift=4)
    if ovals:
        return FieldOfView(mask.view(bool), 2 * ovals[0].radius * step, len(ovals))
    return FieldOfView(mask.view(bool), 2 * cv2.minEnclosingCircle(polygons[0].astype(np.float32))[1] * step)


def measure_field_of_view(mask: np.ndarray) -> FieldOfView:
    """Take the user's own mask as it is, and measure its disc."""
    if not mask.any():
        raise InputError("its field-of-view mask is empty")
    picture = mask.astype(np.uint8)
    return FieldOfView(mask, max(find_field_of_view(picture[..., None]).diameter, *cv2.boundingRect(picture)[2:]))


def _small(photo: np.ndarray) -> tuple[np.ndarray, int]:
    """A uint8 copy without noise, on a curve that brings out a dark sector's edge, and the side of its pixels."""
    step = max(1, min(math.ceil(max(photo.shape[:2]) / _SEARCH_SIZE), min(photo.shape[:2]) // 8))
    height, width = (length // step for length in photo.shape[:2])
    small = cv2.resize(photo[: height * step, : width * step], (width, height), interpolation=cv2.INTER_AREA)
    small = small.astype(np.float32) - min(small.min(), 0)
    curved = np.sqrt(small / max(small.max(), 1e-12) + 0.01) * 250
    return np.atleast_3d(cv2.GaussianBlur(cv2.medianBlur(curved.astype(np.uint8), 3), (0, 0), 0.7)), step


def _colours(small: np.ndarray, points: np.ndarray) -> np.ndarray:
    """At each point, or NaN outside the frame."""
    x, y = points.round().astype(int).T
    is_in = (x >= 0) & (x < small.shape[1]) & (y >= 0) & (y < small.shape[0])
    return np.where(is_in[:, None], small[y * is_in, x * is_in], np.nan)


def _fields(edges: Edges, small: np.ndarray) -> list[Oval]:
    ovals, radii = list[Oval](), (max(small.shape) / 9, float(max(small.shape)))
    while len(ovals) < _MOST_FIELDS and (oval := find_oval(edges, radii)) and _is_a_field(oval, small, ovals):
        ovals.append(oval)
        if 3 * oval.radius > max(small.shape):  # there is no room for another
            break
        edges, radii = edges[abs(oval.units(edges.points)) > 1.05], (0.7 * oval.radius, 1.4 * oval.radius)
    return ovals


def _is_a_field(oval: Oval, small: np.ndarray, others: list[Oval]) -> bool:
    """An optic disc is round as well. But its edge is less exact, and around it is more of the same hue."""
    inside, outside = (_colours(small, oval.outline(outward)) for outward in (-_CLEAR, _CLEAR))
    is_shown = ~np.isnan(_colours(small, oval.outline())[:, 0])
    is_clear = oval.seen & ~np.isnan(inside + outside)[:, 0]
    if np.count_nonzero(is_clear) < 8 or any(abs(other.units(oval.centre)) < 1.5 for other in others):
        return False
    inner, outer = np.median(inside[is_clear], 0), np.median(outside[is_clear], 0)
    is_even = np.median(np.abs(outside[is_clear] - outer).max(1)) < 0.3 * np.abs(inner - outer).max()
    hue = outer @ inner / np.linalg.norm(outer) / np.linalg.norm(inner)
    is_alike = hue > 0.97 and 0.65 < outer.max() / inner.max() < 1.05
    return bool(is_even and oval.seen[is_shown].mean() > (0.7 if is_alike else 0.25))


def _hull(small: np.ndarray) -> np.ndarray:
    brightest = small.max(2)
    is_lit = brightest > 0.35 * np.percentile(brightest, 85)
    lit = cv2.morphologyEx(is_lit.view(np.uint8), cv2.MORPH_OPEN, np.ones((9, 9), np.uint8))
    contours, _ = cv2.findContours(lit if lit.any() else 1 - lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    hull = cv2.convexHull(max(contours, key=cv2.contourArea))[:, 0].astype(float)
    # What reaches the last small pixel reaches the frame.
    return hull + 1.5 * (hull >= np.array(small.shape[1::-1]) - 1) - (hull == 0)


def _cut(polygon: np.ndarray, small: np.ndarray, edges: Edges) -> np.ndarray:
    """Cameras mask a disc's top and bottom, and a photo that is turned or pasted keeps its old frame."""
    inside = cv2.fillConvexPoly(np.zeros(small.shape[:2], np.uint8), polygon.round().astype(np.int32), 1)
    places = np.argwhere(inside[::2, ::2])[:, ::-1] * 2
    is_within = cv2.erode(inside, np.ones((3, 3), np.uint8))[tuple(edges.points.astype(int).T[::-1])] > 0
    edges = edges[is_within & (edges.strengths > 50)]
    for line, normal in find_lines(edges, small.shape, np.sqrt(len(places)) / 3):
        if not len(places):
            break
        points, middle = edges.points[line], edges.points[line].mean(0)
        normal = normal * np.sign((middle - places.mean(0)) @ normal)
        beyond = (places - middle) @ normal
        cap = _colours(small, np.concatenate([places[beyond > _CLEAR], points + 2 * normal]))
        within = _colours(small, points - 3 * _CLEAR * normal)
        cap, within = (colours[~np.isnan(colours[:, 0])] for colours in (cap, within))
        if not (len(cap) and len(within)) or len(points) < 0.8 * np.count_nonzero(np.abs(beyond) <= 1):
            continue
        step = np.abs(np.median(within, 0) - np.median(cap, 0)).max()
        is_sharp = np.median(edges.strengths[line]) > 1.3 * step  # unlike a shadow or a lid
        if is_sharp and np.median(np.abs(cap - np.median(cap, 0)).max(1)) < 0.15 * (step - 20):
            polygon, places = _clipped(polygon, middle - 0.75 * normal, normal), places[beyond < 0]
    return polygon


def _clipped(polygon: np.ndarray, point: np.ndarray, normal: np.ndarray) -> np.ndarray:
    """The part of a convex polygon that lies behind a line."""
    along, back = np.array([normal[1], -normal[0]]) * 4 * _SEARCH_SIZE, -normal * 4 * _SEARCH_SIZE
    half = point + np.array([along, -along, back - along, back + along])
    _, rest = cv2.intersectConvexConvex(polygon.astype(np.float32), half.astype(np.float32))
    return rest.reshape(-1, 2).astype(float)
