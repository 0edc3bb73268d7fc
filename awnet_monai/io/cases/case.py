"""One image to work on, and what is known about it before it is read."""

from __future__ import annotations

import itertools
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath, PurePosixPath
from typing import Any

from awnet_monai.errors import InputError
from awnet_monai.io.files import stem

__all__ = ["ALL", "Case", "file_names", "name_inputs", "relative_names", "short_names"]

ALL = ""  # the key, among a case's labels, of a file that is for every structure


@dataclass(frozen=True)
class Case:
    """An image and its companions.

    Attributes:
        image: what to read: a photo's path, a volume's file or DICOM stack, or the caller's array.
        path: its file, or its series' folder.
        root: the folder that was searched.
        input: ``path``, from ``root``.
        series: which of the path's volumes it is.
        fault: why it cannot be run.
        labels: a label's file for each structure by name, or under ``ALL`` one for all of them.
        masks: likewise, masks from elsewhere that are to be measured.
        fov: a photo's field-of-view mask.
        split: ``train``, ``validation`` or ``test``, where its data set says.
        collection: that data set, where it is a public one.
        group: which of several data sets that were given together it is from.
        subject: the same for scans of one person from one sitting.
        label_values: what its data set's labels have for each structure, where that is known.
        numbered: its label numbers the model's structures from 1, whatever the model was trained on.
        model_labelled: its labels are a model's own masks.
        label_named_after: the stack that its label's pictures are named after, where that is not ``image``.
        pixel_um: a photo's pixel size, from its manifest.
        columns: its other cells there.
    """

    image: Any
    path: Path = Path()
    root: Path = Path()
    input: str = ""
    series: str = ""
    fault: InputError | None = None
    labels: Mapping[str, Any] = field(default_factory=dict)
    masks: Mapping[str, Any] = field(default_factory=dict)
    fov: Any = None
    split: str | None = None
    collection: str | None = None
    group: int = 0
    subject: str | None = None
    label_values: Mapping[str, Sequence[int]] = field(default_factory=dict)
    numbered: bool = False
    model_labelled: bool = False
    label_named_after: Any = None
    pixel_um: float | None = None
    columns: Mapping[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.input} {self.series}".strip()

    @classmethod
    def of(cls, entry: Case | Mapping[str, Any]) -> Case:
        """A case as it is, or from the ``image`` and ``label`` paths that MONAI Label gives."""
        if isinstance(entry, Case):
            return entry
        path, labels = Path(entry["image"]), {ALL: Path(entry["label"])} if entry.get("label") else {}
        return cls(path, path, input=path.name, labels=labels, fov=entry.get("fov"), numbered=True)

    @property
    def files(self) -> list[Path]:
        """Everything that is read for it."""
        return [file for file in (self.path, self.fov, *self.labels.values(), *self.masks.values()) if file]


def name_inputs(cases: Iterable[Case], root: Path) -> list[Case]:
    """Give each case its ``input``: its path below ``root``, or below the folder that they all share."""
    cases = list(cases)
    root = root if root.is_dir() else root.parent
    top, inputs = relative_names([Path(os.path.abspath(case.path)) for case in cases], root)
    return [replace(case, root=Path(top), input=name) for case, name in zip(cases, inputs, strict=True)]


def relative_names(paths: Sequence[PurePath], root: PurePath) -> tuple[PurePath, list[str]]:
    """The folder that ``root`` shares with the ``paths`` on its own drive, and each one's name below that.

    Those on another drive are named below the folder that they share there, after the drive.
    """
    drives, tops = [type(root)(path.anchor) for path in paths], {type(root)(root.anchor): root}
    for drive, path in zip(drives, paths, strict=True):
        while not path.is_relative_to(tops.setdefault(drive, path.parent)):
            tops[drive] = tops[drive].parent
    starts = {drive: re.sub(r"\W+", "", drive.anchor) * (at > 0) for at, drive in enumerate(tops)}
    names = [starts[drive] / path.relative_to(tops[drive]) for drive, path in zip(drives, paths, strict=True)]
    return next(iter(tops.values())), [name.as_posix() for name in names]


def file_names(case: Case, short: bool = True) -> Iterator[str]:
    """Ever longer names for a case's files: without the input's extension, with it, and then numbered."""
    folder, name = PurePosixPath(case.input).parent, stem(case.path)
    series = f"_{case.series}".replace(" ", "-").replace("/", "-") if case.series else ""
    if short:
        yield str(folder / (name + series))
    full = str(folder / (name + case.path.name.removeprefix(name).replace(".", "_") + series))
    yield full
    yield from (f"{full}_{number}" for number in itertools.count(2))


def short_names(cases: Sequence[Case]) -> list[bool]:
    """For each case, whether its shortest name is its own among them."""
    names = [next(file_names(case)).casefold() for case in cases]
    counts = Counter(name for name, case in zip(names, cases, strict=True) if not case.fault)
    return [counts[name] <= (not case.fault) for name, case in zip(names, cases, strict=True)]
