"""Choosing a split of a data set. Whole cases are held out, never parts of one."""

from __future__ import annotations

import random
from typing import Any

from awnet_monai.errors import InputError, UsageError

__all__ = ["choose_split", "require_labels"]

SPLITS = ("train", "validation", "test", "all")


def choose_split(cases: list[dict[str, Any]], split: str, val_fraction: float, seed: int) -> list[dict[str, Any]]:
    """Select from cases whose ``split`` is what their data set says, or None where it says nothing.

    Cases with no split serve for training and for testing alike. Unless the data set names validation cases,
    ``val_fraction`` of the training cases are drawn for it from each ``collection``.
    """
    if split not in SPLITS:
        raise UsageError(f"split must be one of {', '.join(SPLITS)}, not {split!r}")
    if not 0 <= val_fraction < 1:
        raise UsageError(f"val_fraction must be at least 0 and under 1, not {val_fraction}")
    chosen = cases if split == "all" else _choose(cases, split, val_fraction, seed)
    if not chosen and split != "validation":
        raise InputError(
            f"none of the data set's {len(cases)} cases, such as {cases[0]['image']}, is in its {split} split; "
            "to score them anyway, set split to all"
        )
    return chosen


def require_labels(cases: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return ``cases`` if each has a label."""
    if unlabelled := [case["image"] for case in cases if not case.get("label")]:
        raise InputError(f"{unlabelled[0]} has no label of the same name ({len(unlabelled)} of {len(cases)} lack one)")
    return cases


def _choose(cases: list[dict[str, Any]], split: str, val_fraction: float, seed: int) -> list[dict[str, Any]]:
    if split == "test":
        return [case for case in cases if case["split"] in ("test", None)]
    training = [case for case in cases if case["split"] in ("train", None)]
    validation = [case for case in cases if case["split"] == "validation"]
    if not validation and val_fraction:
        for collection in dict.fromkeys(case.get("collection") for case in training):
            members = [case for case in training if case.get("collection") == collection]
            count = min(len(members) - 1, max(1, round(val_fraction * len(members))))
            validation += random.Random(seed).sample(members, count)
    held_out = {case["path"] for case in validation}
    return validation if split == "validation" else [case for case in training if case["path"] not in held_out]
