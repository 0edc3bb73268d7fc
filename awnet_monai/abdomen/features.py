"""What a self-supervised vision transformer sees in a scan. Only training uses it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from scipy import ndimage
from torch.nn import functional

from awnet_monai.abdomen.grid import Grid, ScanView
from awnet_monai.engines.progress import progress_bar
from awnet_monai.engines.training.kept import kept
from awnet_monai.engines.training.samples import SampleSet
from awnet_monai.errors import InputError
from awnet_monai.inference.precision import autocast
from awnet_monai.inference.separable import blur, resize
from awnet_monai.io.fingerprint import case_digests

__all__ = ["ClusterFeaturesd", "Describer", "in_body", "nearest", "with_place"]

Data = dict[Any, Any]

_MEAN, _SPREAD = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]  # as it was trained
_WALL_MM = 40
_FITTED_SCANS, _FITTED_TOKENS = 40, 60_000


class Describer:
    """Describes each square of each axial slice by DINOv2's token for it. That network saw no label and no MRI.

    Args:
        source: its name on the Hugging Face hub, or a folder with its ``config.json`` and ``model.safetensors``.
        folder: where each scan's tokens are kept, since they take seconds to compute.
        device: where to compute them.
        precision: ``auto``, ``float32`` or ``bfloat16``.
        token_mm: the side of a square.
    """

    def __init__(
        self,
        source: str | Path,
        folder: str | Path,
        device: torch.device,
        precision: str = "auto",
        token_mm: float = 10,
    ) -> None:
        self.source, self.token_mm = str(source), token_mm
        self._folder, self._device, self._precision = Path(folder), device, precision

    def __getstate__(self) -> Data:
        return {name: value for name, value in vars(self).items() if name != "_network"}

    def check(self) -> None:
        """Raise if the network cannot be had."""
        assert self._network

    @cached_property
    def _network(self) -> Any:
        from transformers import Dinov2Model, logging  # slow to import

        logging.disable_progress_bar()
        try:
            return Dinov2Model.from_pretrained(self.source, use_safetensors=True).to(self._device).eval()
        except (OSError, ValueError) as error:
            raise InputError(
                f"the pretrained features {self.source!r} are not in a folder here, and could not be downloaded. "
                "Where there is a network, run `hf download facebook/dinov2-small --local-dir FOLDER`; bring that "
                "folder here, and set features to it. Or set features to null, to train less well without them"
            ) from error

    def __call__(self, data: Data) -> torch.Tensor:
        """Unit vectors ``(channels, X, Y, Z)`` over the box of a prepared scan, less their mean in its body."""
        view, scan = data["view"], data["subject"]
        basis = scan.digest(), view.levels, view.grid, str(view.box)
        tokens = functional.normalize(self.kept(lambda: self._tokens(view, scan.affine).half(), *basis).float(), dim=0)
        body = resize(view.inside, tokens.shape[1:])
        return functional.normalize(tokens - (tokens * body).sum((1, 2, 3), keepdim=True) / body.sum(), dim=0)

    def kept(self, compute: Callable[[], Any], *basis: object) -> Any:
        """As :func:`kept`, in its folder."""
        return kept(self._folder, compute, self, *basis)

    @torch.no_grad()
    def _tokens(self, view: ScanView, affine: Any) -> torch.Tensor:
        patch, (*_, step) = self._network.config.patch_size, view.grid.spacing
        fine = Grid.over(view.native.shape, affine, [(1.5, 2), (1.5, 2), (step, step)])
        scales = [new / old for new, old in zip(fine.size, view.grid.size, strict=True)]
        box = tuple(slice(round(own.start * k), round(own.stop * k)) for own, k in zip(view.box, scales, strict=True))
        # As radiologists show them: front at the top, and the patient's right on the left.
        slices = view.scaled(fine.from_native(view.native)[box]).permute(2, 1, 0).flip(1, 2)
        counts = [max(1, round(slices.shape[2 - axis] * fine.spacing[axis] / self.token_mm)) for axis in (1, 0)]
        tokens = []
        for picture in slices:
            grey = functional.interpolate(picture[None, None], [patch * count for count in counts], mode="bicubic")
            with autocast(self._device, self._precision):
                described = self._network(((grey - _MEAN) / _SPREAD).to(self._device)).last_hidden_state
            tokens.append(described[0, 1:].float().cpu().unflatten(0, counts))
        return torch.stack(tokens).flip(1, 2).permute(3, 2, 1, 0).contiguous()


class ClusterFeaturesd:
    """Give a prepared scan its ``features``: its tokens' principal components, and their place across the slice.

    Args:
        describer: gives the tokens.
        components: how many to keep.
        place: the weight of that place, where a token has length 1.
        blur_mm: tokens are averaged over this much between slices, which the describer saw one by one.
    """

    def __init__(self, describer: Describer, components: int = 64, place: float = 0.5, blur_mm: float = 4) -> None:
        self.describer, self.components, self.place, self.blur_mm = describer, components, place, blur_mm
        self._axes: torch.Tensor | None = None

    @property
    def channels(self) -> int:
        return self.components + 2

    def __call__(self, data: Data) -> Data:
        assert self._axes is not None
        tokens = functional.normalize(torch.einsum("cxyz,cd->dxyz", self.describer(data), self._axes), dim=0)
        tokens = blur(tokens, (0, 0, self.blur_mm / data["view"].grid.spacing[2]))
        return {**data, "features": with_place(tokens, self.place)}

    def fit(self, scans: SampleSet, count: int, seed: int) -> torch.Tensor:
        """Find the components in ``scans``, and return the centres of ``count`` clusters of features, by k-means."""
        basis = self, scans.prepare, [case_digests(case) for case in scans.cases], count, seed
        self._axes, centres = self.describer.kept(lambda: self._fitted(scans, count, seed), *basis)
        return centres

    def _fitted(self, scans: SampleSet, count: int, seed: int) -> tuple[torch.Tensor, torch.Tensor]:
        """Tokens near the skin count for less, or the body's wall would take half of the clusters."""
        random = torch.Generator().manual_seed(seed)
        chosen = torch.randperm(len(scans), generator=random)[:_FITTED_SCANS].tolist()

        def sample(describe: Any) -> torch.Tensor:
            parts = []
            with progress_bar("describing", "scan", len(chosen)) as bar:
                for data in map(scans.prepared, chosen):
                    vectors = describe(data)
                    weights = resize(_depth(data["view"]) ** 3, vectors.shape[1:]).flatten()
                    drawn = weights.multinomial(_FITTED_TOKENS // len(chosen), True, generator=random)
                    parts.append(vectors.flatten(1).T[drawn])
                    bar.update()
            return torch.cat(parts)

        axes = torch.linalg.eigh(torch.cov(sample(self.describer).T)).eigenvectors.flip(1)
        self._axes = functional.pad(axes, (0, self.components - axes.shape[1]))
        points = sample(lambda data: self(data)["features"])
        centres = points[torch.randint(len(points), (count,), generator=random)]
        for _ in range(30):
            members = nearest(points, centres)[:, 0]
            sizes = members.bincount(minlength=count)[:, None]
            centres = (torch.zeros_like(centres).index_add(0, members, points) / sizes).where(sizes > 0, centres)
        return self._axes, centres


def _depth(view: ScanView) -> torch.Tensor:
    """Millimetres from the skin within each slice, as far as the wall may go."""
    body = functional.pad(view.inside[0], (0, 0, 1, 1, 1, 1)).numpy()
    depth = ndimage.distance_transform_edt(body, (*view.grid.spacing[:2], _WALL_MM))[1:-1, 1:-1]
    return torch.from_numpy(depth).float().clamp(max=_WALL_MM)


def with_place(tokens: torch.Tensor, weight: float) -> torch.Tensor:
    """Append where each lies across its slice. Where it lies along the body depends on how much was scanned."""
    across, forward, _ = torch.meshgrid(*(torch.linspace(-1, 1, n) for n in tokens.shape[1:]), indexing="ij")
    return torch.cat([tokens, weight * torch.stack([across, 0.75 * forward])])


def in_body(tensor: torch.Tensor, body: torch.Tensor, size: Sequence[int] | None = None) -> torch.Tensor:
    """A row for each voxel of ``tensor``, at ``size`` or its own, that is mostly ``body``."""
    size = size or tensor.shape[1:]
    return resize(tensor, size)[:, resize(body, size)[0] > 0.5].T


def nearest(points: torch.Tensor, others: torch.Tensor, count: int = 1) -> torch.Tensor:
    """For each row of ``points``, the indices of so many of the closest rows of ``others``."""
    offsets = -others.square().sum(1) / 2
    return torch.cat([offsets.addmm(part, others.T).topk(count).indices for part in points.split(2048)])
