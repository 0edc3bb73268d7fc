"""results.csv: our rows, merged with what the user has added to the file."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from awnet_monai.errors import UsageError
from awnet_monai.io.sheets import cell, read_sheet

__all__ = ["FIRST_COLUMNS", "RESULTS", "Table"]

RESULTS = "results.csv"
FIRST_COLUMNS = (
    "input",
    "series",
    "status",
    "message",
    "mask",
    "probability",
    "edited",
    "case",
    "review",
    "review_note",
)
# The user's cells keep their bytes, in whatever encoding a spreadsheet gave them.
_BYTES = "surrogateescape"
_NEVER_A_BYTE = re.compile(r"[\ud800-\udc7f\udd00-\udfff]")  # as a damaged ledger may have in a column's name

Row = Mapping[str, Any]


@dataclass
class Table:
    """A table's ``columns``, and its ``rows`` as text."""

    columns: list[str] = field(default_factory=list)
    rows: list[dict[str, str]] = field(default_factory=list)
    marked: bool = False

    @classmethod
    def of(cls, rows: Sequence[Row], first: Sequence[str]) -> Table:
        """A new table of ours, which starts with the columns ``first``."""
        columns = list(dict.fromkeys([*first, *(column for row in rows for column in row)]))
        return cls(columns, [{column: cell(value) for column, value in row.items()} for row in rows])

    @classmethod
    def read(cls, path: Path, ours: Collection[str]) -> Table:
        """Read the file as spreadsheets save it. Columns that are ``ours`` get their own spelling back."""
        content = path.read_bytes() if path.exists() else b""
        if not (text := content.decode("utf-8-sig", _BYTES)).strip():
            return cls()
        if not (sheet := read_sheet(path, text, lambda names: "status" in names and bool(names & {"case", "input"}))):
            raise UsageError(
                f"{path} has lost its heading, or is not UTF-8 text; save it as CSV UTF-8, or move it away"
            )
        names, *lines = (cells for _, cells in sheet)
        columns: list[str] = []
        for at in range(max(map(len, [names, *lines]))):
            name = names[at].strip() if at < len(names) else ""
            name = name.lower() if name.lower() in ours and name.lower() not in map(str.strip, names) else name
            columns.append(_unused(name or f"column_{at + 1}", columns))
        rows = [dict(zip(columns, line, strict=False)) for line in lines]
        named = [c for at, c in enumerate(columns) if "".join(names[at : at + 1]) or any(row.get(c) for row in rows)]
        return cls(named, rows, content.startswith(b"\xef\xbb\xbf"))

    def merged(self, rows: Sequence[Row], ours: Collection[str]) -> Table:
        """Put in our ``rows``. The columns that are not ``ours`` stay, and so do rows that are not."""
        new = list(dict.fromkeys([*FIRST_COLUMNS, *(column for row in rows for column in row)]))
        theirs = {name: _unused(name, new, "_user") for name in self.columns if name not in ours}
        columns = list(dict.fromkeys([*FIRST_COLUMNS, *(theirs.get(name, name) for name in self.columns), *new]))
        merged = {row["case"]: {column: cell(value) for column, value in row.items()} for row in rows}
        keys: dict[tuple[str, ...], list[str]] = {}
        for case, row in merged.items():
            keys.setdefault(("mask", row.get("mask", "")), []).append(case)
            keys.setdefault(("input", row["input"], row["series"]), []).append(case)
        strays, matched = [], set()
        for old in self.rows:
            own = {theirs[name]: text for name, text in old.items() if name in theirs}
            if case := old.get("case", "").strip().lower() if "case" in ours else "":
                candidates = [case] * (case in merged)
            else:
                by_input = keys.get(("input", old.get("input", ""), old.get("series", "")), [])
                candidates = (old.get("mask") and keys.get(("mask", old["mask"]))) or by_input
            if len(free := [candidate for candidate in candidates if candidate not in matched]) == 1:
                matched.add(free[0])
                merged[free[0]].update(own)
            elif not case:
                strays.append({theirs.get(name, name): text for name, text in old.items()})
            elif any(own.values()):  # a copy of a row, or the row of a case that is no more: not its stale values
                strays.append({"input": old.get("input", ""), "series": old.get("series", ""), "case": case, **own})
        return Table(columns, [*merged.values(), *strays], self.marked)

    def content(self) -> bytes:
        writer = csv.DictWriter(buffer := io.StringIO(newline=""), self.columns, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(self.rows)
        text = _NEVER_A_BYTE.sub("?", buffer.getvalue())
        return text.encode("utf-8-sig" if self.marked and not text.isascii() else "utf-8", _BYTES)


def _unused(name: str, taken: Collection[str], ending: str = "_2") -> str:
    return _unused(name + ending, taken, ending) if name in taken else name
