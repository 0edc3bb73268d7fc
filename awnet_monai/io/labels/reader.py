"""What a case's labels say about each structure. A label is read as its author meant, or refused."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np

from awnet_monai.errors import InputError, naming
from awnet_monai.io.cases.case import ALL, Case
from awnet_monai.io.dicom.seg import is_seg, read_seg
from awnet_monai.io.images.subjects import Subject
from awnet_monai.io.labels.files import file_name, read_tones
from awnet_monai.io.labels.slicer import read_segments, renumbered
from awnet_monai.io.labels.tones import Tones
from awnet_monai.model.declaration import Declaration, by_structure
from awnet_monai.model.structures import Structure
from awnet_monai.model.tasks import TASKS
from awnet_monai.model.values import listed

__all__ = ["LabelReader", "Labels", "read_own_masks", "with_parents"]

Values = Sequence[int | str]

# As the public data sets paint them: green is a crossing, and white a vessel that could be either.
_PAINTED = {"vessels": ("red", "blue", "green", "white"), "artery": ("red", "green"), "vein": ("blue", "green")}


@dataclass(frozen=True)
class Labels:
    """``masks`` has the structures that are labelled, and ``unknown`` the pixels where some of them are not."""

    masks: dict[str, np.ndarray] = field(default_factory=dict)
    unknown: dict[str, np.ndarray] = field(default_factory=dict)

    def against(self, found: Mapping[str, np.ndarray]) -> list[np.ndarray]:
        """Over all the labelled structures: where their ``found`` masks agree, have more, and have less."""
        kinds = []
        for name, label in self.masks.items():
            mask = found[name] & ~self.unknown[name] if name in self.unknown else found[name]
            kinds.append((mask & label, mask > label, label > mask))
        return [reduce(np.logical_or, kind) for kind in zip(*kinds, strict=True)]  # stacking would transpose them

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
        family: numbers the structures in label maps, where ``model`` is only one of its bundle's networks.
    """

    def __init__(
        self, model: Declaration, label_values: Any = None, ignore_values: Any = None, family: Declaration | None = None
    ) -> None:
        self.family = family if family and set(model.names) <= set(family.names) else model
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
                    labels |= self._read(source, case, subject, held, name != ALL)
        return labels

    def _read(self, source: Any, case: Case, subject: Subject, held: list[Structure], is_own: bool) -> Labels:
        path = None if isinstance(source, np.ndarray) else Path(source)
        if path and (named := self._named_in_the_file(path, subject, held)):
            return named
        tones = read_tones(source, subject, case.label_named_after)
        if case.model_labelled and case.numbered and is_own:  # a training's own, which label_values are not for
            return Labels({held[0].name: tones.array > 0})
        named = self._named_in_the_datastore(path, tones, held) if path and case.numbered else None
        return named or self._painted(tones, held) or self._by_value(case, tones, held, is_own)

    def _named_in_the_file(self, path: Path, subject: Subject, held: list[Structure]) -> Labels | None:
        """A DICOM SEG, or Slicer's own file."""
        if is_seg(path):
            return Labels(read_seg(path, subject.source, subject.shape, held))
        is_slicers = path.name.lower().endswith(".seg.nrrd") and not self.given
        if is_slicers and (named := read_segments(path, subject, self.family.names)):
            return Labels(with_parents(named, self.family, [structure.name for structure in held]))
        return None

    def _named_in_the_datastore(self, path: Path, tones: Tones, held: list[Structure]) -> Labels | None:
        numbers = {name: self.family.number(name) for name in self.family.names}
        if self.given or not (ours := renumbered(tones, path, numbers)):
            return None
        tones, names = ours
        drawn = {*names, *(s.within for s in self.family.structures if s.name in names)}
        return _numbered(tones, [s for s in held if s.name in drawn], tones.unlabelled, self.family)

    def _painted(self, tones: Tones, held: list[Structure]) -> Labels | None:
        names = [structure.name for structure in held if structure.name in _PAINTED]
        if self.given or not names or not (paint := _paint(tones)):
            return None
        masks = {name: paint.where(paint.tones(_PAINTED[name])) for name in names}
        return Labels(masks, {name: paint.where({255}) for name in names if name != "vessels"})

    def _by_value(self, case: Case, tones: Tones, held: list[Structure], is_own: bool) -> Labels:
        void = tones.unlabelled if self.ignore_values is None else tones.tones(self.ignore_values)
        if not is_own and not self.given and self._numbers_the_family(case, tones, void):
            return _numbered(tones, held, void, self.family)
        if not is_own:  # any other file for all is for the main network, and for those that label_values names
            if not (held := [structure for structure in held if not structure.source or structure.name in self.given]):
                return Labels()
            is_own = len(self.model.own) == 1 and held == self.model.own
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
            return _numbered(tones, held, void, self.model.model_copy(update={"structures": self.model.own}))
        return Labels(masks, dict.fromkeys(masks, tones.where(void)) if void & tones.counts.keys() else {})

    def _numbers_the_family(self, case: Case, tones: Tones, void: set[int]) -> bool:
        """MONAI Label's labels do. Another file does if it has the numbers of all the classes, and no strange ones."""
        family, drawn = self.family, tones.drawn - void
        classes = tones.tones(family.number(structure.name) for structure in family.structures if structure.within)
        is_meant = (case.numbered and drawn - tones.tones([1])) or (classes and classes <= drawn)
        return bool(
            is_meant and family.own != list(family.structures) and drawn <= tones.tones(range(len(family.names) + 1))
        )

    def _is_one_mask(self, tones: Tones) -> bool:
        """Two tones are a mask of the vessels or the liver, and say nothing of the rest, unless they number one."""
        is_usual = self.model.main.name == TASKS[self.model.task].structure
        return is_usual and len(tones.counts) == 2 and not tones.drawn & tones.tones(range(2, len(self.model.own) + 1))

    def _values(self, case: Case, tones: Tones, held: list[Structure], is_own: bool) -> dict[str, Values]:
        """A structure that gets none, where others do, is not labelled in this file."""
        is_mask = is_own and (tones.drawn <= {1} or tones.drawn <= {255})
        learnt = {s.name: s.label_values for s in held if s.label_values and not (case.numbered or is_mask)}
        given = {} if is_mask and len(self.model.own) > 1 else self.given
        known = {**(case.label_values or learnt), **given}
        values = {structure.name: known[structure.name] for structure in held if structure.name in known}
        if not values and not is_own and known:
            raise InputError(f"has the values {tones}; set label_values to those of the {held[0].title}")
        return values


def _numbered(tones: Tones, held: list[Structure], void: set[int], model: Declaration) -> Labels:
    """A label map. Where structures may overlap, each hides those before it, which are not known there."""
    if tones.drawn - void - tones.tones(range(1, len(model.names) + 1)):
        order = ", ".join(f"{number} {name}" for number, name in enumerate(model.names, 1))
        raise InputError(f"has the values {tones}, which do not number the structures ({order}); set label_values")
    labels = Labels()
    for name in (structure.name for structure in held):
        structure, *later = model.structures[model.number(name) - 1 :]
        classes = [other.name for other in later if other.within == name]
        above = [other.name for other in later if other.name not in classes and model.may_overlap(structure, other)]
        mask = tones.where(tones.tones(map(model.number, [name, *classes])))
        if mask.any() or not structure.source:  # a client leaves out what its user did not draw
            labels.masks[name] = mask
            if hidden := (tones.tones(map(model.number, above)) | void) & tones.counts.keys():
                labels.unknown[name] = tones.where(hidden)
    return labels


def with_parents(masks: Mapping[str, np.ndarray], model: Declaration, wanted: Sequence[str]) -> dict[str, np.ndarray]:
    """Those of the ``masks`` that are ``wanted``. A structure takes in its classes, if it or all of them are there."""
    whole = dict(masks)
    for parent in {structure.within for structure in model.structures if structure.within}:
        classes = [structure.name for structure in model.structures if structure.within == parent]
        if parent in masks or masks.keys() >= set(classes):
            whole[parent] = np.any([masks[name] for name in (parent, *classes) if name in masks], 0)
    return {name: whole[name] for name in wanted if name in whole}


def read_own_masks(path: Path, subject: Subject, model: Declaration, held: Sequence[str]) -> dict[str, np.ndarray]:
    """Read a file that we wrote for the ``held`` structures, which the user may have corrected since."""
    structures = [structure for structure in model.active if structure.name in held]
    with naming(f"its mask {path.name}"):
        if is_seg(path):
            masks = read_seg(path, subject.source, subject.shape, structures)
            return {name: masks.get(name, np.zeros(subject.shape, bool)) for name in (s.name for s in structures)}
        tones = read_tones(path, subject)
        if len(held) == 1:
            if (mask := tones.bright()) is None:
                raise InputError(f"has the values {tones}, where a mask has two")
            return {held[0]: mask}
        if tones.drawn - set(range(1, len(held) + 1)):
            raise InputError(f"has the values {tones}, where it had 0 to {len(held)}")
        return {structure.name: tones.array == held.index(structure.name) + 1 for structure in structures}


def _paint(tones: Tones) -> Tones | None:
    """Arteries and veins in their customary colours on black, without the brush's soft edges. None for any other."""
    counts = tones.counts
    pure = sum(counts.get(tone, 0) for tone in tones.tones(_PAINTED["vessels"]))
    has_both = tones.tones(["red", "blue"]) <= tones.drawn and counts.get(0, 0) > pure
    return tones.saturated() if has_both and pure > 0.8 * (tones.array.size - counts[0]) else None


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
