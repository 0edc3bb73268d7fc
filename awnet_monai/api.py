"""Segmenting or measuring one image from Python, with a bundle's own configs."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

from awnet_monai.bundle.checks import build
from awnet_monai.bundle.configs import open_config
from awnet_monai.bundle.location import find_bundle
from awnet_monai.engines.cohort.analysis import Analysis
from awnet_monai.errors import UsageError, naming
from awnet_monai.io.cases.case import ALL, Case
from awnet_monai.io.images.pictures import shown
from awnet_monai.io.images.volumes import volume_from_array
from awnet_monai.model.declaration import Declaration
from awnet_monai.segmentation import Segmentation

__all__ = ["Measurer", "Segmenter", "measure", "segment"]

Image = str | Path | np.ndarray | PIL.Image.Image
Masks = Image | Mapping[str, Image]


def _plain(image: Any) -> Any:
    """A path, or else an array: from one of Pillow's images as it would be from its file, or from a tensor."""
    if isinstance(image, PIL.Image.Image):
        return shown(image.copy())
    return image if image is None or isinstance(image, str | os.PathLike) else np.asarray(image)


class _Opened:
    config: str

    def __init__(self, task: str, bundle: str | Path | None = None, **settings: Any) -> None:
        self.analysis: Analysis = build(open_config(find_bundle(task, bundle), self.config, (), settings), "analysis")

    @property
    def model(self) -> Declaration:
        """What the bundle's model declares, with the settings applied."""
        return self.analysis.model

    def _run(
        self, image: Image, affine: np.ndarray | None, fov: Image | None, masks: Mapping[str, Image]
    ) -> Segmentation:
        image, fov, masks = _plain(image), _plain(fov), {name: _plain(mask) for name, mask in masks.items()}
        is_array, is_photo = isinstance(image, np.ndarray), self.model.task == "retina"
        if (affine is not None) != (is_array and not is_photo):
            raise UsageError("a volume given as an array needs its affine, and nothing else takes one")
        if fov is not None and not is_photo:
            raise UsageError("only a photo has a field of view")
        with naming("the array" if is_array else image):
            source = image if affine is None else volume_from_array(np.asarray(image), affine)
            return self.analysis(Case(source, fov=fov, masks=masks)).segmentation


class Segmenter(_Opened):
    """A bundle, loaded once for any number of images.

    Args:
        task: ``retina`` or ``liver``.
        bundle: a trained bundle's folder, in place of the shipped one.
        settings: any of its inference config's, such as ``device`` or ``threshold``.
    """

    config = "inference"

    def __call__(self, image: Image, *, affine: np.ndarray | None = None, fov: Image | None = None) -> Segmentation:
        """Segment ``image``.

        Args:
            image: a file, a folder with one DICOM series, an RGB or grey photo as an array or a Pillow image,
                or a volume's array.
            affine: a volume array's, from its indices to RAS millimetres, as nibabel gives it.
            fov: a photo's field of view, as a file or an array, in place of the one that is found.
        """
        return self._run(image, affine, fov, {})


class Measurer(_Opened):
    """Measures masks from anywhere, as a :class:`Segmenter` with the same arguments measures its own."""

    config = "measure"

    def __call__(
        self, image: Image, masks: Masks, *, affine: np.ndarray | None = None, fov: Image | None = None
    ) -> Segmentation:
        """Measure ``masks`` of ``image``: one file or array for all the structures, or one for each by name."""
        return self._run(image, affine, fov, masks if isinstance(masks, Mapping) else {ALL: masks})


def segment(
    task: str, image: Image, *, affine: np.ndarray | None = None, fov: Image | None = None, **settings: Any
) -> Segmentation:
    """Segment one image. The arguments are those of :class:`Segmenter` and of its call."""
    return Segmenter(task, **settings)(image, affine=affine, fov=fov)


def measure(
    task: str,
    image: Image,
    masks: Masks,
    *,
    affine: np.ndarray | None = None,
    fov: Image | None = None,
    **settings: Any,
) -> Segmentation:
    """Measure one image's masks. The arguments are those of :class:`Measurer` and of its call."""
    return Measurer(task, **settings)(image, masks, affine=affine, fov=fov)
