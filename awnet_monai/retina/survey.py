"""A photo's masks as trees and landmarks, in the part of its field that can be measured."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from weakref import WeakKeyDictionary

import cv2
import numpy as np
from scipy import ndimage

from awnet_monai.io.images.photos import read_pixel_size
from awnet_monai.io.images.subjects import Photo
from awnet_monai.retina.geometry import Tree, shrunk
from awnet_monai.retina.landmarks import ZONES, centre_of, disc_of
from awnet_monai.retina.quality import assess_quality

__all__ = ["Survey"]

# A field of view is about 0.3 mm of retina for each degree. Headers that are only filled in give far more.
_FIELD_MM, _MOST_PIXEL_UM = (2, 60), 100


class _Ground:
    """What all the surveys of one photo share: its row, its scores, its guides and its segment table have one each."""

    def __init__(self, photo: Photo) -> None:
        pixels, self.quality = photo.pixels[photo.box], assess_quality(photo)
        # Green has more contrast than luma, but JPEG blurs it, since it is partly colour.
        pixels = pixels if pixels.dtype == np.uint8 else pixels.astype(np.float32)
        self.grey = (cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.shape[2] == 3 else pixels[..., 0]).astype("f4")
        self.usable = self.quality.area(photo)
        self.trees: dict[tuple[int, bool], tuple[np.ndarray, Tree]] = {}  # each mask is held, so its id is its own


_GROUNDS: WeakKeyDictionary[Photo, _Ground] = WeakKeyDictionary()


class Survey:
    """Places and arrays are those of the photo's box, whose corner is at ``origin``.

    Attributes:
        quality: the photo's.
        area: where to measure: the usable part of the field of view, or without ``usable_only`` all of it.
        disc: the optic disc, if there is a mask of it.
        spots: the place of each structure that is only one.
        fovea: one of those.
        units: what a length in pixels is multiplied by, for each unit that is known.
    """

    def __init__(
        self,
        photo: Photo,
        masks: Mapping[str, np.ndarray],
        pixel_um: float | None,
        usable_only: bool,
        spots: Sequence[str],
    ) -> None:
        self.photo, self._whole, self._usable_only, fov = photo, masks, usable_only, photo.fov[photo.box]
        self.masks = {name: mask[photo.box] for name, mask in masks.items()}
        self.origin = complex(photo.box[1].start, photo.box[0].start)
        self._ground = _GROUNDS.get(photo) or _GROUNDS.setdefault(photo, _Ground(photo))
        self.quality, self.area = self._ground.quality, self._ground.usable if usable_only else fov
        self.disc = disc_of(self.masks["disc"] & fov, fov) if "disc" in masks else None
        self.spots = {name: self._spot(name) for name in spots if name in masks}
        self.fovea = self.spots.get("fovea")
        own = read_pixel_size(photo.source)
        is_plausible = own and own <= _MOST_PIXEL_UM and _FIELD_MM[0] <= own * photo.diameter / 1000 <= _FIELD_MM[1]
        units = {
            "px": 1,
            "um": own if is_plausible else photo.pixel_um or pixel_um,
            "dd": self.disc and 1 / self.disc.diameter,
        }
        self.units: dict[str, float] = {unit: factor for unit, factor in units.items() if factor}
        self._zones: dict[str, tuple[np.ndarray, float]] = {}

    def _spot(self, name: str) -> complex | None:
        """The place that a mask marks, if that can be seen."""
        place = centre_of(self.masks[name])
        return place if place is not None and self.area[round(place.imag), round(place.real)] else None

    def tree(self, name: str) -> Tree:
        trees, whole = self._ground.trees, self._whole[name]
        if (key := (id(whole), self._usable_only)) not in trees:
            trees[key] = whole, Tree.of(self.masks[name] & self.area, self._ground.grey, self.photo.diameter)
        return trees[key][1]

    def lengths(self, name: str, pixels: float | np.ndarray) -> dict[str, float | np.ndarray]:
        """A length's column in each unit."""
        return {f"{name}_{unit}": pixels * factor for unit, factor in self.units.items()}

    @cached_property
    def horizon(self) -> np.ndarray:
        """How far the field of view goes on from the disc's centre in each direction, up to 2 of its diameters."""
        reaches = np.linspace(0, 2, 101)
        return np.asarray(reaches[self._around(self.photo.fov[self.photo.box], reaches[1:]).cumprod(0).sum(0)])

    def lost(self, zone: str) -> float:
        """The share of a zone's middle circle that is in the field of view, but cannot be measured."""
        middle = np.mean(ZONES[zone], keepdims=True)
        fov, usable = (self._around(own, middle) for own in (self.photo.fov[self.photo.box], self.area))
        return float(np.mean(fov > usable))

    def _around(self, mask: np.ndarray, reaches: np.ndarray) -> np.ndarray:
        """A row of ``mask``'s values for each circle about the disc."""
        assert self.disc is not None
        circles = np.outer(reaches, self.disc.diameter * np.exp(2j * np.pi * np.arange(90) / 90)) + self.disc.centre
        return np.asarray(ndimage.map_coordinates(mask.view(np.uint8), [circles.imag, circles.real], order=0))

    def zone(self, zone: str, tree: Tree) -> tuple[np.ndarray, float]:
        """What can be measured of a zone, as a mask at the trees' working scale, and its share of the whole ring."""
        assert self.disc is not None
        if not self._zones:
            rows, columns = ((np.arange(n, dtype=np.float32) + 0.5) * tree.scale - 0.5 for n in tree.cover.shape)
            squares = (columns - self.disc.centre.real) ** 2 + (rows[:, None] - self.disc.centre.imag) ** 2
            area = shrunk(self.area, tree.scale) > 127
            for name, radii in ZONES.items():
                inner, outer = ((radius * self.disc.diameter) ** 2 for radius in radii)
                own = area & (squares >= inner) & (squares < outer)
                self._zones[name] = own, np.count_nonzero(own) * tree.scale**2 / (np.pi * (outer - inner))
        return self._zones[zone]
