"""A photo's masks as trees and landmarks, in the part of its field that can be measured."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from awnet_monai.io.images.photos import read_pixel_size
from awnet_monai.io.images.subjects import Photo
from awnet_monai.retina.geometry import Tree, shrunk
from awnet_monai.retina.landmarks import ZONES, centre_of, disc_of
from awnet_monai.retina.quality import assess_quality

__all__ = ["Survey"]

# A field of view is about 0.3 mm of retina for each degree. Headers that are only filled in give far more.
_FIELD_MM, _MOST_PIXEL_UM = (2, 60), 100


class Survey:
    """Places and arrays are those of the photo's box, whose corner is at ``origin``.

    Attributes:
        quality: the photo's.
        area: where to measure: the usable part of the field of view, or without ``usable_only`` all of it.
        disc: the optic disc, if there is a mask of it.
        fovea: likewise.
        units: what a length in pixels is multiplied by, for each unit that is known.
    """

    def __init__(
        self, photo: Photo, masks: Mapping[str, np.ndarray], pixel_um: float | None, usable_only: bool
    ) -> None:
        self.photo, self.masks, fov = (
            photo,
            {name: mask[photo.box] for name, mask in masks.items()},
            photo.fov[photo.box],
        )
        self.origin = complex(photo.box[1].start, photo.box[0].start)
        self.quality = assess_quality(photo)
        self.area = self.quality.area(photo) if usable_only else fov
        self.disc = disc_of(self.masks["disc"] & fov, fov) if "disc" in masks else None
        self.fovea = self.spot("fovea") if "fovea" in masks else None
        own = read_pixel_size(photo.source)
        is_plausible = own and own <= _MOST_PIXEL_UM and _FIELD_MM[0] <= own * photo.diameter / 1000 <= _FIELD_MM[1]
        units = {
            "px": 1,
            "um": own if is_plausible else photo.pixel_um or pixel_um,
            "dd": self.disc and 1 / self.disc.diameter,
        }
        self.units: dict[str, float] = {unit: factor for unit, factor in units.items() if factor}
        self._zones: dict[str, tuple[np.ndarray, float]] = {}

    @cached_property
    def _green(self) -> np.ndarray:
        pixels = self.photo.pixels[self.photo.box]
        return pixels[..., pixels.shape[2] // 2].astype(np.float32)

    def spot(self, name: str) -> complex | None:
        """The place that a mask marks, if that can be seen."""
        place = centre_of(self.masks[name])
        return place if place is not None and self.area[round(place.imag), round(place.real)] else None

    def tree(self, name: str) -> Tree:
        return Tree.of(self.masks[name] & self.area, self._green, self.photo.diameter)

    def lengths(self, name: str, pixels: float | np.ndarray) -> dict[str, float | np.ndarray]:
        """A length's column in each unit."""
        return {f"{name}_{unit}": pixels * factor for unit, factor in self.units.items()}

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
