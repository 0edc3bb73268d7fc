"""The label-free stages: learning clusters, and naming those that make up each organ."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from monai.transforms import Compose

from awnet_monai.abdomen.features import ClusterFeaturesd
from awnet_monai.abdomen.teaching import Reference, Teaching
from awnet_monai.bundle.publishing import Publisher
from awnet_monai.engines import processes
from awnet_monai.engines.training.kept import kept
from awnet_monai.engines.training.stages import Progress, Stage
from awnet_monai.engines.training.trainer import Trainer
from awnet_monai.errors import UsageError
from awnet_monai.inference.morphology import largest_pieces
from awnet_monai.io.fingerprint import case_digests
from awnet_monai.model.declaration import Declaration, History, by_structure
from awnet_monai.model.values import listed
from awnet_monai.model.weights import load_network, read_model
from awnet_monai.networks.wnet3d import AttentionWNet3D

__all__ = ["LearnClusters", "NameClusters", "PublishClusters", "cluster_model", "name_clusters"]


def cluster_model(model: Declaration, **settings: Any) -> Declaration:
    """The declaration of a W-Net for the structures of ``model``: a CRF and their largest pieces, and nothing else."""
    structures = tuple(s.model_copy(update={"solid": False, "threshold": 0.5}) for s in model.structures)
    return model.model_copy(update={"structures": structures}).revised(
        activation="softmax", crf=True, second_look=False, **settings
    )


def name_clusters(clusters: Sequence[np.ndarray], labels: Sequence[np.ndarray]) -> list[list[int]]:
    """For each organ, the clusters that it fills most of, down to where Dice with its label is greatest.

    ``clusters`` are maps of some copies of a scan, where 0 is no cluster, and ``labels`` their ``(organs, X, Y, Z)``.
    Dice is that of the largest piece, since a cluster also holds like tissue elsewhere. No cluster is named twice.
    """
    numbers = np.concatenate([own.ravel() for own in clusters])
    organs = np.concatenate([label.reshape(len(label), -1) for label in labels], 1)
    shares = np.stack([np.bincount(numbers, organ) for organ in organs]) / np.bincount(numbers).clip(min=1)
    shares[:, 0] = 0

    def dice(organ: int, chosen: list[int]) -> float:
        pairs = [
            (largest_pieces(np.isin(own, chosen)), label[organ]) for own, label in zip(clusters, labels, strict=True)
        ]
        return float(sum(2 * (a & b).sum() for a, b in pairs) / sum(a.sum() + b.sum() for a, b in pairs))

    named = []
    for organ, share in enumerate(shares):
        is_its = (shares.argmax(0) == organ) & (share > 0.1 * share.max())
        order = [int(number) for number in np.argsort(-share) if is_its[number]]
        choices = [order[: count + 1] for count in range(len(order))]
        named.append(sorted(max(choices, key=lambda chosen: dice(organ, chosen), default=[])))
    return named


class LearnClusters(Stage):
    """Run ``trainer``, whose objective is the W-Net's, on all the scans and none of their labels.

    Args:
        trainer: with no cases yet.
        model: declares how the W-Net's scans are prepared.
        publish: its folder may hold the clusters that the user has looked at. Their numbers are for those alone.
        features: gives the scans their pretrained features, if the objective is to have any.
    """

    def __init__(
        self, trainer: Trainer, model: Declaration, publish: Publisher, features: ClusterFeaturesd | None = None
    ) -> None:
        self.trainer, self.model, self.features = trainer, model, features
        self._seen = publish.output_dir / "models" / "clusters.pt"

    def applies(self, progress: Progress) -> bool:
        return progress.start == "clusters"

    def check(self, progress: Progress) -> None:
        is_learnt = progress.chosen and self._seen.exists()
        if self.features and not is_learnt:
            self.features.describer.check()
        network: Any = read_model(self._seen, "liver") if is_learnt else self.trainer.network
        count = network.arguments["out_channels"]
        if given := by_structure(progress.chosen, names := self.model.names, "clusters"):
            numbers = [number for own in given.values() for number in set(listed(own))]
            if given.keys() != set(names) or len(numbers) > len(set(numbers)):
                raise UsageError(f"clusters must give numbers of its own to each of {', '.join(names)}")
            if max(numbers) > count:
                raise UsageError(f"clusters must be numbers from 1 to {count}, such as 3,7, not {progress.chosen}")

    def run(self, progress: Progress) -> None:
        if progress.chosen and self._seen.exists():
            seen = read_model(self._seen, "liver").declaration.model_copy(update={"structures": self.model.structures})
            progress.clusters = load_network(AttentionWNet3D, self._seen), seen
            return
        trainer, scans = self.trainer, self.trainer.dataset
        network: Any = trainer.network
        scans.data = [replace(case, labels={}) for case in progress.cases]
        step = f"A W-Net learnt clusters from {len(scans)} scans and no labels, in {trainer.steps:,} steps"
        if self.features:
            centres = self.features.fit(scans, network.arguments["out_channels"], trainer.seed)
            trainer.objective.centres = processes.from_first(centres)  # type: ignore[attr-defined]
            scans.prepare = Compose([*scans.prepare.transforms, self.features])
            step += ", with DINOv2's self-supervised features"
        trainer.run()
        history = History(steps=(f"{step}.",), trained=scans.digests, complete=True)
        progress.clusters = network, self.model.revised(history=history)


class NameClusters(Stage):
    """Find each organ's clusters, and save the W-Net as ``models/clusters.pt``. If nothing names them, stop there.

    Args:
        teaching: runs the W-Net.
        publish: saves weights.
        reference: the one labelled scan, if there is one. Numbers that the user has chosen win over it.
        augmentation: makes copies of it, so that no name hangs on one look.
        copies: how many.
    """

    def __init__(
        self, teaching: Teaching, publish: Publisher, reference: Reference, augmentation: Compose, copies: int = 12
    ) -> None:
        self.teaching, self.publish, self.reference = teaching, publish, reference
        self.augmentation, self.copies = augmentation, copies

    def applies(self, progress: Progress) -> bool:
        return progress.start == "clusters"

    def run(self, progress: Progress) -> None:
        assert progress.clusters
        network, model = progress.clusters
        named, how = by_structure(progress.chosen, model.names, "clusters"), "They were named by eye."
        if not named and self.reference.case:
            named, how = processes.from_first(self._name(network, model)), "One scan's label named them."
        history = model.history.model_copy(
            update={"steps": (*model.history.steps[:1], how if named else "They are unnamed.")}
        )
        model = model.revised(clusters={name: named.get(name, []) for name in model.names}, history=history)
        self.publish(network, model, progress.cases, "clusters.pt")
        progress.clusters, progress.history, progress.stopped = (network, model), history, not named
        if named:
            self.reference.compare("the named clusters", self.teaching.masks_of(network, model))
        elif processes.rank() == 0:
            scan, bundle = str(progress.cases[0].path), self.publish.output_dir
            look = ["awnet", "clusters", scan, "--bundle", str(bundle), "-o", str(bundle / "training" / "clusters")]
            print(
                f"The clusters are learnt, but not named. Look at them:\n  {shlex.join(look)}\n"
                f"Then continue, with the organ's numbers for N,N:\n  {shlex.join(sys.orig_argv)} --clusters N,N"
            )

    def _name(self, network: Any, model: Declaration) -> dict[str, list[int]]:
        case = self.reference.case
        assert case
        basis = network.state_dict(), model, case_digests(case), self.teaching, self.augmentation, self.copies
        named = kept(self.publish.output_dir / "training" / "names", lambda: self._match(network, model), *basis)
        if processes.rank() == 0:
            for name, numbers in zip(model.names, named, strict=True):
                print(f"The reference's {name} is clusters {numbers}", file=sys.stderr)
        return dict(zip(model.names, named, strict=True))

    @torch.no_grad()
    def _match(self, network: Any, model: Declaration) -> list[list[int]]:
        assert self.reference.case
        sample, inferer = self.teaching.prepared(self.reference.case, model), self.teaching.inferer(model)
        self.augmentation.set_random_state(0)
        copies = [sample, *(self.augmentation(sample) for _ in range(self.copies if len(self.augmentation) else 0))]
        clusters = []
        for copy in copies:
            pred = inferer(copy["image"][None].to(self.teaching.device), network.eval())[0]
            clusters.append(((pred.argmax(0).cpu() + 1) * (copy["body"][0] > 0.5)).numpy())
        return name_clusters(clusters, [(copy["label"] > 0.5).numpy() for copy in copies])


class PublishClusters(Stage):
    """The 3D paper's ending: the named W-Net is itself the model. ``as_written``, its CRF is on all the clusters."""

    def __init__(self, publish: Publisher, as_written: bool = False) -> None:
        self.publish, self.as_written = publish, as_written

    def check(self, progress: Progress) -> None:
        if progress.start != "clusters":
            raise UsageError("this config trains a W-Net from scratch and with no labels; set labelled to 0")

    def run(self, progress: Progress) -> None:
        assert progress.clusters
        network, model = progress.clusters
        self.publish(network, model.revised(as_written=self.as_written), progress.cases)
