"""A label's picture or volume as one array of tones, and which of them is the foreground.

A tone is a grey level or a voxel's whole value as it is, a colour packed above ``_COLOUR``, or ``_CLEAR``.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from awnet_monai.errors import InputError
from awnet_monai.io.images.pictures import Drawing
from awnet_monai.model.values import rgb_of

__all__ = ["Tones"]

_COLOUR, _CLEAR, _NAN = 2**24, 2**25, -(2**31)
_WHOLE = 0.1  # scaled integers come back this close to themselves
_FEWEST_SHADES = 9  # a smoothed or compressed mask has at least so many tones, and a set of classes seldom does


@dataclass(frozen=True)
class Tones:
    """``array`` holds the tones. ``indices`` gives the tone of each number in a palette of colours."""

    array: np.ndarray
    indices: Mapping[int, int] = field(default_factory=dict)

    @classmethod
    def of_numbers(cls, array: np.ndarray) -> Tones:
        """Whole numbers, even if they were stored scaled. Two values of any kind are a mask."""
        if array.dtype.kind in "ub":
            return cls(array.view(np.uint8) if array.dtype == bool else array)
        whole = np.rint(array)
        if (odd := np.abs(array - whole) > _WHOLE).any():
            if len(values := np.unique(array[array != 0])) > 1:
                listed = ", ".join(f"{value:g}" for value in np.unique(array[odd])[:4])
                raise InputError(f"has {len(values)} values that are not all whole, such as {listed}; it is no label")
            whole = (array != 0).astype(array.dtype)
        if whole.min() >= 0 and whole.max() <= 255:
            return cls(whole.astype(np.uint8))
        return cls(np.nan_to_num(whole, nan=_NAN).clip(_NAN, _COLOUR - 1).astype(np.int32))

    @classmethod
    def of_drawing(cls, drawing: Drawing) -> Tones:
        pixels, alpha, palette = drawing
        array = cls.of_numbers(pixels[..., 0]).array if pixels.shape[2] == 1 else _pack(pixels)
        if alpha is not None and (clear := alpha <= alpha.max() // 2).any():
            shown = cls(array[~clear]).counts
            if len(shown) < 2:
                array = np.where(clear, np.int32(_CLEAR), array)
            else:  # the paper that the rest is drawn on, or else nothing
                array = np.where(clear, 255 * (max(shown, key=shown.__getitem__) == 255 and 0 in shown), array)
        tones = [] if palette is None else _pack(palette[None].astype(np.uint8))[0].tolist()
        return cls(array, dict(enumerate(tones)) if max(tones, default=0) >= _COLOUR else {})

    @cached_property
    def counts(self) -> dict[int, int]:
        """How many pixels have each tone."""
        values, counts = np.unique((stored := self.array.ravel("K"))[stored != 0], return_counts=True)
        found = dict(zip(values.tolist(), counts.tolist(), strict=True))
        return {0: zeros, **found} if (zeros := self.array.size - int(counts.sum())) else found

    def tones(self, values: Iterable[int | str]) -> set[int]:
        """The tones that a setting's numbers and colours mean."""
        values = list(values)
        colours = [_pack(np.array([[rgb_of(v)]], np.uint8)).item() for v in values if isinstance(v, str)]
        return {*colours, *(self.indices.get(v, v) for v in values if not isinstance(v, str))}

    def where(self, tones: Iterable[int]) -> np.ndarray:
        found = np.zeros_like(self.array, bool)
        for tone in self.counts.keys() & tones:
            found |= self.array == tone
        return found

    def saturated(self) -> Tones:
        """With each tone moved to the nearest corner of the colour cube."""
        tones = sorted(self.counts)
        rgb = np.array([[_rgb(tone) if tone >= _COLOUR else (tone,) * 3 for tone in tones]])
        return Tones(_pack((rgb > 127) * np.uint8(255))[0][np.searchsorted(tones, self.array)])

    @property
    def drawn(self) -> set[int]:
        """The tones other than an empty background."""
        return self.counts.keys() - {0, _CLEAR, self.indices.get(0)}

    @property
    def unlabelled(self) -> set[int]:
        """The tones that by custom mean "not labelled": negative ones, and 255 beside a few small classes."""
        numbers = {tone: number for number, tone in reversed(list(self.indices.items()))}
        present = {numbers.get(tone, tone): tone for tone in self.drawn}
        is_void = 255 in present and len(present) > 1 and all(number < 32 for number in present.keys() - {255})
        return {tone for number, tone in present.items() if number < 0 or (is_void and number == 255)}

    def __str__(self) -> str:
        names = [self._name(tone) for tone in sorted(self.counts)]
        return ", ".join(names) if len(names) <= 8 else f"{', '.join(names[:6])} and {len(names) - 6} more"

    def _name(self, tone: int) -> str:
        name = {_CLEAR: "transparent", _NAN: "NaN"}.get(tone, str(tone))
        name = "rgb({},{},{})".format(*_rgb(tone)) if _COLOUR <= tone < _CLEAR else name
        return next((f"{number} = {name}" for number, own in self.indices.items() if own == tone), name)

    def bright(self) -> np.ndarray | None:
        """What is brighter than the rest, if this is a plain mask: two tones, perhaps with soft edges between."""
        if len(self.counts) == 1:
            (tone,) = self.counts  # DRIVE's black is 3
            return np.full(self.array.shape, tone == 1 or _light(tone) > 3 * 127 or (self.array.ndim > 2 and tone > 0))
        if len(self.counts) == 2:
            dark, bright = sorted(self.counts, key=_light)
            return None if self.array.ndim > 2 and (dark or bright < 0) else self.array == bright
        return self._soft_mask() if self.array.ndim == 2 and len(self.counts) >= _FEWEST_SHADES else None

    def is_on_paper(self, bright: np.ndarray) -> bool:
        """Whether ``bright`` holds the corners, as the sheet that something dark is drawn on would."""
        corners = np.ix_(*[[0, -1]] * bright.ndim)
        is_number = 0 <= int(self.array[corners].max()) < 128 and _CLEAR not in self.counts
        return bright.ndim == 2 and bright[corners].sum() >= 3 and not bright.all() and not is_number

    def _soft_mask(self) -> np.ndarray | None:
        """One ink on one paper, where whatever lies between the two is at the ink's edges."""
        packed = self.array[..., None].astype(np.int32)
        rgb = np.where(packed >= _COLOUR, packed >> np.array([16, 8, 0], np.int32) & 255, packed).astype(np.float32)
        rgb -= np.median(rgb[::3, ::3], (0, 1))
        ink = np.linalg.norm(rgb, axis=2)
        if (most := ink.max()) < 128:
            return None
        ink /= np.percentile(ink[ink > most / 2], 75)
        mask, faint, strong = ink > 0.5, (ink > 0.25) & (ink < 0.75), ink >= 0.75
        hues = rgb[ink > 0.25] / np.linalg.norm(rgb[ink > 0.25], axis=1, keepdims=True)
        is_one_ink = np.linalg.norm(hues.mean(0)) > 0.93
        at_edges = cv2.dilate(strong.view(np.uint8), np.ones((5, 5), np.uint8))[faint]
        if not is_one_ink or at_edges.sum() < 0.8 * len(at_edges):
            return None
        return np.asarray(mask if hues.sum() > 0 else ~mask)


def _pack(rgb: np.ndarray) -> np.ndarray:
    red, green, blue = np.moveaxis(rgb, 2, 0)
    if (is_grey := (red == green) & (green == blue)).all():
        return Tones.of_numbers(red).array
    if rgb.dtype != np.uint8:
        raise InputError("is in colour, and not of 8 bits; it is no label")
    return np.where(is_grey, red, _COLOUR | red.astype(np.int32) << 16 | green.astype(np.int32) << 8 | blue)


def _rgb(tone: int) -> tuple[int, ...]:
    return tuple(tone >> shift & 255 for shift in (16, 8, 0))


def _light(tone: int) -> int:
    return -1 if tone == _CLEAR else sum(_rgb(tone)) if tone >= _COLOUR else 3 * tone
