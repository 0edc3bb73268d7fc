"""Sorting DICOM frames into volumes. Frames that differ in series, plane, echo or phase are never merged."""

from __future__ import annotations

import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from awnet_monai.errors import InputError, NotForThisTask
from awnet_monai.io.dicom.frames import VARIANTS, Frame, read_dataset
from awnet_monai.io.dicom.pixels import decode
from awnet_monai.io.images.limits import check_size
from awnet_monai.io.images.volume import LPS_TO_RAS

__all__ = ["Stack", "find_stacks", "group"]

_FEWEST_SLICES = 4
_SAME_PLACE_MM = 0.01
_JITTER = 0.1  # of the step between slices
_DIXON = {
    **dict.fromkeys(("W", "WATER"), "water"),
    **dict.fromkeys(("F", "FAT"), "fat"),
    **dict.fromkeys(("IP", "IN_PHASE"), "in-phase"),
    **dict.fromkeys(("OP", "OUT_PHASE", "OPP_PHASE", "OUT_OF_PHASE"), "opposed-phase"),
}


@dataclass(frozen=True)
class Stack:
    """The frames of one volume, in order along their normal.

    ``name`` tells it from others in its series. ``fault``, if set, is why it cannot be read.
    """

    frames: tuple[Frame, ...]
    name: str = ""
    fault: InputError | None = None

    def __str__(self) -> str:
        return str(self.path)

    @property
    def path(self) -> Path:
        """Its multi-frame file, or the folder that holds all its files."""
        holders = {frame.path if frame.frame_count > 1 else frame.path.parent for frame in self.frames}
        return Path(os.path.commonpath(list(holders)))

    def is_regular(self) -> bool:
        """Whether the slices make an even grid."""
        try:
            self.affine()
        except InputError:
            return False
        return True

    def affine(self) -> np.ndarray:
        """From (column, row, slice) to RAS millimetres. Raises if slices are missing or unevenly placed."""
        if self.fault:
            raise self.fault
        first, positions = self.frames[0], np.array([frame.position for frame in self.frames])
        steps = np.linalg.norm(np.diff(positions, axis=0), axis=1)
        usual = float(np.sort(steps)[(len(steps) - 1) // 2])
        if steps.max() > 1.5 * usual:
            before, after = self.frames[steps.argmax()], self.frames[steps.argmax() + 1]
            raise InputError(
                f"slices are missing between {_locate(before)} and {_locate(after)}: "
                f"they are {steps.max():.3g} mm apart, and the others {usual:.3g} mm"
            )
        strays = np.linalg.norm(positions - np.linspace(positions[0], positions[-1], len(positions)), axis=1)
        if strays.max() > _JITTER * usual:
            stray = self.frames[strays.argmax()]
            raise InputError(f"slices are unevenly placed: {_locate(stray)} is {strays.max():.3g} mm out of line")
        affine = np.eye(4)
        affine[:3, :2] = np.reshape(first.orientation, (2, 3)).T * first.spacing[::-1]
        affine[:3, 2], affine[:3, 3] = (positions[-1] - positions[0]) / len(steps), positions[0]
        return LPS_TO_RAS @ affine

    def array(self) -> np.ndarray:
        """The rescaled values as float32, indexed (column, row, slice), and greater where they are brighter."""
        first = self.frames[0]
        check_size((first.columns, first.rows, max(len(self.frames), first.frame_count)))
        slices = np.empty((len(self.frames), first.rows, first.columns), np.float32)
        places = {frame: place for place, frame in enumerate(self.frames)}
        for frame, pixels in _pixels(self.frames):
            slices[places[frame]] = pixels * frame.slope + frame.intercept
        if (is_padding := np.isnan(slices)).any() and not is_padding.all():  # it shows as air does
            slices[is_padding] = np.nanmax(slices) if first.is_negative else np.nanmin(slices)
        return (np.subtract(slices.max(), slices, out=slices) if first.is_negative else slices).T


def group(frames: Iterable[Frame], key: Callable[[Frame], Hashable]) -> list[list[Frame]]:
    """Split frames by ``key``, in order of first appearance."""
    groups = defaultdict(list)
    for frame in frames:
        groups[key(frame)].append(frame)
    return list(groups.values())


def find_stacks(series: list[Frame]) -> Iterator[Stack]:
    """Split the frames of one series into volumes."""
    for frames in group(series, _no_slice):
        if reason := _no_slice(frames[0]):
            yield Stack(tuple(frames), fault=NotForThisTask(reason))
            continue
        planes = _planes(frames)
        longest = max(len(_places(plane)) for plane in planes)
        if len(planes) >= 3 and longest < 16:
            yield Stack(tuple(frames), fault=NotForThisTask("a localizer: a few slices in each of several planes"))
        elif len(planes) > 1 and 1 < longest < _FEWEST_SLICES:
            yield Stack(tuple(frames), fault=InputError("its slices are of mixed orientation or size"))
        else:
            for plane in planes:
                yield from _separate(plane, "")


def _no_slice(frame: Frame) -> str:
    if "LOCALIZER" in frame.variants[0]:
        return "a localizer"
    if "MOSAIC" in frame.variants[0]:
        return "a Siemens mosaic, with many slices in one picture; convert it to NIfTI, as with dcm2niix"
    if frame.samples > 1 or not (frame.position and frame.orientation and frame.spacing):
        return "a picture with no place in the patient, not a slice of a volume"
    return ""


def _planes(frames: list[Frame]) -> list[list[Frame]]:
    planes: list[tuple[np.ndarray, list[Frame]]] = []
    for alike in group(frames, lambda frame: (*frame.orientation, *frame.spacing, frame.rows, frame.columns)):
        grid = np.array([*alike[0].orientation, *alike[0].spacing, alike[0].rows, alike[0].columns])
        match = next((members for other, members in planes if np.abs(grid - other).max() < 2e-3), None)
        if match is None:
            planes.append((grid, alike))
        else:
            match += alike
    return [members for _, members in planes]


def _places(frames: list[Frame]) -> list[list[Frame]]:
    """The frames at each position along the normal, in order."""
    normal = np.cross(frames[0].orientation[:3], frames[0].orientation[3:])
    heights = np.array([frame.position for frame in frames]) @ normal
    order = np.argsort(heights, kind="stable")
    starts = np.flatnonzero(np.diff(heights[order]) > _SAME_PLACE_MM) + 1
    return [[frames[index] for index in place] for place in np.split(order, starts)]


def _separate(frames: list[Frame], name: str) -> Iterator[Stack]:
    """Split frames of one plane until no position repeats."""
    places = _places(frames)
    for at, word in enumerate(VARIANTS):
        if any(len({frame.variants[at] for frame in place}) > 1 for place in places):
            parts = group(frames, lambda frame, at=at: frame.variants[at])  # type: ignore[misc]
            for number, part in enumerate(sorted(parts, key=lambda part: part[0].variants[at]), 1):
                own = _type_name(part, parts, number) if word == "type" else f"{word} {part[0].variants[at]}"
                yield from _separate(part, f"{name} {own}".strip())
            return
    stack = Stack(tuple(place[0] for place in places), name)
    if len(places) < _FEWEST_SLICES:
        yield Stack(
            tuple(frames), name, NotForThisTask(f"a localizer or stray image: {len(places)} slice(s), no volume")
        )
    elif len(frames) == len(places):
        yield stack
    else:
        try:
            yield from _resolve_repeats(stack, places)
        except InputError as fault:
            yield replace(stack, fault=fault)


def _type_name(part: list[Frame], parts: list[list[Frame]], number: int) -> str:
    """A Dixon image's own name, if it is the only one to have it."""

    def dixon(frames: list[Frame]) -> str | None:
        return next((_DIXON[word] for word in frames[0].variants[0].split()[2:] if word in _DIXON), None)

    return name if (name := dixon(part)) and [*map(dixon, parts)].count(name) == 1 else f"type {number}"


def _resolve_repeats(stack: Stack, places: list[list[Frame]]) -> list[Stack]:
    """Repeats that the headers do not explain are copies, or else time points, in order of number or time."""
    repeated = [frame for place in places if len(place) > 1 for frame in place]
    check_size((repeated[0].columns, repeated[0].rows, repeated[0].frame_count))
    digests = {frame: hashlib.sha1(pixels.tobytes()).digest() for frame, pixels in _pixels(repeated)}
    # Two frames of one file are not a copy, however alike.
    differing = [place for place in places if len({(frame.index, digests.get(frame)) for frame in place}) > 1]
    if not differing:
        return [stack]
    places = [list({(f.instance, f.index, digests.get(f)): f for f in place}.values()) for place in places]
    numbered = [{(frame.instance_number, frame.time, frame.index): frame for frame in place} for place in places]
    if {len(place) for place in (*places, *numbered)} != {len(places[0])}:
        raise InputError(
            f"{_locate(differing[0][0])} and {_locate(differing[0][-1])} are different images of one slice, and "
            "their headers do not sort them into volumes; put each volume in a folder of its own"
        )
    volumes = zip(*([place[key] for key in sorted(place)] for place in numbered), strict=True)
    return [Stack(frames, f"{stack.name} volume {number}".strip()) for number, frames in enumerate(volumes, 1)]


def _pixels(frames: Iterable[Frame]) -> Iterator[tuple[Frame, np.ndarray]]:
    for members in group(frames, lambda frame: frame.path):
        stored = decode(dataset := read_dataset(members[0].path))
        if len(stored) < members[0].frame_count:
            raise InputError(f"{members[0].path.name} has fewer frames than its header says")
        if isinstance(padding := dataset.get("PixelPaddingValue"), int):
            limits = np.sort(np.array([padding, dataset.get("PixelPaddingRangeLimit", padding)]).astype(stored.dtype))
            stored = np.where((stored >= limits[0]) & (stored <= limits[1]), np.float32("nan"), stored)
        yield from ((frame, stored[frame.index, ..., 0]) for frame in members)


def _locate(frame: Frame) -> str:
    return f"frame {frame.index + 1}" if frame.frame_count > 1 else frame.path.name
