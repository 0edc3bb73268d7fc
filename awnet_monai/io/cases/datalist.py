"""MONAI data lists: JSON with ``training``, ``validation`` and ``test`` lists of cases."""

from __future__ import annotations

import difflib
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from awnet_monai.errors import UsageError
from awnet_monai.io.cases.case import ALL, Case

__all__ = ["read_datalist", "refuse_repeats"]

_SPLITS = {"training": "train", "validation": "validation", "test": "test", "testing": "test"}
_FIELDS = {"image": 0.66, "label": 0.66, "fov": 0.66, "model_labelled": 0.85}  # a key that is so alike is a slip


def read_datalist(path: Path) -> list[Case]:
    """Return a case for each entry, with its files as paths from the list's folder."""
    try:
        content = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
    except ValueError as error:
        raise UsageError(f"{path}: not a valid data list: {error}") from error
    sections = {"training": content} if isinstance(content, list) else content
    for name, value in sections.items() if isinstance(sections, dict) else ():
        if name not in _SPLITS and _holds_cases(value, path.parent):
            raise UsageError(f"{path}: there is no section {name!r}; cases go under training, validation or test")
    if not isinstance(sections, dict) or not sections.keys() & _SPLITS.keys():
        raise UsageError(f"{path}: a data list needs a 'training', 'validation' or 'test' list")
    cases = []
    for section, split in _SPLITS.items():
        entries = sections.get(section) or []
        if not isinstance(entries, list):
            raise UsageError(f"{path}: '{section}' must be a list of cases")
        for number, entry in enumerate(entries, 1):
            cases.append(_case(entry, split, path.parent, f"{path}: entry {number} of '{section}'"))
    return refuse_repeats(cases, path)


def refuse_repeats(cases: Iterable[Case], where: object) -> list[Case]:
    """Return ``cases``, if no image is among them twice."""
    seen: dict[tuple[str, str], Case] = {}
    for case in cases:
        if (first := seen.setdefault((os.path.realpath(case.path), case.series), case)) is not case:
            places = "twice" if first.split == case.split else f"under both {first.split} and {case.split}"
            raise UsageError(f"{where}: {case.path} is listed {places}")
    return list(seen.values())


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    content = {key.strip().lower(): value for key, value in pairs}
    if len(content) < len(pairs):
        raise ValueError(f"a key is repeated among {', '.join(key for key, _ in pairs)}")
    return content


def _holds_cases(value: object, folder: Path) -> bool:
    """Other sections, such as a list of authors or the names of labels, are description."""
    if isinstance(value, dict):
        return "image" in value or any(isinstance(v, list | dict) and _holds_cases(v, folder) for v in value.values())
    return isinstance(value, list) and any(
        bool(item) and os.path.exists(_path(item, folder)) if isinstance(item, str) else _holds_cases(item, folder)
        for item in value
    )


def _path(text: str, folder: Path) -> Path:
    return folder / text.replace("\\", "/")


def _case(entry: object, split: str, folder: Path, where: str) -> Case:
    entry = {"image": entry} if isinstance(entry, str) else entry
    if not isinstance(entry, dict) or not entry.get("image"):
        raise UsageError(f"{where} has no 'image'")
    for field, likeness in _FIELDS.items():
        if field not in entry and (close := difflib.get_close_matches(field, entry.keys() - _FIELDS, 1, likeness)):
            raise UsageError(f"{where} has {close[0]!r}; did you mean {field!r}?")

    def file(key: str, value: object) -> Path:
        if not isinstance(value, str):
            raise UsageError(f"{where}: '{key}' must be one path, not {value!r}")
        if not os.path.exists(path := _path(value, folder)):
            raise UsageError(f"{where}: {path} does not exist")
        return path

    given = entry["label"] if isinstance(entry.get("label"), dict) else {ALL: entry.get("label")}
    labels = {name: file(name or "label", value) for name, value in given.items() if value}
    image, fov = file("image", entry["image"]), file("fov", entry["fov"]) if entry.get("fov") else None
    if not isinstance(is_made := entry.get("model_labelled", False), bool):
        raise UsageError(f"{where}: 'model_labelled' must be true or false, not {is_made!r}")
    return Case(image, image, labels=labels, fov=fov, split=split, model_labelled=is_made)
