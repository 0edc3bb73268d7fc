"""CSV as spreadsheets save it, and cells that they will not run."""

from __future__ import annotations

import csv
import io
from collections.abc import Callable, Iterator
from math import isnan
from pathlib import Path

from awnet_monai.errors import UsageError

__all__ = ["FileName", "cell", "read_sheet"]

_SEPARATORS = ",;\t|"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_MOST_TITLES = 50


class FileName(str):
    """A cell that is a path."""


def read_sheet(path: Path, text: str, is_heading: Callable[[set[str]], bool]) -> list[tuple[int, list[str]]]:
    """The heading, and the rows below it that are not empty, each with its line's number. None, if it has no heading.

    That is the first line whose names, in lower case, pass ``is_heading`` under some separator.
    """
    lines = io.StringIO(text, newline="").readlines()
    for start, line in enumerate(lines[:_MOST_TITLES]):
        splits = {mark: {name.strip(' \t\r\n"').lower() for name in line.split(mark)} for mark in _SEPARATORS}
        if marks := [mark for mark, names in splits.items() if is_heading(names)]:
            try:
                return list(_rows(lines[start:], max(marks, key=line.count), start))
            except csv.Error as error:
                raise UsageError(f"{path} is not valid CSV ({error}); mend it, or move it away") from error
    return []


def _rows(lines: list[str], separator: str, start: int) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    return ((start + reader.line_num, row) for row in reader if any(map(str.strip, row)))


def cell(value: object) -> str:
    """Keep a spreadsheet from running text as a formula, in a way that leaves a path the same path."""
    if isinstance(value, float):
        return "" if isnan(value) else f"{value:.6g}"
    if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS):
        is_number = not value.lstrip("+-").strip("0123456789.,") and not isinstance(value, FileName)
        value = ("" if is_number else "./" if isinstance(value, FileName) else "'") + value
    return str(value).encode(errors="replace").decode()
