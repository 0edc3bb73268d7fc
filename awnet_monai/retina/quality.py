"""Which part of a photo's field shows the retina well enough to measure, judged from the photo alone."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from math import nan

import cv2
import numpy as np

from awnet_monai.inference.morphology import largest_pieces
from awnet_monai.io.images.subjects import Photo
from awnet_monai.segmentation import Doubt

__all__ = ["Quality", "assess_quality"]

_DIAMETER = 512  # distances here are in the pixels of a field this wide
_CELL = 4  # the maps are this many times coarser
_RIM, _EDGE_BLUR, _NEAR, _FAR = 8, 1.6, 6, 18
_PLAIN = 0.001**2  # so little detail says nothing of the focus
_LEAST_FOCUS, _LEAST_LOCAL_FOCUS = 0.58, 0.5
_SOFTER = 0.6  # a part is out of focus only with less than this share of the whole's
_LEAST_LIGHT, _LEAST_SHARE_OF_LIGHT, _CLIPPED = 0.025, 0.2, 0.95
_PALE, _BARE = 1.5, 0.25  # a flare or a lid is so much paler than the retina, and keeps so little of its detail
_BLANK = 0.04  # of the detail of its better parts
_CUP = 0.02  # of the field
_MOST_NOISE = 2
_LEAST_SHARE = 0.87
_CAUSES = {
    "blurred": "out of focus",
    "dark": "too dark",
    "burnt": "overexposed",
    "veiled": "hidden by a flare or a lid",
    "featureless": "without any detail",
}


@dataclass(frozen=True)
class Quality:
    """How well a photo shows the retina.

    Attributes:
        usable: a coarse map of the photo's box.
        faults: the share of the field that is lost to each cause.
        focus: how much steeper its edges are than after a standard blur, as a share.
        exposure: its median green, from 0 to 1.
        noise: its grain, relative to its detail.
    """

    usable: np.ndarray
    faults: dict[str, float]
    focus: float
    exposure: float
    noise: float

    def area(self, photo: Photo) -> np.ndarray:
        """The usable part of the field of view, as a mask of the photo's box."""
        fov = photo.fov[photo.box]
        if self.usable.all():
            return fov
        return np.asarray(fov & (cv2.resize(self.usable.view(np.uint8) * np.uint8(255), fov.shape[::-1]) > 127))

    def doubts(self) -> Iterator[Doubt]:
        lost = sum(self.faults.values())
        causes = [code for code, share in self.faults.items() if lost > 1 - _LEAST_SHARE and share >= lost / 4]
        yield from (Doubt(code, f"{self.faults[code]:.0%} of the field is {_CAUSES[code]}") for code in causes)
        if self.focus < _LEAST_FOCUS and "blurred" not in causes:
            yield Doubt("blurred", "it is out of focus, or highly magnified, so vessels look wider than they are")
        if self.noise > _MOST_NOISE:
            yield Doubt("noisy", "its grain hides the fine vessels")


def assess_quality(photo: Photo) -> Quality:
    """Focus is judged where there are edges, and light against the photo's own retina as well as the sensor's range."""
    small, inside = _small(photo)
    core = cv2.erode(inside, np.ones((2 * _RIM + 1,) * 2, np.uint8), borderValue=0).astype(np.float32)
    is_shown = _cells(inside.astype(np.float32)) > 0.5
    if not core.any() or not is_shown.any():
        return Quality(np.ones((1, 1), bool), {}, nan, nan, nan)
    rest = _cells(core) + 1e-4 * is_shown + 1e-12

    def around(values: np.ndarray, sigma: float) -> np.ndarray:
        total, weight = (cv2.GaussianBlur(own, (0, 0), sigma / _CELL) for own in (_cells(values * core), rest))
        return np.asarray(total / weight)

    green = np.ascontiguousarray(small[..., small.shape[2] // 2])
    is_judged = _cells(core) > 0.5
    light, pallor = around(green, _NEAR), around(green + small[..., -1], _NEAR)
    steepness, detail, grain = _edges(green, inside)
    near_detail = around(detail, _NEAR)
    # Weighted towards each edge's steepest point, so that a wide vessel in focus is not taken for a thin one out of it.
    focus = (around(steepness * detail, _NEAR) + _PLAIN**2) / (around(detail**2, _NEAR) + _PLAIN**2)
    say = (near_detail + _PLAIN) * rest
    is_dark = light < max(_LEAST_LIGHT, _LEAST_SHARE_OF_LIGHT * float(np.percentile(light[is_shown], 75)))
    is_retina = is_judged & ~is_dark if (is_judged & ~is_dark).any() else is_shown
    is_retina &= near_detail >= np.percentile(near_detail[is_retina], 60)
    is_pale = pallor > _PALE * np.median(pallor[is_retina]) + 0.03
    maps = {
        "dark": is_dark,
        "burnt": around((green > _CLIPPED).astype(np.float32), _FAR) > 0.5,
        "veiled": _veil(is_pale & (near_detail < _BARE * np.median(near_detail[is_retina])), is_pale, is_judged),
    }
    maps["blurred"] = _blurred(focus, say, is_shown & ~np.any([*maps.values()], 0))
    maps["featureless"] = _featureless(near_detail, is_judged & ~is_dark)
    is_lost, faults = np.zeros_like(is_shown), {}
    for code, own in maps.items():
        own = _spread(own, is_judged)
        faults[code] = float((own & ~is_lost)[is_shown].mean())
        is_lost |= own
    kept = is_shown & ~is_lost if (is_judged & ~is_lost).any() else is_shown
    noise = np.median(_cells(grain)[kept]) / np.sqrt(near_detail[kept].mean() + _PLAIN)
    overall = np.average(focus[kept], weights=say[kept]), np.median(light[is_shown]), noise
    return Quality(~is_lost, faults, *map(float, overall))


def _small(photo: Photo) -> tuple[np.ndarray, np.ndarray]:
    """Its box between 0 and 1, and the field in it. The top of the range is that in use: 12 bits are stored in 16."""
    pixels, fov = photo.pixels[photo.box], photo.fov[photo.box]
    scale = min(1, _DIAMETER / max(photo.diameter, max(fov.shape) / 4)) / _CELL
    size = [_CELL * max(1, round(length * scale)) for length in fov.shape[::-1]]
    small = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if size[1] < len(fov) else cv2.INTER_CUBIC)
    white = 255 if pixels.dtype == np.uint8 else 2 ** np.ceil(np.log2(max(float(small.max()), 1e-9)))
    inside = cv2.resize(fov.view(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT)
    return np.atleast_3d(small).clip(min=0) / np.float32(white), inside


def _cells(image: np.ndarray) -> np.ndarray:
    return cv2.resize(image, None, fx=1 / _CELL, fy=1 / _CELL, interpolation=cv2.INTER_AREA)


def _edges(green: np.ndarray, inside: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Relative to the background: the slope that a blur takes from each edge, the squared slope left, and the grain."""
    weight = cv2.erode(inside, np.ones((5, 5), np.uint8), borderValue=0).astype(np.float32)
    background = cv2.blur(green * weight, (15, 15)) / (cv2.blur(weight, (15, 15)) + 1e-6)
    contrast = (green - background) / (background + 0.02) * weight
    smooth = cv2.GaussianBlur(contrast, (0, 0), _EDGE_BLUR)
    lost, left = (
        [cv2.Sobel(own, -1, 1 - y, y, ksize=1, scale=1 / 2) for y in (0, 1)] for own in (contrast - smooth, smooth)
    )
    grain = np.abs(cv2.Sobel(contrast, -1, 2, 2, scale=1 / 4))
    return lost[0] * left[0] + lost[1] * left[1], left[0] ** 2 + left[1] ** 2, grain


def _blurred(focus: np.ndarray, say: np.ndarray, is_lit: np.ndarray) -> np.ndarray:
    """An evenly soft photo is kept or lost whole. Its widest vessels look softest, and would be the first to go."""
    if not is_lit.any() or (whole := np.average(focus[is_lit], weights=say[is_lit])) < _LEAST_LOCAL_FOCUS:
        return is_lit
    return cv2.GaussianBlur((focus - min(_LEAST_LOCAL_FOCUS, _SOFTER * whole)) * say, (0, 0), _FAR / _CELL) < 0


def _veil(bare: np.ndarray, pale: np.ndarray, is_judged: np.ndarray) -> np.ndarray:
    """Bare patches that are larger than a disc's cup or come in from the rim, with their edges, which have detail."""
    opened = cv2.morphologyEx((bare & is_judged).view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    patches = np.asarray(cv2.connectedComponents(opened)[1], int)
    is_veil = np.bincount(patches.ravel()) > _CUP * np.count_nonzero(is_judged)
    is_rim = cv2.erode(is_judged.view(np.uint8), np.ones((3, 3), np.uint8), borderValue=0) == 0
    is_veil[patches[is_rim]] = True
    return np.asarray(cv2.dilate(opened * is_veil[patches], np.ones((9, 9), np.uint8)).view(bool) & pale)


def _featureless(detail: np.ndarray, is_judged: np.ndarray) -> np.ndarray:
    """One large blank patch in a field that has texture everywhere else: a lid, or a blur that has left no edge."""
    is_blank = is_judged & (detail < _BLANK * np.percentile(detail[is_judged], 75) if is_judged.any() else False)
    closed = cv2.morphologyEx(is_blank.view(np.uint8), cv2.MORPH_CLOSE, np.ones((9, 9), np.uint8))
    patch = largest_pieces(closed.view(bool) & is_judged)
    share, rest = (np.count_nonzero(own) / is_judged.size for own in (patch, is_blank & ~patch))
    return cv2.dilate(patch.view(np.uint8), np.ones((7, 7), np.uint8)).view(bool) & (
        0.07 < share < 0.45 and rest < 0.03
    )


def _spread(flags: np.ndarray, is_judged: np.ndarray) -> np.ndarray:
    """The rim is as the field just inside it."""
    own = flags & is_judged
    return own | (cv2.dilate(own.view(np.uint8), np.ones((9, 9), np.uint8)).view(bool) & ~is_judged)
