"""The stage that turns named clusters into masks to train on."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import torch
from monai.inferers import Inferer
from monai.transforms import Compose

from awnet_monai.abdomen.postprocessing import RestoreScand
from awnet_monai.abdomen.transfer import carry_mask
from awnet_monai.engines import processes
from awnet_monai.engines.cohort.pipeline import Data, Pipeline, segmentation_of
from awnet_monai.engines.progress import progress_bar
from awnet_monai.engines.training.stages import Progress, Stage
from awnet_monai.engines.training.trainer import Trainer
from awnet_monai.errors import InputError, naming
from awnet_monai.inference.transforms import MergeChannelsd, ThresholdStructuresd, TidyStructuresd
from awnet_monai.io.atomic import atomic
from awnet_monai.io.cases.case import Case
from awnet_monai.io.files import stem
from awnet_monai.io.fingerprint import content_digest, fingerprint
from awnet_monai.model.declaration import Declaration

__all__ = ["LabelScans", "refine"]

Steps = Sequence[Callable[[Data], Data]]


def refine(steps: Steps, model: Declaration) -> Compose:
    """``steps`` on the structures' probabilities, and then on to tidy masks on the scan's own grid."""
    tidy = TidyStructuresd("pred", model.revised(tidy=True))
    return Compose([*steps, tidy, RestoreScand("pred"), ThresholdStructuresd("pred", model)])


class LabelScans(Stage):
    """Give each scan that has no label the refined masks of its clusters. They are kept beside the checkpoints.

    Args:
        trainer: the one that learnt the clusters.
        inferer: as for inference.
        refinement: transforms of each organ's merged clusters.
        companions: scans in other contrasts. Each takes the masks of the scan with the same ``subject``.
        companion_refinement: transforms of the masks so carried over.
    """

    for_unlabelled = True

    def __init__(
        self,
        trainer: Trainer,
        inferer: Inferer,
        refinement: Steps,
        companions: Sequence[Case] = (),
        companion_refinement: Steps = (),
    ) -> None:
        self.trainer, self.inferer, self.refinement = trainer, inferer, refinement
        self.companions, self.companion_refinement = companions, companion_refinement

    def check(self, progress: Progress) -> None:
        list(self.companions)

    def run(self, progress: Progress) -> None:
        model, trainer = progress.clusters, self.trainer
        assert model is not None
        steps = refine([MergeChannelsd("pred", model), *self.refinement], model)
        pipeline = Pipeline(trainer.dataset.prepare, trainer.network, self.inferer, steps, trainer.state.device)
        folder = (
            trainer.checkpoint.parent / f"masks-{fingerprint(pipeline.fingerprint(), self.companion_refinement)[:8]}"
        )
        scans, made = [case for case in progress.cases if not case.labels], []
        with progress_bar("refining masks", "scan", len(scans)) as bar:
            for number, scan in enumerate(scans, 1):
                family = [scan, *(other for other in self.companions if other.subject == scan.subject)]
                names = [f"{number:03}_{stem(case.path)}_{content_digest(case.image)[:8]}" for case in family]
                paths = [{organ: folder / f"{name}_{organ}.nii.gz" for organ in model.names} for name in names]
                if processes.rank() == 0 and not all(path.exists() for own in paths for path in own.values()):
                    self._write(pipeline, model, family, paths)
                for case, own in zip(family, paths, strict=True):
                    if labels := processes.from_first({organ: path for organ, path in own.items() if path.exists()}):
                        made.append(replace(case, labels=labels, numbered=True, model_labelled=True))
                bar.update()
        if not made:
            raise InputError("the named clusters hold no compact organ; train longer or choose others")
        progress.cases = [*(case for case in progress.cases if case.labels), *made]

    def _write(self, pipeline: Pipeline, model: Declaration, family: list[Case], paths: list[dict[str, Path]]) -> None:
        with naming(family[0].path):
            source = pipeline(family[0])
        masks = segmentation_of(source, model).masks
        for name in (name for name, mask in masks.items() if not mask.any()):
            print(f"Left out the {name} of {family[0].path}: the clusters hold nothing compact there", file=sys.stderr)
        for case, own in zip(family, paths, strict=True):
            with naming(case.path):
                data = source if case is family[0] else self._carry(source, case, model)
            for name, mask in segmentation_of(data, model).masks.items():
                if mask.any():
                    with atomic(own[name]) as partial:
                        data["subject"].write(mask, partial)

    def _carry(self, source: Data, case: Case, model: Declaration) -> Data:
        data = self.trainer.dataset.prepare({"image": case.image, "case": case})
        volumes, view = (source["subject"].volume, data["subject"].volume), data["view"]
        masks = segmentation_of(source, model).masks.values()
        pred = [view.cut(carry_mask(mask, *volumes)) if mask.any() else 0 * view.inside[0] for mask in masks]
        result: Data = refine(self.companion_refinement, model)({**data, "pred": torch.stack(pred)})
        return result
