"""A scan in memory."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

__all__ = ["LPS_TO_RAS", "NO_ORIENTATION", "Volume"]

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
NO_ORIENTATION = "the header gives no orientation, so its axes were taken as {}"


@dataclass(frozen=True)
class Volume:
    """A scan, or a label on a grid.

    Attributes:
        array: float32, indexed by the file's own axes.
        affine: from those indices to RAS millimetres.
        header: a NIfTI's own, so that its mask can copy both of its forms.
        doubts: what the user should know about how it was read.
        path: its file, if it is one.
    """

    array: np.ndarray
    affine: np.ndarray
    header: Any = None
    doubts: tuple[str, ...] = ()
    path: Path | None = None
