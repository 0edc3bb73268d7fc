"""Training cases in memory, and a reproducible stream of random batches from them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from monai.data import Dataset
from monai.transforms import Compose

from awnet_monai.errors import InputError, describe

__all__ = ["BatchStream", "SampleSet"]

Case = dict[str, Any]


class SampleSet(Dataset):
    """Like MONAI's ``CacheDataset``, but nothing is listed or read until it is needed, and errors name their file.

    Args:
        data: the cases, or a function that lists them.
        prepare: the deterministic transform, applied once to each case.
        transform: the random transform, applied to each sample.
        cache_gb: cases that do not fit in this much memory are prepared again at each use.
    """

    def __init__(
        self,
        data: Sequence[Case] | Callable[[], Sequence[Case]],
        prepare: Callable[[Case], Case],
        transform: Compose | None = None,
        cache_gb: float = 6,
    ) -> None:
        self._source, self.prepare, self.cache_gb = data, prepare, cache_gb
        self.transform: Compose = transform or Compose()
        self._cache: dict[int, Case] = {}

    @cached_property
    def data(self) -> Sequence[Case]:  # type: ignore[override]
        return self._source() if callable(self._source) else self._source

    def load(self) -> None:
        """Prepare every case, so that a bad file stops training at its start."""
        room = self.cache_gb * 2**30
        for index in range(len(self)):
            case = self._prepared(index)
            room -= sum(value.nbytes for value in case.values() if isinstance(value, torch.Tensor))
            if room >= 0:
                self._cache[index] = case

    def _prepared(self, index: int) -> Case:
        if index in self._cache:
            return self._cache[index]
        try:
            return self.prepare(self.data[index])
        except Exception as error:
            raise InputError(f"{self.data[index]['image']}: {describe(error)}") from error

    def _transform(self, index: int) -> Case:
        return self.transform(self._prepared(index))


class BatchStream(torch.utils.data.Dataset[dict[str, torch.Tensor]]):
    """Item ``step`` is that step's batch. It depends on ``seed`` and ``step`` alone, so resuming is exact."""

    def __init__(self, samples: SampleSet, batch_size: int, seed: Sequence[int]) -> None:
        self.samples, self.batch_size, self.seed = samples, batch_size, seed

    def __getitem__(self, step: int) -> dict[str, torch.Tensor]:
        random = np.random.default_rng([*self.seed, step])
        self.samples.transform.set_random_state(seed=int(random.integers(2**31)))
        batch = [self.samples[int(index)] for index in random.integers(len(self.samples), size=self.batch_size)]
        return {key: torch.stack([sample[key].as_subclass(torch.Tensor) for sample in batch]) for key in batch[0]}
