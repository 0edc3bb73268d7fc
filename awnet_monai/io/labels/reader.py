"""What a case's labels say about each structure. A label is read as its author meant, or refused."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from awnet_monai.errors import InputError, naming
from awnet_monai.io.cases.case import ALL, Case
from awnet_monai.io.dicom.seg import is_seg, read_seg
from awnet_monai.io.images.subjects import Subject
from awnet_monai.io.labels.files import file_name, read_tones
from awnet_monai.io.labels.tones import Tones
from awnet_monai.model.declaration import Declaration, by_structure
from awnet_monai.model.structures import Structure
from awnet_monai.model.tasks import TASKS
from awnet_monai.model.values import listed

__all__ = ["LabelReader", "Labels", "read_own_masks"]

Values = Sequence[int | str]


@dataclass(frozen=True)
class Labels:
    """``masks`` has the structures that are labelled, and ``unknown`` the pixels where some of them are not."""

    masks: dict[str, np.ndarray] = field(default_factory=dict)
    unknown: dict[str, np.ndarray] = field(default_factory=dict)

    def __or__(self, other: Labels) -> Labels:
        unknown = {name: pixels for name, pixels in self.unknown.items() if name not in other.masks}
        return Labels({**self.masks, **other.masks}, {**unknown, **other.unknown})


class LabelReader:
    """Reads labels, and masks from elsewhere, for a model's structures.

    Args:
        model: declares the structures.
        label_values: what stands for the main structure in a file with several values, or for each structure by
            name. They win over a public data set's own, and over those that the model was trained on.
        ignore_values: what stands for pixels that are not labelled. By default, once the structures' values are
            known: negative values, and 255 beside a few small classes.
    """

    def __init__(self, model: Declaration, label_values: Any = None, ignore_values: Any = None) -> None:
        self.model, self.ignore_values = model, None if ignore_values is None else listed(ignore_values)
        self.given = {k: listed(v) for k, v in by_structure(label_values, model.names, "label_values").items()}

    def __call__(self, case: Case, subject: Subject, files: Mapping[str, Any], what: str = "label") -> Labels:
        """Read ``files``, which are the case's ``labels`` or ``masks``."""
        labels = Labels()
        for name, source in sorted(files.items()):
            with naming(f"its {what} {file_name(source)}"):
                if name != ALL and name not in self.model.names:
                    raise InputError(f"is for {name!r}, but the structures are {', '.join(self.model.names)}")
                if held := [structure for structure in self.model.active if name in (ALL, structure.name)]:
                    labels |= self._read(source, case, subject, held, name != ALL or len(self.model.names) == 1)
        return labels

    def _read(self, source: Any, case: Case, subject: Subject, held: list[Structure], is_own: bool) -> Labels:
        if not isinstance(source, np.ndarray) and is_seg(Path(source)):
            return Labels(read_seg(Path(source), subject.source, subject.shape, held))
        tones = read_tones(source, subject, case.label_named_after)
        if case.model_labelled:
            return Labels({held[0].name: tones.array > 0})
        void = tones.unlabelled if self.ignore_values is None else tones.tones(self.ignore_values)
        values = self._values(case, tones, held, is_own)
        if values:
            chosen = {name: tones.tones(own) for name, own in values.items()}
            wanted = set[int]().union(*chosen.values())
            void -= wanted
            if len(tones.drawn - void) == 1 and not wanted & tones.counts.keys() and not case.label_values:
                raise InputError(f"has the values {tones}, and none of them is in label_values")
            masks = {name: tones.where(own) for name, own in chosen.items()}
        elif is_own or self._is_one_mask(tones):
            if not is_own and held[0].name != self.model.main.name:
                return Labels()
            void = void if self.ignore_values else set()
            rest = Tones(np.where(tones.where(void), 0, tones.array), tones.indices) if void else tones
            masks = {held[0].name: _plain(rest, held[0])}
        else:
            return self._numbered(tones, held, void)
        return Labels(masks, dict.fromkeys(masks, tones.where(void)) if void & tones.counts.keys() else {})

    def _is_one_mask(self, tones: Tones) -> bool:
        """Two tones are a mask of the vessels or the liver, and say nothing of the rest, unless they number one."""
        is_usual = self.model.main.name == TASKS[self.model.task].structure
        return (
            is_usual and len(tones.counts) == 2 and not tones.drawn & tones.tones(range(2, len(self.model.names) + 1))
        )

    def _values(self, case: Case, tones: Tones, held: list[Structure], is_own: bool) -> dict[str, Values]:
        """A structure that gets none, where others do, is not labelled in this file."""
        is_mask = is_own and (tones.drawn <= {1} or tones.drawn <= {255})
        learnt = {s.name: s.label_values for s in held if s.label_values and not (case.numbered or is_mask)}
        given = {} if is_mask and len(self.model.names) > 1 else self.given
        known = {**(case.label_values or learnt), **given}
        values = {structure.name: known[structure.name] for structure in held if structure.name in known}
        if not values and not is_own and known:
            raise InputError(f"has the values {tones}; set label_values to those of the {held[0].title}")
        return values

    def _numbered(self, tones: Tones, held: list[Structure], void: set[int]) -> Labels:
        """A label map. Where structures may overlap, each hides those before it, which are not known there."""
        count = len(self.model.names)
        if tones.drawn - void - tones.tones(range(1, count + 1)):
            order = ", ".join(f"{number} {name}" for number, name in enumerate(self.model.names, 1))
            raise InputError(f"has the values {tones}, which do not number the structures ({order}); set label_values")
        labels = Labels()
        for structure in held:
            number = self.model.number(structure.name)
            labels.masks[structure.name] = tones.where(tones.tones([number]))
            above = tones.tones(range(number + 1, count + 1)) if self.model.activation == "sigmoid" else set()
            if hidden := (above | void) & tones.counts.keys():
                labels.unknown[structure.name] = tones.where(hidden)
        return labels


def read_own_masks(path: Path, subject: Subject, model: Declaration, held: Sequence[str]) -> dict[str, np.ndarray]:
    """Read a file that we wrote for the ``held`` structures, which the user may have corrected since."""
    structures = [structure for structure in model.active if structure.name in held]
    with naming(f"its mask {path.name}"):
        if is_seg(path):
            return read_seg(path, subject.source, subject.shape, structures)
        tones = read_tones(path, subject)
        if len(held) == 1:
            if (mask := tones.bright()) is None:
                raise InputError(f"has the values {tones}, where a mask has two")
            return {held[0]: mask}
        if tones.drawn - set(range(1, len(held) + 1)):
            raise InputError(f"has the values {tones}, where it had 0 to {len(held)}")
        return {structure.name: tones.array == held.index(structure.name) + 1 for structure in structures}


def _plain(tones: Tones, structure: Structure) -> np.ndarray:
    """A mask of one structure. In a photo, only a structure that is known to be small can be told from its paper."""
    advice = f"set label_values to those of the {structure.title}"
    if (mask := tones.bright()) is None:
        raise InputError(f"has several values ({tones}); {advice}, and ignore_values to any that mean unlabelled")
    if mask.mean() <= 0.5:
        return mask
    is_small = structure.size is not None and (mask.ndim > 2 or structure.size[1] < 0.5)
    if is_small and tones.is_on_paper(mask):
        return ~mask
    if is_small or tones.is_on_paper(mask):
        raise InputError(f"has the values {tones}, and the brighter fills {mask.mean():.0%} of it; {advice}")
    return mask
