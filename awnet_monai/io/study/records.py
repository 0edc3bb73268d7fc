"""What an output folder records about each of its cases and files. It names no folder above the input."""

from __future__ import annotations

import os
import secrets
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field

from awnet_monai.io.files import checksum
from awnet_monai.io.fingerprint import fingerprint

__all__ = ["FOLDER", "Entry", "File", "Review", "Summaries", "place_of"]

FOLDER = ".awnet"


def place_of(path: Path) -> str:
    """A digest of where a file is, since a folder's name may be a patient's."""
    return fingerprint(os.path.realpath(path.parent), path.name)


def _inside(path: str) -> str:
    if not path or "\0" in path or PureWindowsPath(path).root or ".." in Path(path).parts:
        raise ValueError("not a path inside the folder")
    return path


def _a_row(row: dict[str, Any]) -> dict[str, Any]:
    if row and (not isinstance(row.get("status"), str) or any(isinstance(cell, list | dict) for cell in row.values())):
        raise ValueError("not a row of a table")
    return row


class File(BaseModel):
    """A file that we have claimed, and may have written.

    Attributes:
        path: from the output folder.
        column: where results.csv lists it.
        holds: the structures whose masks it holds. These are the files that users correct.
        sums: the checksums that it has if it is as we wrote it. There are two while it is being replaced.
        basis: a digest of what it was made from.
        recipe: a digest of how.
        unchecked: format 1 wrote it, and kept no checksum.
        edit: the checksum of the user's version, once one has been seen.
        edited_on: the image's digest at that time.
    """

    path: Annotated[str, AfterValidator(_inside)]
    column: str = ""
    holds: tuple[str, ...] = ()
    sums: list[str] = []
    basis: str = ""
    recipe: str = ""
    unchecked: bool = False
    edit: str = ""
    edited_on: str = ""

    def changed(self, folder: Path) -> str:
        """Its checksum if somebody else wrote what is there, and otherwise nothing."""
        return "" if (current := checksum(folder / self.path)) in self.sums else current


class Review(BaseModel):
    """A reviewer's ``decision`` and ``note`` on the ``masks`` that have this digest, at this ``time`` in seconds."""

    decision: str = ""
    note: str = ""
    masks: str = ""
    time: float = 0


class Entry(BaseModel):
    """A case.

    Attributes:
        id: its row's, in results.csv.
        kind: the task and the main structure. One image has an entry for each kind of run.
        place: a digest of where the image was last found.
        root: likewise, of the folder that was searched.
        input: as in results.csv.
        series: as in results.csv.
        name: the start of its files' names.
        signature: a digest of its files' sizes and times, which spares reading them.
        content: a digest of their bytes.
        label: a digest of its labels, if it has been scored.
        files: by the endings of their names.
        row: its status and measures.
        basis: a digest of what the row was made from.
        masks: the checksum of each mask's file at that time.
        given: a digest of the masks from elsewhere that it measures.
        columns: its cells in the last manifest that listed it.
        review: the latest decision.
        listed: that decision as results.csv was last given it, with the masks of that time.
    """

    id: str
    kind: str
    place: str
    root: str = ""
    input: str = ""
    series: str = ""
    name: str = ""
    signature: str = ""
    content: str = ""
    label: str = ""
    files: dict[str, File] = {}
    row: Annotated[dict[str, Any], AfterValidator(_a_row)] = {}
    basis: str = ""
    masks: dict[str, str] = {}
    given: str = ""
    columns: dict[str, str] = {}
    review: Review = Review()
    listed: Review = Review()

    @property
    def succeeded(self) -> bool:
        return self.row.get("status") in ("ok", "doubtful")

    def reviewed(self, sums: dict[str, str] | None = None) -> str:
        """A digest of what a reviewer sees: the image, and the masks with these ``sums`` or as they were measured."""
        return fingerprint(self.content, self.given, sorted((self.masks if sums is None else sums).items()))[:12]

    def mask_sums(self, folder: Path) -> dict[str, str]:
        """The checksums of the masks that are there now."""
        return {end: own for end, file in self.files.items() if file.holds and (own := checksum(folder / file.path))}


class Summaries(BaseModel):
    """What is about all the cases.

    Attributes:
        files: by name.
        columns: every one that we have written.
        study: tells this folder's decisions from another's.
        provenance: the record of each way in which rows were made, by their ``settings``.
    """

    files: dict[str, File] = {}
    columns: list[str] = []
    study: str = Field(default_factory=lambda: secrets.token_hex(4), pattern="^[0-9a-f]+$")
    provenance: dict[str, dict[str, Any]] = {}
