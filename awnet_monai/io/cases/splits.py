"""Choosing a split of a data set. Whole subjects are held out, where a manifest names them, and else whole cases."""

from __future__ import annotations

import random
from dataclasses import replace

from awnet_monai.errors import InputError, UsageError
from awnet_monai.io.cases.case import Case

__all__ = ["choose_split", "require_labels"]


def choose_split(cases: list[Case], split: str, val_fraction: float = 0, seed: int = 0) -> list[Case]:
    """Select ``train``, ``validation``, ``test`` or ``all``.

    Cases with no split serve for training and for testing alike. Unless the data set names validation cases,
    ``val_fraction`` of the training cases are drawn for it from each collection that has more than two. Those
    that a model labelled never are.
    """
    cases = _by_subject(cases)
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
        raise InputError(
            f"{unlabelled[0]} has no label, by name or in a list ({len(unlabelled)} of {len(cases)} lack one)"
        )
    return cases


def _subject(case: Case) -> str:
    return case.columns.get("subject", "").casefold()


def _by_subject(cases: list[Case]) -> list[Case]:
    """A subject's cases that have no split take that of the others."""
    splits: dict[str, Case] = {}
    for case in cases:
        if (named := case.columns.get("split")) and not case.split:
            raise UsageError(f"{case.path}: its split must be train, validation or test, not {named!r}")
        if _subject(case) and case.split and (other := splits.setdefault(_subject(case), case)).split != case.split:
            raise UsageError(f"{other.path} and {case.path} are one subject's, but for {other.split} and {case.split}")
    return [replace(case, split=splits[_subject(case)].split) if _subject(case) in splits else case for case in cases]


def _choose(cases: list[Case], split: str, val_fraction: float, seed: int) -> list[Case]:
    if split == "test":
        return [case for case in cases if case.split in ("test", None)]
    training = [case for case in cases if case.split in ("train", None)]
    validation = [case for case in cases if case.split == "validation"]
    if not validation and val_fraction:
        for collection in dict.fromkeys(case.collection for case in training):
            people: dict[object, list[Case]] = {}
            for case in (case for case in training if case.collection == collection and not case.model_labelled):
                people.setdefault(_subject(case) or (case.path, case.series), []).append(case)
            if len(people) > 2:
                count = min(len(people) - 1, max(1, round(val_fraction * len(people))))
                validation += [case for own in random.Random(seed).sample([*people.values()], count) for case in own]
    held_out = {case.path for case in validation}
    return validation if split == "validation" else [case for case in training if case.path not in held_out]
