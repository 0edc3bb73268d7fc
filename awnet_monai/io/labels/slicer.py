"""Labels as 3D Slicer saves them: its segments have names, and whatever numbers their order gave them."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from awnet_monai.io.images.nrrd_files import header_of
from awnet_monai.io.images.subjects import Subject
from awnet_monai.io.labels.files import read_tones
from awnet_monai.io.labels.tones import Tones

__all__ = ["read_segments", "renumbered"]

_VOID = -1


def read_segments(path: Path, subject: Subject, names: Sequence[str]) -> dict[str, np.ndarray]:
    """The segments of a ``.seg.nrrd`` that have one of these ``names``. Those that overlap lie in several layers."""
    header, masks = header_of(path), {}
    for key, title in header.items():
        if key.startswith("Segment") and key.endswith("_Name") and (name := _plain(title)) in names:
            layer, value = (int(header.get(key.replace("Name", field), 0)) for field in ("Layer", "LabelValue"))
            masks[name] = read_tones(path, subject, index=layer).array == max(value, 1)
    return masks


def renumbered(tones: Tones, path: Path, numbers: Mapping[str, int]) -> tuple[Tones, list[str]] | None:
    """A label from MONAI Label's datastore with these ``numbers``, and the names that it has, if any are recorded.

    Any other segment is unlabelled.
    """
    segments = _recorded(path)
    if not (listed := [name for name in map(_plain, segments) if name in numbers]):
        return None
    # Slicer's client counts the segments that it leaves out in what it reports, but not in the file.
    is_in_order = tones.drawn <= set(range(len(segments) + 1))
    array = np.where(tones.array == 0, 0, _VOID)
    for place, (title, reported) in enumerate(segments.items(), 1):
        array[tones.array == (place if is_in_order else reported)] = numbers.get(_plain(title), _VOID)
    return Tones(array), listed


def _recorded(label: Path) -> dict[str, int]:
    """Labels lie in ``labels/TAG`` below the datastore's own file."""
    if len(label.parents) < 3 or not (store := label.parents[2] / "datastore_v2.json").is_file():
        return {}
    for image, record in json.loads(store.read_bytes())["objects"].items():
        if (own := record["labels"].get(label.parent.name)) and image + own["ext"] == label.name:
            return {segment["name"]: segment.get("idx", 0) for segment in own["info"].get("label_info", ())}
    return {}


def _plain(title: str) -> str:
    return title.strip().lower().replace(" ", "_")
