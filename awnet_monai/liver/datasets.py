"""Scans to train on or to score: a plain folder, images/ + labels/, the CHAOS layout, or a data list."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from monai.utils import ensure_tuple

from awnet_monai.errors import InputError, NotForThisTask, UsageError
from awnet_monai.io.cases import Case, find_volumes
from awnet_monai.io.files import LABEL_ENDINGS, Companions, existing, stem, walk
from awnet_monai.io.splits import choose_split, require_labels
from awnet_monai.io.volume_files import VOLUME_SUFFIXES

__all__ = ["companion_scans", "few_labelled_scans", "labelled_scans", "reference_scan", "unlabelled_scans"]

Contrasts = str | Sequence[str]

_CHAOS = re.compile(r"/(\d+)/(?:T1DUAL/DICOM_anon/(InPhase|OutPhase)|(T2SPIR)/DICOM_anon)$")
_CHAOS_SEQUENCES = ("InPhase", "OutPhase", "T2SPIR")
_CHAOS_TEST_SUBJECTS = ("15", "21", "34", "38", "39")
_CHAOS_LIVER = [63]


def unlabelled_scans(
    dataset_dir: str | Path | None, sequence: Contrasts = "InPhase", but: str | Path | None = None
) -> list[Case]:
    """The training split with no word of any label, and without the file ``but``, which is the reference's label."""
    cases = [case for case in _scans(dataset_dir, sequence) if but is None or case["path"] != existing(but)]
    return _without_labels(choose_split(cases, "train", 0, 0))


def companion_scans(dataset_dir: str | Path | None, sequences: Contrasts, but: Contrasts) -> list[Case]:
    """The CHAOS layout's training scans in ``sequences`` other than ``but``, where it has them, with no labels."""
    wanted = [sequence for sequence in _check(sequences) if sequence not in _check(but)]
    cases = _chaos(find_volumes(dataset_dir), wanted) if wanted else []
    return _without_labels([case for case in cases if case["split"] == "train"])


def labelled_scans(dataset_dir: str | Path | None, split: str, sequence: Contrasts = "InPhase") -> list[Case]:
    """A split's cases, each with its ``label``. ``sequence`` chooses among CHAOS's InPhase, OutPhase and T2SPIR."""
    return require_labels(_sound(choose_split(_scans(dataset_dir, sequence), split, 0, 0)))


def few_labelled_scans(
    dataset_dir: str | Path | None, count: int | None, sequence: Contrasts = "InPhase"
) -> list[Case]:
    """The first ``count`` training cases that have a label, or with None all that have one."""
    cases = [case for case in _sound(choose_split(_scans(dataset_dir, sequence), "train", 0, 0)) if case.get("label")]
    if len(cases) < (count or 1):
        raise InputError(f"{dataset_dir}: {len(cases)} training scans have a label, and {count or 1} are needed")
    return cases[:count]


def reference_scan(reference: str | Path, label: str | Path | None, sequence: Contrasts = "InPhase") -> Case:
    """The one labelled scan that names the clusters. A CHAOS subject's folder needs no ``label``."""
    cases = _sound(_scans(existing(reference, "reference"), ensure_tuple(sequence)[0]))
    if len(cases) > 1:
        raise UsageError(f"the reference must be one scan, but {reference} holds {len(cases)}")
    if label is None and not cases[0].get("label"):
        raise UsageError(f"set reference_label to the label of {reference}")
    return {**cases[0], "label": existing(label or cases[0]["label"], "reference_label")}


def _scans(dataset_dir: str | Path | None, sequence: Contrasts) -> list[Case]:
    root = existing(dataset_dir)
    paired = (root / "images").is_dir() and (root / "labels").is_dir()
    found = find_volumes(root / "images" if paired else root)
    cases: list[Case] = [{"split": None, **case} for case in found if not isinstance(case.get("fault"), NotForThisTask)]
    if paired:
        cases = _pair(cases, root / "labels")
    elif root.is_dir() and any(_CHAOS.search(case["path"].as_posix()) for case in cases):
        cases = _chaos(cases, _check(sequence))
    if not cases:
        raise InputError(f"{root}: no scans here. Expected DICOM series, NIfTI, NRRD or MetaImage")
    return cases


def _pair(cases: list[Case], folder: Path) -> list[Case]:
    candidates: list[Path] = []
    for parent, files in walk(folder):
        volumes = [file for file in files if file.name.lower().endswith(VOLUME_SUFFIXES)]
        candidates += volumes or [parent] * (bool(files) and parent != folder)
    labels = Companions(candidates, folder)
    for case in cases:
        name = (Path(case["input"]).parent / stem(case["path"])).as_posix()
        case["label"] = labels.find(*(name + ending for ending in LABEL_ENDINGS))
    return cases


def _chaos(cases: list[Case], sequence: Sequence[str]) -> list[Case]:
    chosen, in_phase = [], {case["path"].parent: case["image"] for case in cases if case["path"].name == "InPhase"}
    for case in cases:
        series = case["path"] if case["path"].is_dir() else case["path"].parent  # a damaged slice is its own case
        if (match := _CHAOS.search(series.as_posix())) and (match[2] or match[3]) in sequence:
            ground = series.parents[1 if match[2] else 0] / "Ground"
            split = "test" if match[1] in _CHAOS_TEST_SUBJECTS else "train"
            label = {"label": ground if ground.is_dir() else None, "label_values": _CHAOS_LIVER}
            if match[2] == "OutPhase":  # the two echoes share their slices, and the pictures are named for the other
                label["label_named_after"] = in_phase.get(series.parent, case["image"])
            chosen.append({**case, **label, "split": split, "subject": series.as_posix()[: match.end(1)]})
    return chosen


def _check(sequence: Contrasts) -> Sequence[str]:
    if not set(names := ensure_tuple(sequence)) <= set(_CHAOS_SEQUENCES):
        raise UsageError(f"sequence must be one of {', '.join(_CHAOS_SEQUENCES)}, not {sequence!r}")
    return names


def _without_labels(cases: list[Case]) -> list[Case]:
    return [{key: case.get(key) for key in ("image", "path", "input", "series", "subject")} for case in _sound(cases)]


def _sound(cases: list[Case]) -> list[Case]:
    for case in cases:
        if "fault" in case:
            raise InputError(f"{case['path']}: {case['fault']}")
    return cases
