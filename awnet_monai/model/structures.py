"""A structure that a model segments, and those that are known by name."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, field_validator

from awnet_monai.errors import UsageError
from awnet_monai.model.values import Fraction, LabelValues, Range, checked

__all__ = ["Code", "Structure", "declare_structure", "structure_coded"]

_Byte = Annotated[int, Field(ge=0, le=255)]


class Code(NamedTuple):
    """A DICOM coded concept."""

    value: str
    scheme: str
    meaning: str


class Structure(BaseModel):
    """One thing that a model finds.

    Attributes:
        name: in files, columns, segments and labels.
        channels: the network's outputs that add up to it, from 0. Clusters that nobody has named leave it empty.
        threshold: the probability over which a pixel belongs to it.
        code: what a DICOM SEG calls it. A SNOMED CT concept can be given as pydicom spells it, such as ``Liver``.
        colour: red, green and blue, in pictures and DICOM SEG.
        pieces: keep only so many of the largest. With None, keep all.
        solid: fill what it encloses in each picture or axial slice.
        size: its plausible range: millilitres in a scan, and the share of the field of view in a photo.
        size_column: the column for that size, where it is not ``NAME_ml`` or ``NAME_density``.
        shape: in a photo, a ``tree`` also has its length, calibre and branches measured, and a ``spot`` only marks
            a place, which may be out of view.
        within: the structure that it is a class of, as arteries are of vessels. Its network only tells them apart.
        source: the file of the companion network that finds it, where that is not the main one.
        label_values: what stands for it in the labels that it was trained on, where those have several values.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    name: Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,39}$")]
    channels: tuple[Annotated[int, Field(ge=0)], ...] = ()
    threshold: Fraction = 0.5
    code: Code = Code("85756007", "SCT", "Tissue")
    colour: tuple[_Byte, _Byte, _Byte] = (0, 255, 110)
    pieces: Annotated[int, Field(ge=1)] | None = None
    solid: bool = False
    size: Range | None = None
    size_column: Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")] | None = None
    shape: Literal["tree", "region", "spot"] = "region"
    within: str | None = None
    source: str | None = None
    label_values: LabelValues | None = None

    @field_validator("code", mode="before")
    @classmethod
    def _look_up(cls, code: Any) -> Any:
        if isinstance(code, str) and (code := _concept(keyword := code)) is None:
            raise ValueError(f"{keyword!r} is not a SNOMED CT concept as pydicom spells them, such as Liver")
        return code

    @property
    def title(self) -> str:
        """Its name, for people."""
        return self.name.replace("_", " ")


_ORGAN = {"pieces": 1, "solid": True}
_HALF_A_TREE = {"shape": "tree", "size": (0.01, 0.15)}
_KNOWN: dict[str, dict[str, Any]] = {
    "vessels": {
        "code": Code("59820001", "SCT", "Blood Vessel"),
        "shape": "tree",
        "size": (0.03, 0.25),
        "size_column": "vessel_density",
    },
    "artery": {"code": Code("51114001", "SCT", "Artery"), "colour": (255, 140, 0), **_HALF_A_TREE},
    "vein": {"code": Code("29092000", "SCT", "Vein"), "colour": (0, 160, 255), **_HALF_A_TREE},
    "disc": {
        "code": Code("81016008", "SCT", "Optic nerve head"),
        "colour": (255, 255, 255),
        "size": (0.002, 0.15),
        **_ORGAN,
    },
    "fovea": {"code": Code("67046006", "SCT", "Fovea centralis"), "colour": (240, 228, 66), "shape": "spot", **_ORGAN},
    "liver": {"code": Code("10200004", "SCT", "Liver"), "size": (600, 4500), "size_column": "volume_ml", **_ORGAN},
    "right_kidney": {"code": Code("9846003", "SCT", "Right kidney"), "size": (50, 450), **_ORGAN},
    "left_kidney": {"code": Code("18639004", "SCT", "Left kidney"), "size": (50, 450), **_ORGAN},
    "spleen": {"code": Code("78961009", "SCT", "Spleen"), "size": (40, 1500), **_ORGAN},
}
_COLOURS = ((0, 255, 110), (230, 159, 0), (86, 180, 233), (204, 121, 167), (240, 228, 66), (0, 114, 178), (213, 94, 0))


def declare_structure(given: str | Mapping[str, Any], place: int = 0) -> Structure:
    """Complete a name, or some of a structure's fields, as number ``place`` of a model's structures, from 0."""
    fields = {"name": given} if isinstance(given, str) else dict(given)
    name = str(fields.get("name"))
    known = _KNOWN.get(name) or ({"code": code} if (code := _concept(name.title().replace("_", ""))) else {})
    defaults = {"channels": (place + 1,), "colour": _COLOURS[place % len(_COLOURS)], **known}
    return checked(Structure, {**defaults, **fields}, f"the structure {name!r}")


def structure_coded(keyword: str) -> Structure:
    """The structure that a SNOMED CT concept, such as ``Spleen``, stands for."""
    if (code := _concept(keyword)) is None:
        raise UsageError(f"segment must be a SNOMED CT concept such as Liver or Spleen, not {keyword!r}")
    words = re.sub("(?<=[a-z])(?=[A-Z])", "_", keyword).lower()[:40]
    name = next((name for name, fields in _KNOWN.items() if fields["code"].value == code.value), words)
    return declare_structure({"name": name, "code": code})


def _concept(keyword: str) -> Code | None:
    from pydicom.sr.codedict import codes  # slow to import

    return Code(*getattr(codes.SCT, keyword)[:3]) if keyword in codes.SCT.dir(keyword) else None
