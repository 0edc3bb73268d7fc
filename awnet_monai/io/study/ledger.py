"""An output folder's records on disk: JSON, with a line for each case.

A run rewrites ``cases.jsonl`` as it starts and ends. In between, each process appends to a journal of its own.
"""

from __future__ import annotations

import contextlib
import json
import os
import threading
from dataclasses import dataclass, field
from pathlib import Path

from awnet_monai.format1 import study as format1
from awnet_monai.io.atomic import atomic, writing
from awnet_monai.io.study.records import FOLDER, Entry, Summaries

__all__ = ["Ledger", "note", "recorded_outputs"]

_APPENDING = threading.Lock()


@dataclass
class Ledger:
    """The ``entries`` of ``folder`` by their ids, in the order of results.csv, and its ``summaries``."""

    folder: Path
    entries: dict[str, Entry] = field(default_factory=dict)
    summaries: Summaries = field(default_factory=Summaries)

    @classmethod
    def read(cls, folder: Path) -> Ledger:
        """A line that cannot be read is as if never written: its files are then the user's, and are left alone."""
        records = folder / FOLDER
        if not (records / "cases.jsonl").is_file():
            return cls(folder, *format1.read_records(folder))
        ledger = cls(folder)
        for path in (records / "cases.jsonl", *sorted(records.glob("journal-*.jsonl"))):
            for line in path.read_bytes().splitlines():
                with contextlib.suppress(ValueError, RecursionError):
                    if isinstance(content := json.loads(line), dict) and content.keys() == {"summaries"}:
                        ledger.summaries = Summaries.model_validate(content["summaries"])
                    else:
                        entry = Entry.model_validate(content)
                        ledger.entries[entry.id] = entry
        return ledger

    def save(self) -> None:
        """Should this be cut short, the journals only bring back what was true before."""
        records = self.folder / FOLDER
        with atomic(records / "cases.jsonl") as partial, partial.open("w") as file:
            print(json.dumps({"summaries": self.summaries.model_dump()}), file=file)
            file.writelines(map(_line, self.entries.values()))
        for path in (*records.glob("journal-*.jsonl"), *format1.record_files(self.folder)):
            path.unlink()

    def claimed(self) -> set[str]:
        """Every file's path."""
        groups = [self.summaries.files, *(entry.files for entry in self.entries.values())]
        return {file.path for files in groups for file in files.values()}


def note(folder: Path, entry: Entry, rank: int) -> None:
    """Record an entry's new state at once, from process ``rank``."""
    path = folder / FOLDER / f"journal-{rank}.jsonl"
    with _APPENDING, writing(path), path.open("a") as file:
        file.write(_line(entry))


def recorded_outputs(folder: Path) -> set[Path]:
    """The files that runs with this output folder have claimed."""
    return {folder / path for path in Ledger.read(folder).claimed()} if os.path.isdir(folder / FOLDER) else set()


def _line(entry: Entry) -> str:
    return json.dumps(entry.model_dump(exclude_defaults=True)) + "\n"
