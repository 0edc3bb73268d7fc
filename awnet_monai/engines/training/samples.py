"""Training cases in memory, and a reproducible stream of random batches from them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from monai.data import Dataset
from monai.transforms import Compose

from awnet_monai.errors import naming
from awnet_monai.inference.transforms import plain
from awnet_monai.io.cases.case import Case

__all__ = ["BatchStream", "SampleSet"]

Sample = dict[str, torch.Tensor]

_KEYS = ("image", "body", "label", "features")


class SampleSet(Dataset):
    """Like MONAI's ``CacheDataset``, but nothing is read until it is needed, and errors name their file.

    Args:
        data: the cases, or their ``image`` and ``label`` paths.
        prepare: the deterministic transform, applied once to each case. Only its tensors are kept.
        transform: the random transform, applied to each sample.
        cache_gb: cases that do not fit in this much memory are prepared again at each use.
        balance: draw from each ``group`` of cases equally often, whatever its size.

    Attributes:
        digests: once it is loaded, of each case's image.
        found: likewise, the channels that are not empty in some label.
        known: likewise, those that are not unknown throughout.
    """

    def __init__(
        self,
        data: Sequence[Case | Mapping[str, Any]],
        prepare: Compose,
        transform: Compose | None = None,
        cache_gb: float = 6,
        balance: bool = False,
    ) -> None:
        self.data: Any = data
        self.prepare, self.cache_gb, self.balance = prepare, cache_gb, balance
        self.transform: Compose = transform or Compose()
        self.digests: tuple[str, ...] = ()
        self.found: set[int] = set()
        self.known: set[int] = set()
        self._cache: dict[int, Sample] = {}

    @property
    def cases(self) -> list[Case]:
        return [Case.of(entry) for entry in self.data]

    def load(self) -> None:
        """Prepare every case, so that a bad file stops training at its start."""
        room, digests = self.cache_gb * 2**30, []
        for index in range(len(self.digests), len(self)):
            data = self.prepared(index)
            digests.append(data["subject"].digest())
            sample = _tensors(data)
            self.found.update(at for at, channel in enumerate(sample.get("label", ())) if (channel > 0).any())
            self.known.update(at for at, channel in enumerate(sample.get("label", ())) if (channel >= 0).any())
            if (room := room - sum(tensor.nbytes for tensor in sample.values())) >= 0:
                self._cache[index] = sample
        self.digests += tuple(digests)

    def prepared(self, index: int) -> dict[str, Any]:
        """All that ``prepare`` makes of a case."""
        case = Case.of(self.data[index])
        with naming(case.path):
            data: dict[str, Any] = self.prepare({"image": case.image, "case": case})
        return data

    def _transform(self, index: int) -> Sample:
        sample: Sample = self.transform(dict(self._cache.get(index) or _tensors(self.prepared(index))))
        return sample


def _tensors(data: Mapping[str, Any]) -> Sample:
    return {key: plain(data[key]) for key in (*_KEYS, "spacing") if key in data}


class BatchStream(torch.utils.data.Dataset[dict[str, torch.Tensor]]):
    """Item ``step`` is that step's batch. It depends on ``seed`` and ``step`` alone, so resuming is exact."""

    def __init__(self, samples: SampleSet, batch_size: int, seed: Sequence[int]) -> None:
        self.samples, self.batch_size, self.seed = samples, batch_size, seed
        groups = np.array([case.group for case in samples.cases], int)
        self._chances = 1 / np.bincount(groups)[groups] / len(set(groups)) if samples.balance else None

    def __getitem__(self, step: int) -> dict[str, torch.Tensor]:
        random = np.random.default_rng([*self.seed, step])
        self.samples.transform.set_random_state(seed=int(random.integers(2**31)))
        drawn = random.choice(len(self.samples), self.batch_size, p=self._chances)
        batch = [self.samples[int(index)] for index in drawn]
        return {key: torch.stack([plain(sample[key]) for sample in batch]) for key in _KEYS if key in batch[0]}
