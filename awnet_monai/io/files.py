"""Walking folders, finding files by name, and their checksums."""

from __future__ import annotations

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from awnet_monai.errors import InputError, UsageError

__all__ = ["Companions", "checksum", "existing", "stem", "walk"]

_TWO_PART_SUFFIXES = (".nii.gz", ".ppm.gz", ".seg.nrrd")


def existing(path: str | Path | None, setting: str = "dataset_dir") -> Path:
    """Return ``path`` made absolute, or say that it is unset or absent."""
    if path is None:
        raise UsageError(f"set {setting} to the file or folder to read")
    found = Path(os.path.abspath(os.path.expanduser(str(path))))
    if not found.exists():
        raise UsageError(f"{path}: no such file or folder")
    return found


def stem(path: Path) -> str:
    """The name without its extension. A numbered name, such as a UID, has no extension."""
    if path.name.lower().endswith(_TWO_PART_SUFFIXES):
        return path.name.rsplit(".", 2)[0]
    return path.name if path.suffix[1:].isdigit() or path.is_dir() else path.stem


def checksum(path: Path) -> str:
    """A digest of the file's bytes, or nothing if there is no file."""
    if not os.path.isfile(path):
        return ""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()[:24]


def walk(root: Path) -> Iterator[tuple[Path, list[Path]]]:
    """Yield each folder with its files, in a fixed order, leaving out hidden ones.

    Links are followed, except those that loop. A folder that cannot be listed is yielded as its own only file,
    so that reading it gives the cause.
    """
    pending: list[tuple[Path, frozenset[str]]] = [(root, frozenset())]
    while pending:
        folder, above = pending.pop()
        real = os.path.realpath(folder)
        if real in above:
            continue
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError:
            yield folder, [folder]
            continue
        entries = [entry for entry in entries if not entry.name.startswith(".")]
        yield folder, [folder / entry.name for entry in entries if not entry.is_dir()]
        pending += [(folder / entry.name, above | {real}) for entry in reversed(entries) if entry.is_dir()]


class Companions:
    """Labels or masks, looked up by name whatever their extension or case.

    Args:
        files: the candidates.
        root: with it, a file's name includes its folders below ``root``.
    """

    def __init__(self, files: Iterable[Path], root: Path | None = None) -> None:
        self._files: dict[str, list[Path]] = defaultdict(list)
        for file in files:
            folder = file.parent.relative_to(root) if root else Path()
            self._files[(folder / stem(file)).as_posix().casefold()].append(file)

    def find(self, *names: str) -> Path | None:
        """The one file with any of these names, or None."""
        found = [file for name in names for file in self._files.get(name.casefold(), ())]
        if len(found) > 1:
            raise InputError(f"{found[0].name} and {found[1].name} both match {names[0]}; keep one")
        return found[0] if found else None
