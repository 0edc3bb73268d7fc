"""The way between a scan's own grid and a working grid, in both directions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from nibabel import affines, orientations

from awnet_monai.inference.separable import resize, resize_part
from awnet_monai.inference.transforms import Box

__all__ = ["Grid", "ScanView"]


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

    def to_native(self, volume: torch.Tensor) -> tuple[Box, np.ndarray]:
        """Resample ``(X, Y, Z)`` on this grid to the scan's. Returns the box that is not 0, and its content."""
        turned = volume.flip(self.flipped).permute(np.argsort(self.axes)[::-1].tolist())
        box, part = resize_part(turned.contiguous(), self.native_size[::-1])
        return box[::-1], part.cpu().numpy().T


@dataclass(frozen=True)
class ScanView:
    """The part of a scan that is being worked on.

    Attributes:
        native: the whole scan, on its own grid.
        levels: the values in it that are scaled to 0 and 1.
        grid: the working grid.
        box: the part of that grid.
        inside: the share of each of its voxels that is body, as ``(1, X, Y, Z)``.
    """

    native: np.ndarray
    levels: tuple[float, float]
    grid: Grid
    box: Box
    inside: torch.Tensor

    def scaled(self, scan: torch.Tensor) -> torch.Tensor:
        """Map the two ``levels`` to 0 and 1, and clip."""
        return ((scan - self.levels[0]) / max(self.levels[1] - self.levels[0], 1e-30)).clamp_(0, 1)

    def cut(self, volume: np.ndarray) -> torch.Tensor:
        """From ``(X, Y, Z)`` on the scan's grid to the box."""
        return self.grid.from_native(volume)[self.box]

    def uncropped(self, tensor: torch.Tensor) -> torch.Tensor:
        """From channels on the box to the whole working grid."""
        whole = tensor.new_zeros(len(tensor), *self.grid.size)
        whole[(slice(None), *self.box)] = tensor
        return whole

    def blank(self, count: int, dtype: type) -> np.ndarray:
        """So many channels of zeros on the scan's grid, laid out as its files are."""
        return np.zeros((count, *self.grid.native_size[::-1]), dtype).transpose(0, 3, 2, 1)

    def restored_part(self, channel: torch.Tensor) -> tuple[Box, np.ndarray]:
        """From ``(X, Y, Z)`` on the box to the part of the scan's own grid where it is not 0."""
        return self.grid.to_native(self.uncropped(channel[None])[0])
