"""Class probabilities averaged over overlapping windows, in 2D and 3D."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from monai.inferers import Inferer
from monai.utils import ensure_tuple_rep

from awnet_monai.errors import UsageError
from awnet_monai.inference.frozen import frozen_copy
from awnet_monai.inference.precision import autocast, channels_last

__all__ = ["OverlapInferer"]

# Small windows are batched up to this many pixels: enough to keep a GPU busy, or to stay in a CPU's cache.
_BATCH_PIXELS = {"cuda": 2**22, "cpu": 2**17}


class OverlapInferer(Inferer):
    """Run a network on overlapping windows and average its probabilities over all the windows that hold a pixel.

    Windows lie where MONAI's ``sliding_window_inference`` puts them. An image smaller than the window is
    not padded. A window that is zero throughout lies outside the field of view or the body, so it is not run:
    pixels that no other window holds get probability 0 in every class.

    Args:
        window: the window's size, for every axis or for each.
        stride: the step between windows, likewise.
        precision: ``auto``, ``float32`` or ``bfloat16``.
        frozen: a promise that the network's weights will not change, so that a faster copy of it can be kept.
        flips: also average over every mirror image of the input, which in 2D takes four times as long.
        activation: ``softmax`` over the classes, or a ``sigmoid`` of each.
        second_look: also average with the negative of an input between 0 and 1. Where a network that has learnt
            many contrasts is only guessing, the two disagree.
        needed: without this the network is not run, and there are no classes.
    """

    def __init__(
        self,
        window: int | Sequence[int],
        stride: int | Sequence[int],
        precision: str = "auto",
        frozen: bool = False,
        flips: bool = False,
        activation: str = "softmax",
        second_look: bool = False,
        needed: bool = True,
    ) -> None:
        self.window, self.stride, self.precision, self.frozen, self.flips = window, stride, precision, frozen, flips
        self.activation, self.second_look, self.needed = activation, second_look, needed

    def __call__(
        self, inputs: torch.Tensor, network: Callable[..., torch.Tensor], *args: Any, **kwargs: Any
    ) -> torch.Tensor:
        """Map ``(B, C, *size)`` to float32 probabilities ``(B, classes, *size)``."""
        if not self.needed:
            return inputs.as_subclass(torch.Tensor)[:, :0]
        if self.frozen and isinstance(network, torch.nn.Module):
            network = frozen_copy(network)

        def infer(images: torch.Tensor) -> torch.Tensor:
            return torch.stack([self._average(image, lambda x: network(x, *args, **kwargs)) for image in images])

        inputs = inputs.as_subclass(torch.Tensor)
        total, axes = infer(inputs), range(2, inputs.ndim) if self.flips else ()
        mirrors = [mirror for count in range(len(axes)) for mirror in itertools.combinations(axes, count + 1)]
        for mirror in mirrors:
            total += infer(inputs.flip(mirror)).flip(mirror)
        return total / (1 + len(mirrors)) if mirrors else total

    def _average(self, image: torch.Tensor, network: Callable[[torch.Tensor], torch.Tensor]) -> torch.Tensor:
        windows = self._windows(image.shape[1:])
        occupied = image.ne(0).any(0, keepdim=True)
        windows = [window for window in windows if occupied[window].any()] or windows[:1]
        budget = _BATCH_PIXELS.get(image.device.type, _BATCH_PIXELS["cpu"])
        batch_size = max(1, budget // math.prod(image[windows[0]].shape[1:]))
        count = torch.zeros_like(occupied, dtype=torch.float32)
        total = None
        for start in range(0, len(windows), batch_size):
            batch = windows[start : start + batch_size]
            activated = self._probabilities(torch.stack([image[window] for window in batch]), network)
            if total is None:
                total = count.new_zeros(activated.shape[1], *image.shape[1:])
            for window, probabilities in zip(batch, activated, strict=True):
                total[window].add_(probabilities)
                count[window].add_(1)
        assert total is not None
        return total.div_(count.clamp_(min=1))

    def _probabilities(self, batch: torch.Tensor, network: Callable[[torch.Tensor], torch.Tensor]) -> torch.Tensor:
        if self.second_look:  # in the same batch, since torch has slower convolutions for one small volume
            batch = torch.cat([batch, (1 - batch).clamp(min=1e-3) * (batch > 0)])
        with autocast(batch.device, self.precision):
            logits = network(channels_last(batch)).float().contiguous()
        activated = logits.sigmoid() if self.activation == "sigmoid" else logits.softmax(1)
        return torch.add(*activated.chunk(2)).div_(2) if self.second_look else activated

    def _windows(self, shape: Sequence[int]) -> list[tuple[slice, ...]]:
        axes = []
        sizes, strides = ensure_tuple_rep(self.window, len(shape)), ensure_tuple_rep(self.stride, len(shape))
        for length, size, stride in zip(shape, sizes, strides, strict=True):
            if not 0 < stride <= size:
                raise UsageError(f"stride must be between 1 and the window's size {size}, not {stride}")
            last = max(length - size, 0)
            axes.append([slice(start, start + size) for start in (*range(0, last, stride), last)])
        return list(itertools.product([slice(None)], *axes))
