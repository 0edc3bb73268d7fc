"""Masks as DICOM SEG, in their source's study and frame of reference, and back."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pydicom

from awnet_monai import __version__
from awnet_monai.errors import InputError, UsageError
from awnet_monai.io.dicom.frames import Frame, is_dicom, read_dataset, read_frames
from awnet_monai.io.dicom.pixels import decode
from awnet_monai.io.dicom.stacks import Stack
from awnet_monai.model.structures import Structure

__all__ = ["is_seg", "read_seg", "require_highdicom", "write_seg"]

# highdicom's warnings quote patients' names.
warnings.filterwarnings("ignore", module="highdicom")

# The standard lets these be empty but not absent. Anonymisers remove them all the same.
_MAY_BE_EMPTY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber"),
    *("StudyID", "StudyDate", "StudyTime", "ReferringPhysicianName"),
)
_SERIES_NUMBER = 900


def write_seg(
    masks: Mapping[str, np.ndarray],
    structures: Sequence[Structure],
    source: object,
    path: Path,
    doubtful: Collection[str] = (),
) -> None:
    """Write a segment for each structure that has a mask of ``source``, a stack or a DICOM photo's path.

    The descriptions say which structures are ``doubtful``.
    """
    highdicom = require_highdicom()
    structures = [structure for structure in structures if structure.name in masks]
    mask = np.stack([_frames(masks[structure.name]) for structure in structures], -1)
    geometry: dict[str, Any] = {}
    if isinstance(source, Stack):
        headers, geometry = _describe_stack(source)
        if source.frames[0].frame_count == len(mask):  # a whole multi-frame file: frame for frame, in its own order
            mask, geometry = mask[np.argsort([frame.index for frame in source.frames])], {}
    elif isinstance(source, Path) and is_dicom(source):
        headers = [_describe_photo(source)]
    else:
        raise InputError("DICOM SEG refers to DICOM images, and this input is not DICOM; choose another format")
    title = "DOUBTFUL: " * bool(doubtful) + ", ".join(s.title for s in structures).capitalize()
    seg = highdicom.seg.Segmentation(
        source_images=headers,
        pixel_array=np.ascontiguousarray(mask, np.uint8),
        segmentation_type="BINARY",
        segment_descriptions=[_describe_segment(n, s, s.name in doubtful) for n, s in enumerate(structures, 1)],
        series_instance_uid=highdicom.UID(),
        series_number=_SERIES_NUMBER,
        sop_instance_uid=highdicom.UID(),
        instance_number=1,
        manufacturer="awnet-monai",
        manufacturer_model_name="Attention W-Net",
        software_versions=__version__,
        device_serial_number="0",
        series_description=f"{title[:44]} (research use only)",
        omit_empty_frames=False,
        **geometry,
    )
    if not isinstance(source, Stack) and not headers[0].get("PixelSpacing"):  # claim no size that the photo does not
        seg.SharedFunctionalGroupsSequence[0].pop("PixelMeasuresSequence", None)
    seg.save_as(path)


def is_seg(path: Path) -> bool:
    """Whether the file is a DICOM SEG."""
    return path.is_file() and is_dicom(path) and read_dataset(path, specific_tags=["Modality"]).get("Modality") == "SEG"


def read_seg(
    path: Path, source: object, shape: Sequence[int], structures: Sequence[Structure]
) -> dict[str, np.ndarray]:
    """The masks of ``source`` in a SEG. A structure is the segment with its name, or else with its code, if any."""
    if len(shape) > 2 and not isinstance(source, Stack):
        raise InputError("a DICOM SEG can only be the mask of a DICOM series")
    seg, segments = read_dataset(path), {}
    for structure in structures:
        named = [s for s in seg.SegmentSequence if s.SegmentLabel.lower().replace(" ", "_") == structure.name]
        coded = [
            s for s in seg.SegmentSequence if s.SegmentedPropertyTypeCodeSequence[0].CodeValue == structure.code[0]
        ]
        if found := named or coded:
            segments[structure.name] = {segment.SegmentNumber for segment in found}
    if not segments and len(seg.SegmentSequence) == 1 == sum(not structure.source for structure in structures):
        segments[structures[0].name] = {seg.SegmentSequence[0].SegmentNumber}
    if not segments:
        listed = ", ".join(segment.SegmentLabel for segment in seg.SegmentSequence)
        raise InputError(f"has the segments {listed}, and none is the {structures[0].title}")
    masks = {name: np.zeros(shape, bool) for name in segments}
    if seg.SegmentationType != "BINARY" or (seg.Rows, seg.Columns) != _frames(next(iter(masks.values()))).shape[1:]:
        raise InputError("is not a binary SEG of the image's own size")
    shared = seg.SharedFunctionalGroupsSequence[0]
    for pixels, frame, own in zip(
        decode(seg)[..., 0], read_frames(path), seg.PerFrameFunctionalGroupsSequence, strict=True
    ):
        (segment,) = own.get("SegmentIdentificationSequence") or shared.SegmentIdentificationSequence
        for name in (name for name, numbers in segments.items() if segment.ReferencedSegmentNumber in numbers):
            _frames(masks[name])[_slice_of(frame, source)] |= pixels > 0
    return masks


def require_highdicom() -> Any:
    try:
        import highdicom
    except ImportError as error:
        raise UsageError("dicom-seg needs highdicom: install this package with its [seg] extra") from error
    return highdicom


def _frames(mask: np.ndarray) -> np.ndarray:
    """A view of a mask as ``(slices, rows, columns)``."""
    return mask[None] if mask.ndim == 2 else mask.T


def _slice_of(frame: Frame, source: object) -> int:
    if not isinstance(source, Stack):
        return 0
    distances = np.linalg.norm(np.subtract([own.position for own in source.frames], frame.position), axis=1)
    first = source.frames[0]
    if distances.min() > min(first.spacing) / 2 or not np.allclose(frame.orientation, first.orientation, atol=0.01):
        raise InputError("its frames do not lie on the scan's slices")
    return int(distances.argmin())


def _describe_segment(number: int, structure: Structure, is_doubtful: bool) -> Any:
    import highdicom
    from pydicom.sr.codedict import codes
    from skimage.color import rgb2lab

    description = highdicom.seg.SegmentDescription(
        segment_number=number,
        segment_label=structure.title.capitalize(),
        segmented_property_category=codes.SCT.AnatomicalStructure,
        segmented_property_type=highdicom.sr.CodedConcept(*structure.code),
        algorithm_type="AUTOMATIC",
        algorithm_identification=highdicom.AlgorithmIdentificationSequence(
            "awnet-monai", codes.DCM.ArtificialIntelligence, __version__
        ),
    )
    if is_doubtful:
        description.SegmentDescription = "Doubtful: check it before use"
    lab = (rgb2lab(np.array(structure.colour) / 255) + (0, 128, 128)) * 65535 / (100, 255, 255)
    description.RecommendedDisplayCIELabValue = lab.round().clip(0, 65535).astype(int).tolist()
    return description


def _describe_stack(stack: Stack) -> tuple[list[pydicom.Dataset], dict[str, Any]]:
    """The headers of a stack's files, and its geometry as measured: ``SliceThickness`` is often not the step."""
    import highdicom

    first, step = stack.frames[0], round(float(np.linalg.norm(stack.affine()[:3, 2])), 6)
    headers = [_header(path) for path in dict.fromkeys(frame.path for frame in stack.frames)]
    if len({frame.series for frame in stack.frames}) > 1:
        raise InputError("each slice has a series UID of its own, and a DICOM SEG refers to one; choose another format")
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
        else:
            _share_geometry(header, first, step)
    return headers, {
        "pixel_measures": highdicom.PixelMeasuresSequence(first.spacing, step, step),
        "plane_orientation": highdicom.PlaneOrientationSequence("PATIENT", first.orientation),
        "plane_positions": [highdicom.PlanePositionSequence("PATIENT", frame.position) for frame in stack.frames],
    }


def _share_geometry(header: pydicom.Dataset, frame: Frame, step: float) -> None:
    """Scanners may repeat the plane and the spacing for each frame, and highdicom looks among the shared groups."""
    import highdicom

    shared = next(iter(header.get("SharedFunctionalGroupsSequence") or [pydicom.Dataset()]))
    shared.PixelMeasuresSequence = highdicom.PixelMeasuresSequence(frame.spacing, step, step)
    shared.PlaneOrientationSequence = highdicom.PlaneOrientationSequence("PATIENT", frame.orientation)
    header.SharedFunctionalGroupsSequence = [shared]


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
    header.decode()  # in whatever character sets the scanner named, some of which highdicom refuses
    header.SpecificCharacterSet = "ISO_IR 192"
    for keyword in _MAY_BE_EMPTY:
        header.setdefault(keyword, "")
    if header.PatientSex not in ("M", "F", "O"):
        header.PatientSex = ""
    return header
