"""Learning rates as plain functions of progress, so that a resumed or lengthened run needs no scheduler state."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

__all__ = ["CosineSchedule", "StepSchedule"]


@dataclass(frozen=True)
class CosineSchedule:
    """Rise to ``peak`` over the ``warmup`` share of the run, and fall to zero along half a cosine."""

    peak: float
    warmup: float = 0.03

    def __call__(self, epoch: float, epochs: int) -> float:
        done = epoch / epochs
        return self.peak * min(1, done / self.warmup) * (1 + math.cos(math.pi * done)) / 2


@dataclass(frozen=True)
class StepSchedule:
    """``steps`` holds ``[epoch, rate]`` pairs in order, from epoch 0. Each rate lasts until the next."""

    steps: Sequence[Sequence[float]]

    def __call__(self, epoch: float, epochs: int) -> float:
        return [rate for start, rate in self.steps if start <= epoch][-1]
