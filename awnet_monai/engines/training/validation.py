"""The loader for MONAI's ``SupervisedEvaluator``."""

from __future__ import annotations

from collections.abc import Iterator

import torch

from awnet_monai.engines.training.samples import SampleSet

__all__ = ["OneByOne"]


class OneByOne:
    """Each case of ``dataset`` whole, as a batch of its own. Unlike a ``DataLoader``, it lists none until it is run."""

    def __init__(self, dataset: SampleSet) -> None:
        self.dataset = dataset

    def __iter__(self) -> Iterator[dict[str, torch.Tensor]]:
        for index in range(len(self.dataset)):
            yield {key: tensor[None] for key, tensor in self.dataset[index].items()}
