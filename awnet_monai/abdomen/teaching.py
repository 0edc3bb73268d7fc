"""Getting masks from a network in the middle of a training, and holding them against the reference."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from monai.transforms import Compose
from torch import nn

from awnet_monai.abdomen.preprocessing import PrepareScand
from awnet_monai.engines import processes
from awnet_monai.engines.cohort.pipeline import Data
from awnet_monai.engines.training.plan import Plan
from awnet_monai.engines.training.samples import SampleSet
from awnet_monai.engines.training.stages import Progress
from awnet_monai.errors import InputError
from awnet_monai.inference.overlap import OverlapInferer
from awnet_monai.inference.restoring import RestoreMasksd
from awnet_monai.inference.transforms import TidyStructuresd
from awnet_monai.io.cases.case import Case
from awnet_monai.io.labels.reader import LabelReader
from awnet_monai.model.declaration import Declaration

__all__ = ["Masker", "Reference", "Start", "Steps", "Teaching", "finish"]

_TRIED, _SPOILT = 4, 0.04  # scans, and a loss of Dice

Steps = Sequence[Callable[[Data], Data]]
Masker = Callable[[Case], Data]  # its ``pred`` is a mask for each structure, on the scan's own grid


def finish(steps: Steps, model: Declaration) -> Compose:
    """``steps`` on the structures' probabilities, and then on to tidy masks on the scan's own grid."""
    tidy = TidyStructuresd("pred", model.revised(tidy=True))
    return Compose([*steps, tidy, RestoreMasksd("pred", model)])


class Teaching:
    """Runs any of a training's networks on its scans, each as its own declaration says.

    Args:
        prepare: the training's preparation.
        refinement: transforms of the structures' probabilities.
        device: where to run.
        precision: ``auto``, ``float32`` or ``bfloat16``.
    """

    def __init__(self, prepare: Compose, refinement: Steps, device: torch.device, precision: str = "auto") -> None:
        self.prepare, self.refinement, self.device, self.precision = prepare, refinement, device, precision

    def prepared(self, case: Case, model: Declaration) -> Data:
        steps = [
            PrepareScand(step.keys, model.preparation) if isinstance(step, PrepareScand) else step  # type: ignore[arg-type]
            for step in self.prepare.transforms
        ]
        return SampleSet([case], Compose(steps)).prepared(0)

    def inferer(self, model: Declaration) -> OverlapInferer:
        return OverlapInferer(
            model.window, model.stride, self.precision, activation=model.activation, second_look=model.second_look
        )

    @torch.no_grad()
    def fitted(self, network: nn.Module, model: Declaration, scans: SampleSet) -> Declaration:
        """Give up the second look if it spoils the masks of some training ``scans``, as after a very short training."""
        if not model.second_look:
            return model
        plain, overlaps = model.revised(second_look=False), torch.zeros(2, 2, len(model.names))
        for index in range(0, len(scans), math.ceil(len(scans) / _TRIED)):
            sample = scans.prepared(index)
            for sums, own in zip(overlaps, (plain, model), strict=True):
                mask = (self._merged(sample, network, own) > 0.5) & ~sample["label"].isnan()
                label = sample["label"] > 0.5
                sums += torch.stack([2 * (mask & label).sum((1, 2, 3)), mask.sum((1, 2, 3)) + label.sum((1, 2, 3))])
        once, twice = overlaps[:, 0] / overlaps[:, 1].clamp(min=1)
        return processes.from_first(plain if (once - twice).max() > _SPOILT else model)

    def _merged(self, data: Data, network: nn.Module, model: Declaration, sharpened: bool = False) -> torch.Tensor:
        pred = self.inferer(model)(data["image"][None].to(self.device), network.to(self.device).eval())[0].cpu()
        if sharpened:  # clusters are named, by eye or by the reference, for where they are the likeliest
            pred = (pred / pred.amax(0).clamp(min=1e-6)) ** 4
            pred /= pred.sum(0).clamp(min=1)
        return torch.stack([pred[list(structure.channels)].sum(0) for structure in model.structures]) * data["body"]

    def masks_of_clusters(self, network: nn.Module, model: Declaration) -> Masker:
        """What gives the masks of a W-Net's named clusters, after the ``refinement``."""
        return lambda case: finish(self.refinement, model)(self._predicted(case, network, model, sharpened=True))

    def masks_of(self, network: nn.Module, model: Declaration, refinement: Steps = ()) -> Masker:
        """What gives a network's masks. Their ``probability`` stays its own, since a CRF is sure of everything."""

        def masks(case: Case) -> Data:
            data = self._predicted(case, network, model)
            own: Data = finish((), model)(data)
            return {**own, "pred": finish(refinement, model)(data)["pred"]} if refinement else own

        return masks

    @torch.no_grad()
    def _predicted(self, case: Case, network: nn.Module, model: Declaration, sharpened: bool = False) -> Data:
        data = self.prepared(replace(case, labels={}), model)
        return {**data, "pred": self._merged(data, network, model, sharpened)}


class Reference:
    """The one scan whose label is read in a training that otherwise has none.

    Args:
        scans: that scan, or none.
        labels: reads its label.
        least_match: training stops if masks that it is to learn from have less Dice than this with that label.
        kept: structures that the starting weights find, which the label may therefore lack.
    """

    def __init__(self, scans: SampleSet, labels: LabelReader, least_match: float, kept: Sequence[str] = ()) -> None:
        self.scans, self.labels, self.least_match, self.kept = scans, labels, least_match, kept

    @cached_property
    def case(self) -> Case | None:
        """It is read now, so that a wrong label stops training at its start."""
        if not len(self.scans):
            return None
        (case,) = self.scans.cases
        for name, label in zip(self.labels.model.names, self.scans[0]["label"], strict=True):
            if name not in self.kept and not (label > 0.5).any():
                raise InputError(f"{case.path}: its label has no {name}; is label_values right?")
        return case

    def compare(self, what: str, masker: Masker) -> None:
        """Say how well the masks of ``what`` match the label, and raise if they miss it."""
        if not (case := self.case):
            return
        data, scores = masker(case), {}
        labels = self.labels(case, data["subject"], case.labels).masks
        for name, mask in zip(self.labels.model.names, np.asarray(data["pred"]) > 0.5, strict=True):
            if name in labels and labels[name].any():
                scores[name] = 2 * np.count_nonzero(mask & labels[name]) / (mask.sum() + labels[name].sum())
        if processes.rank() == 0:
            text = ", ".join(f"{name} {score:.2f}" for name, score in scores.items())
            print(f"Dice of {what} with the reference's label: {text}", file=sys.stderr)
        if missed := [f"{name} (Dice {score:.2f})" for name, score in scores.items() if score < self.least_match]:
            raise InputError(
                f"{what} miss the reference's {' and '.join(missed)}, so training stops. Check the label, train "
                f"for longer, learn from the label itself with the one_label config, or lower least_match from "
                f"{self.least_match:g}"
            )


class Start:
    """Decides where the first masks of unlabelled scans come from.

    In this order: clusters that the user has chosen, starting weights that find every structure, labelled scans,
    and last the W-Net's clusters.

    Args:
        plan: what is being trained.
        reference: the one labelled scan.
        clusters: the numbers that the user has chosen, for the main organ or by name.
        learn_reference: train on the reference's label, where otherwise it only names clusters.
    """

    def __init__(self, plan: Plan, reference: Reference, clusters: Any = None, learn_reference: bool = False) -> None:
        self.plan, self.reference, self.clusters, self.learn_reference = plan, reference, clusters, learn_reference

    def __call__(self, progress: Progress) -> None:
        if (case := self.reference.case) and self.learn_reference:
            progress.cases = [case, *(other for other in progress.cases if other.image != case.image)]
        if progress.unlabelled and self.clusters:
            progress.start, progress.chosen = "clusters", self.clusters
        elif set(self.plan.kept) == set(progress.model.names):
            progress.start = "weights"
        else:
            progress.start = "labels" if any(own.labels for own in progress.cases) else "clusters"
