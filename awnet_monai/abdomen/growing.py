"""From rough clusters to an organ: growing a seed over tissue of its own brightness."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from monai.config import KeysCollection
from monai.transforms import MapTransform
from scipy import ndimage

from awnet_monai.inference.morphology import ball, fill_slices, largest_pieces
from awnet_monai.inference.separable import blur
from awnet_monai.inference.transforms import plain

__all__ = ["GrowStructuresd", "Grower"]


@dataclass(frozen=True)
class Grower:
    """Finds the compact, evenly bright region that a seed lies in.

    Args:
        tolerance: how far a voxel's brightness may be from the region's nearby, as a fraction.
        neck_mm: bridges thinner than twice this are cut.
        field_mm: the distance over which the region's brightness may drift, as under a coil's bias field.
        rounds: how often the brightness is estimated anew from the region so far.
    """

    tolerance: float = 0.16
    neck_mm: float = 13.0
    field_mm: float = 20.0
    rounds: int = 4

    def __call__(self, seed: np.ndarray, image: torch.Tensor, spacing: Sequence[float]) -> np.ndarray:
        """Grow the boolean ``seed`` over ``image``. An empty result means that it holds nothing compact."""
        pixels, neck = image.numpy(), ball(self.neck_mm, spacing)
        region = self._core(seed, image, spacing)
        if not region.any():
            return region
        level = np.median(pixels[region])
        for _ in range(self.rounds):
            weight = torch.from_numpy(region).float()
            total, share = blur(torch.stack([image * weight, weight]), [self.field_mm / step for step in spacing])
            expected = ((total + 0.02 * level) / (share + 0.02)).numpy()
            alike = np.abs(pixels - expected) < self.tolerance * expected
            solid = alike | _small_holes(alike, spacing)
            pieces, _ = ndimage.label(ndimage.binary_erosion(solid, neck, border_value=0))
            if not (touched := pieces[region & (pieces > 0)]).size:
                break
            grown = ndimage.binary_dilation(pieces == np.bincount(touched).argmax(), neck)
            region = grown & alike
        rim = ndimage.binary_dilation(region, ball(1.1 * max(spacing[:2]), spacing), iterations=2, mask=solid)
        return fill_slices(rim | region)

    def _core(self, seed: np.ndarray, image: torch.Tensor, spacing: Sequence[float]) -> np.ndarray:
        """The largest piece of the seed that is as smooth as its smoothest third."""
        if not seed.any():
            return seed
        mean, square = blur(torch.stack([image, image**2]), [6 / step for step in spacing])
        roughness = ((square - mean**2).clamp(min=0).sqrt() / (mean + 1e-3)).numpy()
        return largest_pieces(seed & (roughness <= np.quantile(roughness[seed], 1 / 3)))


def _small_holes(mask: np.ndarray, spacing: Sequence[float]) -> np.ndarray:
    """Vessels, unlike a neighbouring organ that the mask surrounds, are small in every slice."""
    holes = fill_slices(mask) & ~mask
    return holes & ~ndimage.binary_opening(holes, ball(8, (*spacing[:2], 1e9)))


class GrowStructuresd(MapTransform):
    """Replace each channel of ``keys`` by what it grows into. The other arguments are those of :class:`Grower`."""

    def __init__(self, keys: KeysCollection = "pred", **growth: Any) -> None:
        super().__init__(keys)
        self.grow = Grower(**growth)

    def __call__(self, data: dict[Any, Any]) -> dict[Any, Any]:
        def grown(probability: torch.Tensor) -> torch.Tensor:
            # Early in training no voxel is sure yet, and then the likelier half is the seed.
            seed = probability > (0.5 if probability.max() > 0.7 else probability[probability > 0].median())
            organ = self.grow(seed.cpu().numpy(), plain(data["image"])[0], data["view"].grid.spacing)
            return torch.from_numpy(organ).to(probability)

        return data | {key: torch.stack([grown(own) for own in plain(data[key])]) for key in self.keys}
