"""Which file in a folder of labels or masks is whose."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from awnet_monai.errors import InputError, Stray, UsageError
from awnet_monai.io.cases.case import ALL, Case, file_names, short_names
from awnet_monai.io.files import Companions, existing, stem, walk
from awnet_monai.io.images.pictures import PICTURE_SUFFIXES
from awnet_monai.io.images.volume_files import VOLUME_SUFFIXES
from awnet_monai.io.study.ledger import recorded_outputs

__all__ = ["LabelFolder", "with_masks"]

# What may follow an image's name in the name of its label.
_ENDINGS = ("", "_label", "_mask", "_seg", "_gt")


class LabelFolder:
    """Finds ``NAME`` for all the ``structures``, and ``NAME_artery`` or ``artery/NAME`` for one.

    Args:
        folder: holds pictures or volumes at any depth.
        structures: their names, the main one first.
        volumes: the labels are of scans, so a folder of slices is one label.
        but: files that are not labels.
        has_main: the first structure is the bundle's main one. So beside named labels, ``NAME`` is its own.
    """

    def __init__(
        self, folder: Path, structures: Sequence[str], volumes: bool, but: Sequence[Path] = (), has_main: bool = True
    ) -> None:
        self.structures, self.has_main = structures, has_main
        files = set(_candidates(folder, volumes)).difference(but)
        ours = recorded_outputs(folder) | recorded_outputs(folder.parent)
        # What a run wrote among the user's own labels counts only where there is no other.
        self._sources = [Companions(sorted(part), folder) for part in (files - ours, files & ours)]

    def find(self, name: str) -> dict[str, Path]:
        """The labels of the image with this name, which includes its folders."""
        own = {s: self._first(f"{name}_{s}", *(f"{s}/{name}{ending}" for ending in _ENDINGS)) for s in self.structures}
        labels = {structure: file for structure, file in own.items() if file}
        if (self.has_main or not labels) and (shared := self._first(*(name + ending for ending in _ENDINGS))):
            labels.setdefault(self.structures[0] if labels else ALL, shared)
        if not labels and (organs := self._first(f"{name}_organs")):
            labels[ALL] = organs
        return labels

    def _first(self, *names: str) -> Path | None:
        return next((file for source in self._sources if (file := source.find(*names))), None)


def with_masks(
    cases: Sequence[Case], masks: str | Path | None, structures: Sequence[str], volumes: bool = False
) -> list[Case]:
    """Give each case its masks from the folder ``masks``, where they are named as labels or as our outputs are."""
    root = existing(masks, "masks")
    images = {case.path for case in cases}
    if not root.is_dir():
        if len(cases) > 1:
            raise UsageError(f"{masks} is one mask, and there are {len(cases)} images; give a folder of masks")
        return [replace(case, masks={ALL: root}) for case in cases]
    paired = []
    plain = {path.with_name(stem(path)) for path in images}
    folder = LabelFolder(root, structures, volumes, [p for p in images if not _names_another(p, plain)])
    for case, short in zip(cases, short_names(cases), strict=True):
        names = file_names(case, short)
        try:
            found = folder.find(next(names)) or folder.find(next(names))
            paired.append(case if case.fault else replace(case, masks=found))
        except InputError as error:
            paired.append(replace(case, fault=InputError(str(error))))
    used = {file for case in paired for file in case.masks.values()}
    lacking = InputError("the folder of masks has none of this name")
    return [
        case if case.masks or case.fault else replace(case, fault=Stray("a mask") if case.path in used else lacking)
        for case in paired
    ]


def _names_another(path: Path, plain: set[Path]) -> bool:
    """Whether a file among the images is another's mask, as ``a_mask.png`` is ``a.png``'s."""
    name = stem(path)
    return any(path.with_name(name[:at]) in plain for at, letter in enumerate(name) if at and letter == "_")


def _candidates(folder: Path, volumes: bool) -> Iterator[Path]:
    for parent, files in walk(folder):
        suffixes = VOLUME_SUFFIXES if volumes else (*PICTURE_SUFFIXES, *VOLUME_SUFFIXES, ".dcm")
        yield from (named := [f for f in files if f.name.lower().endswith((*suffixes, "_mask.dcm", "_seg.dcm"))])
        if volumes and files and not named and parent != folder:
            yield parent
