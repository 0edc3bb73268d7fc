"""NRRD, through pynrrd."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nrrd
import numpy as np
from nibabel.affines import from_matvec

from awnet_monai.errors import InputError
from awnet_monai.io.images.volume import NO_ORIENTATION, Volume

__all__ = ["SUFFIXES", "header_of", "read", "shape_of"]

SUFFIXES = (".nrrd", ".nhdr")
_MILLIMETRES = {"": 1, "mm": 1, "cm": 10, "m": 1000, "um": 0.001, "µm": 0.001, "micron": 0.001, "microns": 0.001}
_SIGNS = {"ras": (1, 1, 1), "las": (-1, 1, 1), "lps": (-1, -1, 1)}


def header_of(path: Path) -> dict[str, Any]:
    with _refusing("its header is damaged"):
        return dict(nrrd.read_header(str(path)))


def shape_of(path: Path) -> tuple[int, ...]:
    """Its three axes of space, and then any others."""
    header = header_of(path)
    with _refusing("its header is damaged"):
        return tuple(int(header["sizes"][axis]) for axis in _axes(header))


def read(path: Path, index: int) -> Volume:
    with _refusing("is cut short or damaged"):
        stored, header = nrrd.read(str(path))
        axes = _axes(header)
        array = np.atleast_3d(stored.transpose(axes))
        array = array.reshape(*array.shape[:3], -1)[..., index]
        steps, origin = np.eye(3), np.zeros(3)
        if "space directions" in header:
            own = np.array([header["space directions"][axis][:3] for axis in axes[:3]], float).T
            steps[: len(own), : own.shape[1]], units = own, header.get("space units", [""])[0]
            origin[: len(own)] = header.get("space origin", origin)[: len(own)]
        else:
            spacings = np.nan_to_num([header.get("spacings", [1] * len(axes))[axis] for axis in axes[:3]], nan=1)
            steps, units = np.diag([*spacings, 1][:3]), header.get("units", [""] * len(axes))[axes[0]]
    if (scale := _MILLIMETRES.get(units.lower())) is None:
        raise InputError(
            f"its unit of length is {units[:12]!r}, which is not one of {', '.join(filter(None, _MILLIMETRES))}"
        )
    space = header.get("space", "").lower()
    signs = _SIGNS.get(("".join(word[:1] for word in space.split("-")) if "-" in space else space)[:3])
    affine = np.diag([*np.multiply(signs or _SIGNS["lps"], scale), 1]) @ from_matvec(steps, origin)
    doubts = () if signs else (NO_ORIENTATION.format("left, back, up"),)
    return Volume(np.require(array, np.float32, "W"), affine, None, doubts, path)


def _axes(header: dict[str, Any]) -> list[int]:
    """Those of space first. Any axis may be a list, such as of times or colours."""
    count = len(header["sizes"])
    if "space directions" in header:
        is_list = [step is None or not np.any(np.nan_to_num(step[:3])) for step in header["space directions"]]
    else:
        is_list = [kind not in ("domain", "space", "???", "none") for kind in header.get("kinds", ["space"] * count)]
    return sorted(range(count), key=is_list.__getitem__)


@contextmanager
def _refusing(cause: str) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, PermissionError, MemoryError):
        raise
    except Exception as error:
        raise InputError(cause) from error
