"""Reading a label's or a mask's file onto its image's grid."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from awnet_monai.errors import InputError, naming
from awnet_monai.io.dicom.frames import is_dicom
from awnet_monai.io.dicom.stacks import Stack
from awnet_monai.io.files import Companions, stem
from awnet_monai.io.images.photos import read_photo
from awnet_monai.io.images.pictures import PICTURE_SUFFIXES, Drawing, as_shown, read_drawing
from awnet_monai.io.images.subjects import Photo, Subject
from awnet_monai.io.images.volume_files import VOLUME_SUFFIXES, VolumeFile
from awnet_monai.io.images.volumes import align, read_volume
from awnet_monai.io.labels.tones import Tones

__all__ = ["file_name", "read_field_of_view", "read_tones"]


def file_name(source: Any) -> str:
    """What to call a label in a message, which may reach a table: not the folders above it."""
    return "array" if isinstance(source, np.ndarray) else Path(source).name


def read_tones(source: Any, subject: Subject, named_after: Any = None, index: int | None = None) -> Tones:
    """Read a label of ``subject``.

    Args:
        source: an array or a file. For a scan: a volume on the same grid, in any order of axes, or a folder with
            a picture for each DICOM file.
        subject: the image.
        named_after: the stack that those pictures are named after, where that is not the scan's own.
        index: which of the file's volumes, if it has several.
    """
    if isinstance(subject, Photo):
        if isinstance(source, np.ndarray) or not str(source).lower().endswith(VOLUME_SUFFIXES):
            return _of_size(_picture(source), subject.shape)
        # 3D Slicer saves a photo's label as a volume of one slice, and knows nothing of rotation tags.
        array = VolumeFile(Path(source), index or 0).read(flat=True).array
        array = array[..., 0].T if array.shape[2] == 1 else array.T
        turned = array if isinstance(subject.source, np.ndarray) else as_shown(array, Path(subject.source))
        return _of_size(Tones.of_numbers(turned), subject.shape)
    if isinstance(source, np.ndarray):
        return _of_size(Tones.of_numbers(source), subject.shape)
    pictures = [file for file in Path(source).glob("[!.]*") if file.name.lower().endswith(PICTURE_SUFFIXES)]
    if pictures:
        return _stack(pictures, named_after or subject.source)
    label = read_volume(Path(source) if index is None else VolumeFile(Path(source), index))
    return _of_size(Tones.of_numbers(align(label, subject.volume)), subject.shape)


def read_field_of_view(source: Any, shape: Sequence[int]) -> np.ndarray:
    """The bright part of a mask, or the dark disc in the middle of a bright one."""
    with naming(f"its field-of-view mask {file_name(source)}"):
        tones = _of_size(_picture(source), shape)
        if (bright := tones.bright()) is None:
            raise InputError(f"has the values {tones}, where a mask has two")
    return ~bright if tones.is_on_paper(bright) and not bright[shape[0] // 2, shape[1] // 2] else bright


def _picture(source: Any) -> Tones:
    is_picture = not isinstance(source, np.ndarray) and not is_dicom(Path(source))
    return Tones.of_drawing(read_drawing(Path(source)) if is_picture else Drawing(read_photo(source)))


def _of_size(tones: Tones, shape: Sequence[int]) -> Tones:
    if tones.array.shape != tuple(shape):
        step, image = (-1, "photo") if len(shape) == 2 else (1, "scan")
        own, wanted = ("×".join(map(str, sizes[::step])) for sizes in (tones.array.shape, shape))
        raise InputError(f"is {own}, but the {image} is {wanted}")
    return tones


def _stack(pictures: list[Path], source: object) -> Tones:
    if not isinstance(source, Stack):
        raise InputError("a folder of pictures can only label a DICOM series")
    by_name, slices = Companions(pictures), []
    for frame in source.frames:
        if (picture := by_name.find(stem(frame.path))) is None:
            raise InputError(f"no picture is named after {frame.path.name}")
        with naming(picture.name):
            slices.append(_of_size(_picture(picture), (frame.rows, frame.columns)))
    indices = {number: tone for tones in slices for number, tone in tones.indices.items()}
    return Tones(np.stack([tones.array for tones in slices]).T, indices)
