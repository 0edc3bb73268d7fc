"""Finding the cases in a file, a folder, a manifest or a data list, from names and headers alone."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from awnet_monai.errors import InputError, NotForThisTask, Stray, describe
from awnet_monai.io.cases.case import Case, name_inputs
from awnet_monai.io.cases.datalist import refuse_repeats
from awnet_monai.io.cases.manifest import is_list, read_list
from awnet_monai.io.dicom.frames import Frame, is_dicom, read_frames
from awnet_monai.io.dicom.stacks import Stack, find_stacks, group
from awnet_monai.io.files import Companions, existing, stem, walk
from awnet_monai.io.images.pictures import PICTURE_SUFFIXES
from awnet_monai.io.images.volume_files import VOLUME_SUFFIXES, VolumeFile
from awnet_monai.io.study.ledger import recorded_outputs

__all__ = ["find_photos", "find_volumes", "input_files"]

_PHOTO_MODALITIES = ("OP", "XC", "OT", "SC", "")
_NOT_IMAGES = ("SEG", "RTDOSE")


def find_photos(dataset_dir: str | Path | None, fov: str | Path | None = None) -> list[Case]:
    """One case for each file.

    Args:
        dataset_dir: a photo, a folder to search at every depth, a manifest or a data list.
        fov: a field-of-view mask for all the photos, or a folder of masks named as they are, with or without
            ``_mask``. A photo with no mask there is a fault.
    """
    cases = _find(existing(dataset_dir), lambda files: (_photo(file) for file in files))
    return cases if fov is None else _with_fov(cases, existing(fov, "fov"))


def find_volumes(
    dataset_dir: str | Path | None, modalities: Sequence[str] | None = ("MR",), series: Sequence[str] | None = None
) -> list[Case]:
    """One case for each volume, and one for each file that is part of none.

    Args:
        dataset_dir: a volume's file, a folder to search at every depth, a manifest or a data list.
        modalities: the DICOM modalities to accept, or None for all.
        series: skip a DICOM volume unless its description, image type or ``series`` name has one of these texts.
    """
    cases = _find(existing(dataset_dir), lambda files: _volumes(files, modalities))
    other = NotForThisTask("not one of the series that were asked for")
    return [case if not series or _is_among(case, series) else replace(case, fault=other) for case in cases]


def _is_among(case: Case, texts: Sequence[str]) -> bool:
    if not isinstance(case.image, Stack):
        return True
    first = case.image.frames[0]
    own = f"{first.description}\n{first.variants[0]}\n{case.series}".casefold()
    return any(text.casefold().replace("\\", " ") in own for text in texts)


def input_files(root: Path) -> Iterator[Path]:
    """Every file at ``root`` that is not an output of ours. A DICOMDIR stands for its folder."""
    if not root.is_dir() and root.name.upper() != "DICOMDIR":
        yield root
        return
    outputs: set[Path] = set()
    for folder, files in walk(root if root.is_dir() else root.parent):
        outputs |= recorded_outputs(folder)
        yield from (file for file in files if file not in outputs)


def _find(root: Path, examine: Callable[[Iterable[Path]], Iterable[Case]]) -> list[Case]:
    if is_list(root):
        return name_inputs(
            refuse_repeats((case for entry in read_list(root) for case in _listed(entry, examine)), root), root
        )
    return sorted(name_inputs(examine(input_files(root)), root), key=lambda case: case.input)


def _listed(entry: Case, examine: Callable[[Iterable[Path]], Iterable[Case]]) -> list[Case]:
    """The cases at an entry's path. It was asked for by name, so it gets a row whatever is there."""
    found = [] if entry.fault else list(examine(input_files(entry.path)))
    if not (found := [case for case in found if not isinstance(case.fault, Stray)]):
        return [replace(entry, fault=entry.fault or InputError("there is no image for this task here"))]
    return [replace(entry, image=case.image, path=case.path, series=case.series, fault=case.fault) for case in found]


def _fault(error: Exception) -> InputError:
    """A new error, so that ten thousand cases do not each hold a traceback."""
    return (type(error) if isinstance(error, NotForThisTask) else InputError)(describe(error))


def _dicom_frames(path: Path) -> list[Frame] | None:
    if path.exists() and not path.is_file() and not path.is_dir():
        raise NotForThisTask("not an ordinary file")
    if path.is_dir():
        os.listdir(path)  # a folder is only offered here when it cannot be listed, and this says why
    if not is_dicom(path):
        if path.suffix.lower() in (".dcm", ".ima"):
            raise InputError("is damaged, or is not DICOM")
        return None
    frames = read_frames(path)
    if not frames or frames[0].modality in _NOT_IMAGES:
        raise Stray("a DICOM file that holds no image")
    return frames


def _what_else(path: Path, wanted: str) -> NotForThisTask:
    if path.name.lower().endswith((".zip", ".tar", ".tgz", ".7z", ".rar", ".tar.gz", ".tar.xz", ".dcm.gz")):
        return NotForThisTask("an archive; unpack it if it holds images")
    if stem(path) == path.name:
        return NotForThisTask(f"not DICOM, and its name has no extension; if it is a {wanted}, give it one")
    is_voxels = wanted == "volume" and path.suffix.lower() in (".img", ".raw", ".zraw")
    return Stray("voxels, which are read through their header's file" if is_voxels else f"not a {wanted}")


def _photo(path: Path) -> Case:
    try:
        if not (path.name.lower().endswith(PICTURE_SUFFIXES) and path.is_file()):
            if (frames := _dicom_frames(path)) is None:
                if path.suffix.lower() in (".heic", ".heif", ".cr2", ".nef", ".dng"):
                    raise InputError(f"{path.suffix} files cannot be read; export the photo as PNG, TIFF or JPEG")
                raise _what_else(path, "photo")
            if frames[0].modality not in _PHOTO_MODALITIES:
                raise InputError(f"its DICOM modality is {frames[0].modality}, not fundus photography")
    except Exception as error:
        return Case(path, path, fault=_fault(error))
    return Case(path, path)


def _with_fov(cases: list[Case], fov: Path) -> list[Case]:
    if fov.is_file():
        return [replace(case, fov=case.fov or fov) for case in cases]
    masks = Companions((file for file in input_files(fov) if file.name.lower().endswith(PICTURE_SUFFIXES)), fov)

    def paired(case: Case) -> Case:
        names = [Path(case.input).with_name(stem(case.path)).as_posix(), stem(case.path)]
        try:
            found = (masks.find(name + ending) for name in names for ending in ("_mask", ""))
            mask = next((mask for mask in found if mask and mask != case.path), None)
            if case.path.is_relative_to(fov) and (mask is None or stem(case.path).endswith("_mask")):
                raise Stray("in the folder of field-of-view masks")
            if mask is None:
                raise InputError("the folder of field-of-view masks has none of this name")
        except InputError as error:
            return replace(case, fault=_fault(error))
        return replace(case, fov=mask)

    return [case if case.fault or case.fov else paired(case) for case in cases]


def _volumes(files: Iterable[Path], modalities: Sequence[str] | None) -> Iterator[Case]:
    series: dict[str, list[Frame]] = defaultdict(list)
    for path in files:
        try:
            if path.name.lower().endswith(VOLUME_SUFFIXES):
                count = VolumeFile(path).count()
                for index in range(count):
                    yield Case(VolumeFile(path, index), path, series=f"volume {index + 1}" * (count > 1))
            elif not path.name.lower().endswith(PICTURE_SUFFIXES) and (frames := _dicom_frames(path)):
                series[frames[0].series] += frames
            else:
                raise _what_else(path, "volume")
        except Exception as error:
            yield Case(path, path, fault=_fault(error))
    by_path: dict[Path, list[Stack]] = defaultdict(list)
    for frames in _rejoined(series.values()):
        for stack in _stacks(frames):
            by_path[stack.path].append(stack)
    for path, stacks in by_path.items():
        for stack, name in zip(stacks, _series_names(stacks), strict=True):
            fault, modality = stack.fault, stack.frames[0].modality
            if modalities is not None and modality not in modalities and not isinstance(fault, NotForThisTask):
                fault = InputError(f"its DICOM modality is {modality or 'unstated'}, not {' or '.join(modalities)}")
            yield Case(stack, path, series=name, fault=fault)


def _rejoined(series: Iterable[list[Frame]]) -> Iterator[list[Frame]]:
    """Some anonymisers give each slice a series UID of its own. Those that make even stacks are one series again."""
    lone = []
    for frames in series:
        if len(frames) > 1:
            yield frames
        else:
            lone += frames
    for frames in group(lone, lambda frame: (frame.path.parent, frame.series_number, frame.modality)):
        if len(frames) > 1 and all(stack.is_regular() for stack in find_stacks(frames)):
            yield frames
        else:
            yield from ([frame] for frame in frames)


def _stacks(series: list[Frame]) -> list[Stack]:
    """Keep folders apart, since copies and careless anonymisers repeat a series' UID, unless they fit together."""
    parts = group(series, lambda frame: frame.path if frame.frame_count > 1 else frame.path.parent)
    apart = [stack for part in parts for stack in find_stacks(part)]
    places = {(frame.position, frame.orientation, frame.variants) for frame in series}
    if len(parts) > 1 and len(places) == len(series):
        together = list(find_stacks(series))
        if len(together) < len(apart) and all(stack.is_regular() for stack in together):
            return together
    return apart


def _series_names(stacks: list[Stack]) -> list[str]:
    """Numbers only: descriptions are free text, and may name the patient."""
    if len(stacks) == 1:
        return [""]
    several = len({stack.frames[0].series for stack in stacks}) > 1
    names = []
    for stack in stacks:
        number = stack.frames[0].series_number
        names.append(f"series {number} {stack.name}" if several or not stack.name else stack.name)
    totals, seen = Counter(names), Counter[str]()
    for place, name in enumerate(names):
        seen[name] += 1
        names[place] = " ".join(f"{name} {f'part {seen[name]}' if totals[name] > 1 else ''}".split())
    return names
