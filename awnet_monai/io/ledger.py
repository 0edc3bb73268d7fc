"""The record that an output folder keeps of its own files, so that a run can resume and harms no other file.

It is JSON with a line per case. A run claims all its file names before it writes any, in ``claims.jsonl``.
Each process then appends its finished cases to a file of its own.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from awnet_monai.errors import UsageError
from awnet_monai.io.atomic import atomic, writing
from awnet_monai.io.files import stem

__all__ = ["Entry", "claim", "record", "recorded_outputs"]

# ``source`` and ``series`` identify a case. ``name`` plus an ending makes each of its ``files``. ``stamp`` digests
# its input, the weights and the settings. ``row``, its line of results.csv, is there once its files are.
Entry = dict[str, Any]

_FOLDER = ".awnet"


def recorded_outputs(folder: Path) -> set[Path]:
    """The files that runs with this output folder have claimed."""
    return {folder / name for entry in _read(folder).values() for name in entry["files"]}


def claim(
    folder: Path, cases: Sequence[Mapping[str, Any]], stamps: Sequence[str], endings: Sequence[str], own: Sequence[str]
) -> list[Entry]:
    """Name each case's files, mirroring the input tree. An entry comes back with its ``row`` if it is up to date.

    Args:
        folder: the output folder.
        cases: the cases to run.
        stamps: one for each.
        endings: what follows a case's name in each of its files.
        own: the files of the run as a whole, such as results.csv.
    """
    entries = _read(folder)
    owners = {name.casefold(): key for key, entry in entries.items() for name in entry["files"]}
    for name in own:
        if name.casefold() not in owners and (folder / name).exists():
            raise UsageError(
                f"{folder / name} was not written by awnet and would be lost; choose another output folder"
            )
    run_files = {*own, *entries.get((".", "run"), {}).get("files", ())}
    entries[".", "run"] = {"source": ".", "series": "run", "files": sorted(run_files)}
    base = os.path.realpath(folder)
    keys = [(os.path.relpath(os.path.abspath(case["path"]), base), case["series"]) for case in cases]
    inputs = {os.path.realpath(case[key]) for case in cases for key in ("path", "label", "fov") if case.get(key)}

    def is_free(name: str, key: tuple[str, str]) -> bool:
        owner = owners.get(name.casefold())
        if owner is None:
            return not os.path.lexists(folder / name)
        moved = not os.path.exists(os.path.normpath(os.path.join(base, owner[0])))
        return (owner == key or moved) and os.path.realpath(folder / name) not in inputs

    namesakes = Counter(next(_names(case, True)).casefold() for case in cases)
    for case, key, stamp in zip(cases, keys, stamps, strict=True):
        old = entries.get(key, {"files": []})
        names = _names(case, namesakes[next(_names(case, True)).casefold()] == 1)
        names = itertools.chain([old["name"]] if "name" in old else [], names)
        name = next(name for name in names if all(is_free(name + ending, key) for ending in endings))
        files = [name + ending for ending in endings]
        if old.get("stamp") != stamp or not all(os.path.exists(folder / file) for file in files):
            entries[key] = {"source": key[0], "series": key[1], "name": name, "stamp": stamp}
            entries[key]["files"] = sorted({*old["files"], *files})
        for file in files:
            if (previous := owners.get(file.casefold(), key)) != key:
                entries[previous] = {**entries[previous], "stamp": None}
                entries[previous]["files"] = [other for other in entries[previous]["files"] if other != file]
            owners[file.casefold()] = key
    # Should this be cut short, finished cases are done again. The other order could revive a stale row.
    for finished in (folder / _FOLDER).glob("finished-*.jsonl"):
        finished.unlink()
    with atomic(folder / _FOLDER / "claims.jsonl") as partial:
        partial.write_text("".join(json.dumps(entry) + "\n" for entry in entries.values()))
    return [entries[key] for key in keys]


def record(folder: Path, entry: Entry, rank: int) -> None:
    """Note that process ``rank`` has finished a case."""
    path = folder / _FOLDER / f"finished-{rank}.jsonl"
    with writing(path), path.open("a") as file:
        file.write(json.dumps(entry) + "\n")


def _read(folder: Path) -> dict[tuple[str, str], Entry]:
    entries = {}
    for path in sorted((folder / _FOLDER).glob("[cf]*.jsonl")):
        for line in path.read_bytes().splitlines():
            with contextlib.suppress(ValueError):  # a kill or a full disk can cut the last line short
                entry = json.loads(line)
                entries[entry["source"], entry["series"]] = entry
    return entries


def _names(case: Mapping[str, Any], short: bool) -> Iterator[str]:
    """Ever longer names: without the input's extension, with it, and then numbered."""
    path, folder = Path(case["path"]), PurePosixPath(case["input"]).parent
    series = f"_{case['series']}".replace(" ", "-").replace("/", "-") if case["series"] else ""
    if short:
        yield str(folder / (stem(path) + series))
    full = str(folder / (stem(path) + path.name.removeprefix(stem(path)).replace(".", "_") + series))
    yield full
    yield from (f"{full}_{number}" for number in itertools.count(2))
