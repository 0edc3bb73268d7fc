"""Scans to train on or to score: a plain folder, images/ + labels/, the CHAOS layout, or a data list."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from monai.utils import ensure_tuple

from awnet_monai.errors import InputError, NotForThisTask, UsageError
from awnet_monai.io.cases.case import ALL, Case
from awnet_monai.io.cases.datalist import refuse_repeats
from awnet_monai.io.cases.finding import find_volumes
from awnet_monai.io.cases.manifest import Missing
from awnet_monai.io.cases.splits import choose_split, require_labels
from awnet_monai.io.files import existing, stem
from awnet_monai.io.labels.pairing import LabelFolder
from awnet_monai.model.values import listed

__all__ = ["companion_scans", "labelled_scans", "reference_scan", "training_scans"]

Contrasts = str | Sequence[str]
Sources = str | Path | Sequence[str | Path] | None

_CHAOS = re.compile(r"/(\d+)/(?:T1DUAL/DICOM_anon/(InPhase|OutPhase)|(T2SPIR)/DICOM_anon)$")
_CHAOS_TEST_SUBJECTS = ("15", "21", "34", "38", "39")
_CHAOS_VALUES = {"liver": (63,), "right_kidney": (126,), "left_kidney": (189,), "spleen": (252,)}


def training_scans(
    dataset_dir: Sources,
    sequence: Contrasts = "InPhase",
    labelled: int | None = 0,
    but: str | Path | None = None,
    structures: Sequence[str] = ("liver",),
) -> list[Case]:
    """The training split, without the file ``but``, which is the reference's label.

    Only the first so many ``labelled`` scans keep their labels, or with None all that have one.
    """
    cases = [case for case in _scans(dataset_dir, sequence, structures) if but is None or case.path != existing(but)]
    cases = _sound(choose_split(cases, "train"))
    kept = [at for at, case in enumerate(cases) if case.labels][:labelled]
    if len(kept) < (needed := 1 if labelled is None else labelled):
        raise InputError(f"{dataset_dir}: {len(kept)} training scans have a label, and {needed} are needed")
    return [case if at in kept else replace(case, labels={}) for at, case in enumerate(cases)]


def companion_scans(dataset_dir: Sources, sequences: Contrasts, but: Contrasts) -> list[Case]:
    """The CHAOS layout's training scans in ``sequences`` other than ``but``, where it has them, with no labels."""
    wanted = [sequence for sequence in ensure_tuple(sequences) if sequence not in ensure_tuple(but)]
    cases = _chaos([case for root in listed(dataset_dir) for case in find_volumes(root)], wanted) if wanted else []
    return _sound([replace(case, labels={}) for case in cases if case.split == "train"])


def labelled_scans(
    dataset_dir: Sources, split: str, sequence: Contrasts = "InPhase", structures: Sequence[str] = ("liver",)
) -> list[Case]:
    """A split's cases, each with its labels. ``sequence`` chooses among CHAOS's InPhase, OutPhase and T2SPIR."""
    cases = choose_split(_scans(dataset_dir, sequence, structures), split)
    _sound([case for case in cases if not isinstance(case.fault, Missing)])  # those get their rows
    return require_labels(cases)


def reference_scan(
    reference: str | Path | None, label: str | Path | None, sequence: Contrasts = "InPhase"
) -> list[Case]:
    """The one labelled scan that names the clusters, if there is one. A CHAOS subject's folder needs no ``label``."""
    if reference is None:
        if label is not None:
            raise UsageError("reference_label is the label of the scan that reference names, so set that too")
        return []
    case, *others = _sound(_scans(existing(reference, "reference"), ensure_tuple(sequence)[0], ()))
    if others:
        raise UsageError(f"the reference must be one scan, but {reference} holds {1 + len(others)}")
    if label is None and not case.labels:
        raise UsageError(f"set reference_label to the label of {reference}")
    return [case if label is None else replace(case, labels={ALL: existing(label, "reference_label")}, label_values={})]


def _scans(dataset_dir: Sources, sequence: Contrasts, structures: Sequence[str]) -> list[Case]:
    cases = [case for root in listed(dataset_dir) for case in _search(existing(root), sequence, structures)]
    return refuse_repeats(cases, "dataset_dir") if len(listed(dataset_dir)) > 1 else cases


def _search(root: Path, sequence: Contrasts, structures: Sequence[str]) -> list[Case]:
    paired = (root / "images").is_dir() and (root / "labels").is_dir()
    cases = [
        case for case in find_volumes(root / "images" if paired else root) if not isinstance(case.fault, NotForThisTask)
    ]
    if paired:
        labels = LabelFolder(root / "labels", structures, volumes=True)
        cases = [replace(c, labels=labels.find((Path(c.input).parent / stem(c.path)).as_posix())) for c in cases]
    elif root.is_dir() and any(_CHAOS.search(case.path.as_posix()) for case in cases):
        cases = _chaos(cases, ensure_tuple(sequence))
    if not cases:
        raise InputError(f"{root}: no scans here. Expected DICOM series, NIfTI, NRRD or MetaImage")
    return cases


def _chaos(cases: list[Case], sequence: Sequence[str]) -> list[Case]:
    chosen, in_phase = [], {case.path.parent: case.image for case in cases if case.path.name == "InPhase"}
    for case in cases:
        series = case.path if case.path.is_dir() else case.path.parent  # a damaged slice is its own case
        if (match := _CHAOS.search(series.as_posix())) and (match[2] or match[3]) in sequence:
            ground = series.parents[1 if match[2] else 0] / "Ground"
            own = replace(
                case,
                labels={ALL: ground} if ground.is_dir() else {},
                label_values=_CHAOS_VALUES,
                # The two echoes share their slices, and the pictures are named for the in-phase one.
                label_named_after=in_phase.get(series.parent) if match[2] == "OutPhase" else None,
                split="test" if match[1] in _CHAOS_TEST_SUBJECTS else "train",
                collection="CHAOS",
                subject=series.as_posix()[: match.end(1)],
            )
            chosen.append(own)
    return chosen


def _sound(cases: list[Case]) -> list[Case]:
    for case in cases:
        if case.fault:
            raise InputError(f"{case.path}: {case.fault}")
    return cases
