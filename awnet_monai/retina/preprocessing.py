"""From a photo's file to the network's input."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch
from monai.config import KeysCollection
from monai.transforms import MapTransform

from awnet_monai.engines.training.labels import resample_label
from awnet_monai.errors import InputError, NotForThisTask
from awnet_monai.io.images.photos import read_photo
from awnet_monai.io.images.subjects import Photo
from awnet_monai.io.labels.files import read_field_of_view
from awnet_monai.model.declaration import PhotoPreparation
from awnet_monai.retina.contrast import clahe_contrast, local_contrast
from awnet_monai.retina.fov import find_field_of_view, measure_field_of_view

__all__ = ["LoadPhotod", "PhotoView", "PreparePhotod", "rescale"]

Data = dict[Any, Any]

_CONTRASTS = {"local": local_contrast, "clahe": clahe_contrast}
_SMALLEST = 16


@dataclass(frozen=True)
class PhotoView:
    """The box around the field of view of ``photo``, at working scale. ``inside`` is that field, ``(1, H, W)``."""

    photo: Photo
    inside: torch.Tensor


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
        if len(np.unique(pixels[::7, ::7])) <= 2:
            low, high = pixels.min((0, 1)), pixels.max((0, 1))
            if (low == high).all():
                raise InputError("the picture is blank")
            if ((pixels == low) | (pixels == high)).all():
                raise NotForThisTask("a two-tone mask, not a photograph")
        given = data["case"].fov if "case" in data else data.get("fov")
        field = (
            find_field_of_view(pixels)
            if given is None
            else measure_field_of_view(read_field_of_view(given, pixels.shape[:2]))
        )
        return {
            **data,
            key: np.moveaxis(pixels, 2, 0),
            "subject": Photo(data[key], pixels, field.mask, field.diameter, field.count),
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
        fov = np.ascontiguousarray(photo.fov[photo.box]).view(np.uint8)
        least, greatest = self.preparation.diameters or (0, np.inf)
        diameter = min(max(photo.diameter, least), greatest)
        size = tuple(max(1, round(length * diameter / photo.diameter)) for length in fov.shape[::-1])
        inside = cv2.resize(fov, size, interpolation=cv2.INTER_NEAREST_EXACT).view(bool)
        pixels = np.moveaxis(np.asarray(data[key]), 0, 2)[photo.box]
        image = _CONTRASTS[self.preparation.contrast](
            np.atleast_3d(rescale(pixels, size, cv2.INTER_CUBIC)), inside, diameter
        )

        def cut(channel: np.ndarray) -> torch.Tensor:
            return torch.from_numpy(rescale(channel[photo.box], size) * inside)

        view = PhotoView(photo, torch.from_numpy(inside)[None])
        data = data | {label: resample_label(data[label], cut) for label in labels}
        return {**data, key: torch.from_numpy(image).permute(2, 0, 1), "view": view}


def rescale(image: np.ndarray, size: tuple[int, ...], enlarge: int = cv2.INTER_LINEAR) -> np.ndarray:
    """Resize to ``(width, height)``, by area if that is smaller."""
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if size[0] < image.shape[1] else enlarge)
