"""From a case to its measured masks, wherever those come from: the network, the user's corrections or another tool."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from awnet_monai.engines.cohort.pipeline import Data, Pipeline, segmentation_of
from awnet_monai.errors import InputError
from awnet_monai.io.cases.case import Case
from awnet_monai.io.images.subjects import Subject
from awnet_monai.io.labels.reader import LabelReader, with_parents
from awnet_monai.io.study.outputs import Outcome
from awnet_monai.model.declaration import Declaration
from awnet_monai.segmentation import Findings, Segmentation

__all__ = ["Analysis", "Measures"]

Masks = Mapping[str, np.ndarray]
Measures = Callable[[Subject, Masks], Findings]


class Analysis:
    """The parts of a config that ``segment``, ``evaluate``, ``measure`` and the Python API share.

    Args:
        model: declares the structures.
        loader: the first of the preprocessing transforms, which reads the image.
        measures: measures masks on their image. With None, the pipeline's result is not masks.
        labels: reads labels, and masks from elsewhere.
        pipeline: makes masks. With None, each case brings its own.
    """

    def __init__(
        self,
        model: Declaration,
        loader: Callable[[Data], Data],
        measures: Measures | None,
        labels: LabelReader,
        pipeline: Pipeline | None = None,
    ) -> None:
        self.model, self.loader, self.measures, self.labels, self.pipeline = model, loader, measures, labels, pipeline

    def __call__(self, case: Case) -> Outcome:
        outcome = self.segment(case)
        return replace(outcome, segmentation=self.measure(outcome))

    def read(self, case: Case) -> Outcome:
        """The image alone, with no masks yet."""
        data = self.loader({"image": case.image, "case": case})
        return Outcome(data["subject"], Segmentation({}, {}, data["subject"].affine, data.get("findings", Findings())))

    def segment(self, case: Case) -> Outcome:
        """The masks, before they are measured."""
        if self.pipeline is not None:
            data = self.pipeline(case)
            masks = Segmentation({}) if self.measures is None else segmentation_of(data, self.model)
            return Outcome(data["subject"], masks, data=data)
        outcome = self.read(case)
        if not (given := self.labels(case, outcome.subject, case.masks, "mask").masks):
            raise InputError(f"it has no mask of the {' or '.join(s.title for s in self.model.active)}")
        return self.corrected(outcome, with_parents(given, self.model, [s.name for s in self.model.active]) | given)

    def corrected(self, outcome: Outcome, masks: Masks) -> Outcome:
        """Put in other masks. What the network said of its own no longer holds."""
        own, both = outcome.segmentation, {**outcome.segmentation.masks, **masks}
        confidences = [self.model.column(s, "confidence") for s in self.model.active if s.name in masks]
        ordered = {name: both[name] for name in self.model.names if name in both}
        return replace(
            outcome, segmentation=replace(own, masks=ordered, findings=own.findings.without(confidences, masks))
        )

    def measure(self, outcome: Outcome) -> Segmentation:
        """The segmentation, with its measures and the doubts that they raise."""
        own = outcome.segmentation
        return replace(own, findings=own.findings + self.measures(outcome.subject, own.masks)) if self.measures else own
