"""An output folder as a study's record: it only grows, and nothing stale in it passes for current."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from awnet_monai.errors import UsageError
from awnet_monai.io.atomic import atomic, keep_aside
from awnet_monai.io.files import checksum
from awnet_monai.io.fingerprint import fingerprint
from awnet_monai.io.sheets import FileName
from awnet_monai.io.study.ledger import Ledger
from awnet_monai.io.study.lock import locked
from awnet_monai.io.study.records import FOLDER, Entry, File
from awnet_monai.io.study.results import FIRST_COLUMNS, RESULTS, Table
from awnet_monai.io.study.review import REVIEW_COLUMNS, decision_files, review_cells, take_decisions, take_typed

__all__ = ["REPLACED", "SEEN", "STRAY", "Study", "pending", "record_decisions", "retire"]

REPLACED = f"{FOLDER}/replaced"
SEEN = "seen_in_training"  # a column that every scored row has
STRAY = "stray"  # marks a row that is only counted
PROVENANCE = "provenance.json"
_THEIRS_FIRST = ("eye", "scanner")

Row = dict[str, Any]


def pending(reason: str) -> Row:
    """The row of a case whose measures no longer hold."""
    return {"status": "pending", "message": f"{reason}; run it again"}


def retire(folder: Path, file: File, keep: bool = False) -> None:
    """Remove a file. A copy stays among the replaced ones if asked, or if it is not as we wrote it."""
    if os.path.isfile(path := folder / file.path):
        if keep or file.changed(folder):
            keep_aside(path, (folder / REPLACED / file.path).parent)
        path.unlink()
    file.sums, file.basis, file.unchecked = [], "", False


def _with_carried(ours: Row, columns: Mapping[str, str], taken: Collection[str]) -> Row:
    """A manifest's cells come before the measures. Where a name is also ours, one of the two gets an ending."""
    carried = {name + "_user" * (name in taken and name not in _THEIRS_FIRST): text for name, text in columns.items()}
    return carried | {name + "_found" * (name in carried): value for name, value in ours.items()}


class Study:
    """The files that are about all of a folder's cases, of this run and of earlier ones.

    Args:
        folder: the output folder, which the caller has locked.
        summaries: the files that this run will write, besides results.csv.
    """

    def __init__(self, folder: Path, summaries: Sequence[str]) -> None:
        self.folder, self.ledger = folder, Ledger.read(folder)
        files = self.ledger.summaries.files
        for name in (RESULTS, PROVENANCE, *summaries):
            if name not in files and os.path.lexists(folder / name):
                raise UsageError(f"{folder / name} was not written by awnet and would be lost; choose another folder")
            files.setdefault(name, File(path=name))
        self._columns.extend(set(REVIEW_COLUMNS).difference(self._columns))
        self._take_typed(Table.read(folder / RESULTS, self._columns))
        for path in decision_files(folder, self.ledger):
            take_decisions(self.ledger, path)

    @property
    def _columns(self) -> list[str]:
        return self.ledger.summaries.columns

    def update(self, keep_table: bool = False) -> list[Row]:
        """Bring results.csv up to date with the ledger, remove the summaries that are not, and return its rows."""
        entries = [entry for entry in self.ledger.entries.values() if entry.row]
        images = {entry.place for entry in entries if entry.row["status"] != "skipped"}
        entries = [entry for entry in entries if entry.row["status"] != "skipped" or entry.place not in images]
        listed = [entry for entry in entries if not entry.row.get(STRAY)] or entries
        self._take_typed(table := Table.read(self.folder / RESULTS, self._columns))
        taken = {*FIRST_COLUMNS, *(name for entry in listed for name in entry.row)}
        taken |= {file.column for entry in listed for file in entry.files.values()}
        rows = [self._row(entry, taken) for entry in listed]
        measured = [[cell for name, cell in row.items() if name not in REVIEW_COLUMNS] for row in rows]
        self._bases = {
            False: fingerprint(measured),
            True: fingerprint([(e.id, e.row) for e in entries if SEEN in e.row]),
        }
        for name, file in self.ledger.summaries.files.items():
            if name not in (RESULTS, PROVENANCE) and file.basis not in self._bases.values():
                retire(self.folder, file, keep=name.endswith(".json"))
        table = table.merged(rows, self._columns)
        self._columns.extend({column for row in (FIRST_COLUMNS, *rows) for column in row}.difference(self._columns))
        if keep_table and (self.folder / RESULTS).exists():
            keep_aside(self.folder / RESULTS, self.folder / REPLACED)
        with self.summary(RESULTS) as partial:
            partial.write_bytes(table.content())
        used = {row.get("settings") for row in rows}
        records = {name: record for name, record in self.ledger.summaries.provenance.items() if name in used}
        path, content = self.folder / PROVENANCE, json.dumps(records, indent=1).encode()
        if records and not (path.is_file() and path.read_bytes() == content):
            with self.summary(PROVENANCE) as partial:
                partial.write_bytes(content)
        return rows

    def _take_typed(self, table: Table) -> None:
        if not self.ledger.summaries.files[RESULTS].changed(self.folder):
            return
        by_case, by_input = {}, {}
        for row in reversed(table.rows):
            by_case[row.get("case", "").strip().lower()] = by_input[row.get("input"), row.get("series", "")] = row
        for entry in self.ledger.entries.values():
            own = by_case.get(entry.id) if "case" in table.columns else by_input.get((entry.input, entry.series))
            if own is not None:
                take_typed(entry, own)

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

    def _row(self, entry: Entry, taken: Collection[str]) -> Row:
        row, sums = {name: value for name, value in entry.row.items() if name != STRAY}, entry.mask_sums(self.folder)
        if entry.basis and sums != entry.masks:
            edited = any(file.holds and file.changed(self.folder) for file in entry.files.values())
            row = {**pending("a mask has changed or gone since it was measured"), "edited": "true" * edited}
        files = [file for file in entry.files.values() if file.column and os.path.isfile(self.folder / file.path)]
        shown = {file.column: FileName(file.path) for file in files if file.holds or row["status"] != "pending"}
        ours = {"input": FileName(entry.input), "series": entry.series, "case": entry.id, **shown, **row}
        return _with_carried(ours | review_cells(entry, entry.reviewed(sums)), entry.columns, taken)


def record_decisions(folder: Path, files: Sequence[Path] | None) -> str:
    """Take the report's saved ``files``, or else those in the user's Downloads, and say where the review stands."""
    if not (folder / FOLDER).is_dir():
        raise UsageError(f"{folder} is not an output folder")
    with locked(folder):
        study = Study(folder, ())
        for path in files or decision_files(Path.home() / "Downloads", study.ledger):
            take_decisions(study.ledger, path)
        counts = Counter(row["review"] or "undecided" for row in study.update())
    return f"{', '.join(f'{count} {decision}' for decision, count in sorted(counts.items()))}. See {folder / RESULTS}"
