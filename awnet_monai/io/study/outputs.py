"""The files written for each case. A config lists the ones that it wants."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from awnet_monai.errors import UsageError
from awnet_monai.io.dicom.seg import require_highdicom, write_seg
from awnet_monai.io.images.subjects import Subject
from awnet_monai.io.labels.reader import Labels
from awnet_monai.model.declaration import Declaration
from awnet_monai.model.structures import Structure
from awnet_monai.segmentation import Segmentation

__all__ = ["Outcome", "Output", "extension_of", "mask_files", "probability_files"]

_SEG = "dicom-seg"
_EXTENSIONS = {
    "retina": {"png": ".png", _SEG: ".png"},
    "liver": {"nifti": ".nii.gz", "nrrd": ".nrrd", "metaimage": ".mha", _SEG: ".nii.gz"},
}


@dataclass(frozen=True)
class Outcome:
    """All that there is to write about a case. ``data`` is the pipeline's dictionary, if the network ran."""

    subject: Subject
    segmentation: Segmentation
    labels: Labels | None = None
    data: Mapping[str, Any] = field(default_factory=dict)


class Output:
    """Writes one file of a case.

    Attributes:
        column: where results.csv lists it.
        ending: what follows the case's name in its own.
        holds: the structures whose masks it holds. Such a file is read back when the user has corrected it.
        needs_network: it shows more than the masks, so it cannot be made from their files.
        shows_status: it needs all the doubts, the network's too.
    """

    column: str
    ending: str
    holds: tuple[str, ...] = ()
    needs_network = shows_status = False

    def __call__(self, outcome: Outcome, path: Path) -> None:
        raise NotImplementedError


def extension_of(task: str, format: str) -> str:
    """The extension of arrays in this format. Beside a DICOM SEG they are in the task's first."""
    if format not in _EXTENSIONS[task]:
        raise UsageError(f"format must be one of {', '.join(_EXTENSIONS[task])}, not {format!r}")
    return _EXTENSIONS[task][format]


def mask_files(model: Declaration, format: str) -> list[Output]:
    """One DICOM SEG, or else a mask for each structure and, for organs that cannot overlap, a map of them all."""
    extension = extension_of(model.task, format)
    if format == _SEG:
        require_highdicom()
        return [_Seg(model)]
    masks: list[Output] = [_Mask(model, structure, extension) for structure in model.active]
    is_whole = len(model.active) == len(model.structures) > 1
    return masks + [_Organs(model, extension)] * (model.task == "liver" and model.activation == "softmax" and is_whole)


def probability_files(model: Declaration, format: str) -> list[Output]:
    """Each structure's probability: a 16-bit PNG, or a float32 volume."""
    return [_Probability(model, structure, extension_of(model.task, format)) for structure in model.active]


class _Mask(Output):
    def __init__(self, model: Declaration, structure: Structure, extension: str) -> None:
        self.column, self.holds = model.column(structure, "mask"), (structure.name,)
        self.ending = f"_{'mask' if structure == model.main else structure.name}{extension}"

    def __call__(self, outcome: Outcome, path: Path) -> None:
        outcome.subject.write(outcome.segmentation.masks[self.holds[0]], path)


class _Organs(Output):
    def __init__(self, model: Declaration, extension: str) -> None:
        self.column, self.ending, self.holds = "organs", f"_organs{extension}", tuple(model.names)

    def __call__(self, outcome: Outcome, path: Path) -> None:
        outcome.subject.write(outcome.segmentation.label_map({name: n for n, name in enumerate(self.holds, 1)}), path)


class _Seg(Output):
    shows_status = True

    def __init__(self, model: Declaration) -> None:
        self.column, self.ending, self.structures = "mask", "_mask.dcm", model.active
        self.holds = tuple(structure.name for structure in model.active)

    def __call__(self, outcome: Outcome, path: Path) -> None:
        result = outcome.segmentation
        doubtful = [name for name in result.masks if result.findings.status(name) != "ok"]
        write_seg(result.masks, self.structures, outcome.subject.source, path, doubtful)


class _Probability(Output):
    needs_network = True

    def __init__(self, model: Declaration, structure: Structure, extension: str) -> None:
        self.column, self.name = model.column(structure, "probability"), structure.name
        self.ending = f"_{self.column}{extension}"

    def __call__(self, outcome: Outcome, path: Path) -> None:
        outcome.subject.write(outcome.segmentation.probabilities[self.name], path)
