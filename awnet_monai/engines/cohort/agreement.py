"""How well the measures of the masks agree with those of the labels."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import isfinite

import numpy as np

from awnet_monai.engines.cohort.analysis import Measures
from awnet_monai.io.study.outputs import Outcome
from awnet_monai.model.declaration import Declaration
from awnet_monai.segmentation import is_repeat

__all__ = ["Pairs", "agreement", "agreement_table", "icc", "paired_measures"]

Pairs = dict[str, tuple[float, float]]
Figures = dict[str, float | None]


def paired_measures(outcome: Outcome, model: Declaration, measures: Measures) -> Pairs:
    """Each measure that depends on a label, of the masks and of the labels. An unlabelled disc is the model's."""
    assert outcome.labels is not None
    masks, labels, subject = outcome.segmentation.masks, outcome.labels, outcome.subject
    known = {
        name: np.where(labels.unknown[name], masks[name], label) if name in labels.unknown else label
        for name, label in labels.masks.items()
    }
    given = {s.name: masks[s.name] for s in model.active if s.name not in known and s.shape != "tree"}
    common = measures(subject, given).measures
    ours, theirs = (measures(subject, given | own).measures for own in ({name: masks[name] for name in known}, known))
    pairs = {name: (ours.get(name), value) for name, value in theirs.items() if name not in common}
    return {
        name: (float(pair[0]), float(pair[1]))  # type: ignore[arg-type]
        for name, pair in pairs.items()
        if all(isinstance(value, int | float) and isfinite(value) for value in pair)
    }


def icc(table: np.ndarray) -> float | None:
    """ICC(2,1) of Shrout and Fleiss, the absolute agreement of single measurements, from ``(subjects, raters)``."""
    subjects, raters = table.shape
    if subjects < 3 or not np.ptp(table):
        return None
    rows, columns = raters * table.mean(1).var(ddof=1), subjects * table.mean(0).var(ddof=1)
    residuals = table - table.mean(1, keepdims=True) - table.mean(0) + table.mean()
    error = np.square(residuals).sum() / ((subjects - 1) * (raters - 1))
    return float((rows - error) / (rows + (raters - 1) * error + raters * (columns - error) / subjects))


def agreement(cases: Sequence[Pairs]) -> dict[str, Figures]:
    """For each measure: the labels' mean, the masks' bias from it, Bland and Altman's limits, and the ICC."""
    figures: dict[str, Figures] = {}
    for name in dict.fromkeys(name for pairs in cases for name in pairs):
        table = np.array([pairs[name] for pairs in cases if name in pairs])
        errors = table[:, 0] - table[:, 1]
        bias, reach = float(errors.mean()), 1.96 * float(errors.std(ddof=1)) if len(table) > 1 else None
        figures[name] = {
            "cases": len(table),
            "label": float(table[:, 1].mean()),
            "bias": bias,
            "lower": None if reach is None else bias - reach,
            "upper": None if reach is None else bias + reach,
            "icc": icc(table),
        }
    return figures


def agreement_table(figures: Mapping[str, Figures]) -> list[str]:
    """Lines of text, without the zones and the repeats in other units."""
    shown = {name: own for name, own in figures.items() if not is_repeat(name) and not name.endswith("_um")}
    lines = [f"{'against the labels':<32}" + "".join(f"{key:>11}" for key in own) for own in [*shown.values()][:1]]
    for name, own in shown.items():
        lines.append(f"{name:<32}" + "".join(f"{'' if v is None else f'{v:.4g}':>11}" for v in own.values()))
    return lines
