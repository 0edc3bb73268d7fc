"""The way between a scan's own grid and a working grid, in both directions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from nibabel import affines, orientations

from awnet_monai.inference.separable import resize

__all__ = ["Grid", "bounding_box"]

Box = tuple[slice, ...]


@dataclass(frozen=True)
class Grid:
    """A grid over the same block of space as a scan, with its axes turned to the nearest of right, front and up.

    Attributes:
        native_size: the scan's size on its own axes.
        axes: for each working axis, the scan's axis that it runs along.
        flipped: the working axes (counted from the end) that run against the scan's.
        size: voxels along each working axis.
        spacing: their size in millimetres.
    """

    native_size: tuple[int, ...]
    axes: tuple[int, ...]
    flipped: tuple[int, ...]
    size: tuple[int, ...]
    spacing: tuple[float, ...]

    @classmethod
    def over(cls, shape: Sequence[int], affine: np.ndarray, spacing: Sequence[Sequence[float] | None]) -> Grid:
        """``spacing`` gives each working axis its least and greatest step. A scan between them keeps its own."""
        orientation = orientations.io_orientation(affine)
        axes = tuple(int(axis) for axis in np.argsort(orientation[:, 0]))
        steps, size, spacings = affines.voxel_sizes(affine), [], []
        for axis, limits in zip(axes, spacing, strict=True):
            extent = shape[axis] * steps[axis]
            # Rounded, so that a header's last digits cannot change the size.
            size.append(max(1, round(round(extent / np.clip(steps[axis], *(limits or (0, np.inf))), 3))))
            spacings.append(round(float(extent / size[-1]), 4))
        flipped = tuple(place - 3 for place, axis in enumerate(axes) if orientation[axis, 1] < 0)
        return cls(tuple(shape), axes, flipped, tuple(size), tuple(spacings))

    def from_native(self, volume: np.ndarray) -> torch.Tensor:
        """Resample ``(X, Y, Z)`` on the scan's grid to this one."""
        # Resizing in the order of memory spares a copy of the whole scan.
        order = np.argsort(volume.strides)[::-1].tolist()
        stored = torch.from_numpy(np.ascontiguousarray(volume.transpose(order), np.float32))
        small = resize(stored, [self.size[self.axes.index(axis)] for axis in order])
        return small.permute([order.index(axis) for axis in self.axes]).flip(self.flipped).contiguous()

    def to_native(self, volume: torch.Tensor) -> np.ndarray:
        """Resample ``(X, Y, Z)`` on this grid to the scan's."""
        turned = volume.flip(self.flipped).permute(np.argsort(self.axes).tolist()[::-1])
        return resize(turned.contiguous(), self.native_size[::-1]).cpu().numpy().T


def bounding_box(mask: torch.Tensor, margin: Sequence[float] = (0, 0, 0)) -> Box:
    """The slices around a mask that is not empty, widened by ``margin`` voxels."""
    box = []
    for axis, extra in enumerate(margin):
        filled = mask.any(tuple(other for other in range(3) if other != axis)).nonzero()
        box.append(
            slice(max(0, int(filled[0]) - round(extra)), min(mask.shape[axis], int(filled[-1]) + 1 + round(extra)))
        )
    return tuple(box)
