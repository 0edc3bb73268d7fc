"""The label-free stage: learn clusters, name the organ's, and turn them into masks to train on."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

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
    ) -> None:
        self.trainer, self.preprocessing, self.inferer = trainer, preprocessing, inferer
        self.refinement, self.publish, self.reference = refinement, publish, reference
        self.given = None if clusters is None else np.ravel(clusters).tolist()

    @cached_property
    def clusters(self) -> list[int]:
        """The organ's clusters. If nothing names them, this says how to go on and ends the program."""
        count = self.trainer.network.arguments["out_channels"]  # type: ignore[index]
        if self.given is not None and not (self.given and set(self.given) <= set(range(1, count + 1))):  # type: ignore[operator]
            raise UsageError(f"clusters must be numbers from 1 to {count}, such as 3,7, not {self.given}")
        reference = self._read_reference() if self.reference and not self.given else None  # before the long wait
        self.trainer.run()
        clusters = self.given or processes.from_first(reference and self._name(reference))
        self.publish(self.trainer.network, "clusters.pt", clusters=clusters)
        if not clusters:
            self._stop()
        return list(clusters)

    def pseudo_labelled(self) -> list[Case]:
        """The training scans, each with its refined mask as ``label``. The masks are kept beside the checkpoints."""
        refinement = Compose([MergeClustersd(self.clusters), *self.refinement])
        pipeline = Pipeline(self.preprocessing, self.trainer.network, self.inferer, refinement, self.trainer.state.device)
        folder = self.trainer.checkpoint.parent / f"masks-{pipeline.fingerprint()[:8]}"
        cases, bar = [], progress_bar("refining masks", "scan", len(self.trainer.dataset))
        for number, case in enumerate(self.trainer.dataset.data, 1):
            label = folder / f"{number:03}_{stem(case['path'])}_{fingerprint(case['image'])[:8]}.nii.gz"
            if processes.rank() == 0 and not label.exists() and (data := pipeline(case))["mask"].any():
                with atomic(label) as partial:
                    VolumeOutput("mask", "nifti")(data, partial)
            if processes.from_first(label.exists()):
                cases.append({**case, "label": label, "label_values": [1]})
            elif processes.rank() == 0:
                bar.write(f"Left out {case['image']}: the clusters hold no compact organ there", file=sys.stderr)
            bar.update()
        bar.close()
        if not cases:
            raise InputError(f"clusters {self.clusters} hold no compact organ in any scan; train longer or choose others")
        return cases

    def _read_reference(self) -> Case:
        assert self.reference is not None
        case = self.reference()
        try:
            data: Case = self.preprocessing(case)
        except Exception as error:
            raise InputError(f"{case['image']}: {describe(error)}") from error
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

    def _stop(self) -> None:
        if processes.rank() == 0:
            scan, bundle = str(self.trainer.dataset.data[0]["path"]), self.publish.output_dir
            look = ["awnet", "clusters", scan, "--bundle", str(bundle), "-o", str(bundle / "training" / "clusters")]
            print(
                f"The clusters are learnt, but not named. Look at them:\n  {shlex.join(look)}\n"
                f"Then continue, with the organ's numbers for N,N:\n  {shlex.join(sys.orig_argv)} --clusters N,N"
            )
        processes.leave_processes()
        sys.exit(0)
