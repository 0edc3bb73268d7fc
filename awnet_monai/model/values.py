"""The kinds of value that declarations and settings share, and turning a wrong one into one line."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError

from awnet_monai.errors import UsageError

__all__ = [
    "Count",
    "Fraction",
    "LabelValues",
    "Positive",
    "Range",
    "Sizes",
    "checked",
    "listed",
    "not_a_switch",
    "rgb_of",
]

Model = TypeVar("Model", bound=BaseModel)

_PURE = ("black", "blue", "green", "cyan", "red", "magenta", "yellow", "white")


def listed(value: Any) -> Any:
    """One value stands for a list of one."""
    return value if isinstance(value, list | tuple) else [value]


def not_a_switch(value: Any) -> Any:
    """A flag with no value arrives as True, which would pass for 1."""
    if isinstance(value, bool):
        raise ValueError("it must be a number")
    return value


def rgb_of(colour: str) -> tuple[int, ...]:
    """Read ``rgb(255,0,0)``, or the name of a corner of the colour cube, such as ``red``."""
    if colour in _PURE:
        return tuple(255 * int(bit) for bit in f"{_PURE.index(colour):03b}")
    match = re.fullmatch(r"rgb\((\d+),(\d+),(\d+)\)", colour.replace(" ", ""))
    if not match or max(map(int, match.groups())) > 255:
        raise ValueError(f"a colour is rgb(R,G,B) or one of {', '.join(_PURE)}")
    return tuple(map(int, match.groups()))


def _a_colour(text: str) -> str:
    rgb_of(text)
    return text


def _ordered(pair: tuple[float, float]) -> tuple[float, float]:
    if not 0 <= pair[0] <= pair[1]:
        raise ValueError("it must be a least and a greatest value, in that order")
    return pair


Count = Annotated[int, Field(ge=1), BeforeValidator(not_a_switch)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(not_a_switch)]
Fraction = Annotated[float, Field(gt=0, lt=1)]
Range = Annotated[tuple[float, float], AfterValidator(_ordered)]
Sizes = Count | tuple[Count, ...]
_LabelValue = Annotated[int, BeforeValidator(not_a_switch)] | Annotated[str, AfterValidator(_a_colour)]
LabelValues = Annotated[tuple[_LabelValue, ...], BeforeValidator(listed)]


def checked(kind: type[Model], fields: Mapping[str, Any], what: str) -> Model:
    """Build ``kind``, or say which of the ``fields`` of ``what`` is wrong."""
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        field = " ".join(str(part) for part in fault["loc"] if str(part).isidentifier())
        if fault["type"] == "extra_forbidden":
            raise UsageError(f"{what} has no field {field!r}; there are {', '.join(kind.model_fields)}") from None
        value = (
            f" cannot have {fault['input']!r} as its {field}" if field and fault["type"] != "missing" else f" {field}"
        )
        raise UsageError(f"{what}{value.rstrip()}: {fault['msg'].removeprefix('Value error, ')}") from None
