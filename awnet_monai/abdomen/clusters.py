"""The label-free stages: learning clusters, and naming those that make up each organ."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from monai.inferers import Inferer

from awnet_monai.bundle.publishing import Publisher
from awnet_monai.engines import processes
from awnet_monai.engines.training.samples import SampleSet
from awnet_monai.engines.training.stages import Progress, Stage
from awnet_monai.engines.training.trainer import Trainer
from awnet_monai.errors import InputError, UsageError
from awnet_monai.inference.morphology import largest_pieces
from awnet_monai.model.declaration import History, by_structure
from awnet_monai.model.values import listed

__all__ = ["LearnClusters", "NameClusters", "PublishClusters", "name_clusters"]


def name_clusters(clusters: np.ndarray, label: np.ndarray) -> list[int]:
    """Add clusters one at a time, each time the one that raises Dice with ``label`` most, until none does.

    Dice is that of their union's largest piece, since a cluster also holds like tissue elsewhere. 0 is no cluster.
    """

    def dice(numbers: list[int]) -> float:
        piece = largest_pieces(np.isin(clusters, numbers))
        return float(2 * np.count_nonzero(piece & label) / (np.count_nonzero(piece) + np.count_nonzero(label)))

    chosen: list[int] = []
    candidates, best = np.unique(clusters[label & (clusters > 0)]).tolist(), 0.0
    while candidates:
        score, number = max((dice([*chosen, number]), number) for number in candidates)
        if score <= best:
            break
        best, chosen, candidates = score, [*chosen, number], [other for other in candidates if other != number]
    return sorted(chosen)


class LearnClusters(Stage):
    """Run ``trainer``, whose objective is the W-Net's, on all the scans and none of their labels."""

    for_unlabelled = True

    def __init__(self, trainer: Trainer) -> None:
        self.trainer = trainer

    def run(self, progress: Progress) -> None:
        trainer = self.trainer
        trainer.dataset.data = [replace(case, labels={}) for case in progress.cases]
        trainer.run()
        step = f"A W-Net learnt clusters from {len(progress.cases)} scans and no labels, in {trainer.steps:,} steps."
        progress.history = History(steps=(step,), trained=trainer.dataset.digests, complete=True)


class NameClusters(Stage):
    """Find each organ's clusters, and save the W-Net as ``models/clusters.pt``. If nothing names them, stop there.

    Args:
        trainer: the one that learnt them.
        inferer: as for inference.
        publish: saves weights.
        reference: the one labelled scan, or none.
        clusters: the numbers that the user has chosen, for the main organ or by name. They win over ``reference``.
    """

    for_unlabelled = True

    def __init__(
        self, trainer: Trainer, inferer: Inferer, publish: Publisher, reference: SampleSet, clusters: Any = None
    ) -> None:
        self.trainer, self.inferer, self.publish = trainer, inferer, publish
        self.reference, self.clusters = reference, clusters

    def check(self, progress: Progress) -> None:
        count, names = self.trainer.network.arguments["out_channels"], progress.model.names  # type: ignore[index]
        if given := by_structure(self.clusters, names, "clusters"):
            numbers = [number for own in given.values() for number in set(listed(own))]
            if given.keys() != set(names) or len(numbers) > len(set(numbers)):
                raise UsageError(f"clusters must give numbers of its own to each of {', '.join(names)}")
            if max(numbers) > count:
                raise UsageError(f"clusters must be numbers from 1 to {count}, such as 3,7, not {self.clusters}")
        elif len(self.reference):
            for name, label in zip(names, self._sample["label"], strict=True):
                if not (label > 0.5).any():
                    raise InputError(f"{self.reference.data[0].path}: its label has no {name}; is label_values right?")

    @cached_property
    def _sample(self) -> dict[str, torch.Tensor]:
        sample: dict[str, torch.Tensor] = self.reference[0]
        return sample

    def run(self, progress: Progress) -> None:
        names, history = progress.model.names, progress.history
        named, how = by_structure(self.clusters, names, "clusters"), "They were named by eye."
        if not named and len(self.reference):
            named, how = processes.from_first(self._name(names)), "One scan's label named them."
        progress.history = history.model_copy(update={"steps": (*history.steps, how if named else "They are unnamed.")})
        clusters = {name: named.get(name, []) for name in names}
        progress.clusters = progress.model.revised(clusters=clusters, activation="softmax", history=progress.history)
        self.publish(self.trainer.network, progress.clusters, progress.cases, "clusters.pt")
        progress.stopped = not named
        if not named and processes.rank() == 0:
            scan, bundle = str(progress.cases[0].path), self.publish.output_dir
            look = ["awnet", "clusters", scan, "--bundle", str(bundle), "-o", str(bundle / "training" / "clusters")]
            print(
                f"The clusters are learnt, but not named. Look at them:\n  {shlex.join(look)}\n"
                f"Then continue, with the organ's numbers for N,N:\n  {shlex.join(sys.orig_argv)} --clusters N,N"
            )

    @torch.no_grad()
    def _name(self, names: Sequence[str]) -> dict[str, list[int]]:
        sample, named = self._sample, {}
        pred = self.inferer(sample["image"][None].to(self.trainer.state.device), self.trainer.network.eval())[0]
        numbers = ((pred.argmax(0).cpu() + 1) * sample["body"][0]).int().numpy()
        for name, label in zip(names, sample["label"], strict=True):
            named[name] = name_clusters(numbers, label.numpy() > 0.5)
            if not named[name]:
                raise InputError(f"no cluster is left for the {name}; raise cluster_count, or train for longer")
            numbers[np.isin(numbers, named[name])] = 0
            if processes.rank() == 0:
                print(f"The reference's {name} is clusters {named[name]}", file=sys.stderr)
        return named


class PublishClusters(Stage):
    """The 3D paper's ending: the named W-Net of ``trainer`` is itself the model."""

    for_unlabelled = True

    def __init__(self, trainer: Trainer, publish: Publisher) -> None:
        self.trainer, self.publish = trainer, publish

    def run(self, progress: Progress) -> None:
        assert progress.clusters is not None
        self.publish(self.trainer.network, progress.clusters.revised(as_written=True), progress.cases)
