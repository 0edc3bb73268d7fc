"""The typed values that the steps after the network pass on."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

__all__ = ["Doubt", "Findings", "Segmentation", "is_repeat"]


def is_repeat(column: str) -> bool:
    """Whether a measure is another one again, in a zone or in disc diameters. Summaries leave those out."""
    return "_zone_" in column or column.endswith("_dd")


class Doubt(NamedTuple):
    """A reason to look at the mask of ``structure``, or with None at all the masks. Its ``code`` never changes."""

    code: str
    text: str
    structure: str | None = None


@dataclass(frozen=True)
class Findings:
    """What is known about a case: ``measures`` by column, and ``doubts``. They add up."""

    measures: Mapping[str, Any] = field(default_factory=dict)
    doubts: tuple[Doubt, ...] = ()

    def __add__(self, other: Findings) -> Findings:
        return Findings({**self.measures, **other.measures}, self.doubts + other.doubts)

    def status(self, structure: str) -> str:
        return "doubtful" if any(doubt.structure in (None, structure) for doubt in self.doubts) else "ok"

    def without(self, columns: Collection[str], structures: Collection[str]) -> Findings:
        """Leave out these measures, and the doubts about these structures."""
        measures = {column: value for column, value in self.measures.items() if column not in columns}
        return Findings(measures, tuple(doubt for doubt in self.doubts if doubt.structure not in structures))


@dataclass(frozen=True)
class Segmentation:
    """The result for one image.

    Attributes:
        masks: by structure; boolean, ``(height, width)`` for a photo, and on the scan's own grid for a volume.
        probabilities: likewise, in float32. Masks that came from elsewhere have none.
        affine: a volume's, from indices to RAS millimetres. None for a photo.
        findings: its measures and doubts.
    """

    masks: Mapping[str, np.ndarray]
    probabilities: Mapping[str, np.ndarray] = field(default_factory=dict)
    affine: np.ndarray | None = None
    findings: Findings = Findings()

    @property
    def mask(self) -> np.ndarray:
        """The first structure's."""
        return next(iter(self.masks.values()))

    @property
    def probability(self) -> np.ndarray | None:
        """The first structure's."""
        return self.probabilities.get(next(iter(self.masks)))

    @property
    def measures(self) -> dict[str, Any]:
        """The columns that results.csv would have."""
        return dict(self.findings.measures)

    @property
    def doubts(self) -> tuple[str, ...]:
        """Reasons to look at the masks. With none, every status would be ``ok``."""
        several = len(self.masks) > 1
        return tuple(f"{name}: {text}" if several and name else text for _, text, name in self.findings.doubts)

    @property
    def reasons(self) -> tuple[str, ...]:
        """The doubts' codes, as in ``cut`` or, among several structures, ``spleen:cut``."""
        several, doubts = len(self.masks) > 1, self.findings.doubts
        return tuple(dict.fromkeys(f"{name}:{code}" if several and name else code for code, _, name in doubts))

    def label_map(self, numbers: Mapping[str, int]) -> np.ndarray:
        """All the masks in one array, each as its number. Where they overlap, the later one shows."""
        first, *others = self.masks
        result = self.mask.view(np.uint8) * np.uint8(numbers[first])
        for name in others:
            result[self.masks[name]] = numbers[name]
        return result
