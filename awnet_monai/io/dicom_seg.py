"""Masks as DICOM SEG, in their source's study and frame of reference."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pydicom

from awnet_monai import __version__
from awnet_monai.errors import InputError, UsageError
from awnet_monai.io.dicom_frames import is_dicom, read_dataset
from awnet_monai.io.dicom_stacks import Stack

__all__ = ["write_seg"]

# highdicom's warnings quote patients' names.
warnings.filterwarnings("ignore", module="highdicom")

# The standard lets these be empty but not absent. Anonymisers remove them all the same.
_MAY_BE_EMPTY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber"),
    *("StudyID", "StudyDate", "StudyTime", "ReferringPhysicianName"),
)
_SERIES_NUMBER = 900


def write_seg(mask: np.ndarray, source: object, segment: str, path: Path) -> None:
    """Write a boolean ``(slices, rows, columns)`` mask of ``source``, a stack or a DICOM photo's path.

    ``segment`` is a SNOMED CT concept as pydicom spells it, such as ``Liver`` or ``BloodVessel``.
    """
    try:
        import highdicom
    except ImportError as error:
        raise UsageError("dicom-seg needs highdicom: install this package with its [seg] extra") from error
    from pydicom.sr.codedict import codes

    if segment not in codes.SCT.dir(segment):
        raise UsageError(f"segment must be a SNOMED CT concept such as Liver or Spleen, not {segment!r}")
    geometry: dict[str, Any] = {}
    if isinstance(source, Stack):
        headers, geometry = _describe_stack(source)
        if source.frames[0].frame_count == len(mask):  # a whole multi-frame file: frame for frame, in its own order
            mask, geometry = mask[np.argsort([frame.index for frame in source.frames])], {}
    elif isinstance(source, Path) and is_dicom(source):
        headers = [_describe_photo(source)]
    else:
        raise InputError("DICOM SEG refers to DICOM images, and this input is not DICOM; choose another format")
    concept = getattr(codes.SCT, segment)
    description = highdicom.seg.SegmentDescription(
        segment_number=1,
        segment_label=concept.meaning,
        segmented_property_category=codes.SCT.AnatomicalStructure,
        segmented_property_type=concept,
        algorithm_type="AUTOMATIC",
        algorithm_identification=highdicom.AlgorithmIdentificationSequence(
            "awnet-monai", codes.DCM.ArtificialIntelligence, __version__
        ),
    )
    seg = highdicom.seg.Segmentation(
        source_images=headers,
        pixel_array=np.ascontiguousarray(mask, np.uint8),
        segmentation_type="BINARY",
        segment_descriptions=[description],
        series_instance_uid=highdicom.UID(),
        series_number=_SERIES_NUMBER,
        sop_instance_uid=highdicom.UID(),
        instance_number=1,
        manufacturer="awnet-monai",
        manufacturer_model_name="Attention W-Net",
        software_versions=__version__,
        device_serial_number="0",
        series_description=f"{concept.meaning} (research use only)"[:64],
        omit_empty_frames=False,
        **geometry,
    )
    if not isinstance(source, Stack) and not headers[0].get("PixelSpacing"):  # claim no size that the photo does not
        seg.SharedFunctionalGroupsSequence[0].pop("PixelMeasuresSequence", None)
    seg.save_as(path)


def _describe_stack(stack: Stack) -> tuple[list[pydicom.Dataset], dict[str, Any]]:
    """The headers of a stack's files, and its geometry as measured: ``SliceThickness`` is often not the step."""
    import highdicom

    first, step = stack.frames[0], round(float(np.linalg.norm(stack.affine()[:3, 2])), 6)
    headers = [_header(path) for path in dict.fromkeys(frame.path for frame in stack.frames)]
    frame_of_reference = headers[0].get("FrameOfReferenceUID") or pydicom.uid.generate_uid(entropy_srcs=[first.series])
    for header in headers:
        header.FrameOfReferenceUID = frame_of_reference
        if first.frame_count == 1:  # within the jitter that sorting accepted
            header.ImageOrientationPatient = headers[0].ImageOrientationPatient
            header.PixelSpacing, header.SliceThickness, header.SpacingBetweenSlices = (
                headers[0].PixelSpacing,
                step,
                step,
            )
    return headers, {
        "pixel_measures": highdicom.PixelMeasuresSequence(first.spacing, step, step),
        "plane_orientation": highdicom.PlaneOrientationSequence("PATIENT", first.orientation),
        "plane_positions": [highdicom.PlanePositionSequence("PATIENT", frame.position) for frame in stack.frames],
    }


def _describe_photo(path: Path) -> pydicom.Dataset:
    """Its header, with the functional groups that highdicom expects of a multi-frame class and cameras leave out."""
    header, group, measures = _header(path), pydicom.Dataset(), pydicom.Dataset()
    measures.PixelSpacing, measures.SliceThickness = header.get("PixelSpacing") or [1, 1], None
    group.PixelMeasuresSequence = [measures]
    header.setdefault("SharedFunctionalGroupsSequence", [group])
    header.setdefault("NumberOfFrames", 1)
    return header


def _header(path: Path) -> pydicom.Dataset:
    header = read_dataset(path, stop_before_pixels=True)
    for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"):
        if not header.get(keyword):
            raise InputError(f"{path.name} has no {keyword}, so a DICOM SEG cannot refer to it")
    for keyword in _MAY_BE_EMPTY:
        header.setdefault(keyword, "")
    if header.PatientSex not in ("M", "F", "O"):
        header.PatientSex = ""
    return header
