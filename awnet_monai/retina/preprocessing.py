"""From a photo's file to the network's input."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import cv2
import numpy as np
import torch
from monai.config import KeysCollection
from monai.transforms import MapTransform

from awnet_monai.engines.training.labels import resample_label
from awnet_monai.errors import InputError, Stray
from awnet_monai.inference.morphology import bounding_box
from awnet_monai.inference.separable import resize_part
from awnet_monai.inference.transforms import Box
from awnet_monai.io.images.limits import MAX_PIXELS
from awnet_monai.io.images.photos import read_photo
from awnet_monai.io.images.subjects import Photo
from awnet_monai.io.labels.files import read_field_of_view
from awnet_monai.model.declaration import PhotoPreparation
from awnet_monai.retina.contrast import clahe_contrast, local_contrast
from awnet_monai.retina.fov import find_field_of_view, measure_field_of_view

__all__ = ["LoadPhotod", "PhotoView", "PreparePhotod", "prepare_photo", "rescale"]

Data = dict[Any, Any]

_CONTRASTS: dict[str, Any] = {
    "local": local_contrast,
    "wide": partial(local_contrast, reach=1 / 8),
    "clahe": clahe_contrast,
}
_SMALLEST, _LONGEST = 16, 8  # its shorter side in pixels, and its longer side in those
_SMALL_PART = 0.1  # of a channel, such as the disc: resizing just that much is faster


@dataclass(frozen=True)
class PhotoView:
    """The box around the field of view of ``photo``, at working scale.

    Attributes:
        photo: as it was read.
        inside: its field of view, ``(1, H, W)``.
        pixels: its own, ``(H, W, 1 or 3)``.
    """

    photo: Photo
    inside: torch.Tensor
    pixels: np.ndarray

    def blank(self, count: int, dtype: type) -> np.ndarray:
        """So many channels of zeros, of the photo's size."""
        return np.zeros((count, *self.photo.shape), dtype)

    def restored_part(self, channel: torch.Tensor) -> tuple[Box, np.ndarray]:
        """From ``(H, W)`` at working scale to the box, with 0 outside the field of view."""
        box, fov, values = self.photo.box, self.photo.fov, channel.cpu().numpy()
        if values[bounding_box(values != 0)].size > _SMALL_PART * values.size:
            part = rescale(values, fov[box].shape[::-1])
            return box, np.multiply(part, fov[box], out=part)
        inner, content = resize_part(channel, fov[box].shape)
        own = tuple(slice(own.start + at.start, own.stop + at.start) for own, at in zip(inner, box, strict=True))
        return own, content.cpu().numpy() * fov[own]


class LoadPhotod(MapTransform):
    """Read a photo with its field of view as ``subject``, and put its pixels, channel first, in its source's place.

    ``keys`` is the one key of its path or array. A field-of-view mask that ``case`` has wins over the one found.
    """

    def __init__(self, keys: KeysCollection = "image") -> None:
        super().__init__(keys)

    def __call__(self, data: Data) -> Data:
        (key,) = self.keys
        pixels = read_photo(data[key])
        if min(pixels.shape[:2]) < _SMALLEST:
            raise InputError(f"{pixels.shape[1]}×{pixels.shape[0]} pixels is too small for a fundus photograph")
        if max(pixels.shape[:2]) > _LONGEST * min(pixels.shape[:2]):
            raise InputError(f"{pixels.shape[1]}×{pixels.shape[0]} pixels is too narrow for a fundus photograph")
        if len(np.unique(pixels[::7, ::7])) <= 2:
            low, high = pixels.min((0, 1)), pixels.max((0, 1))
            if (low == high).all():
                raise InputError("the picture is blank")
            if ((pixels == low) | (pixels == high)).all():
                raise Stray("a two-tone mask, not a photograph")
        given, pixel_um = (data["case"].fov, data["case"].pixel_um) if "case" in data else (data.get("fov"), None)
        field = (
            find_field_of_view(pixels)
            if given is None
            else measure_field_of_view(read_field_of_view(given, pixels.shape[:2]))
        )
        return {
            **data,
            key: np.moveaxis(pixels, 2, 0),
            "subject": Photo(data[key], pixels, field.mask, field.diameter, field.count, pixel_um),
        }


class PreparePhotod(MapTransform):
    """Crop a photo to its field of view, bring it to working scale and even out its contrast. ``view`` records how.

    Args:
        keys: the photo, and then any labels.
        preparation: from the model's declaration.
    """

    def __init__(self, keys: KeysCollection, preparation: PhotoPreparation) -> None:
        super().__init__(keys, allow_missing_keys=True)
        self.preparation = preparation

    def __call__(self, data: Data) -> Data:
        photo, (key, *labels) = data["subject"], self.key_iterator(data)
        pixels = np.moveaxis(np.asarray(data[key]), 0, 2)[photo.box]
        image, view = prepare_photo(photo, pixels, self.preparation)
        inside = view.inside[0].numpy()

        def cut(channel: np.ndarray) -> torch.Tensor:
            return torch.from_numpy(rescale(channel[photo.box], inside.shape[::-1]) * inside)

        data = data | {label: resample_label(data[label], cut) for label in labels}
        return {**data, key: image, "view": view}


def prepare_photo(photo: Photo, pixels: np.ndarray, preparation: PhotoPreparation) -> tuple[torch.Tensor, PhotoView]:
    """A network's input, and its view. ``pixels`` are those of the photo's box, at any scale."""
    fov = photo.fov[photo.box].view(np.uint8)
    least, greatest = preparation.diameters or (0, np.inf)
    diameter = min(max(photo.diameter, least), greatest)
    if fov.size * (diameter / photo.diameter) ** 2 > MAX_PIXELS:
        raise InputError(
            f"its field of view would be over the limit of {MAX_PIXELS // 10**6} million pixels at working scale"
        )
    size = tuple(max(1, round(length * diameter / photo.diameter)) for length in fov.shape[::-1])
    inside = cv2.resize(fov, size, interpolation=cv2.INTER_NEAREST_EXACT).view(bool)
    pixels = np.atleast_3d(rescale(pixels, size, cv2.INTER_CUBIC))
    image = _CONTRASTS[preparation.contrast](pixels, inside, diameter)
    return torch.from_numpy(image).permute(2, 0, 1), PhotoView(photo, torch.from_numpy(inside)[None], pixels)


def rescale(image: np.ndarray, size: tuple[int, ...], enlarge: int = cv2.INTER_LINEAR) -> np.ndarray:
    """Resize to ``(width, height)``, by area if that is smaller."""
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if size[0] < image.shape[1] else enlarge)
