"""Format 1's output folders. Their records held paths, and no checksums."""

from __future__ import annotations

import contextlib
import json
import os
from pathlib import Path
from typing import Any

from awnet_monai.io.fingerprint import fingerprint
from awnet_monai.io.study.records import FOLDER, Entry, File, Summaries, place_of

__all__ = ["read_records", "record_files"]

_FIXED = ("input", "series", "status", "message", "mask", "probability")
_FILES = ("mask", "probability", "overlay", "preview", "explanation", "clusters", "picture")


def record_files(folder: Path) -> list[Path]:
    return [*(folder / FOLDER).glob("claims.jsonl"), *sorted((folder / FOLDER).glob("finished-*.jsonl"))]


def read_records(folder: Path) -> tuple[dict[str, Entry], Summaries]:
    """Today's records for such a folder. An entry's kind is its task alone, until a run takes it up."""
    entries, summaries = {}, Summaries(columns=list(_FIXED))
    for path in record_files(folder):
        for line in path.read_bytes().splitlines():
            with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):  # cut short, or damaged
                old = json.loads(line)
                if (old["source"], old["series"]) == (".", "run"):
                    summaries.files = {name: File(path=name, unchecked=True) for name in old["files"]}
                elif old["files"]:
                    entry = _entry(folder, old)
                    entries[entry.id] = entry
                    summaries.columns += [column for column in old.get("row", ()) if column not in summaries.columns]
    return entries, summaries


def _entry(folder: Path, old: dict[str, Any]) -> Entry:
    source, row = Path(os.path.normpath(folder.resolve() / old["source"])), old.get("row", {})
    files = {}
    for path in old["files"]:
        ending = path[path.rindex("_") :]
        column = "picture" if ending == "_clusters.png" else ending[1:].partition(".")[0]
        files[ending] = File(path=path, column=column, holds=("",) * (column == "mask"), unchecked=True)
    is_photo = "_mask.png" in files or "vessel_density" in row
    kind = "clusters" if "_clusters.png" in files else "retina" if is_photo else "liver"
    if row.keys() & {"f1", "dice"} and "_preview.jpg" in files:  # it has a third layer, which the report now lacks
        files["_preview.jpg"].column = ""
    values = {column: value for column, value in row.items() if column not in (*_FILES, "input", "series")}
    return Entry(
        id="c" + fingerprint(old["source"], old["series"])[:10],
        kind=kind,
        place=place_of(source),
        input=row.get("input", ""),
        series=old["series"],
        name=old["name"],
        files=files,
        row=values and {**values, "edited": "unknown"},
    )
