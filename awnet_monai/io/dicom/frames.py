"""DICOM files, one frame at a time: where each frame lies, and its true values."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pydicom
from pydicom.tag import Tag

from awnet_monai.errors import InputError

__all__ = ["Frame", "is_dicom", "read_dataset", "read_frames"]

# pydicom's warnings quote the header's values, which may be a patient's details.
warnings.filterwarnings("ignore", module="pydicom")
pydicom.config.logger.propagate = False

# What may tell two frames at one position apart: our word for it, and its classic and its enhanced attribute.
VARIANTS = {
    "type": ("ImageType", "MRImageFrameTypeSequence", "FrameType"),
    "echo": ("EchoNumbers", "", ""),
    "te": ("EchoTime", "MREchoSequence", "EffectiveEchoTime"),
    "phase": ("TemporalPositionIdentifier", "FrameContentSequence", "TemporalPositionIndex"),
    "b": ("DiffusionBValue", "MRDiffusionSequence", "DiffusionBValue"),
    "acquisition": ("AcquisitionNumber", "FrameContentSequence", "FrameAcquisitionNumber"),
}
_TAGS = [
    Tag(keyword)
    for keyword in (
        *("SOPClassUID", "SOPInstanceUID", "Modality", "SeriesInstanceUID", "SeriesNumber", "InstanceNumber"),
        *("BodyPartExamined", "Rows", "Columns", "NumberOfFrames", "SamplesPerPixel", "PixelSpacing"),
        *("PhotometricInterpretation", "TriggerTime", "AcquisitionTime", "SeriesDescription"),
        *("Manufacturer", "ManufacturerModelName", "MagneticFieldStrength"),
        *("ImagePositionPatient", "ImageOrientationPatient", "RescaleSlope", "RescaleIntercept"),
        *("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"),
        *(classic for classic, _, _ in VARIANTS.values()),
    )
]
_MAX_FRAMES = 100_000
_FAR = 1e9  # a number that is greater, or is none, is as if it were absent


@dataclass(frozen=True, slots=True)
class Frame:
    """One image of a DICOM file. Geometry is as stored: LPS, in millimetres, with ``spacing`` between rows first."""

    path: Path
    index: int
    frame_count: int
    modality: str
    body_part: str
    series: str
    series_number: str
    instance: str
    instance_number: float
    rows: int
    columns: int
    samples: int
    position: tuple[float, ...]
    orientation: tuple[float, ...]
    spacing: tuple[float, ...]
    slope: float
    intercept: float
    variants: tuple[str, ...]
    is_negative: bool = False
    time: tuple[float, str] = (0, "")
    description: str = field(default="", repr=False)  # free text, which may name the patient
    scanner: str = ""
    tesla: float | None = None


def is_dicom(path: Path) -> bool:
    """Whether the file begins as DICOM does, with the usual preamble or with none."""
    with path.open("rb") as file:
        start = file.read(132)
    return start[128:] == b"DICM" or (start[:2] in (b"\x08\x00", b"\x02\x00") and start[3:4] == b"\x00")


def read_dataset(path: Path, **options: Any) -> pydicom.Dataset:
    """``dcmread``, also for old files with no meta header."""
    dataset = pydicom.dcmread(path, force=True, **options)
    if "TransferSyntaxUID" not in dataset.file_meta:
        dataset.file_meta.TransferSyntaxUID = pydicom.uid.ImplicitVRLittleEndian
    return dataset


def read_frames(path: Path) -> list[Frame]:
    """Read the header alone. A report, a DICOMDIR or anything else with no pixels has no frames."""
    try:
        header = read_dataset(path, stop_before_pixels=True, specific_tags=_TAGS)
        kind = header.get("SOPClassUID") or header.file_meta.get("MediaStorageSOPClassUID")
        if header.get("Rows") and header.get("Columns"):
            return list(_frames(path, header))
    except (InputError, OSError):
        raise
    except Exception as error:  # its text may quote the header
        raise InputError(f"its DICOM header is damaged ({type(error).__name__})") from None
    if not kind or "Image Storage" in getattr(kind, "name", "Image Storage"):
        raise InputError("its DICOM header is cut short")
    return []


def _frames(path: Path, header: pydicom.Dataset) -> Iterator[Frame]:
    count = int(header.get("NumberOfFrames") or 1)
    if count > _MAX_FRAMES:
        raise InputError(f"{count} frames are over the limit of {_MAX_FRAMES} in a file")
    if count > path.stat().st_size:
        raise InputError(f"its header says that it has {count} frames, which so small a file cannot hold")
    shared = list(header.get("SharedFunctionalGroupsSequence") or ())
    own = list(header.get("PerFrameFunctionalGroupsSequence") or ())
    for index in range(count):
        groups = own[index : index + 1] + shared

        def find(classic: str, sequence: str, enhanced: str = "", groups: Sequence[Any] = groups) -> Any:
            for group in groups if sequence else ():
                if group.get(sequence) and (value := group.get(sequence)[0].get(enhanced or classic)) is not None:
                    return value
            return header.get(classic)

        yield Frame(
            path=path,
            index=index,
            frame_count=count,
            modality=str(header.get("Modality") or ""),
            body_part=str(header.get("BodyPartExamined") or "").upper(),
            series=str(header.get("SeriesInstanceUID") or ""),
            series_number=_text(header.get("SeriesNumber")),
            instance=str(header.get("SOPInstanceUID") or ""),
            instance_number=float(header.get("InstanceNumber") or 0),
            rows=int(header.Rows),
            columns=int(header.Columns),
            samples=int(header.get("SamplesPerPixel") or 1),
            position=_numbers(find("ImagePositionPatient", "PlanePositionSequence"), 3),
            orientation=_numbers(find("ImageOrientationPatient", "PlaneOrientationSequence"), 6),
            spacing=_numbers(find("PixelSpacing", "PixelMeasuresSequence"), 2),
            slope=float(find("RescaleSlope", "PixelValueTransformationSequence") or 1),
            intercept=float(find("RescaleIntercept", "PixelValueTransformationSequence") or 0),
            variants=tuple(_text(find(*attributes)) for attributes in VARIANTS.values()),
            is_negative=header.get("PhotometricInterpretation") == "MONOCHROME1",
            time=(float(header.get("TriggerTime") or 0), str(header.get("AcquisitionTime") or "")),
            description=str(header.get("SeriesDescription") or ""),
            scanner=f"{header.get('Manufacturer') or ''} {header.get('ManufacturerModelName') or ''}".strip(),
            tesla=next(iter(_numbers([header.get("MagneticFieldStrength") or "nan"], 1)), None),
        )


def _numbers(value: Any, count: int) -> tuple[float, ...]:
    numbers = tuple(map(float, value)) if isinstance(value, Sequence) and len(value) == count else ()
    return numbers if all(abs(number) < _FAR for number in numbers) else ()


def _text(value: Any) -> str:
    if isinstance(value, int | float):
        return f"{value:g}"
    return "" if value is None else value if isinstance(value, str) else " ".join(map(str, value))
