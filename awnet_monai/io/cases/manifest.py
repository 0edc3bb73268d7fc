"""Manifests: a CSV with a row for each image, whose columns are carried into results.csv."""

from __future__ import annotations

import os
from pathlib import Path

from awnet_monai.errors import InputError, UsageError
from awnet_monai.io.cases.case import ALL, Case
from awnet_monai.io.cases.datalist import read_datalist, refuse_repeats
from awnet_monai.io.sheets import read_sheet

__all__ = ["Missing", "is_list", "read_list"]

_NONE = ("", "na", "n/a", "nan")  # as R and pandas write a missing number
_KNOWN = ("input", "label", "fov_mask", "subject", "split", "pixel_um", "eye", "scanner")
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "val", "valid"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_MOST_BYTES = 2**28


class Missing(InputError):
    """A manifest lists a file that is not there."""


def is_list(path: Path) -> bool:
    """Whether INPUT names its images: as a manifest, or as a data list."""
    return path.is_file() and path.suffix.lower() in (".json", ".csv", ".tsv")


def read_list(path: Path) -> list[Case]:
    """The cases of a manifest or a data list."""
    if path.stat().st_size > _MOST_BYTES:
        raise UsageError(f"{path}: a list of cases may have up to {_MOST_BYTES >> 20} MB")
    return _read_manifest(path) if path.suffix.lower() in (".csv", ".tsv") else read_datalist(path)


def _read_manifest(path: Path) -> list[Case]:
    try:
        lines = read_sheet(path, path.read_bytes().decode("utf-8-sig"), lambda names: "input" in names)
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from error
    names = [_known(" ".join(name.split())) for _, cells in lines[:1] for name in cells]
    if len(lines) < 2 or "input" not in names:
        raise UsageError(f"{path}: a manifest needs a heading with the column 'input', and a path in each row below")
    if repeated := [name for name in names if name and [*map(str.lower, names)].count(name.lower()) > 1]:
        raise UsageError(f"{path}: two columns are named {repeated[0]!r}")
    cases = []
    for number, cells in lines[1:]:
        where, named = f"{path}, line {number}", [*names, *[""] * len(cells)]
        if any(cell.strip() and not name for name, cell in zip(named, cells, strict=False)):
            raise UsageError(f"{where} has a cell under no heading; a separator inside a cell needs quotes")
        row = dict.fromkeys(names, "") | {name: cell.strip() for name, cell in zip(names, cells, strict=False)}
        cases.append(_case(row, path.parent, where))
    return refuse_repeats(cases, path)


def _known(name: str) -> str:
    plain = name.lower().replace(" ", "_")
    return plain if plain in _KNOWN or plain.endswith("_label") else name


def _case(row: dict[str, str], folder: Path, where: str) -> Case:
    def file(column: str) -> Path:
        if not row[column] or not row[column].isprintable() or len(row[column]) > 4096:
            raise UsageError(f"{where} has no path under {column!r}")
        return folder / row[column].replace("\\", "/")

    image, split = file("input"), _SPLITS.get(row.get("split", "").lower())
    labels = [name for name in row if name == "label" or name.endswith("_label")]
    return Case(
        image,
        image,
        fault=None if os.path.exists(image) else Missing("there is no such file or folder"),
        labels={name.removesuffix("label").rstrip("_") or ALL: file(name) for name in labels if row[name]},
        fov=file("fov_mask") if row.get("fov_mask") else None,
        split=split,
        pixel_um=_pixel_size(row["pixel_um"], where) if row.get("pixel_um", "").lower() not in _NONE else None,
        columns={name: cell for name, cell in row.items() if name and name != "input"},
    )


def _pixel_size(text: str, where: str) -> float:
    """No size is over a thousand, so a comma can only be a decimal one."""
    try:
        if 0.1 <= (size := float(text.replace(",", "."))) <= 1000:
            return size
    except ValueError:
        pass
    raise UsageError(f"{where}: pixel_um must be in micrometres, from 0.1 to 1000, not {text[:20]!r}")
