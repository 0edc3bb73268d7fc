"""From a photo's file to the network's input."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import torch
from monai.transforms import Transform

from awnet_monai.errors import InputError, NotForThisTask, UsageError
from awnet_monai.io.photos import read_photo, read_photo_mask
from awnet_monai.retina.contrast import clahe_contrast, local_contrast
from awnet_monai.retina.fov import find_field_of_view, measure_field_of_view

__all__ = ["FindFieldOfViewd", "PreparePhotod", "ReadPhotod"]

_CONTRASTS = {"local": local_contrast, "clahe": clahe_contrast}
_SMALLEST = 16


class ReadPhotod(Transform):
    """Read ``image`` (a path, a source or an array) as ``photo``, and ``label`` and ``fov`` if the case has them."""

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        photo = read_photo(data["image"])
        if min(photo.shape[:2]) < _SMALLEST:
            raise InputError(f"{photo.shape[1]}×{photo.shape[0]} pixels is too small for a fundus photograph")
        if len(np.unique(photo[::7, ::7])) <= 2:
            low, high = photo.min((0, 1)), photo.max((0, 1))
            if (low == high).all():
                raise InputError("the picture is blank")
            if ((photo == low) | (photo == high)).all():
                raise NotForThisTask("a two-tone mask, not a photograph")
        masks = {key: read_photo_mask(data[key], photo.shape) for key in ("label", "fov") if data.get(key) is not None}
        return {**data, "source": data["image"], "photo": photo, **masks}


class FindFieldOfViewd(Transform):
    """Set ``fov`` (boolean) and its ``diameter``. A mask that the case already has wins."""

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        given = data.get("fov")
        field = find_field_of_view(data["photo"]) if given is None else measure_field_of_view(given)
        return {**data, "fov": field.mask, "diameter": field.diameter}


class PreparePhotod(Transform):
    """Crop ``photo`` to its field of view, bring it to working scale and even out its contrast, as ``image``.

    ``box`` records the crop, and ``inside`` the field of view at working scale, for the way back.

    Args:
        diameters: the least and greatest working diameter of the field of view, in pixels. A photo between them
            keeps its scale, and so does every photo with None.
        contrast: ``local`` (ours, three channels) or ``clahe`` (the paper's, one channel).
        training: return only ``image`` and ``label``, the share of each working pixel that is vessel.
    """

    def __init__(self, diameters: Sequence[float] | None, contrast: str = "local", training: bool = False) -> None:
        if contrast not in _CONTRASTS:
            raise UsageError(f"contrast must be one of {', '.join(_CONTRASTS)}, not {contrast!r}")
        self.diameters, self.contrast, self.training = diameters, _CONTRASTS[contrast], training

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        fov = np.ascontiguousarray(data["fov"]).view(np.uint8)
        left, top, width, height = cv2.boundingRect(fov)
        box = np.s_[top : top + height, left : left + width]
        least, greatest = self.diameters or (0, np.inf)
        diameter = min(max(data["diameter"], least), greatest)
        size = tuple(max(1, round(length * diameter / data["diameter"])) for length in (width, height))
        inside = cv2.resize(fov[box], size, interpolation=cv2.INTER_NEAREST_EXACT).view(bool)
        photo = np.atleast_3d(_rescale(data["photo"][box], size, cv2.INTER_CUBIC))
        image = torch.from_numpy(self.contrast(photo, inside, diameter)).permute(2, 0, 1)
        if not self.training:
            return {**data, "image": image, "box": box, "inside": inside}
        label = _rescale(data["label"][box].astype(np.float32), size, cv2.INTER_LINEAR) * inside
        return {"image": image, "label": torch.from_numpy(label)[None]}


def _rescale(image: np.ndarray, size: Sequence[int], enlarge: int) -> np.ndarray:
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if size[0] < image.shape[1] else enlarge)
