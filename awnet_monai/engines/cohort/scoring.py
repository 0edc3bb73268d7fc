"""Scoring each structure against its label, for a case and for a cohort."""

from __future__ import annotations

import json
import statistics
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import isnan, nan
from pathlib import Path
from typing import Any

import numpy as np

from awnet_monai.engines.cohort.agreement import Pairs, agreement, agreement_table, paired_measures
from awnet_monai.engines.cohort.analysis import Measures
from awnet_monai.errors import InputError
from awnet_monai.io.images.subjects import Subject
from awnet_monai.io.study.outputs import Outcome
from awnet_monai.io.study.study import SEEN
from awnet_monai.model.declaration import Declaration

__all__ = ["METRICS", "Scorer", "Scores", "Totals"]

METRICS = "metrics.json"


@dataclass(frozen=True)
class Scores:
    """A case's ``values`` by column, its ``counts`` by structure, and whether the model has ``seen`` its image.

    ``pairs`` has each measure of the masks, and of the labels.
    """

    values: dict[str, float]
    counts: dict[str, np.ndarray]
    seen: str
    pairs: Pairs

    @property
    def row(self) -> dict[str, Any]:
        return {**self.values, SEEN: self.seen}


class Totals:
    """The scores of many cases. Their counts are added up, so that memory does not grow with the cohort."""

    def __init__(self) -> None:
        self.values: list[dict[str, float]] = []
        self.counts: dict[str, np.ndarray] = {}
        self.seen = Counter[str]()
        self.pairs: list[Pairs] = []

    def add(
        self,
        values: Sequence[dict[str, float]],
        counts: Mapping[str, np.ndarray],
        seen: Mapping[str, int],
        pairs: Sequence[Pairs],
    ) -> None:
        self.pairs += pairs
        self.values += values
        self.counts.update({name: self.counts.get(name, 0) + own for name, own in counts.items()})
        self.seen.update(seen)


class Scorer:
    """Compares masks with labels, where those are known. A task supplies the scores themselves."""

    figure: str | None = None

    def __init__(self, model: Declaration) -> None:
        self.model = model
        history = model.history
        self._seen = dict.fromkeys(history.validated, "validation") | dict.fromkeys(history.trained, "training")

    def score(
        self, subject: Subject, mask: np.ndarray, probability: np.ndarray, label: np.ndarray, unknown: np.ndarray | None
    ) -> tuple[dict[str, float], np.ndarray]:
        """One structure's scores, and counts that can be added over cases."""
        raise NotImplementedError

    def pooled(self, counts: np.ndarray) -> dict[str, float]:
        """Its scores over all the cases' pixels, if the task has such."""
        return {}

    def draw(self, totals: Totals, path: Path) -> None:
        """Write ``figure``."""

    def __call__(self, outcome: Outcome, measures: Measures | None = None) -> Scores:
        labels, result, values, counts = outcome.labels, outcome.segmentation, dict[str, float](), {}
        if labels is None or not any(label.any() for label in labels.masks.values()):
            raise InputError("its label is empty; is label_values right?")
        for structure in self.model.active:
            if (name := structure.name) in labels.masks:
                pair = result.masks[name], result.probabilities[name]
                own, counts[name] = self.score(outcome.subject, *pair, labels.masks[name], labels.unknown.get(name))
                values |= {self.model.column(structure, score): value for score, value in own.items()}
        unseen = "no" if self.model.history.complete else "unknown"
        pairs = paired_measures(outcome, self.model, measures) if measures else {}
        return Scores(values, counts, self._seen.get(outcome.subject.digest(), unseen), pairs)

    def summarise(self, totals: Totals, path: Path) -> str:
        """Write each score's mean, least and greatest over the cases where it is defined, and return them as text."""
        names = list(dict.fromkeys(name for case in totals.values for name in case))
        defined = {
            name: [v for case in totals.values if not isnan(v := case.get(name, nan))] or [nan] for name in names
        }
        scored = [structure for structure in self.model.active if structure.name in totals.counts]
        pooled = {self.model.column(s, k): v for s in scored for k, v in self.pooled(totals.counts[s.name]).items()}
        table = {"pooled": pooled} if pooled else {}
        reducers: dict[str, Callable[[list[float]], float]] = {"mean": statistics.fmean, "min": min, "max": max}
        table |= {line: {name: reduce(own) for name, own in defined.items()} for line, reduce in reducers.items()}
        content = {line: {name: None if isnan(v) else v for name, v in own.items()} for line, own in table.items()}
        count = len(totals.values)
        agreed = agreement(totals.pairs)
        path.write_text(
            json.dumps({"cases": count, SEEN: dict(totals.seen), **content, "agreement": agreed}, indent=2) + "\n"
        )

        lines = []
        for structure in scored:
            others = tuple(f"{other.name}_" for other in self.model.structures[1:])
            prefix = self.model.column(structure, "")
            own = [name for name in names if (name.startswith(prefix) if prefix else not name.startswith(others))]
            lines += [structure.title] * (len(self.model.structures) > 1)
            lines += [f"{f'{count} cases':<12}" + "".join(f"{name.removeprefix(prefix):>13}" for name in own)]
            lines += [f"{line:<12}" + "".join(f"{row[name]:13.4f}" for name in own) for line, row in table.items()]
        return "\n".join([*lines, *agreement_table(agreed), *_cautions(totals.seen, count)])


def _cautions(seen: Mapping[str, int], count: int) -> list[str]:
    texts = {
        "training": "The model was trained on {} of these {} images, so their scores are not held out.",
        "validation": "{} of these {} images chose the model's checkpoint, so their scores may be a little high.",
        "unknown": "These weights do not record all their training images, so {} of these {} may be among them.",
    }
    return [text.format(seen[key], count) for key, text in texts.items() if seen.get(key)]
