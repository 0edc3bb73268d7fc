"""An output folder as a study's record: it only grows, and nothing stale in it passes for current."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from awnet_monai.errors import UsageError
from awnet_monai.io.atomic import atomic, keep_aside
from awnet_monai.io.files import checksum
from awnet_monai.io.fingerprint import fingerprint
from awnet_monai.io.study.ledger import Ledger
from awnet_monai.io.study.records import FOLDER, Entry, File
from awnet_monai.io.study.results import FIRST_COLUMNS, RESULTS, Table

__all__ = ["REPLACED", "SEEN", "Study", "pending", "retire"]

REPLACED = f"{FOLDER}/replaced"
SEEN = "seen_in_training"  # a column that every scored row has

Row = dict[str, Any]


def pending(reason: str) -> Row:
    """The row of a case whose measures no longer hold."""
    return {"status": "pending", "message": f"{reason}; run it again"}


def retire(folder: Path, file: File, keep: bool = False) -> None:
    """Remove a file. A copy stays among the replaced ones if asked, or if it is not as we wrote it."""
    if (path := folder / file.path).is_file():
        if keep or file.changed(folder):
            keep_aside(path, (folder / REPLACED / file.path).parent)
        path.unlink()
    file.sums, file.basis, file.unchecked = [], "", False


class Study:
    """The files that are about all of a folder's cases, of this run and of earlier ones.

    Args:
        folder: the output folder, which the caller has locked.
        summaries: the files that this run will write, besides results.csv.
    """

    def __init__(self, folder: Path, summaries: Sequence[str]) -> None:
        self.folder, self.ledger = folder, Ledger.read(folder)
        files = self.ledger.summaries.files
        for name in (RESULTS, *summaries):
            if name not in files and os.path.lexists(folder / name):
                raise UsageError(f"{folder / name} was not written by awnet and would be lost; choose another folder")
            files.setdefault(name, File(path=name))
        Table.read(folder / RESULTS, self._columns)

    @property
    def _columns(self) -> list[str]:
        return self.ledger.summaries.columns

    def update(self, keep_table: bool = False) -> list[Row]:
        """Bring results.csv up to date with the ledger, remove the summaries that are not, and return its rows."""
        entries = [entry for entry in self.ledger.entries.values() if entry.row]
        images = {entry.place for entry in entries if entry.row["status"] != "skipped"}
        rows = [self._row(entry) for entry in entries if entry.row["status"] != "skipped" or entry.place not in images]
        self._bases = {False: fingerprint(rows), True: fingerprint([(e.id, e.row) for e in entries if SEEN in e.row])}
        for name, file in self.ledger.summaries.files.items():
            if name != RESULTS and file.basis not in self._bases.values():
                retire(self.folder, file, keep=name.endswith(".json"))
        table = Table.read(self.folder / RESULTS, self._columns).merged(rows, self._columns)
        self._columns.extend({column for row in (FIRST_COLUMNS, *rows) for column in row}.difference(self._columns))
        if keep_table and (self.folder / RESULTS).exists():
            keep_aside(self.folder / RESULTS, self.folder / REPLACED)
        with self.summary(RESULTS) as partial:
            partial.write_bytes(table.content())
        return rows

    @contextmanager
    def summary(self, name: str, of_scores: bool = False) -> Iterator[Path]:
        """Yield the path to write one to. It lasts while all the rows do, or ``of_scores`` the scored ones."""
        file = self.ledger.summaries.files[name]
        with atomic(self.folder / name) as partial:
            yield partial
            if file.changed(self.folder):
                keep_aside(self.folder / name, self.folder / REPLACED)
            file.sums, file.basis = [checksum(partial), checksum(self.folder / name)], self._bases[of_scores]
            self.ledger.save()

    def _row(self, entry: Entry) -> Row:
        row = entry.row
        if entry.basis and entry.mask_sums(self.folder) != entry.masks:
            edited = any(file.holds and file.changed(self.folder) for file in entry.files.values())
            row = {**pending("a mask has changed or gone since it was measured"), "edited": "true" * edited}
        files = [file for file in entry.files.values() if file.column and (self.folder / file.path).is_file()]
        shown = {file.column: file.path for file in files if file.holds or row["status"] != "pending"}
        return {"input": entry.input, "series": entry.series, "case": entry.id, **shown, **row}
