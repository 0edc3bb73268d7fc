"""What a model says about itself. It is saved with the weights, and all that follows the network goes by it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from monai.utils import ensure_tuple_rep
from pydantic import BaseModel, ConfigDict, Field, model_validator

from awnet_monai.errors import UsageError
from awnet_monai.model.structures import Structure, declare_structure, structure_coded
from awnet_monai.model.tasks import TASKS
from awnet_monai.model.values import Range, Sizes, checked, listed

__all__ = [
    "AUTO",
    "Declaration",
    "History",
    "PhotoPreparation",
    "ScanPreparation",
    "by_structure",
    "declare",
    "without_auto",
]

AUTO = "auto"
_OUR_WORDS = ("background", "mask", "organs", "overlay", "preview", "errors", "probability", "explanation", "label")


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class PhotoPreparation(_Frozen):
    """How a photo becomes the network's input.

    Attributes:
        contrast: ``local`` (three channels, for vessels), ``wide`` (likewise, for what is as large as the disc) or
            ``clahe`` (the paper's, one channel).
        diameters: the least and greatest working diameter of the field of view, in pixels. A photo between them
            keeps its scale, and so does every photo with None.
    """

    contrast: Literal["local", "wide", "clahe"]
    diameters: Range | None

    @property
    def channels(self) -> int:
        return 1 if self.contrast == "clahe" else 3


class ScanPreparation(_Frozen):
    """How a scan becomes the network's input.

    Attributes:
        spacing: the least and greatest working step in millimetres, left to right, back to front and foot to head.
            An axis between them, or with None, keeps the scan's step.
        body_only: crop to the body, blank the air, and scale to the body's 99th percentile. Otherwise keep
            everything and scale to the extremes, as the paper does.
    """

    spacing: tuple[Range | None, Range | None, Range | None]
    body_only: bool

    @property
    def channels(self) -> int:
        return 1


class History(_Frozen):
    """What the weights learnt from, in this training and in those that it started from.

    Attributes:
        steps: a sentence for each training.
        trained: a digest of each image that they were fitted to.
        validated: likewise, of those that chose among checkpoints.
        complete: False where some training left no record.
    """

    steps: tuple[str, ...] = ()
    trained: tuple[str, ...] = ()
    validated: tuple[str, ...] = ()
    complete: bool = False

    def __add__(self, later: History) -> History:
        return History(
            steps=self.steps + later.steps,
            trained=tuple(sorted({*self.trained, *later.trained})),
            validated=tuple(sorted({*self.validated, *later.validated})),
            complete=self.complete and later.complete,
        )


class Declaration(_Frozen):
    """A model, apart from its network.

    Attributes:
        task: ``retina`` or ``liver``.
        structures: what it finds. The first is the main one, whose file is ``NAME_mask``.
        activation: ``softmax`` for structures that exclude each other, and ``sigmoid`` for ones that may overlap.
        preparation: from an image to the network's input.
        window: the network sees this much at once, at working scale.
        stride: the step between windows.
        as_written: the 3D paper's order: the CRF refines all the channels, before they are merged into structures.
        tidy: apply each structure's ``pieces`` and ``solid``.
        crf: a CRF refines its masks of scans.
        crf_settings: the arguments of ``DenseCRFd`` that were fitted to it.
        second_look: it sees each image twice, the second time in another contrast, and the two are averaged.
        history: what it learnt from.
        only: the names of the structures that this run computes, or None for all.
    """

    task: Literal["retina", "liver"]
    structures: tuple[Structure, ...] = Field(min_length=1, max_length=255)
    activation: Literal["softmax", "sigmoid"] = "softmax"
    preparation: PhotoPreparation | ScanPreparation
    window: Sizes
    stride: Sizes
    as_written: bool = False
    tidy: bool = True
    crf: bool = True
    crf_settings: dict[str, int | float] = {}
    second_look: bool = False
    history: History = History()
    only: tuple[str, ...] | None = None

    @model_validator(mode="after")
    def _check(self) -> Declaration:
        for name in self.names:
            if self.names.count(name) > 1 or name in _OUR_WORDS:
                raise ValueError(f"the name {name!r} is taken; choose another for that structure")
        axes = TASKS[self.task].axes
        if {len(sizes) for sizes in (self.window, self.stride) if isinstance(sizes, tuple)} - {axes}:
            raise ValueError(f"window and stride must each be one number, or {axes}")
        sizes = zip(ensure_tuple_rep(self.window, axes), ensure_tuple_rep(self.stride, axes), strict=True)
        if any(stride > window for window, stride in sizes):
            raise ValueError(f"stride must be between 1 and the window's size {self.window}, not {self.stride}")
        return self

    @property
    def names(self) -> list[str]:
        return [structure.name for structure in self.structures]

    @property
    def main(self) -> Structure:
        return self.structures[0]

    @property
    def active(self) -> list[Structure]:
        """The structures that this run computes."""
        return [structure for structure in self.structures if self.only is None or structure.name in self.only]

    @property
    def own(self) -> list[Structure]:
        """The structures that the main network finds."""
        return [structure for structure in self.structures if structure.source is None]

    @property
    def uses_main_network(self) -> bool:
        """Whether this run needs it, or only companions that stand alone."""
        return any(structure.source is None or structure.within for structure in self.active)

    @property
    def out_channels(self) -> int:
        """How many outputs a network needs for these structures."""
        return 1 + max(channel for structure in self.structures for channel in (0, *structure.channels))

    @property
    def title(self) -> str:
        """The structures' names, for people."""
        *others, last = [structure.title for structure in self.structures]
        return f"{', '.join(others)} and {last}" if others else last

    def may_overlap(self, one: Structure, other: Structure) -> bool:
        """Whether a pixel that is one can well be the other too."""
        are_classes = one.within and one.within == other.within
        return not are_classes and not (self.has_rivals(one) and self.has_rivals(other))

    def has_rivals(self, structure: Structure) -> bool:
        """Whether it shares the main network's softmax."""
        return self.activation == "softmax" and structure.source is None

    def number(self, name: str) -> int:
        """A structure's value in a label map."""
        return self.names.index(name) + 1

    def column(self, structure: Structure, measure: str) -> str:
        """The main structure's columns are plain, and the others' start with their names."""
        return measure if structure.name == self.main.name else f"{structure.name}_{measure}"

    def revised(self, **settings: Any) -> Declaration:
        """Apply a config's settings."""
        fields, given = self.model_dump(), without_auto(settings)
        structures = {structure["name"]: structure for structure in fields["structures"]}
        if (keyword := given.pop("segment", None)) and (other := structure_coded(keyword)).name != self.main.name:
            structures[self.main.name].update(other.model_dump(include={"name", "code", "size"}))
        for setting, field in (("threshold", "threshold"), ("ordinary_ml", "size"), ("label_values", "label_values")):
            for name, value in by_structure(given.pop(setting, None), self.names, setting).items():
                if field == "threshold" and structures[name]["source"] and (parent := structures[name]["within"]):
                    raise UsageError(f"the {name} has the threshold of the {parent}, so set that")
                structures[name][field] = value
        for own in structures.values():
            if own["source"] and own["within"]:
                own["threshold"] = structures[own["within"]]["threshold"]
        for name, numbers in by_structure(given.pop("clusters", None), self.names, "clusters").items():
            structures[name]["channels"] = sorted({number - 1 for number in listed(numbers)})
        if "as_written" in given:
            given.setdefault("tidy", not given["as_written"])
        for name in fields["preparation"].keys() & given.keys():
            fields["preparation"][name] = given.pop(name)
        return checked(Declaration, {**fields, **given}, "the model")

    def redeclared(self, structures: Any, **settings: Any) -> Declaration:
        """Other structures, for images that are prepared in the same way."""
        fitted = (
            self.model_dump(include={"window", "stride", "crf", "crf_settings", "second_look"})
            | self.preparation.model_dump()
        )
        return declare(self.task, structures, history=self.history, **fitted, **settings)

    def accepts(self, companion: Declaration) -> bool:
        """Whether another network finds only new structures, and any that they lie within are here."""
        parents = {structure.within for structure in companion.structures} - {None}
        return parents <= set(self.names) and not set(companion.names) & set(self.names)

    def joined(self, companion: Declaration, source: str) -> Declaration:
        """With the structures of a ``companion`` network, from the file ``source``.

        Here, their ``channels`` and ``threshold`` are those of the structure that they lie within, if there is one.
        """
        parents = {s.name: s.model_dump(include={"channels", "threshold"}) for s in self.structures}
        added = [
            s.model_dump() | parents.get(s.within or "", {"channels": ()}) | {"source": source}
            for s in companion.structures
        ]
        fields = self.model_dump()
        steps = [f"For the {companion.title}: {step[0].lower()}{step[1:]}" for step in companion.history.steps]
        fields["history"] = self.history + companion.history.model_copy(update={"steps": tuple(steps)})
        return checked(Declaration, {**fields, "structures": [*fields["structures"], *added]}, "the model")

    def narrowed(self, names: str | Sequence[str]) -> Declaration:
        """Compute only these structures."""
        if strangers := [name for name in listed(names) if name not in self.names]:
            raise UsageError(f"structures must be among this model's ({', '.join(self.names)}), not {strangers[0]!r}")
        return self.revised(only=listed(names))


def declare(task: str, structures: Any = None, *, window: Any, stride: Any, **settings: Any) -> Declaration:
    """A new declaration, from a config's settings. ``structures`` lists names, or some fields of each."""
    kind = PhotoPreparation if task == "retina" else ScanPreparation
    preparation = {name: settings.pop(name) for name in kind.model_fields if name in settings}
    given = listed(structures or TASKS[task].structure)
    fields = {
        "task": task,
        "structures": [declare_structure(structure, place) for place, structure in enumerate(given)],
        "preparation": checked(kind, preparation, "the model"),
    }
    return checked(Declaration, {**fields, "window": window, "stride": stride}, "the model").revised(**settings)


def without_auto(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that are given: not ``auto``, and not None unless that is one of their values."""
    return {
        name: value for name, value in settings.items() if value != AUTO and (value is not None or name == "diameters")
    }


def by_structure(value: Any, names: Sequence[str], setting: str) -> dict[str, Any]:
    """A setting gives a value for the main structure, or a value for each of several by name."""
    if not isinstance(value, Mapping):
        return {} if value is None else {names[0]: value}
    if strangers := [name for name in value if name not in names]:
        raise UsageError(f"{setting} names {strangers[0]!r}, but the structures are {', '.join(names)}")
    return dict(value)
