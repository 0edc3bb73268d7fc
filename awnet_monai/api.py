"""Segmenting one image from Python, with a bundle's own inference config."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from awnet_monai.engines.configs import open_config
from awnet_monai.errors import AwnetError, InputError, UsageError, cause_of, describe
from awnet_monai.io.volumes import volume_from_array
from awnet_monai.shipped import find_bundle

__all__ = ["Segmentation", "Segmenter", "segment"]

Image = str | Path | np.ndarray


@dataclass(frozen=True)
class Segmentation:
    """The result for one image.

    Attributes:
        mask: boolean; ``(height, width)`` for a photo, and on the scan's own grid for a volume.
        probability: float32, of the same shape.
        affine: a volume's, from indices to RAS millimetres. None for a photo.
        measures: the columns that results.csv would have.
        doubts: reasons to look at the mask. With none, its status would be ``ok``.
    """

    mask: np.ndarray
    probability: np.ndarray
    affine: np.ndarray | None
    measures: dict[str, float]
    doubts: tuple[str, ...]


class Segmenter:
    """A bundle, loaded once for any number of images.

    Args:
        task: ``retina`` or ``liver``.
        bundle: a trained bundle's folder, in place of the shipped one.
        settings: any of its inference config's, such as ``device`` or ``threshold``.
    """

    def __init__(self, task: str, bundle: str | Path | None = None, **settings: Any) -> None:
        self.task = task
        try:
            self.pipeline = open_config(find_bundle(task, bundle), "inference", (), settings).get_parsed_content(
                "evaluator::pipeline"
            )
        except RuntimeError as error:
            if isinstance(cause := cause_of(error), AwnetError):
                raise cause from None
            raise

    def __call__(self, image: Image, *, affine: np.ndarray | None = None, fov: Image | None = None) -> Segmentation:
        """Segment ``image``.

        Args:
            image: a file, a folder with one DICOM series, an RGB or grey photo as an array, or a volume's array.
            affine: a volume array's, from its indices to RAS millimetres, as nibabel gives it.
            fov: a photo's field of view, as a file or an array, in place of the one that is found.
        """
        is_array = isinstance(image, np.ndarray)
        if (affine is not None) != (is_array and self.task == "liver"):
            raise UsageError("a volume given as an array needs its affine, and nothing else takes one")
        if fov is not None and self.task != "retina":
            raise UsageError("only a photo has a field of view")
        try:
            source = image if affine is None else volume_from_array(np.asarray(image), affine)
            data = self.pipeline({"image": source, "fov": fov})
        except Exception as error:
            if isinstance(cause := cause_of(error), UsageError):
                raise cause from None
            raise InputError(f"{'the array' if is_array else image}: {describe(error)}") from error
        place = data["volume"].affine if "volume" in data else None
        return Segmentation(data["mask"], data["probability"], place, data["measures"], tuple(data["doubts"]))


def segment(
    task: str, image: Image, *, affine: np.ndarray | None = None, fov: Image | None = None, **settings: Any
) -> Segmentation:
    """Segment one image. The arguments are those of :class:`Segmenter` and of its call."""
    return Segmenter(task, **settings)(image, affine=affine, fov=fov)
