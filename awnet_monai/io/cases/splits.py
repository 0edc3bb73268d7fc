"""Choosing a split of a data set. Whole cases are held out, never parts of one."""

from __future__ import annotations

import random

from awnet_monai.errors import InputError
from awnet_monai.io.cases.case import Case

__all__ = ["choose_split", "require_labels"]


def choose_split(cases: list[Case], split: str, val_fraction: float = 0, seed: int = 0) -> list[Case]:
    """Select ``train``, ``validation``, ``test`` or ``all``.

    Cases with no split serve for training and for testing alike. Unless the data set names validation cases,
    ``val_fraction`` of the training cases are drawn for it from each collection that has more than two.
    """
    chosen = cases if split == "all" else _choose(cases, split, val_fraction, seed)
    if not chosen and split != "validation":
        raise InputError(
            f"none of the data set's {len(cases)} cases, such as {cases[0].path}, is in its {split} split; "
            "to score them anyway, set split to all"
        )
    return chosen


def require_labels(cases: list[Case]) -> list[Case]:
    """Return ``cases`` if each has a label."""
    if unlabelled := [case.path for case in cases if not case.labels]:
        raise InputError(f"{unlabelled[0]} has no label of the same name ({len(unlabelled)} of {len(cases)} lack one)")
    return cases


def _choose(cases: list[Case], split: str, val_fraction: float, seed: int) -> list[Case]:
    if split == "test":
        return [case for case in cases if case.split in ("test", None)]
    training = [case for case in cases if case.split in ("train", None)]
    validation = [case for case in cases if case.split == "validation"]
    if not validation and val_fraction:
        for collection in dict.fromkeys(case.collection for case in training):
            if len(members := [case for case in training if case.collection == collection]) > 2:
                count = min(len(members) - 1, max(1, round(val_fraction * len(members))))
                validation += random.Random(seed).sample(members, count)
    held_out = {case.path for case in validation}
    return validation if split == "validation" else [case for case in training if case.path not in held_out]
