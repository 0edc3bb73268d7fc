"""The label-free stage: learn clusters, name the organ's, and turn them into masks to train on."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import NoReturn

import numpy as np
import torch
from monai.inferers import Inferer
from monai.transforms import Compose

from awnet_monai.engines import processes
from awnet_monai.engines.bundle import Publisher
from awnet_monai.engines.pipeline import Pipeline
from awnet_monai.engines.progress import progress_bar
from awnet_monai.engines.trainer import Trainer
from awnet_monai.errors import InputError, UsageError, describe
from awnet_monai.io.atomic import atomic
from awnet_monai.io.cases import Case
from awnet_monai.io.files import stem
from awnet_monai.io.fingerprint import fingerprint
from awnet_monai.io.outputs import VolumeOutput
from awnet_monai.liver.morphology import largest_component
from awnet_monai.liver.postprocessing import MergeClustersd
from awnet_monai.liver.transfer import carry_mask

__all__ = ["Discovery", "name_clusters"]


def name_clusters(clusters: np.ndarray, label: np.ndarray) -> list[int]:
    """Add clusters one at a time, each time the one that raises Dice with ``label`` most, until none does.

    Dice is that of their union's largest piece, since a cluster also holds like tissue elsewhere. 0 is no cluster.
    """

    def dice(numbers: list[int]) -> float:
        piece = largest_component(np.isin(clusters, numbers))
        return float(2 * np.count_nonzero(piece & label) / (np.count_nonzero(piece) + np.count_nonzero(label)))

    chosen: list[int] = []
    candidates, best = np.unique(clusters[label & (clusters > 0)]).tolist(), 0.0
    while candidates:
        score, number = max((dice([*chosen, number]), number) for number in candidates)
        if score <= best:
            break
        best, chosen, candidates = score, [*chosen, number], [other for other in candidates if other != number]
    return sorted(chosen)


class Discovery:
    """Runs the first stage when its result is first asked for, and saves it as ``models/clusters.pt``.

    Args:
        trainer: trains the W-Net on unlabelled scans.
        preprocessing: as for inference.
        inferer: as for inference.
        refinement: from the merged clusters to a ``mask``.
        publish: saves weights.
        reference: gives the one labelled scan.
        clusters: the organ's cluster numbers, if the user has chosen them. They win over ``reference``.
        companions: lists scans in other contrasts. Each takes the mask of the scan with the same ``subject``.
        companion_refinement: from a mask so carried over to their own ``mask``.
    """

    def __init__(
        self,
        trainer: Trainer,
        preprocessing: Compose,
        inferer: Inferer,
        refinement: Sequence[Callable[[Case], Case]],
        publish: Publisher,
        reference: Callable[[], Case] | None = None,
        clusters: int | Sequence[int] | None = None,
        companions: Callable[[], list[Case]] = list,
        companion_refinement: Sequence[Callable[[Case], Case]] = (),
    ) -> None:
        self.trainer, self.preprocessing, self.inferer = trainer, preprocessing, inferer
        self.refinement, self.publish, self.reference = refinement, publish, reference
        self.companions, self.companion_refinement = companions, companion_refinement
        self.given = None if clusters is None else np.ravel(clusters).tolist()

    @cached_property
    def clusters(self) -> list[int]:
        """The organ's clusters. If nothing names them, this says how to go on and ends the program."""
        count = self.trainer.network.arguments["out_channels"]  # type: ignore[index]
        if self.given is not None and not (self.given and set(self.given) <= set(range(1, count + 1))):
            raise UsageError(f"clusters must be numbers from 1 to {count}, such as 3,7, not {self.given}")
        # Faults in these should show before the long wait.
        reference = self._read_reference() if self.reference and not self.given else None
        self.companions()
        self.trainer.run()
        clusters = self.given or processes.from_first(self._name(reference) if reference else None)
        self.publish(self.trainer.network, "clusters.pt", clusters=clusters)
        return clusters or self._stop()

    def pseudo_labelled(self, labelled: Sequence[Case] = ()) -> list[Case]:
        """The training scans, each with its refined mask as ``label``. The masks are kept beside the checkpoints.

        Scans among ``labelled`` keep their own labels, and if that is all of them, the first stage is not run.
        """
        known = {(case["path"], case["series"]) for case in labelled}
        rest = [case for case in self.trainer.dataset.data if (case["path"], case["series"]) not in known]
        return [*labelled, *(self._label(rest) if rest else ())]

    def _label(self, scans: list[Case]) -> list[Case]:
        refinement = Compose([MergeClustersd(self.clusters), *self.refinement])
        network, device = self.trainer.network, self.trainer.state.device
        pipeline = Pipeline(self.preprocessing, network, self.inferer, refinement, device)
        settings = fingerprint(pipeline.fingerprint(), self.companion_refinement)
        folder, others = self.trainer.checkpoint.parent / f"masks-{settings[:8]}", self.companions()
        cases: list[Case] = []
        with progress_bar("refining masks", "scan", len(scans)) as bar:
            for number, scan in enumerate(scans, 1):
                family = [scan, *(other for other in others if other["subject"] == scan["subject"])]
                names = [f"{number:03}_{stem(case['path'])}_{fingerprint(case['image'])[:8]}" for case in family]
                labels = [folder / f"{name}.nii.gz" for name in names]
                if processes.rank() == 0 and not all(label.exists() for label in labels):
                    self._write_masks(pipeline(scan), family[1:], labels)
                for case, label in zip(family, labels, strict=True):
                    if processes.from_first(label.exists()):
                        cases.append({**case, "label": label, "label_values": [1]})
                bar.update()
        if not cases:
            raise InputError(f"clusters {self.clusters} hold no compact organ; train longer or choose others")
        return cases

    def _write_masks(self, found: Case, companions: Sequence[Case], paths: Sequence[Path]) -> None:
        if not found["mask"].any():
            print(f"Left out {found['path']}: the clusters hold no compact organ there", file=sys.stderr)
            return
        results = [found]
        for case in companions:
            data = self._prepare(case)
            organ = carry_mask(found["mask"], found["volume"], data)
            results.append(Compose(self.companion_refinement)({**data, "pred": torch.stack([1 - organ, organ])}))
        for data, path in zip(results, paths, strict=True):
            with atomic(path) as partial:
                VolumeOutput("mask", "nifti")(data, partial)

    def _prepare(self, case: Case) -> Case:
        try:
            return self.preprocessing(case)
        except Exception as error:
            raise InputError(f"{case['image']}: {describe(error)}") from error

    def _read_reference(self) -> Case:
        assert self.reference is not None
        case = self.reference()
        data = self._prepare(case)
        if not data["label"].any():
            raise InputError(f"{case['label']}: the reference's label is empty; is label_values right?")
        return data

    @torch.no_grad()
    def _name(self, data: Case) -> list[int]:
        pred = self.inferer(data["image"][None].to(self.trainer.state.device), self.trainer.network.eval())[0]
        numbers = ((pred.argmax(0).cpu() + 1) * data["body"][0]).int().numpy()
        clusters = name_clusters(numbers, data["grid"].from_native(data["label"])[data["box"]].numpy() > 0.5)
        if processes.rank() == 0:
            print(f"The reference's label is clusters {clusters}", file=sys.stderr)
        return clusters

    def _stop(self) -> NoReturn:
        if processes.rank() == 0:
            scan, bundle = str(self.trainer.dataset.data[0]["path"]), self.publish.output_dir
            look = ["awnet", "clusters", scan, "--bundle", str(bundle), "-o", str(bundle / "training" / "clusters")]
            print(
                f"The clusters are learnt, but not named. Look at them:\n  {shlex.join(look)}\n"
                f"Then continue, with the organ's numbers for N,N:\n  {shlex.join(sys.orig_argv)} --clusters N,N"
            )
        processes.leave_processes()
        sys.exit(0)
