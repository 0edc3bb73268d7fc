"""Labelled photos: the public data sets as distributed, an images/ + labels/ folder, or a data list."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from awnet_monai.errors import InputError
from awnet_monai.io.cases.case import ALL, Case, name_inputs
from awnet_monai.io.cases.datalist import refuse_repeats
from awnet_monai.io.cases.manifest import read_list
from awnet_monai.io.cases.splits import choose_split, require_labels
from awnet_monai.io.files import Companions, existing, stem, walk
from awnet_monai.io.images.photos import is_photo_file
from awnet_monai.io.labels.pairing import LabelFolder
from awnet_monai.io.study.ledger import recorded_outputs
from awnet_monai.model.values import listed

__all__ = ["labelled_photos"]


@dataclass(frozen=True)
class _Layout:
    """A public data set: a pattern for its photos' paths, and templates for the names of their companions."""

    name: str
    photo: str
    label: str
    fov: str | None
    is_training: Callable[[int], bool] | None


_LAYOUTS = (
    _Layout("CHASE-DB1", r"/(Image_(\d\d)[LR])\.jpg", "{0}_1stHO", None, lambda number: number <= 10),
    _Layout("HRF", r"/images/((\d\d)_(?:h|g|dr))\.jpg", "{0}", "{0}_mask", lambda number: number <= 6),
    _Layout("DRIVE", r"/images/((\d\d)_(?:training|test))\.tif", "{1}_manual1", "{0}_mask", lambda number: number > 20),
    _Layout("STARE", r"/(im(\d{4}))\.ppm(?:\.gz)?", "{0}.ah", None, None),
)


def labelled_photos(
    dataset_dir: str | Path | list[str | Path] | None,
    split: str,
    val_fraction: float = 0.0,
    seed: int = 0,
    structures: Sequence[str] = ("vessels",),
    part: str = "model",
) -> list[Case]:
    """List a split's cases, each with its labels and, where the data set has one, its field of view.

    Args:
        dataset_dir: a manifest, a data list, a folder that holds data sets at any depth, or a list of these.
        split: ``train``, ``validation``, ``test`` or ``all``.
        val_fraction: the share of training photos held out for validation.
        seed: decides which those are.
        structures: the names of those whose labels to look for, the main one first.
        part: which of a bundle's networks finds them.
    """
    cases: list[Case] = []
    roots = []
    for group, root in enumerate(map(existing, listed(dataset_dir))):
        found = read_list(root) if root.is_file() else _search(root, structures, part == "model")
        cases += [replace(case, group=group) for case in found]
        roots.append(root if root.is_dir() else root.parent)
    if not cases:
        raise InputError(
            f"{dataset_dir}: no labelled photos. Expected images/ beside labels/, CHASE-DB1, HRF, DRIVE or STARE"
        )
    cases = name_inputs(refuse_repeats(cases, "dataset_dir"), roots[0])
    return require_labels(choose_split(cases, split, val_fraction, seed))


def _search(root: Path, structures: Sequence[str], has_main: bool) -> Iterator[Case]:
    folders, ours = {}, set[Path]()
    for folder, files in walk(root):
        ours |= recorded_outputs(folder)
        folders[folder] = [file for file in files if file not in ours and is_photo_file(file)]

    def below(top: Path) -> list[Path]:
        return [file for folder, files in folders.items() if folder.is_relative_to(top) for file in files]

    plain = [folder for folder in folders if folder.name == "images" and folder.with_name("labels") in folders]
    for images in plain:
        labels = LabelFolder(images.with_name("labels"), structures, volumes=False, has_main=has_main)
        fovs = Companions(below(images.with_name("fov")), images.with_name("fov"))
        for photo in below(images):
            name = (photo.parent.relative_to(images) / stem(photo)).as_posix()
            yield Case(photo, photo, labels=labels.find(name), fov=fovs.find(name, f"{name}_mask"))

    for layout in _LAYOUTS:
        for folder, files in folders.items():
            pattern = re.compile(layout.photo + "$", re.IGNORECASE)
            matches = {file: match for file in files if (match := pattern.search(file.as_posix()))}
            if not matches or any(folder.is_relative_to(images.parent) for images in plain):
                continue
            top = folder if layout.name == "CHASE-DB1" and any("1stHO" in f.name for f in files) else folder.parent
            companions = Companions(file for file in below(top) if file not in matches)
            for photo, match in matches.items():
                trained = layout.is_training and layout.is_training(int(match[2]))
                label = companions.find(layout.label.format(*match.groups()))
                yield Case(
                    photo,
                    photo,
                    labels={"vessels" if "vessels" in structures else ALL: label} if label else {},
                    fov=companions.find(layout.fov.format(*match.groups())) if layout.fov else None,
                    split=None if trained is None else "train" if trained else "test",
                    collection=layout.name,
                )
