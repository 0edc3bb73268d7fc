"""What the report's viewer shows of a case: the image at its own resolution, and a layer for each mask."""

from __future__ import annotations

import base64
import io
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from awnet_monai.io.images.subjects import Photo, Scan
from awnet_monai.io.study.outputs import Outcome, Output
from awnet_monai.model.declaration import Declaration
from awnet_monai.report.overlays import Slicer

__all__ = ["Layer", "View"]

Colour = tuple[int, int, int]
Layer = tuple[np.ndarray, Colour, bool]  # a mask, and whether it is filled rather than outlined

_EXTRA, _MISSED = (255, 70, 255), (0, 255, 255)
_OPACITIES = bytes([0, 40, 255])  # outside a region, inside it, and its outline


class View(Output):
    """A script that hands the page its pictures, since a page that is opened from disk may read no other kind of file.

    Args:
        model: declares the structures.
        guides: gives further layers by name, such as zones.
    """

    column, ending = "view", "_view.js"

    def __init__(self, model: Declaration, guides: Callable[[Outcome], Mapping[str, Layer]] | None = None) -> None:
        self.structures, self.guides = model.active, guides

    def __call__(self, outcome: Outcome, path: Path) -> None:
        masks, labels = outcome.segmentation.masks, outcome.labels
        layers = {s.title: (masks[s.name], s.colour, s.shape == "tree") for s in self.structures if s.name in masks}
        layers |= self.guides(outcome) if self.guides else {}
        if labels:
            _, extra, missed = labels.against(masks)
            layers |= {"extra": (extra, _EXTRA, True), "missed": (missed, _MISSED, True)}
        subject = outcome.subject
        view = _of_photo(subject, layers) if isinstance(subject, Photo) else _of_scan(subject, layers)
        colours = {name: colour for name, (_, colour, _) in layers.items()}
        path.write_text(f"receive({json.dumps({'colours': colours, **view})});\n", encoding="ascii")


def _of_photo(photo: Photo, layers: Mapping[str, Layer]) -> dict[str, Any]:
    """Only its field of view: the corners may carry a patient's name."""
    pixels, fov = photo.pixels[photo.box], photo.fov[photo.box]
    if pixels.dtype != np.uint8:
        pixels = cv2.convertScaleAbs(pixels, alpha=255 / max(float(pixels.max()), 1e-12))
    pixels = np.atleast_3d(cv2.bitwise_and(pixels, pixels, mask=fov.view(np.uint8)))
    frame = _frame(pixels, {name: (mask[photo.box], colour, fill) for name, (mask, colour, fill) in layers.items()})
    return {"size": fov.shape[::-1], "first": 0, "frames": [frame]}


def _of_scan(scan: Scan, layers: Mapping[str, Layer]) -> dict[str, Any]:
    """Every slice in the plane that it was taken in, or every axial one if its voxels are near cubes."""
    slicer = Slicer(scan)
    steps = slicer.extent / slicer.scan.shape
    axis, (black, white) = int(np.argmax(steps * [1, 1, 1.5])), slicer.levels.tolist()
    upright = {
        name: (np.moveaxis(slicer.upright(mask), axis, 0), colour, fill)
        for name, (mask, colour, fill) in layers.items()
    }
    frames = []
    for at, plane in enumerate(np.moveaxis(slicer.scan, axis, 0)):
        grey = ((plane.T - black) * (255 / max(white - black, 1e-30))).clip(0, 255).astype(np.uint8)
        frames.append(
            _frame(
                grey[..., None], {name: (mask[at].T, colour, fill) for name, (mask, colour, fill) in upright.items()}
            )
        )
    areas = sum((np.count_nonzero(mask, axis=(1, 2)) for mask, *_ in upright.values()), np.zeros(len(frames)))
    size = np.delete(slicer.extent, axis) / np.delete(steps, axis).min()
    return {"size": size.round().tolist(), "first": int(areas.argmax()) or len(frames) // 2, "frames": frames}


def _frame(pixels: np.ndarray, layers: Mapping[str, Layer]) -> dict[str, Any]:
    _, jpeg = cv2.imencode(".jpg", pixels[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 85])
    drawn = {name: _drawn(*layer) for name, layer in layers.items() if layer[0].any()}
    return {"image": _address("jpeg", jpeg.tobytes()), "layers": drawn}


def _drawn(mask: np.ndarray, colour: Colour, is_filled: bool) -> dict[str, Any]:
    """A clear picture of the box around a mask, and that box as shares of the whole."""
    left, top, width, height = cv2.boundingRect(whole := np.ascontiguousarray(mask).view(np.uint8))
    part, side = whole[top : top + height, left : left + width], 2 * max(1, max(mask.shape) // 700) + 1
    inner = 0 if is_filled else cv2.erode(part, cv2.getStructuringElement(cv2.MORPH_CROSS, (side, side)), borderValue=0)
    image, buffer = Image.fromarray(2 * part - inner), io.BytesIO()
    image.putpalette(colour * 3)
    image.save(buffer, "PNG", transparency=_OPACITIES, bits=2, compress_level=3)
    box = np.divide([left, top, width, height], mask.shape[::-1] * 2)
    return {"image": _address("png", buffer.getvalue()), "box": box.tolist()}


def _address(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
