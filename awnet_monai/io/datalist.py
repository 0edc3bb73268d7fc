"""MONAI data lists: JSON with ``training``, ``validation`` and ``test`` lists of cases."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from awnet_monai.errors import InputError

__all__ = ["read_datalist"]

_SPLITS = {"training": "train", "validation": "validation", "test": "test", "testing": "test"}


def read_datalist(path: Path) -> list[dict[str, Any]]:
    """Return each entry's ``image``, ``label`` and ``fov`` as paths from the list's folder, and its ``split``."""
    try:
        content = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
    except ValueError as error:
        raise InputError(f"{path}: not a valid data list: {error}") from error
    sections = {"training": content} if isinstance(content, list) else content
    if not isinstance(sections, dict) or not sections.keys() & _SPLITS.keys():
        raise InputError(f"{path}: a data list needs a 'training', 'validation' or 'test' list")
    cases = []
    for section, split in _SPLITS.items():
        entries = sections.get(section) or []
        if not isinstance(entries, list):
            raise InputError(f"{path}: '{section}' must be a list of cases")
        for number, entry in enumerate(entries, 1):
            cases.append({**_files(entry, path.parent, f"{path}: entry {number} of '{section}'"), "split": split})
    return cases


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    content = {key.strip().lower(): value for key, value in pairs}
    if len(content) < len(pairs):
        raise ValueError(f"a key is repeated among {', '.join(key for key, _ in pairs)}")
    return content


def _files(entry: object, folder: Path, where: str) -> dict[str, Path]:
    entry = {"image": entry} if isinstance(entry, str) else entry
    if not isinstance(entry, dict) or not entry.get("image"):
        raise InputError(f"{where} has no 'image'")
    files = {}
    for key in ("image", "label", "fov"):
        if value := entry.get(key):
            if not isinstance(value, str):
                raise InputError(f"{where}: '{key}' must be one path, not {value!r}")
            files[key] = folder / value.replace("\\", "/")
            if not files[key].exists():
                raise InputError(f"{where}: {files[key]} does not exist")
    return files
