"""The outputs that are pictures of a case's masks."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from awnet_monai.io.images.pictures import write_picture
from awnet_monai.io.study.outputs import Outcome, Output
from awnet_monai.model.declaration import Declaration
from awnet_monai.report.overlays import draw, draw_errors

__all__ = ["ErrorPicture", "Overlay", "Preview"]

_OVERLAY_WIDTH, _PREVIEW_WIDTH = 1200, 720


class Overlay(Output):
    """Each structure of ``model`` in its colour, over the image."""

    column, ending = "overlay", "_overlay.jpg"

    def __init__(self, model: Declaration) -> None:
        self.structures = model.active

    def __call__(self, outcome: Outcome, path: Path) -> None:
        write_picture(draw(outcome, self.structures, _OVERLAY_WIDTH)[1], path)


class Preview(Overlay):
    """For the report's table: the image, and under it the overlay."""

    column, ending = "preview", "_preview.jpg"

    def __call__(self, outcome: Outcome, path: Path) -> None:
        write_picture(np.vstack(draw(outcome, self.structures, _PREVIEW_WIDTH)), path)


class ErrorPicture(Output):
    """For an evaluation: where the masks and the labels differ."""

    column, ending = "errors", "_errors.jpg"

    def __call__(self, outcome: Outcome, path: Path) -> None:
        write_picture(draw_errors(outcome, _PREVIEW_WIDTH), path)
