"""One case's files in an output folder: which are current, which the user has changed, and replacing the rest."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

import numpy as np

from awnet_monai.errors import InputError
from awnet_monai.io.atomic import atomic
from awnet_monai.io.files import checksum
from awnet_monai.io.fingerprint import fingerprint
from awnet_monai.io.images.subjects import Subject
from awnet_monai.io.labels.reader import read_own_masks
from awnet_monai.io.study.outputs import Outcome, Output
from awnet_monai.io.study.records import Entry, File
from awnet_monai.io.study.study import retire
from awnet_monai.model.declaration import Declaration

__all__ = ["CaseFiles"]


class CaseFiles:
    """The files of ``entry``, as they are at this moment.

    Args:
        folder: the output folder.
        entry: the case's record.
        model: masks of structures that it does not compute are left alone.
        made: a digest of all that the network's masks depend on.
        shown: a digest of what else the row and the pictures depend on, apart from the user's edits.

    Attributes:
        sums: the checksum of each mask that is there, by its ending.
        edits: those masks that are not as we wrote them.
        basis: a digest of all that the row and the pictures would now be made from.
    """

    def __init__(self, folder: Path, entry: Entry, model: Declaration, made: str = "", shown: str = "") -> None:
        self.folder, self.entry, self.model, self.made = folder, entry, model, made
        self.sums, active = entry.mask_sums(folder), {structure.name for structure in model.active}
        self.edits = {
            ending: file
            for ending, file in sorted(entry.files.items())
            if self.sums.get(ending) not in (None, *file.sums) and active.intersection(file.holds)
        }
        self.basis = fingerprint(made, shown, [self.sums[ending] for ending in self.edits])

    def is_current(self, file: File) -> bool:
        return file.basis in (self.made, self.basis) and bool(self.made) and (self.folder / file.path).exists()

    def wanted(self, outputs: Sequence[Output]) -> list[Output]:
        """Those of the ``outputs`` that are missing or stale, and are not the user's."""
        files = [(output, self.entry.files[output.ending]) for output in outputs if output.ending not in self.edits]
        return [output for output, file in files if not (self.is_current(file) and file.recipe == fingerprint(output))]

    def unedited(self) -> list[File]:
        """The masks that are current, and as we wrote them."""
        files = (self.entry.files[ending] for ending in self.sums if ending not in self.edits)
        return [file for file in files if self.is_current(file)]

    def read(self, subject: Subject, files: Collection[File]) -> dict[str, np.ndarray]:
        """The masks that these files hold."""
        masks: dict[str, np.ndarray] = {}
        for file in files:
            for name, mask in read_own_masks(self.folder / file.path, subject, self.model, file.holds).items():
                if not np.array_equal(masks.setdefault(name, mask), mask):
                    both = " and ".join(Path(other.path).name for other in files if name in other.holds)
                    raise InputError(f"{both} have both been edited, and differ on the {name}; move one away")
        return masks

    def adopt(self, outcome: Outcome) -> bool:
        """Take a mask with no checksum for unedited if it is just what the network gives now. True if any is."""
        count, own = 0, outcome.segmentation.masks
        for ending, file in self.edits.items():
            if file.unchecked and all(np.array_equal(m, own[n]) for n, m in self.read(outcome.subject, [file]).items()):
                file.sums, file.unchecked, count = [self.sums[ending]], False, count + 1
        return count > 0

    def write(self, outcome: Outcome, outputs: Sequence[Output], keep: bool, record: Callable[[], None]) -> bool:
        """Replace these outputs' files, or return False if a mask has changed since it was looked at.

        Args:
            outcome: what to write.
            outputs: how.
            keep: the files that are there now stay among the replaced ones.
            record: saves the entry. A checksum is saved before its file is in place, so a kill never makes an edit.
        """
        files = [self.entry.files[output.ending] for output in outputs]
        with contextlib.ExitStack() as stack:
            partials = [stack.enter_context(atomic(self.folder / file.path)) for file in files]
            for output, partial in zip(outputs, partials, strict=True):
                output(outcome, partial)
            if self.entry.mask_sums(self.folder) != self.sums:
                for partial in partials:
                    partial.unlink()
                return False
            sums = [checksum(partial) for partial in partials]
            for file, partial, new in zip(files, partials, sums, strict=True):
                if new == checksum(self.folder / file.path):
                    partial.unlink()
                elif keep or file.changed(self.folder):
                    retire(self.folder, file, keep=True)
                file.sums, file.basis = [*file.sums, new], ""
            record()
        for output, file, new in zip(outputs, files, sums, strict=True):
            self.entry.files[output.ending] = File(
                path=file.path,
                column=output.column,
                holds=output.holds,
                sums=[new],
                basis=self.made if output.needs_network else self.basis,
                recipe=fingerprint(output),
            )
            self.sums |= {output.ending: new} if output.holds else {}
        return True

    def clear_stale(self, keep: bool) -> None:
        """Remove what is not current, but never a mask that the user has changed. Other masks are kept as replaced."""
        for ending, file in self.entry.files.items():
            if not self.is_current(file) and not (file.holds and file.changed(self.folder)):
                retire(self.folder, file, keep or bool(file.holds))
                self.sums.pop(ending, None)
