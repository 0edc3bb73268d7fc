"""The stages that give scans model-made labels to train on: from clusters, from matches, or from a network."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from awnet_monai.abdomen.features import Describer, in_body, nearest, with_place
from awnet_monai.abdomen.teaching import Masker, Reference, Steps, Teaching, finish
from awnet_monai.abdomen.transfer import carry_mask
from awnet_monai.engines import processes
from awnet_monai.engines.cohort.pipeline import Data, segmentation_of
from awnet_monai.engines.progress import progress_bar
from awnet_monai.engines.training.stages import Progress, Stage
from awnet_monai.engines.training.trainer import Trainer
from awnet_monai.errors import InputError, naming
from awnet_monai.inference.separable import resize
from awnet_monai.inference.transforms import confidence_of
from awnet_monai.io.atomic import atomic
from awnet_monai.io.cases.case import Case
from awnet_monai.io.files import stem
from awnet_monai.io.fingerprint import case_digests, content_digest, fingerprint
from awnet_monai.model.declaration import Declaration
from awnet_monai.model.weights import load_network
from awnet_monai.networks.wnet3d import AttentionWNet3D

__all__ = ["LabelByClusters", "LabelByDraft", "LabelByMatching", "LabelByWeights", "MaskFolder"]

_MATCHED_SCANS, _MATCHES = 4, 10


class MaskFolder:
    """Makes and keeps a training's model-made labels, as a file for each scan and organ.

    Args:
        folder: each stage's go in a ``masks-*`` below it.
        teaching: prepares scans.
        companions: scans in other contrasts. Each takes the first masks of the scan with the same ``subject``.
        companion_refinement: transforms of the masks so carried over.
    """

    def __init__(
        self, folder: str | Path, teaching: Teaching, companions: Sequence[Case] = (), companion_refinement: Steps = ()
    ) -> None:
        self.folder, self.teaching = Path(folder), teaching
        self.companions, self.companion_refinement = companions, companion_refinement

    def label(self, progress: Progress, masker: Masker, source: object, least_confidence: float = 0) -> None:
        """Give each case without labels of its own those of ``masker``, which ``source`` identifies.

        An organ that is not found, or has under ``least_confidence``, stays unlabelled. A scan with none is left out,
        unless that is so of them all: then they keep the masks that they had.

        A training resumes only on the very same masks. So none is rewritten, and ``source`` holds nothing that
        another processor would round otherwise.
        """
        own, model = [case for case in progress.cases if case.labels and not case.model_labelled], progress.model
        scans, made = [case for case in progress.cases if not case.labels or case.model_labelled], []
        companions = list(self.companions) * (progress.start != "weights" and not any(case.labels for case in scans))
        folder = (
            self.folder / f"masks-{fingerprint(source, least_confidence, self.teaching, self.companion_refinement)[:8]}"
        )
        with progress_bar("labelling", "scan", len(scans)) as bar:
            for number, scan in enumerate(scans, 1):
                family = [scan, *(other for other in companions if other.subject == scan.subject)]
                paths = [self._paths(folder, number, case, model.names) for case in family]
                if processes.rank() == 0 and not all(path.exists() for own in paths for path in own.values()):
                    self._write(masker(scan), model, family, paths, least_confidence)
                for case, files in zip(family, paths, strict=True):
                    if labels := processes.from_first({name: path for name, path in files.items() if path.exists()}):
                        made.append(replace(case, labels=labels, numbered=True, model_labelled=True))
                bar.update()
        made = made or [case for case in scans if case.labels]
        if not own and not made:
            raise InputError(
                f"no organ was found with confidence in any of the {len(scans)} scans; train for longer, or label one"
            )
        progress.cases = [*own, *made]

    def _paths(self, folder: Path, number: int, case: Case, organs: Sequence[str]) -> dict[str, Path]:
        name = f"{number:03}_{stem(case.path)}_{content_digest(case.image)[:8]}"
        return {organ: folder / f"{name}_{organ}.nii.gz" for organ in organs}

    def _write(
        self, source: Data, model: Declaration, family: list[Case], paths: list[dict[str, Path]], least: float
    ) -> None:
        found = segmentation_of(source, model)
        kept = [
            n for n, mask in found.masks.items() if mask.any() and confidence_of(found.probabilities[n], mask) >= least
        ]
        for name in (name for name in model.names if name not in kept):
            print(f"Left out the {name} of {family[0].path}: it was not found with confidence", file=sys.stderr)
        for case, own in zip(family, paths, strict=True):
            with naming(case.path):
                data = source if case is family[0] else self._carry(source, case, model)
            for name, mask in segmentation_of(data, model).masks.items():
                if name in kept and mask.any() and not own[name].exists():
                    with atomic(own[name]) as partial:
                        data["subject"].write(mask, partial)

    def _carry(self, source: Data, case: Case, model: Declaration) -> Data:
        data = self.teaching.prepared(case, model)
        volumes, view = (source["subject"].volume, data["subject"].volume), data["view"]
        masks = segmentation_of(source, model).masks.values()
        pred = [view.cut(carry_mask(mask, *volumes)) if mask.any() else 0 * view.inside[0] for mask in masks]
        result: Data = finish(self.companion_refinement, model)({**data, "pred": torch.stack(pred)})
        return result


class LabelByClusters(Stage):
    """Label the scans with their named clusters, if those match the ``reference``."""

    def __init__(self, masks: MaskFolder, reference: Reference) -> None:
        self.masks, self.reference = masks, reference

    def applies(self, progress: Progress) -> bool:
        return progress.start == "clusters"

    def check(self, progress: Progress) -> None:
        list(self.masks.companions)

    def run(self, progress: Progress) -> None:
        assert progress.clusters
        network, model = progress.clusters
        masker = self.masks.teaching.masks_of_clusters(network, model)
        self.reference.compare("the refined clusters", masker)
        self.masks.label(progress, masker, (network.state_dict(), model))


class LabelByMatching(Stage):
    """Label each square of the other scans as those that look most like it in the labelled ones.

    Args:
        masks: keeps the labels.
        describer: says what a square looks like. With None, the draft learns from the labelled scans alone.
        place: how much it counts that two squares lie alike across their slices.
    """

    def __init__(self, masks: MaskFolder, describer: Describer | None, place: float = 0.3) -> None:
        self.masks, self.describer, self.place = masks, describer, place

    def applies(self, progress: Progress) -> bool:
        return progress.start == "labels" and progress.unlabelled and self.describer is not None

    def check(self, progress: Progress) -> None:
        assert self.describer
        self.describer.check()
        list(self.masks.companions)

    def run(self, progress: Progress) -> None:
        teaching, model = self.masks.teaching, progress.model
        known, shares, digests = [], [], []
        for case in [case for case in progress.cases if case.labels][:_MATCHED_SCANS]:
            tokens = self._tokens(data := teaching.prepared(case, model))
            digests.append(case_digests(case))
            known.append(in_body(tokens, data["body"]))
            shares.append(in_body(data["label"].nan_to_num(0), data["body"], tokens.shape[1:]))
        examples, labels = torch.cat(known), torch.cat(shares)

        def masker(case: Case) -> Data:
            tokens = self._tokens(data := teaching.prepared(replace(case, labels={}), model))
            votes = labels[nearest(tokens.flatten(1).T, examples, min(_MATCHES, len(examples)))].mean(1)
            pred = resize(votes.T.unflatten(1, tokens.shape[1:]), data["body"].shape[1:]) * data["body"]
            result: Data = finish(teaching.refinement, model)({**data, "pred": pred})
            return result

        self.masks.label(progress, masker, (self.describer, self.place, model, digests))
        progress.add_step("Labels were carried to the other scans by DINOv2's self-supervised features.")

    def _tokens(self, data: Data) -> torch.Tensor:
        assert self.describer
        return with_place(self.describer(data), self.place)


class LabelByWeights(Stage):
    """When fine-tuning, label the scans with the starting ``weights``: each organ that has the ``least`` confidence.

    A network learns little from its own masks, unless a ``refinement`` of its probabilities has mended them.
    """

    def __init__(
        self, masks: MaskFolder, weights: Path | None, reference: Reference, least: float = 0, refinement: Steps = ()
    ) -> None:
        self.masks, self.weights, self.reference = masks, weights, reference
        self.least, self.refinement = least, refinement

    def applies(self, progress: Progress) -> bool:
        return progress.start == "weights" and progress.unlabelled

    def run(self, progress: Progress) -> None:
        assert self.weights
        network = load_network(AttentionWNet3D, self.weights)
        masker = self.masks.teaching.masks_of(network, progress.model, self.refinement)
        self.reference.compare("the starting weights' masks", masker)
        progress.add_step("The starting weights labelled the scans that had no label.")
        self.masks.label(progress, masker, (network.state_dict(), progress.model, *self.refinement), self.least)


class LabelByDraft(Stage):
    """Self-training: run ``trainer`` on the labels so far, and have its network label the unlabelled scans anew.

    Args:
        trainer: shares its network with the last stage, which so carries on from it.
        masks: keeps the labels.
        reference: they must match its label.
        least: an organ with less confidence stays unlabelled.
    """

    def __init__(self, trainer: Trainer, masks: MaskFolder, reference: Reference, least: float = 0) -> None:
        self.trainer, self.masks, self.reference, self.least = trainer, masks, reference, least

    def applies(self, progress: Progress) -> bool:
        """With only the starting weights' own masks to learn from, a draft makes worse ones than they do."""
        return progress.unlabelled and (progress.start != "weights" or any(case.labels for case in progress.cases))

    def run(self, progress: Progress) -> None:
        trainer = self.trainer
        trainer.dataset.data = [case for case in progress.cases if case.labels]
        trainer.run()
        model = self.masks.teaching.fitted(trainer.network, progress.model, trainer.dataset)
        masker = self.masks.teaching.masks_of(trainer.network, model)
        self.reference.compare("the draft's masks", masker)
        self.masks.label(progress, masker, (trainer.network.state_dict(), model), self.least)
        progress.add_step(f"A draft of {trainer.steps:,} steps labelled the unlabelled scans anew.")
