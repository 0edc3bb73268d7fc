"""The type and range of each setting at the top of a config."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError

from awnet_monai.errors import UsageError
from awnet_monai.model.values import Count, Fraction, LabelValues, Positive, Range, Sizes, listed, not_a_switch

__all__ = ["PATHS", "SETTINGS", "Chosen", "convert"]

PATHS = (
    "bundle_root",
    "dataset_dir",
    "output_dir",
    "weights",
    "fov",
    "masks",
    "reference",
    "reference_label",
    "features",
)


@dataclass(frozen=True)
class Chosen:
    """The ``values`` of a run's settings, for the record. In an object, MONAI takes none of them for an expression."""

    values: dict[str, Any]


@dataclass(frozen=True)
class _Kind:
    type: Any
    text: str

    def __or__(self, other: _Kind) -> _Kind:
        return _Kind(self.type | other.type, f"{self.text}, or {other.text}")

    @property
    def optional(self) -> _Kind:
        return _Kind(self.type | None, self.text)

    @property
    def auto(self) -> _Kind:
        return _Kind(Literal["auto"] | self.type | None, self.text)

    @property
    def several(self) -> _Kind:
        return _Kind(Annotated[list[self.type], BeforeValidator(listed)], f"{self.text}, or a list of such")  # type: ignore[name-defined]

    @property
    def each(self) -> _Kind:
        return _Kind(dict[str, self.type] | self.type, f"{self.text}, alone or for each structure by name")  # type: ignore[name-defined]


def _number(kind: type, text: str, **limits: Any) -> _Kind:
    return _Kind(Annotated[kind, Field(**limits), BeforeValidator(not_a_switch)], text)


def _one_of(*words: str) -> _Kind:
    return _Kind(Literal[words], f"one of {', '.join(words)}")


_PATH, _TEXT, _SWITCH = _Kind(Path, "a path"), _Kind(str, "a word"), _Kind(bool, "true or false")
_AS_TEXT = _Kind(Annotated[str, BeforeValidator(str)], "a text")  # also from a series' number, or a torch.device
_COUNT = _Kind(Count, "a whole number from 1 up")
_WHOLE = _number(int, "a whole number from 0 up", ge=0, lt=2**32)
_AMOUNT = _number(float, "a number from 0 up", ge=0, allow_inf_nan=False)
_SHARE = _number(float, "at least 0 and under 1", ge=0, lt=1)
_RATE = _number(float, "a number over 0 and up to 1, with a point for decimals", gt=0, le=1)
_RANGE = _Kind(Range, "a least and a greatest value")
_STEPS = tuple[Positive, Positive] | None
_SPACING = _Kind(tuple[_STEPS, _STEPS, _STEPS], "a least and a greatest step for each axis")
_WIDTHS = _Kind(Annotated[list[Count], Field(min_length=2)], "a list of at least two whole numbers")
_SIZES = _Kind(Sizes, "a whole number from 1 up, or one for each axis")
_VALUES = _Kind(LabelValues, "whole numbers, or colours such as red or rgb(255,0,0)")
_PART = _Kind(Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")], "a name in lower case")
_SEQUENCES = _one_of("InPhase", "OutPhase", "T2SPIR").several

_BOTH = {
    **dict.fromkeys(PATHS, _PATH.optional),
    **dict.fromkeys(("bundle_root", "output_dir", "weights"), _PATH),
    **dict.fromkeys(
        (
            "probability",
            "overlay",
            "report",
            "geometry",
            "flips",
            "finetune",
            "write_fov",
            "segments",
            "usable_only",
            "planar",
            "learn_reference",
            "reconstruction",
        ),
        _SWITCH,
    ),
    **dict.fromkeys(("batch_norm", "share_weights", "halved", "balance"), _SWITCH),
    **dict.fromkeys(("tidy", "as_written", "body_only", "crf", "second_look"), _SWITCH.auto),
    **dict.fromkeys(("epochs", "epoch_length", "batch_size", "val_interval", "cluster_epochs", "draft_epochs"), _COUNT),
    "workers": _COUNT.auto,
    "fold": _number(int, "a whole number from 1 to 4", ge=1, le=4),
    **dict.fromkeys(("seed", "settle_batches"), _WHOLE),
    **dict.fromkeys(("weight_decay", "ncut_weight", "background"), _AMOUNT),
    **dict.fromkeys(("val_fraction", "dropout"), _SHARE),
    **dict.fromkeys(("widths", "cluster_widths"), _WIDTHS),
    **dict.fromkeys(("window", "stride"), _SIZES.auto),
    **dict.fromkeys(("sequence", "other_sequences"), _SEQUENCES),
    **dict.fromkeys(("format", "layer"), _TEXT),
    "device": _AS_TEXT,
    "dataset_dir": (_PATH | _PATH.several).optional,
    "precision": _one_of("auto", "float32", "bfloat16"),
    "optimizer": _one_of("adamw", "muon"),
    "split": _one_of("test", "train", "validation", "all"),
    "activation": _one_of("softmax", "sigmoid").auto,
    "contrast": _one_of("local", "wide", "clahe").auto,
    "structures": _Kind(str | dict[str, Any], "a name or a declaration").several.auto,
    "threshold": _Kind(Fraction, "between 0 and 1").each.auto,
    **dict.fromkeys(("least_confidence", "invented", "least_match"), _number(float, "from 0 to 1", ge=0, le=1)),
    "label_values": _VALUES.each.optional,
    "ignore_values": _VALUES.optional,
    "learning_rate": _RATE.auto,
    "cluster_learning_rate": _RATE,
    "num_workers": _WHOLE.auto,
    "labelled": _WHOLE.optional,
    "patch_size": _number(int, "a whole number from 8 up", ge=8),
    "cluster_count": _number(int, "a whole number from 2 to 255", ge=2, le=255),
    "clusters": _COUNT.several.each.auto,
    "pixel_um": _number(float, "in micrometres, from 0.1 to 1000", ge=0.1, le=1000).optional,
    "diameters": _Kind(tuple[Count, Count], "a least and a greatest number of pixels").auto,
    **dict.fromkeys(("spacing", "cluster_spacing"), _SPACING.auto),
    "features": _PATH.optional,
    "ordinary_ml": _RANGE.each.auto,
    "part": _PART,
    "companions": _PART.several.auto,
    "segment": _TEXT.auto,
    "series": _AS_TEXT.several.optional,
    "other_body_parts": _TEXT.several,
}
SETTINGS = {
    "retina": {
        **_BOTH,
        "attention": _one_of("type2", "type1", "none"),
    },
    "liver": {**_BOTH, "attention": _SWITCH},
}


def convert(task: str, name: str, value: Any) -> Any:
    """The value of a setting in its own type. Command lines give ``false`` and ``null`` as text, and YAML ``1e-3``."""
    kind = SETTINGS[task][name]
    try:
        return _as_lists(TypeAdapter(kind.type).validate_python(None if value == "null" else value))
    except ValidationError:
        shown = str(value) if isinstance(value, Path) else value
        raise UsageError(f"{name} must be {kind.text}, not {shown!r}") from None


def _as_lists(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_lists(item) for key, item in value.items()}
    return [_as_lists(item) for item in value] if isinstance(value, list | tuple) else value
