"""Writing a photo's field of view as a mask."""

from __future__ import annotations

from pathlib import Path

from awnet_monai.io.study.outputs import Outcome, Output

__all__ = ["FieldMask"]


class FieldMask(Output):
    """The field of view that the photo was measured in."""

    column, ending = "fov_mask", "_fov.png"

    def __call__(self, outcome: Outcome, path: Path) -> None:
        outcome.subject.write(outcome.subject.fov, path)  # type: ignore[union-attr]
