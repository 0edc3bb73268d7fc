"""Finding the field of view: the lit disc of a fundus photograph."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from awnet_monai.errors import InputError

__all__ = ["FieldOfView", "find_field_of_view", "measure_field_of_view"]

_SEARCH_SIZE = 400  # the outline is found on a copy about this wide
_ON_CIRCLE = 1.5  # how far from the circle, in that copy's pixels, an outline point may lie


@dataclass(frozen=True)
class FieldOfView:
    """``mask`` is boolean and of the photo's size. ``diameter`` is the whole disc's, even if the frame cuts it."""

    mask: np.ndarray
    diameter: float


def find_field_of_view(photo: np.ndarray) -> FieldOfView:
    """Find the disc in a ``(height, width, channels)`` photo.

    A circle is fitted to the outline of what differs from the surround, so that dark sectors stay inside, and
    captions and notches outside. An outline that is no circle gives its convex hull, and a photo with no surround
    gives its whole frame.
    """
    step = _step(photo)
    outline = _outline(_lit(photo[::step, ::step].astype(np.float32)))
    circle = _fit_circle(outline, photo[::step, ::step].shape)
    if circle is None:
        polygon = cv2.convexHull(outline)[:, 0].astype(np.float64)
        polygon += 0.5 * np.sign(polygon - polygon.mean(0))
        radius = cv2.minEnclosingCircle(outline)[1]
    else:
        centre, radius = circle
        angles = np.linspace(0, 2 * np.pi, 360, endpoint=False)
        polygon = centre + (radius + 0.25) * np.stack([np.cos(angles), np.sin(angles)], axis=1)
        polygon = _cut_at_flat_sides(polygon, outline)
    # What reaches the last sampled pixel reaches the frame.
    polygon += 0.5 * (polygon >= np.array(photo[::step, ::step].shape[1::-1]) - 0.5)
    mask = np.zeros(photo.shape[:2], np.uint8)
    cv2.fillConvexPoly(mask, np.round(polygon * step * 16).astype(np.int32), 1, shift=4)
    return FieldOfView(mask.view(bool), 2 * radius * step)


def measure_field_of_view(mask: np.ndarray) -> FieldOfView:
    """Take the user's own mask as it is, and measure its disc."""
    step = _step(mask)
    small = mask[::step, ::step].astype(np.uint8)
    if not small.any():
        raise InputError("its field-of-view mask is empty")
    outline = _outline(small)
    _, radius = _fit_circle(outline, small.shape) or cv2.minEnclosingCircle(outline)
    return FieldOfView(mask, max(2 * radius * step, *cv2.boundingRect(mask.astype(np.uint8))[2:]))


def _step(array: np.ndarray) -> int:
    return max(1, round(max(array.shape[:2]) / _SEARCH_SIZE))


def _lit(photo: np.ndarray) -> np.ndarray:
    height, width = photo.shape[:2]
    middle = np.median(photo[height // 4 : height - height // 4 : 4, width // 4 : width - width // 4 : 4], axis=(0, 1))
    size = max(1, min(height, width) // 40)
    ends = (slice(None, size), slice(-size, None))
    corners = [photo[rows, columns] for rows in ends for columns in ends]
    # A caption may cover a corner, and a crop may leave only one outside the disc.
    plain = [corner.mean((0, 1)) for corner in corners if corner.std((0, 1)).max() <= 0.03 * middle.max()]
    dark = [colour for colour in plain if colour.max() < 0.35 * middle.max() and np.ptp(colour) < 0.08 * middle.max()]
    white = [colour for colour in plain if colour.min() > middle.max() and np.ptp(colour) < 0.02 * colour.max()]
    if dark:
        contrast = photo - np.median(dark, axis=0).astype(np.float32)
    elif len(white) > 1:
        contrast = np.median(white, axis=0).astype(np.float32) - photo
    else:
        return np.ones((height, width), np.uint8)
    strongest = contrast[..., int(contrast[::8, ::8].mean((0, 1)).argmax())]
    lit = cv2.medianBlur(np.ascontiguousarray(strongest), 3) > 0.08 * np.percentile(strongest[::4, ::4], 85)
    opened = cv2.morphologyEx(lit.view(np.uint8), cv2.MORPH_OPEN, np.ones((size | 1, size | 1), np.uint8))
    return opened if opened.any() else np.ones_like(opened)


def _outline(lit: np.ndarray) -> np.ndarray:
    """The ``(x, y)`` points around the largest region."""
    contours, _ = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    return max(contours, key=cv2.contourArea)[:, 0]


def _fit_circle(outline: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, float] | None:
    """The circle that most of the outline lies on, by RANSAC with all its trials at once, or None."""
    points = outline[((outline > 0) & (outline < np.array(shape[1::-1]) - 1)).all(1)].astype(np.float64)
    if len(points) < 30:
        return None
    points = points[:: max(1, len(points) // 200)]
    # x² + y² = 2ax + 2by + c is linear in a, b and c.
    design, squares = np.column_stack([2 * points, np.ones(len(points))]), (points**2).sum(1)
    trials = np.random.default_rng(0).integers(len(points), size=(64, 3))
    solutions = (np.linalg.pinv(design[trials]) @ squares[trials, None])[..., 0]
    radii = np.sqrt(np.abs(solutions[:, 2] + (solutions[:, :2] ** 2).sum(1)))
    near = np.abs(np.linalg.norm(points - solutions[:, None, :2], axis=2) - radii[:, None]) < _ON_CIRCLE
    inliers = near[(near.sum(1) * (radii < max(shape))).argmax()]
    if inliers.mean() < 0.4:
        return None
    solution = np.linalg.lstsq(design[inliers], squares[inliers], rcond=None)[0]
    centre, radius = solution[:2], float(np.sqrt(abs(solution[2] + solution[:2] @ solution[:2])))
    outside = np.linalg.norm(outline - centre, axis=1) > radius + 2 * _ON_CIRCLE
    return None if outside.mean() > 0.25 or radius > max(shape) else (centre, radius)


def _cut_at_flat_sides(circle: np.ndarray, outline: np.ndarray) -> np.ndarray:
    """Many cameras mask the disc's top and bottom. A dark sector, unlike that, has no long straight edge."""
    for axis in (0, 1):
        along = outline[:, axis]
        flat = 0.12 * np.ptp(circle[:, axis])
        low = along.min() - 0.5 if np.count_nonzero(along <= along.min() + 1) > flat else -np.inf
        high = along.max() + 0.5 if np.count_nonzero(along >= along.max() - 1) > flat else np.inf
        circle[:, axis] = circle[:, axis].clip(low, high)
    return circle
